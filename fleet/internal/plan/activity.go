package plan

import (
	"cmp"
	"fmt"
	"strings"
)

// The activities of a member.
const (
	launching   = "Launching"
	terminating = "Terminating"
)

// Underway returns the activities in progress, in no order. They are derived
// from the records, and become history when they end.
func (x *Index) Underway() []Activity {
	var all []Activity
	for m := range x.all(set{kind: underway}) {
		verb := launching
		if m.Leaving() {
			verb = terminating
		}
		all = append(all, m.activity(verb))
	}
	for _, l := range x.open {
		all = append(all, l.activity())
	}
	if x.Head.Refresh.Active() {
		all = append(all, x.Head.Refresh.activity())
	}
	return all
}

func (s *Step) finish(a Activity, status ActivityState, message string) {
	a.State, a.Message, a.Finished = status, message, s.Now
	a.Actor = cmp.Or(a.Actor, s.Actor)
	s.Record(a)
}

func (m *Member) activity(verb string) Activity {
	a := Activity{
		ID: fmt.Sprintf("%s-%s-%x", strings.ToLower(verb), m.ID, m.Began.UnixMilli()), Instance: m.ID,
		Description: verb + " instance " + m.ID, Reason: m.Cause, Actor: m.Actor, Started: m.Began,
		State: InProgress, Message: cmp.Or(m.Order.Problem, m.hookProblem(), string(m.State)),
	}
	if m.Warm && verb == launching {
		a.ID, a.Description = "warm-"+a.ID, a.Description+" into the warm pool"
	}
	return a
}

func (l *Launch) activity() Activity {
	description := fmt.Sprintf("Launching %d of %s capacity", l.outstanding(), l.Request.Market)
	if l.Zone != "" {
		description += " in " + l.Zone
	}
	return Activity{
		ID: "request-" + l.Request.Token, Description: description, Reason: l.Cause, Started: l.Created,
		State: InProgress, Message: l.Problem,
	}
}

func (r Refresh) activity() Activity {
	return Activity{
		ID: "refresh-" + r.ID, Description: "Refreshing instances", Reason: "a caller started a refresh", Actor: r.Actor,
		Started: r.Started, State: InProgress,
	}
}
