package units

import (
	"fmt"
	"math"
	"time"
)

const (
	// Period is how often a policy is asked and an alarm is evaluated, unless it
	// says otherwise, and the span of one datapoint of target tracking.
	Period = time.Minute
	// MaxGap is the longest break in observations that a window of samples spans.
	MaxGap = 3 * Period
	// MaxDelay is the latest that a metric's samples may arrive and still be used.
	MaxDelay = 12 * Period
	// ExtraPeriods is how far past its window a reader looks for real datapoints.
	ExtraPeriods = 2
)

// Instant is a time in nanoseconds since 1970, which is cheaper to compare than
// a time.Time.
type Instant int64

// Never is later than any other instant.
const Never Instant = math.MaxInt64

// At converts a time.
func At(t time.Time) Instant { return Instant(t.UnixNano()) }

// Add returns t+d.
func (t Instant) Add(d time.Duration) Instant { return t + Instant(d) }

// Sub returns t-u.
func (t Instant) Sub(u Instant) time.Duration { return time.Duration(t - u) }

// Time returns the instant in UTC.
func (t Instant) Time() time.Time { return time.Unix(0, int64(t)).UTC() }

// SpanText writes a duration for an operator, as in "5 min".
func SpanText(d time.Duration) string {
	switch {
	case d%time.Hour == 0:
		return fmt.Sprintf("%d h", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%d min", d/time.Minute)
	}
	return fmt.Sprintf("%d s", d/time.Second)
}
