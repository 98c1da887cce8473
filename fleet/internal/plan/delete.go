package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
)

// ErrBusy refuses to remove an instance that is busy or protected.
var ErrBusy = errors.New("busy or protected")

// Deletion is how far the deletion of a group has got.
type Deletion string

// The stages of a deletion. A group that is gone lingers only to hold the
// records of launches that might still produce an instance.
const (
	Deleting         Deletion = "deleting"
	DeletingForcibly Deletion = "deleting-forcibly"
	Gone             Deletion = "gone"
)

// Delete begins to delete the group.
func (s *Step) Delete(force bool) error {
	stage := Deleting
	switch {
	case s.Head.Deletion == DeletingForcibly, s.Head.Deletion == Deleting && !force:
		return nil
	case force:
		stage = DeletingForcibly
	case s.InUse > 0 || s.Protected > 0 || len(s.openCalls) > 0:
		return fmt.Errorf("%w: it has %d sessions, %d protected instances and %d unfinished synchronous launches",
			ErrBusy, s.InUse, s.Protected, len(s.openCalls))
	}
	members := s.everyMember()
	if i := slices.IndexFunc(members, func(m *Member) bool { return m.State == Lost && (m.Protected || s.mayBeBusy(m)) }); i >= 0 && !force {
		return fmt.Errorf("%w: instance %q is protected or had sessions, and may still run though the provider does not list it", ErrBusy, members[i].ID)
	}
	if s.Head.Refresh.Active() {
		s.endRefresh(RefreshCancelled, deleted)
	}
	s.editHead(func(h *Head) { h.Deletion, h.Desired = stage, 0 })
	for _, m := range members {
		s.dismiss(*m)
	}
	return nil
}

const deleted = "the group was deleted"

// dismiss removes a member of a group that is being deleted.
func (s *Step) dismiss(m Member) {
	switch {
	case m.State == Lost, m.State == TerminateHooks && s.Head.Deletion == DeletingForcibly:
		s.terminate(m, deleted)
	case !m.Leaving():
		s.expel(m, deleted, false)
	}
}

// dismantle finishes a deletion once nothing is left that could cost money.
func (s *Step) dismantle() {
	if s.Head.Deletion == Gone || len(s.members) > 0 || len(s.open) > 0 {
		return
	}
	if !s.leaveBudget() {
		return
	}
	var calls []string
	for a := range s.alarms.all() {
		if a.kind == callTimer {
			calls = append(calls, a.id)
		}
	}
	for _, token := range calls {
		s.Calls.Delete(token)
	}
	s.forgetDemand()
	s.forgetFailures()
	s.Previous.Delete("")
	s.Heads.Put("", Head{Deletion: Gone, SessionHistory: SessionHistory{Serial: s.Head.Serial}})
	s.Emit("the group is gone", fleetkit.GroupDeleted{})
}

// Erasable reports whether the group is gone and has nothing left to remember.
func (x *Index) Erasable() bool {
	return x.Head.Deletion == Gone && len(x.members) == 0 && x.alarms.Len() == 0
}
