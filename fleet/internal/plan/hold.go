package plan

import "time"

// holdPeriod covers one of a scaler's decisions, which come a minute apart.
const holdPeriod = 75 * time.Second

// Hold is spent capacity that is not replaced yet. In a quiet pool the end of a
// session usually makes the scaler lower the desired capacity, and a replacement
// launched before that would be terminated unused.
type Hold struct {
	Units int
	Timer Timer
}

// Scale is [Step.SetDesired] for a scaler.
func (s *Step) Scale(n int) error {
	err := s.SetDesired(n)
	if err == nil {
		s.editHead(func(h *Head) { h.Scaled = true })
	}
	return err
}

// holdReplacement puts off replacing a spent member of a quiet, scaled pool.
func (s *Step) holdReplacement(m *Member) {
	if !s.Head.Scaled || s.wants > 0 || s.Now.Sub(s.Head.Arrived) < WantPeriod {
		return
	}
	s.editHead(func(h *Head) {
		if h.Hold.Units += m.Weight; h.Hold.Timer.IsZero() {
			h.Hold.Timer = s.after(holdPeriod)
		}
	})
}

// onHold returns the part of the shortfall to leave unfilled, which never
// includes any of the minimum.
func (s *Step) onHold() int { return min(s.Head.Hold.Units, s.Head.Desired-s.Rules.Min) }
