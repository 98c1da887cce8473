package plan

import "time"

// The pause before an order that failed is sent again.
const firstOrderRetry, longestOrderRetry = 10 * time.Second, 5 * time.Minute

// Action is something that the provider is asked to do to a member.
type Action string

// The actions.
const (
	Terminate Action = "terminate"
	Stop      Action = "stop"
	Start     Action = "start"
)

// Order is an action that is repeated until a look-up shows its effect.
type Order struct {
	Action Action
	// Tries counts the requests, and Answers those whose outcome is known.
	Tries   int `json:",omitzero"`
	Answers int `json:",omitzero"`
	// Accepted means that the provider has acknowledged it.
	Accepted bool   `json:",omitzero"`
	Problem  string `json:",omitzero"`
	// Retry is unset when the order is to be sent.
	Retry Timer `json:",omitzero"`
}

var orderTimer = &timerKind{6, dueAfterPause, func(s *Step, k timerKey) {
	s.edit(k.id, func(m *Member) { m.Order.Retry = Timer{} })
}}

// claimOrders takes up the orders that are due. None is sent again while a
// request for it may still be answered.
func (s *Step) claimOrders() {
	for m := s.first(ordered, ""); m != nil; m = s.first(ordered, "") {
		if s.work.Orders == nil {
			s.work.Orders = map[Action][]string{}
		}
		s.work.Orders[m.Order.Action] = append(s.work.Orders[m.Order.Action], m.ID)
		s.edit(m.ID, func(m *Member) {
			m.Order.Tries++
			m.Order.Retry = s.after(CallTimeout + firstOrderRetry)
		})
	}
}

// ResumeOrders makes due the orders that an earlier owner may not have sent.
func (s *Step) ResumeOrders() {
	for _, m := range s.sorted(set{kind: watched}) {
		if !m.Order.Accepted && !m.Order.Retry.IsZero() {
			s.edit(m.ID, func(m *Member) { m.Order.Retry = Timer{} })
		}
	}
}

// Ordered takes in what the provider said to an order that was sent at a time.
func (s *Step) Ordered(action Action, ids []string, at time.Time, err error) {
	for _, id := range ids {
		if s.members[id] == nil || s.members[id].Order.Action != action {
			continue
		}
		m := *s.members[id]
		kind := kindOf(err)
		if err == nil || kind != "" {
			m.Order.Answers++
		}
		switch {
		case err == nil:
			if !m.Order.Accepted || action == Terminate {
				m.Acted = at
			}
			m.Order.Accepted, m.Order.Problem = true, ""
			m.Order.Retry = s.pause(time.Minute, time.Hour, m.Order.Tries)
		case action == Start && m.Order.Tries == 1 && (kind == noCapacity || kind == permanent):
			s.returnToWarmPool(&m, clip(err.Error()))
		default:
			m.Order.Problem, m.Order.Retry = clip(err.Error()), s.pause(firstOrderRetry, longestOrderRetry, m.Order.Tries)
		}
		s.save(m)
	}
}
