package plan

import (
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
)

// Find returns a copy of a member that a caller named.
func (x *Index) Find(id string) (Member, error) {
	if m := x.Member(id); m != nil {
		return *m, nil
	}
	return Member{}, fmt.Errorf("instance %q: %w", id, fleetkit.ErrNotFound)
}

// findEvenIfLost is Find for a caller who is done with a member. A lost one might
// otherwise come back with nobody to release it.
func (x *Index) findEvenIfLost(id string) (Member, error) {
	if m := x.members[id]; m != nil && m.State == Lost {
		return *m, nil
	}
	return x.Find(id)
}

// SetProtected protects members that a caller named, or ends their protection.
func (s *Step) SetProtected(ids []string, on bool) error {
	return s.setFlag(ids, on, "Protecting", "Unprotecting", func(m *Member) *bool { return &m.Protected })
}

// SetCordoned keeps new sessions off members that a caller named, or lets them on.
func (s *Step) SetCordoned(ids []string, on bool) error {
	return s.setFlag(ids, on, "Cordoning", "Uncordoning", func(m *Member) *bool {
		m.CordonedAt = s.cordonLevel(m)
		return &m.Cordoned
	})
}

// setFlag sets or clears a flag. It is too late to set one on a member that is
// leaving. After an error the step must be undone.
func (s *Step) setFlag(ids []string, on bool, setting, clearing string, flagOf func(*Member) *bool) error {
	find, verb := s.findEvenIfLost, clearing
	if on {
		find, verb = s.Find, setting
	}
	for _, id := range ids {
		m, err := find(id)
		if err != nil {
			return err
		}
		if on && m.Leaving() {
			return m.tooLate()
		}
		if flag := flagOf(&m); *flag != on {
			*flag = on
			s.save(m)
			s.NoteByActor(verb+" instance "+id, id)
		}
	}
	return nil
}

// Suspend sets the processes that are switched off.
func (s *Step) Suspend(processes []Process) {
	processes = slices.Compact(slices.Sorted(slices.Values(processes)))
	if !slices.Equal(processes, s.Head.Suspended) {
		s.editHead(func(h *Head) { h.Suspended = processes })
		s.NoteByActor(fmt.Sprintf("Setting the suspended processes to %q", processes), "")
	}
}
