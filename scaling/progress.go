package scaling

import (
	"maps"
	"slices"
	"time"
)

// progress is the part of an engine that must survive a restart. It changes
// only when something happens, so an idle scaler never writes it.
type progress struct {
	// Min and Max are the spec's bounds as schedules have left them.
	Min, Max int
	// Enforce says that capacity has yet to be brought inside new bounds, and
	// EnforceFor names the scheduled action that set them, if one did.
	Enforce    bool   `json:",omitzero"`
	EnforceFor string `json:",omitzero"`

	// Intent is a change that is decided and not yet known to be made, and
	// Flight one that is made and not yet reached.
	Intent change `json:",omitzero"`
	Flight change `json:",omitzero"`
	Rise   rise   `json:",omitzero"`

	// In holds back every scale-in. Out is kept for each policy.
	In  cooldown             `json:",omitzero"`
	Out map[string]*cooldown `json:",omitempty"`

	Alarms map[string]alarmMark `json:",omitempty"`
	// Schedules is in order of creation.
	Schedules []scheduleMark `json:",omitempty"`
}

// change is a change of desired capacity. The zero value is none.
type change struct {
	From, To int
	At       instant
	// Booted, if set, is the resource's count once all that a scale-out lacked
	// has booted. Ready may never reach To while instances end with their sessions.
	Booted int64 `json:",omitzero"`
	// Policy asked for it, and starts a cooldown of this length from Base.
	Policy   string        `json:",omitzero"`
	Cooldown time.Duration `json:",omitzero"`
	Base     int           `json:",omitzero"`
}

func (c *change) exists() bool { return c.From != c.To }

func (c *change) out() bool { return c.To > c.From }

// rise is how the resource stood before the scale-outs that are still awaited.
type rise struct {
	Awaited bool
	// Base is what a step would have added to.
	Base, Ready int
}

// alarmMark is the stored state of an alarm.
type alarmMark struct {
	State AlarmState
	Since time.Time
}

// adopt returns the progress with which spec carries on from old. For a new
// resource, old is nil. It shares nothing with p.
func (p progress) adopt(old *Spec, spec Spec, now time.Time) progress {
	now = now.UTC()
	if old == nil || old.Min != spec.Min || old.Max != spec.Max {
		p.declare(old, spec)
	}

	out := make(map[string]*cooldown)
	for _, policy := range spec.Policies {
		name := infoOf(policy).Name
		if c := p.Out[name]; c != nil {
			out[name] = new(*c)
		}
	}
	alarms := maps.Clone(p.Alarms)
	maps.DeleteFunc(alarms, func(name string, _ alarmMark) bool {
		return !slices.ContainsFunc(spec.Alarms, func(a Alarm) bool { return a.Name == name })
	})
	p.Out, p.Alarms, p.Schedules = out, alarms, adoptMarks(p.Schedules, old, spec, now)
	return p
}

// declare takes up changed bounds. The one that did not change keeps the value
// that a schedule gave it, if the two still fit together.
func (p *progress) declare(old *Spec, spec Spec) {
	if old == nil || old.Min != spec.Min {
		p.Min = spec.Min
	}
	if old == nil || old.Max != spec.Max {
		p.Max = spec.Max
	}
	if p.Min > p.Max {
		p.Min, p.Max = spec.Min, spec.Max
	}
	p.Enforce, p.EnforceFor = true, ""
}

// adoptMarks keeps the order of the actions that remain, and adds the new ones.
// An action whose times changed starts again from now.
func adoptMarks(marks []scheduleMark, old *Spec, spec Spec, now time.Time) []scheduleMark {
	fresh := func(name string) scheduleMark {
		return scheduleMark{Name: name, Created: now, Through: now.Add(-time.Nanosecond)}
	}
	var kept []scheduleMark
	for _, mark := range marks {
		action, ok := spec.action(mark.Name)
		if !ok || old == nil {
			continue
		}
		before, _ := old.action(mark.Name)
		if !action.sameTimes(before) {
			mark = fresh(mark.Name)
		} else if old.Suspended.Schedules && mark.Through.Before(now) {
			mark.Through = now.Add(-time.Nanosecond) // lost, even if no replica was running to skip them
		}
		kept = append(kept, mark)
	}
	for _, action := range spec.Schedules {
		if !slices.ContainsFunc(kept, func(m scheduleMark) bool { return m.Name == action.Name }) {
			kept = append(kept, fresh(action.Name))
		}
	}
	return kept
}

func (s Spec) action(name string) (ScheduledAction, bool) {
	for _, action := range s.Schedules {
		if action.Name == name {
			return action, true
		}
	}
	return ScheduledAction{}, false
}

// clone returns a copy that shares nothing with p, and leaves out cooldowns
// that have never run.
func (p progress) clone() progress {
	out := make(map[string]*cooldown, len(p.Out))
	for name, c := range p.Out {
		if c != nil && *c != (cooldown{}) {
			out[name] = new(*c)
		}
	}
	p.Out, p.Alarms, p.Schedules = out, maps.Clone(p.Alarms), slices.Clone(p.Schedules)
	return p
}
