package fleet

import (
	"cmp"
	"context"
	"time"

	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
)

// DrainedZone is a zone that a group has been told to leave.
type DrainedZone struct {
	Zone, Reason string
	// Actor is the [fleetkit.ActorOf] the call.
	Actor string
	Since time.Time
}

// DrainZone stops launches in one of the group's zones and moves its instances
// to the others, launching first, until [Group.UndrainZone]. Putting the spec
// does not undo it. Busy instances go when their sessions end. Protected ones
// stay, as do those that [Group.Launch] was asked to put there. It fails with
// [fleetkit.ErrConflict] for the last zone.
func (g *Group) DrainZone(ctx context.Context, zone, reason string) error {
	if err := cmp.Or(check.Name("Zone", zone), check.Text("Reason", reason, 1000)); err != nil {
		return err
	}
	return g.updateLive(ctx, func(s *plan.Step) error { return s.DrainZone(zone, reason) })
}

// UndrainZone lets the group use a zone again, and rebalance into it.
func (g *Group) UndrainZone(ctx context.Context, zone string) error {
	return g.updateLive(ctx, func(s *plan.Step) error { return s.UndrainZone(zone) })
}
