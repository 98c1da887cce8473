package times

import (
	"math/rand/v2"
	"time"
)

// Backoff is a delay that doubles with each failure, from Min to Max.
type Backoff struct{ Min, Max time.Duration }

// Delay returns how long to wait after the given number of failures in a row,
// counting from 1. It is jittered, and stays between Min and Max.
func (b Backoff) Delay(failures int, random rand.Source) time.Duration {
	low := b.Min
	for ; failures > 1 && low < b.Max; failures-- {
		low *= 2
	}
	high := min(low+low/2, b.Max)
	low = max(b.Min, min(low, high*2/3))
	return low + time.Duration(random.Uint64()%uint64(max(high-low, 0)+1))
}
