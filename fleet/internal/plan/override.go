package plan

import (
	"fmt"
	"time"
)

// Override holds bounds that an operator put in place of the spec's.
type Override struct {
	Set      bool
	Min, Max int
	Reason   string `json:",omitzero"`
	Actor    string `json:",omitzero"`
	End      Timer  `json:",omitzero"`
}

var overrideTimer = &timerKind{13, dueAfterPause, func(s *Step, _ timerKey) { s.ClearOverride("its time is up") }}

// SetRules sets the rules of the spec, or nil. [Index.Rules] is then those, with
// any override of the bounds.
func (x *Index) SetRules(declared *Rules) {
	x.declared, x.Rules = declared, declared
	if o := x.Sizing.Override; o.Set && declared != nil {
		overridden := *declared
		overridden.Min, overridden.Max = o.Min, o.Max
		x.Rules = &overridden
	}
}

// OverrideBounds replaces the spec's bounds, until a time unless that is zero.
func (s *Step) OverrideBounds(least, most int, until time.Time, reason string) {
	o := Override{Set: true, Min: least, Max: most, Reason: reason, Actor: s.Actor}
	if !until.IsZero() {
		o.End = s.after(until.Sub(s.Now))
	}
	s.editSizing(func(z *Sizing) { z.Override = o })
	s.moveDesired(s.Head.Desired, "an override of the bounds")
	s.Note(fmt.Sprintf("Overriding the bounds with %d to %d", least, most), reason, "")
}

// ClearOverride returns to the spec's bounds.
func (s *Step) ClearOverride(reason string) {
	if !s.Sizing.Override.Set {
		return
	}
	s.editSizing(func(z *Sizing) { z.Override = Override{} })
	if s.Head.Deletion == "" {
		s.moveDesired(s.Head.Desired, "the end of an override")
	}
	s.Note("Ending the override of the bounds", reason, "")
}
