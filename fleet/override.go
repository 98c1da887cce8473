package fleet

import (
	"cmp"
	"context"
	"time"

	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
)

// Override holds bounds that take the place of the spec's, and of a scaler's.
type Override struct {
	// Min and Max drag the desired capacity along. A Max of zero needs ZeroMax.
	Min, Max int
	ZeroMax  bool
	// Until is when the override ends by itself. The default is never.
	Until time.Time
	// Reason is shown in the status and the activities.
	Reason string
	// Actor is filled in from the context; see fleetkit.WithActor.
	Actor string
}

// OverrideBounds replaces the group's bounds, and any earlier override. Unlike
// an edit of the spec, it is not undone by the Put at the host's next start.
func (g *Group) OverrideBounds(ctx context.Context, o Override) error {
	if err := cmp.Or(
		check.Range("Min", o.Min, 0, maxSize),
		check.That(o.Max != 0 || o.ZeroMax, "Max", "is required; to allow no capacity at all, set ZeroMax"),
		check.Range("Max", o.Max, o.Min, maxSize),
		check.That(o.Until.IsZero() || o.Until.After(g.m.runner.Now()), "Until", "has passed"),
		check.Text("Reason", o.Reason, 1000),
	); err != nil {
		return err
	}
	return g.updateLive(ctx, func(s *plan.Step) error {
		s.OverrideBounds(o.Min, o.Max, o.Until, o.Reason)
		return nil
	})
}

// ClearOverride returns to the spec's bounds. Without an override it does nothing.
func (g *Group) ClearOverride(ctx context.Context) error {
	return g.updateLive(ctx, func(s *plan.Step) error {
		s.ClearOverride("")
		return nil
	})
}

// override returns the override that is in force, or nil.
func (g *model) override() *Override {
	o := g.index.Sizing.Override
	if !o.Set {
		return nil
	}
	return &Override{Min: o.Min, Max: o.Max, ZeroMax: o.Max == 0, Until: o.End.At, Reason: o.Reason, Actor: o.Actor}
}
