package plan

import (
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
)

const maxExpectations = 1000

// Expectation is demand that the host has announced.
type Expectation struct {
	// Sessions have yet to arrive.
	Sessions    int
	From, Until time.Time
	// Counted means that From is at most a boot away. Timer is then for Until,
	// and otherwise for that moment.
	Counted bool `json:",omitzero"`
	Timer   Timer
}

var expectationTimer = &timerKind{14, dueAfterPause, func(s *Step, k timerKey) {
	if e := *s.expectations[k.id]; e.Counted {
		s.Expectations.Delete(k.id)
	} else {
		s.countExpectation(k.id, e)
	}
}}

// OnExpectation follows announced demand.
func (x *Index) OnExpectation(id string, was, now *Expectation) {
	if was != nil && was.Counted {
		x.expected -= was.Sessions
	}
	if now != nil && now.Counted {
		x.expected += now.Sessions
	}
	track(x.expectations, id, now)
	x.arm(timerKey{kind: expectationTimer, id: id}, orZero(now).Timer)
}

// Expected counts the announced sessions that are part of the demand now.
func (x *Index) Expected() int { return x.expected }

// Expect announces sessions, in place of any announced under the same ID.
func (s *Step) Expect(id string, sessions int, from, until time.Time) error {
	// A tenth more than the boot time allows for boots that vary.
	e, lead := Expectation{Sessions: sessions, From: from, Until: until}, s.bootTime()*11/10
	switch {
	case sessions == 0 || !until.After(s.Now):
		s.Expectations.Delete(id)
	case s.expectations[id] == nil && len(s.expectations) >= maxExpectations:
		return fmt.Errorf("%w: the pool has %d announcements already", fleetkit.ErrLimit, maxExpectations)
	case from.Sub(s.Now) > lead:
		e.Timer = s.after(from.Sub(s.Now) - lead)
		s.Expectations.Put(id, e)
	default:
		s.countExpectation(id, e)
	}
	return nil
}

// expectMore changes the sessions that are expected because a caller added
// capacity for them, as by a synchronous launch. They have a boot and the idle
// time to arrive.
func (s *Step) expectMore(sessions int) {
	const id = "" // No caller's has this name.
	e := Expectation{Sessions: orZero(s.expectations[id]).Sessions + sessions, From: s.Now}
	e.Until = s.Now.Add(s.bootTime() + min(s.Sizing.Rule.IdleTime, time.Hour))
	if e.Sessions > 0 {
		s.countExpectation(id, e)
	} else {
		s.Expectations.Delete(id)
	}
}

func (s *Step) countExpectation(id string, e Expectation) {
	e.Counted, e.Timer = true, s.after(max(e.Until.Sub(s.Now), 0))
	s.Expectations.Put(id, e)
}

// countAgainstExpectation takes a session that has arrived off the announcement
// of its own name, or else the one that ends first, so that it is not counted twice.
func (s *Step) countAgainstExpectation(session string) {
	id, first := session, s.expectations[session]
	if first == nil {
		id, first = s.firstExpectation()
	}
	switch {
	case first == nil:
	case first.Sessions == 1:
		s.Expectations.Delete(id)
	default:
		e := *first
		e.Sessions--
		s.Expectations.Put(id, e)
	}
}

// firstExpectation returns the one that ends first among those that have begun.
func (s *Step) firstExpectation() (id string, first *Expectation) {
	for key, e := range s.expectations {
		if e.Counted && !e.From.After(s.Now) && (first == nil || e.Until.Before(first.Until) || e.Until.Equal(first.Until) && key < id) {
			id, first = key, e
		}
	}
	return id, first
}
