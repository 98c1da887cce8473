package plan

import (
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
)

// State is where a member is in its life.
type State string

// The states. The first and Terminated are never stored.
const (
	joining        State = ""
	Pending        State = "pending"
	LaunchHooks    State = "awaiting-launch-hooks"
	Warmed         State = "warmed"
	InService      State = "in-service"
	Standby        State = "standby"
	TerminateHooks State = "awaiting-terminate-hooks"
	Terminating    State = "terminating"
	Terminated     State = "terminated"
	Lost           State = "lost"
	Detached       State = "detached"
)

// transitions lists the states that can follow each state.
//
//exhaustive:enforce
var transitions = map[State][]State{
	joining:        {Pending, InService, Terminating},
	Pending:        {LaunchHooks, Warmed, InService, TerminateHooks, Terminating, Terminated, Lost},
	LaunchHooks:    {LaunchHooks, Warmed, InService, TerminateHooks, Terminating, Terminated, Lost},
	Warmed:         {Pending, TerminateHooks, Terminating, Terminated, Lost},
	InService:      {Standby, TerminateHooks, Terminating, Terminated, Lost, Detached},
	Standby:        {InService, TerminateHooks, Terminating, Terminated, Lost, Detached},
	TerminateHooks: {LaunchHooks, InService, Terminating, Terminated},
	Terminating:    {Terminated},
	Terminated:     {},
	Lost:           {Pending, InService, Standby, Terminating, Terminated, Detached},
	Detached:       {}, // Attaching it again makes a new member.
}

// phase is the part that a state plays in the group's accounts.
type phase uint8

const (
	absent   phase = iota // only a record: the group does not count on the machine
	arriving              // on its way into service or the warm pool
	settled               // in service or in the warm pool
	setAside              // the group's, but neither used nor removed
	leaving               // its removal has begun
)

// traits returns a state's phase, and whether its machine is known to have booted
// and not been told to end.
func (s State) traits() (p phase, booted bool) {
	//exhaustive:enforce
	switch s {
	case Pending:
		return arriving, false
	case LaunchHooks:
		return arriving, true
	case InService, Warmed:
		return settled, true
	case Standby:
		return setAside, true
	case TerminateHooks:
		return leaving, true
	case Terminating:
		return leaving, false
	case joining, Terminated, Lost, Detached:
	}
	return absent, false
}

func (s State) phase() phase {
	p, _ := s.traits()
	return p
}

func (s State) canBecome(next State) bool { return slices.Contains(transitions[s], next) }

// IsState reports whether a state is one that a member can be in.
func IsState(s State) bool { return s != joining && transitions[s] != nil }

// enter moves a member to a state, and announces it. The caller saves it.
func (s *Step) enter(m *Member, to State, why string, fault bool) {
	if !m.State.canBecome(to) {
		// The step is undone, and the failure reported.
		panic(fmt.Sprintf("instance %s cannot go from %q to %q", m.ID, m.State, to))
	}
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

// tooLate refuses a caller's request that the member's state rules out.
func (m *Member) tooLate() error {
	return fmt.Errorf("%w: instance %q is %s", fleetkit.ErrConflict, m.ID, m.State)
}
