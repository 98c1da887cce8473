package plan

import (
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/times"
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

// Records is a group's stored state. Heads, Previous and Disturbances hold one
// record each, under the empty key.
type Records struct {
	Heads        Table[Head]
	Previous     Table[Recipe]
	Members      Table[Member]
	Disturbances Table[Disturbances]
	Terminations Table[Termination]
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
		s.finishDeletion()
	} else {
		s.weighHealthChecks()
		s.removeFailed()
		s.removeSpent()
		s.Serve()
		s.checkRefreshBudget()
		s.markExpired()
		s.scaleIn()
		s.abandonMoves()
		for again := true; again; again = s.handOver() {
			s.work.budgetWanted = 0
			s.replace()
			s.advanceRefresh()
			s.fill()
		}
		s.resizeWarmPool()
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
	return times.Earliest(a.due, x.nextExpiry())
}

// Steady reports whether the group has its desired capacity in service, and
// nothing is on its way in or out.
func (x *Index) Steady() bool {
	usable := x.Kept - x.StrandedIdle
	if x.Rules.Slots > 0 {
		usable -= x.FailingSlots
	}
	moving := x.Unproven + x.Departing + x.RetiringIdle + x.StillServing + len(x.open)
	return moving == 0 && !x.Watching() && usable >= x.Head.Desired && len(x.removable()) == 0 &&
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
	if m.State != InService && m.State != LaunchHooks {
		m.Refused = Timer{}
	}
	m.Excused = m.Excused && m.State == InService && m.failsChecks()
	m.StillServing = m.StillServing && m.Retiring != "" && !m.Draining()
	m.Surplus = m.Surplus && m.kept() && !m.Protected
	s.Members.Put(m.ID, m)
}
