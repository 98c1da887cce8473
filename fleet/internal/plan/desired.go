package plan

import (
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
)

// SetDesired changes the desired capacity at a caller's request.
func (s *Step) SetDesired(n int) error {
	if n < s.Rules.Min || n > s.Rules.Max {
		return fleetkit.Invalid("Desired", "is %d, but must be from %d to %d", n, s.Rules.Min, s.Rules.Max)
	}
	s.resize(n, "a request")
	return nil
}

// resize moves the desired capacity as near to n as the bounds allow, and
// returns by how much it rose.
func (s *Step) resize(n int, by string) int {
	from, to := s.Head.Desired, min(max(n, s.Rules.Min), s.Rules.Max)
	if to != from {
		s.editHead(func(h *Head) {
			h.Desired, h.Cause = to, fmt.Sprintf("%s changed the desired capacity from %d to %d", by, from, to)
		})
	}
	return to - from
}

// Withdraw lowers the desired capacity to what exists or has been asked for,
// so that nothing becomes surplus, and returns by how much.
func (s *Step) Withdraw() int {
	exists := s.Kept + s.RetiringIdle + s.RetiringBusy + s.inFlight().service
	return -s.resize(min(s.Head.Desired, exists), "a withdrawal")
}

// forgetDemand drops the demand records of a group that is gone.
func (s *Step) forgetDemand() {
	for _, a := range slices.Collect(s.alarms.all()) {
		if a.kind == wantTimer {
			s.Wants.Delete(a.id)
		}
	}
}

// Wanted reports whether any session is waiting for a slot, or was lately refused one.
func (x *Index) Wanted() bool { return x.wants > 0 }
