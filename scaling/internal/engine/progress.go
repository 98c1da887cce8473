package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/scaling/internal/alarm"
	"github.com/fleetkit/fleetkit/scaling/internal/timetable"
)

// Progress is the part of an engine that must survive a restart. It changes
// only when something happens, so an idle scaler never writes it.
type Progress struct {
	// Min and Max are the spec's bounds as scheduled actions have left them.
	Min, Max int
	// Enforce says that capacity has yet to be brought inside new bounds, and to
	// Desired if that is set. EnforceFor names the action that set them, if one did.
	Enforce    bool   `json:",omitzero"`
	Desired    *int   `json:",omitzero"`
	EnforceFor string `json:",omitzero"`
	// Overridden says that an operator's bounds replaced these at the last reading.
	Overridden bool `json:",omitzero"`
	// Following says that the resource may have a rule from this engine.
	Following bool `json:",omitzero"`

	// Intent is a change that is decided and not yet known to be made, and
	// Flight one that is made and not yet reached.
	Intent change  `json:",omitzero"`
	Flight change  `json:",omitzero"`
	Rise   awaited `json:",omitzero"`

	// In holds back every scale-in. Out is kept for each policy.
	In  cooldown             `json:",omitzero"`
	Out map[string]*cooldown `json:",omitempty"`

	Alarms map[string]AlarmMark `json:",omitempty"`
	// Schedules is in order of creation.
	Schedules []timetable.Mark `json:",omitempty"`
}

// AlarmMark is the stored state of an alarm.
type AlarmMark struct {
	State alarm.State
	Since time.Time
}

// Changed reports whether the engine's progress needs to be stored.
func (e *Engine) Changed() bool { return e.changed }

// Progress returns a copy of the engine's progress.
func (e *Engine) Progress() Progress { return e.progress.Clone() }

// Stored notes that the progress has been stored.
func (e *Engine) Stored() { e.changed = false }

// Changing reports whether a change of capacity is under way.
func (p *Progress) Changing() bool { return p.Intent.exists() || p.Flight.exists() }

// Adopt returns the progress with which spec carries on from old, which is nil
// for a new resource. It shares nothing with p.
func (p Progress) Adopt(old *Spec, spec Spec, now time.Time) Progress {
	if old == nil {
		old, p.Schedules = &Spec{Min: -1, Max: -1}, nil
	}
	p = p.Clone()
	p.adoptBounds(old, spec)
	maps.DeleteFunc(p.Out, func(name string, _ *cooldown) bool {
		return !slices.ContainsFunc(spec.Policies, func(p *Policy) bool { return p.Name == name })
	})
	maps.DeleteFunc(p.Alarms, func(name string, _ AlarmMark) bool {
		return !slices.ContainsFunc(spec.Alarms, func(a Alarm) bool { return a.Name == name })
	})
	p.Schedules = timetable.Adopt(p.Schedules, old.Actions, spec.Actions, old.SuspendActions, now.UTC())
	return p
}

// adoptBounds takes up changed bounds. One that did not change keeps the value
// that an action gave it, if the two still fit together.
func (p *Progress) adoptBounds(old *Spec, spec Spec) {
	if old.Min == spec.Min && old.Max == spec.Max {
		return
	}
	if old.Min != spec.Min {
		p.Min = spec.Min
	}
	if old.Max != spec.Max {
		p.Max = spec.Max
	}
	if p.Min > p.Max {
		p.Min, p.Max = spec.Min, spec.Max
	}
	p.Enforce, p.EnforceFor = true, ""
}

// Clone returns a copy that shares nothing that changes, and leaves out
// cooldowns that have never run.
func (p Progress) Clone() Progress {
	out := make(map[string]*cooldown, len(p.Out))
	for name, c := range p.Out {
		if c != nil && *c != (cooldown{}) {
			out[name] = new(*c)
		}
	}
	p.Out, p.Alarms, p.Schedules = out, maps.Clone(p.Alarms), slices.Clone(p.Schedules)
	return p
}
