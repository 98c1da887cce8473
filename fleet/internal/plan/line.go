package plan

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
)

const (
	// refusalPeriod is how long a refusal counts as demand, unless the session
	// is known to retry less often.
	refusalPeriod = time.Minute
	// longestRetry is the longest pause after which a retry is recognised, and
	// maxRemembered the most sessions that are remembered for that.
	longestRetry  = 15 * time.Minute
	maxRemembered = 1000

	// CallerLease is how long a process's waiters keep their places unless one
	// of them asks again.
	CallerLease = time.Minute
	// offerPeriod is how long a waiter has to take a slot that is kept for it.
	offerPeriod = 3 * time.Second
)

// ErrWithdrawn ends a wait that somebody else withdrew.
var ErrWithdrawn = errors.New("the wait was withdrawn")

// Want is a session that has no slot.
type Want struct {
	Claim
	// Ticket is its place among those of its priority, or zero if it is not
	// waiting. Process is the one that waits.
	Ticket  int64  `json:",omitzero"`
	Process string `json:",omitzero"`
	// Offered means that a slot is kept for it until Expiry.
	Offered bool `json:",omitzero"`

	// Stage applies to one that is not waiting, until Expiry. Left is when it
	// was last turned away, and Retry how long it has been seen to stay away.
	Stage wantStage     `json:",omitzero"`
	Left  time.Time     `json:",omitzero"`
	Retry time.Duration `json:",omitzero"`

	// Late means that it has been counted as late.
	Late   bool  `json:",omitzero"`
	Expiry Timer `json:",omitzero"`
}

type wantStage string

const (
	// refused is demand that capacity is launched for.
	refused wantStage = ""
	// gaveUp is reported as demand, but nothing is launched for it.
	gaveUp wantStage = "gave-up"
	// remembered is no demand. It shows how long a session takes to retry.
	remembered wantStage = "remembered"
	// withdrawn is no demand. It tells the waiter why its place is gone.
	withdrawn wantStage = "withdrawn"
)

// Waiting reports whether the session is in line.
func (w Want) Waiting() bool { return w.Ticket != 0 }

// Caller is a process that has sessions waiting. One lease covers them all.
type Caller struct {
	Expiry Timer
}

// refuse notes a request that found no slot. A waiter counts as refused once.
func (s *Step) refuse(ask Ask, was Want) Want {
	if !ask.Wait || !was.Waiting() && ask.Ticket == 0 {
		s.editHead(func(h *Head) { h.Refusals++ })
	}
	if !ask.Wait && was.Waiting() {
		return was
	}
	want := Want{Claim: ask.Claim, Retry: was.Retry, Late: was.Late}
	want.Asked = cmp.Or(was.Asked, ask.Asked, s.Now)
	if !was.Left.IsZero() {
		want.Retry = min(max(want.Retry, s.Now.Sub(was.Left)), longestRetry)
	}
	if !ask.Wait {
		return s.turnAway(want, refused)
	}
	s.renewLease()
	if was.Waiting() && !was.Offered && was.Process == s.Process {
		return was
	}
	want.Ticket, want.Process = cmp.Or(was.Ticket, ask.Ticket), s.Process
	if want.Ticket == 0 {
		want.Ticket = s.serial()
	}
	s.Wants.Put(want.ID, want)
	return want
}

// turnAway stores a session that is not waiting. One that retries stays at its
// stage for twice its pause, so that its capacity is there when it comes back.
func (s *Step) turnAway(want Want, stage wantStage) Want {
	want.Ticket, want.Process, want.Offered = 0, "", false
	want.Stage, want.Left, want.Expiry = stage, s.Now, s.after(max(refusalPeriod, 2*want.Retry))
	s.Wants.Put(want.ID, want)
	return want
}

// expectReturn counts a session that lost its instance as demand, for as long as
// a replacement takes to boot and the session to ask again.
func (s *Step) expectReturn(session Session) {
	_, elsewhere := s.Sessions.Get(session.ID)
	if s.Head.Deletion == "" && !elsewhere && s.wants[session.ID] == nil {
		s.Wants.Put(session.ID, Want{Claim: Claim{ID: session.ID}, Expiry: s.after(s.bootTime() + refusalPeriod)})
	}
}

// GiveUp takes a session out of line because its caller stopped waiting. One
// whose wait timed out and that is known to retry counts as refused.
func (s *Step) GiveUp(id string, timedOut bool) {
	switch want := orZero(s.wants[id]); {
	case !want.Waiting():
	case timedOut && want.Retry > 0:
		s.turnAway(want, refused)
	default:
		want.Retry = 0
		s.abandon(want, gaveUp)
	}
}

// WithdrawWait takes a session out of line on somebody else's word.
func (s *Step) WithdrawWait(id string) error {
	want := orZero(s.wants[id])
	if !want.Waiting() {
		return fmt.Errorf("%w: session %q is not waiting", fleetkit.ErrNotFound, id)
	}
	s.abandon(want, withdrawn)
	s.Note("Withdrawing the wait of session "+id, "", "")
	return nil
}

func (s *Step) abandon(want Want, stage wantStage) {
	s.countIfLate(&want)
	s.Ended.Append(s.Now, EndedSession{Session{Claim: want.Claim}, s.Now, SessionAbandoned})
	want.Asked, want.Late = time.Time{}, false // If it asks again, that is a new wait.
	s.turnAway(want, stage)
}

// countIfLate counts a session, once, that has waited longer than the rule allows.
func (s *Step) countIfLate(want *Want) {
	within := s.Sizing.Rule.Within
	if within > 0 && !want.Late && !want.Asked.IsZero() && s.Now.Sub(want.Asked) > within {
		want.Late = true
		s.editHead(func(h *Head) { h.Late++ })
	}
}

// expireWant moves a want on when its time is up.
func (s *Step) expireWant(id string) {
	switch want := *s.wants[id]; {
	case want.Waiting():
		s.dropWaiters(want.Process)
	case (want.Stage == refused || want.Stage == gaveUp) && s.stages[remembered] < maxRemembered:
		s.countIfLate(&want)
		want.Stage, want.Expiry = remembered, s.after(longestRetry)
		s.Wants.Put(id, want)
	default:
		s.Wants.Delete(id)
	}
}

// offerSlots keeps each free slot for the next in line.
func (s *Step) offerSlots() {
	for s.Available > s.offered {
		next, ok := s.line.first()
		if !ok {
			return
		}
		want := *next
		want.Offered, want.Expiry = true, s.after(offerPeriod)
		s.Wants.Put(want.ID, want)
	}
}

// LeaseDue reports whether a process must ask again to keep its waiters' places.
func (x *Index) LeaseDue(process string, now time.Time) bool {
	left := orZero(x.callers[process]).Expiry.At.Sub(now)
	return left <= CallerLease*2/3 || left > CallerLease
}

func (s *Step) renewLease() {
	if s.LeaseDue(s.Process, s.Now) {
		s.Callers.Put(s.Process, Caller{s.after(CallerLease)})
	}
}

// dropWaiters empties the places of a process that seems to be gone. If it is
// not, its waiters ask again with their tickets, and lose nothing.
func (s *Step) dropWaiters(process string) {
	deleteAll(s.Wants, s.waitersOf[process])
	s.Callers.Delete(process)
}

// dropAbsentWaiters empties the places that nobody can come back for.
func (s *Step) dropAbsentWaiters() {
	if _, ours := s.waitersOf[s.Process]; s.Head.Deletion == "" && (!s.Exclusive || len(s.waitersOf) == 0 || ours && len(s.waitersOf) == 1) {
		return
	}
	for _, process := range sortedKeys(s.waitersOf) {
		if process != s.Process || s.Head.Deletion != "" {
			s.dropWaiters(process)
		}
	}
}

// DropOverdueWants does what the wants' timers would have, where no replica runs
// them.
func (s *Step) DropOverdueWants() {
	for s.HasOverdueWants(s.Now) {
		want, _ := s.expiring.first()
		s.expireWant(want.ID)
	}
}
