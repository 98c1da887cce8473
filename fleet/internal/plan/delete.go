package plan

import (
	"errors"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
)

// ErrBusy refuses to remove an instance that is busy or protected.
var ErrBusy = errors.New("busy or protected")

// Deletion is how far the deletion of a group has got.
type Deletion string

// The stages of a deletion. A group that is gone lingers only to hold the
// records of launches that might still produce an instance, and of
// instances that have left.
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
	case len(s.openCalls) > 0:
		return fmt.Errorf("%w: it has %d unfinished synchronous launches", ErrBusy, len(s.openCalls))
	}
	members := s.everyMember()
	for _, m := range members {
		if why := s.whyNotDeletable(m); why != "" && !force {
			return fmt.Errorf("%w: instance %q stays, because %s", ErrBusy, m.ID, why)
		}
	}
	if s.Head.Refresh.Active() {
		s.endRefresh(RefreshCancelled, deleted)
	}
	s.editHead(func(h *Head) { h.Deletion, h.Desired = stage, 0 })
	for _, m := range members {
		s.removeForDeletion(*m)
	}
	return nil
}

const deleted = "the group was deleted"

// whyNotDeletable says why only a forced deletion takes a member, or is empty.
func (x *Index) whyNotDeletable(m *Member) string {
	switch {
	case m.Leaving(), m.State == Detached:
		return ""
	case m.State == Standby, m.LostFrom == Standby:
		return "it is in standby"
	case m.Protected:
		return "it is protected"
	}
	return x.whyBusy(m)
}

// removeForDeletion removes a member of a group that is being deleted.
func (s *Step) removeForDeletion(m Member) {
	switch {
	case m.State == Detached:
	case m.State == Lost, m.State == TerminateHooks && s.Head.Deletion == DeletingForcibly:
		s.terminate(m, deleted)
	case m.Leaving():
		s.insistOnRemoval(m)
	default:
		s.remove(m, deleted, false)
	}
}

// eraseDelay keeps the last terminations of a group that is gone for inventories
// to read.
const eraseDelay = 5 * time.Minute

var eraseTimer = &timerKind{20, dueAfterPause, func(s *Step, _ timerKey) {
	s.editHead(func(h *Head) { h.Erase = Timer{} })
}}

// finishDeletion ends a deletion once nothing is left that could cost money.
// Only detached members can then remain.
func (s *Step) finishDeletion() {
	if s.Head.Deletion == Gone || s.Instances > 0 || len(s.open) > 0 {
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
	if s.Inventoried && s.terminations.Len() > 0 {
		s.editHead(func(h *Head) { h.Erase = s.after(eraseDelay) })
	}
	s.Emit("the group is gone", fleetkit.GroupDeleted{})
}

// Erasable reports whether the group is gone and has nothing left to remember.
func (x *Index) Erasable() bool {
	return x.Head.Deletion == Gone && len(x.members) == 0 && x.alarms.Len() == 0
}
