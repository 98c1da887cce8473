package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
)

// Table holds one kind of record. Each change reaches the [Index] at once.
type Table[T any] interface {
	Get(key string) (T, bool)
	Put(key string, value T)
	Delete(key string)
}

// Journal takes what a step has to tell, to be kept only if its changes are.
type Journal interface {
	Emit(message string, detail fleetkit.Detail)
	Record(Activity)
}

// Records is a group's stored state. Heads and Previous hold one record each,
// under the empty key.
type Records struct {
	Heads    Table[Head]
	Previous Table[Recipe]
	Members  Table[Member]
	LaunchRecords
	SessionRecords
}

// Step is one atomic change to a group.
type Step struct {
	Env
	Records
	Journal
	*Index
	// Actor is the caller on whose behalf the step runs, if it has a name.
	Actor string

	work Work
}

// Reconcile moves the group towards what it should be. Sending reports whether
// this process is still busy with a launch.
func (s *Step) Reconcile(sending func(*Launch) bool) Work {
	s.fireTimers()
	if s.Head.Deletion != "" {
		s.dismantle()
	} else {
		s.removeFailed()
		s.removeSpent()
		s.Serve()
		s.checkRefreshBudget()
		s.markExpired()
		s.scaleIn()
		s.abandonMoves()
		s.replace()
		s.finishRefresh()
		s.fill()
		s.tendWarmPool()
	}
	if !s.Throttled {
		s.claimLaunches(sending)
	}
	if !s.OrdersThrottled {
		s.claimOrders()
	}
	return s.work
}

// Next returns when a step is next needed if nothing changes, or zero.
func (x *Index) Next() time.Time {
	a, _ := x.alarms.first()
	if at := x.nextExpiry(); !at.IsZero() && (a.due.IsZero() || at.Before(a.due)) {
		return at
	}
	return a.due
}

// Steady reports whether the group has its desired capacity in service, and
// nothing is on its way in or out.
func (x *Index) Steady() bool {
	moving := x.Unproven + x.Departing + x.RetiringIdle + len(x.open)
	return moving == 0 && !x.Watching() && x.Kept >= x.Head.Desired && len(x.removable()) == 0 &&
		!x.Head.Refresh.Active() && x.first(failedNow, "") == nil && x.first(spentIdle, "") == nil &&
		(x.Warm >= x.Rules.warmSize(x.Head.Desired) || x.capRoom() <= 0)
}

func (s *Step) editHead(change func(*Head)) {
	h := s.Head
	change(&h)
	s.Heads.Put("", h)
}

func (s *Step) edit(id string, change func(*Member)) {
	m := *s.members[id]
	change(&m)
	s.save(m)
}

// save stores a member, first lifting any mark whose reason has gone.
func (s *Step) save(m Member) {
	if m.State != InService || !m.marked(m.Retiring) || !s.replaceable(m.cohort(), m.Retiring) {
		m.Retiring = ""
	}
	m.Surplus = m.Surplus && m.kept() && m.busy() && !m.Protected
	s.Members.Put(m.ID, m)
}

// enter moves a member to a state, and announces it. The caller saves it.
func (s *Step) enter(m *Member, to State, why string, fault bool) {
	message := fmt.Sprintf("instance %s is %s", m.ID, to)
	if why != "" {
		message += ": " + why
	}
	s.Emit(message, fleetkit.InstanceChanged{
		ID: m.ID, Zone: m.Location(), From: string(m.State), To: string(to), Reason: why, Failed: fault,
	})
	m.State, m.Since = to, s.Now
	m.Timer, m.Overdue, m.Waits, m.Order = Timer{}, false, nil, Order{}
}

// Find returns a copy of a member that a caller named.
func (x *Index) Find(id string) (Member, error) {
	if m := x.Member(id); m != nil {
		return *m, nil
	}
	return Member{}, fmt.Errorf("instance %q: %w", id, fleetkit.ErrNotFound)
}

// findToGiveUp is Find for a caller who is done with a member. It finds a lost
// one too, which might otherwise come back with nobody to release it.
func (x *Index) findToGiveUp(id string) (Member, error) {
	if m := x.members[id]; m != nil {
		return *m, nil
	}
	return x.Find(id)
}

// SetFlag sets a flag on members that a caller named. It is too late to set one
// on a member that is leaving. After an error the step must be undone.
func (s *Step) SetFlag(ids []string, on bool, flag func(*Member) *bool) error {
	find := s.findToGiveUp
	if on {
		find = s.Find
	}
	for _, id := range ids {
		m, err := find(id)
		switch {
		case err != nil:
			return err
		case on && m.Leaving():
			return m.tooLate()
		case *flag(&m) != on:
			*flag(&m) = on
			s.save(m)
		}
	}
	return nil
}

func (m *Member) tooLate() error {
	return fmt.Errorf("%w: instance %q is %s", fleetkit.ErrConflict, m.ID, m.State)
}

// Suspend sets the processes that are switched off.
func (s *Step) Suspend(processes []Process) {
	processes = slices.Compact(slices.Sorted(slices.Values(processes)))
	if !slices.Equal(processes, s.Head.Suspended) {
		s.editHead(func(h *Head) { h.Suspended = processes })
	}
}
