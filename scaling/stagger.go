package scaling

import (
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/internal/times"
)

const (
	// staggerGap is the time between the decisions of workers that start together.
	staggerGap = 53 * time.Millisecond
	// staggerBurst is how many of them are not worth spreading out.
	staggerBurst = 8
)

// stagger spreads over their period the decisions of workers that start
// together, so that they do not all read their resources at the same moment. The
// gap divides no period, so that many workers fill one evenly.
type stagger struct {
	mu   sync.Mutex
	next time.Time
}

// delay returns by how much a worker that starts now should postpone its ticks.
func (s *stagger) delay(now time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot := times.Latest(now, s.next)
	s.next = slot.Add(staggerGap)
	return max(slot.Sub(now)-staggerBurst*staggerGap, 0)
}
