package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/demand"
)

// Sizing holds what decides the desired capacity besides the spec.
type Sizing struct {
	// Rule is the zero value unless the pool follows its demand. RuleBy says
	// who set it.
	Rule     backend.DemandRule `json:",omitzero"`
	RuleBy   string             `json:",omitzero"`
	Override Override           `json:",omitzero"`
}

var idleTimer = &timerKind{12, dueAfterPause, func(s *Step, _ timerKey) {
	s.editHead(func(h *Head) { h.Recent.Peaks = h.Recent.Peaks[1:] })
}}

// OnSizing follows the rule and the override.
func (x *Index) OnSizing(_ string, _, now *Sizing) {
	x.Sizing = orZero(now)
	x.SetRules(x.declared)
	x.armSessionTimers()
	x.arm(timerKey{kind: overrideTimer}, x.Sizing.Override.End)
}

// armSessionTimers follows the timers in the [SessionHistory].
func (x *Index) armSessionTimers() {
	x.arm(timerKey{kind: idleTimer}, Timer{At: x.Head.Recent.Next(), Period: 2 * x.Sizing.Rule.IdleTime})
}

func (s *Step) editSizing(change func(*Sizing)) {
	sizing := s.Sizing
	change(&sizing)
	if sizing != s.Sizing {
		s.Sizings.Put("", sizing)
	}
}

// SetDesired changes the desired capacity at a caller's request, which ends any
// demand rule.
func (s *Step) SetDesired(n int) error {
	if n < s.Rules.Min || n > s.Rules.Max {
		return fleetkit.Invalid("Desired", "is %d, but must be from %d to %d", n, s.Rules.Min, s.Rules.Max)
	}
	s.FollowDemand(backend.DemandRule{})
	s.resize(n, cmp.Or(s.Actor, "a request"))
	return nil
}

// resize moves the desired capacity as near to n as the bounds allow, and
// returns by how much it rose.
// A demand rule would undo that at once, so under one the rise is expected demand.
func (s *Step) resize(n int, by string) int {
	rise := s.moveDesired(n, by)
	if rise != 0 && s.following() {
		s.expectMore(rise)
	}
	return rise
}

func (s *Step) moveDesired(n int, by string) int {
	from, to := s.Head.Desired, min(max(n, s.Rules.Min), s.Rules.Max)
	if to != from {
		s.editHead(func(h *Head) {
			h.Desired, h.Cause = to, fmt.Sprintf("%s changed the desired capacity from %d to %d", by, from, to)
		})
	}
	if to > from {
		s.raiseCordonLevels()
	}
	return to - from
}

// Withdraw lowers the desired capacity to what exists or has been asked for,
// so that nothing becomes surplus, and returns by how much.
func (s *Step) Withdraw() int {
	exists := s.Kept + s.RetiringIdle + s.RetiringBusy + s.Launching()
	return -s.resize(min(s.Head.Desired, exists), "a withdrawal")
}

// FollowDemand sets the demand rule. The zero value ends it.
func (s *Step) FollowDemand(rule backend.DemandRule) {
	if rule != s.Sizing.Rule {
		s.editSizing(func(z *Sizing) { z.Rule, z.RuleBy = rule, s.Actor })
	}
}

// followDemand applies the demand rule, if one is in force.
func (s *Step) followDemand() {
	var recent demand.History
	if s.following() {
		rule, bounds := s.Sizing.Rule, s.Rules
		if s.Sizing.Override.Set {
			rule.Max = bounds.Max
		}
		rule.Min, rule.Max = min(max(rule.Min, bounds.Min), bounds.Max), max(min(rule.Max, bounds.Max), bounds.Min)
		recent = s.Head.Recent
		if !s.Head.Following { // The rule is new, or was resting.
			recent.Target = s.Head.Desired
		}
		sessions, usable := s.InUse+s.unserved(), s.Kept-s.StrandedIdle-s.StrandedBusy+s.Launching()
		var desired int
		desired, recent = recent.Follow(rule, sessions, usable, s.Now)
		if desired != s.Head.Desired {
			s.moveDesired(desired, fmt.Sprintf("%s, at a demand of %d,", cmp.Or(s.Sizing.RuleBy, "the demand rule"), sessions))
		}
	}
	if !recent.Equal(s.Head.Recent) || s.following() != s.Head.Following {
		s.editHead(func(h *Head) { h.Recent, h.Following = recent, s.following() })
	}
}

func (s *Step) following() bool {
	return s.Sizing.Rule != backend.DemandRule{} && s.Head.Deletion == "" && s.Head.Allows(ProcessPolicies)
}

// noteBoot learns from a member that has entered service how long that takes.
// The figure rises at once and falls slowly.
func (s *Step) noteBoot(m *Member) {
	if took := s.Now.Sub(m.Began); s.Rules.Slots > 0 {
		s.editHead(func(h *Head) { h.BootTime = max(took, h.BootTime-(h.BootTime-took)/8, time.Millisecond) })
	}
}

// bootTime returns how long an instance is expected to take to enter service.
func (s *Step) bootTime() time.Duration { return cmp.Or(s.Head.BootTime, 5*time.Minute) }

// Note records an activity that takes no time.
func (s *Step) Note(description, reason, instance string) {
	s.finish(Activity{
		ID: fmt.Sprintf("change-%016x", s.Random.Uint64()), Instance: instance, Description: description, Reason: reason, Started: s.Now,
	}, Succeeded, "")
}

// NoteByActor is Note for a routine call, which is recorded only if the caller
// said who it is.
func (s *Step) NoteByActor(description, instance string) {
	if s.Actor != "" {
		s.Note(description, "", instance)
	}
}
