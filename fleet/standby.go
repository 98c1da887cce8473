package fleet

import (
	"cmp"
	"context"

	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
)

// EnterStandby takes instances out of service for a reason, which is required,
// and has their capacity replaced. They keep running, with any sessions that
// they have, and stay in the inventory. No scale-in, refresh or health check
// applies to them, even if they stop, and only a forced deletion takes them.
// They do not count against a pool's limit on instances, but do against a budget.
//
// It fails with [fleetkit.ErrConflict], and changes nothing, if any is neither
// in service nor in standby.
func (g *Group) EnterStandby(ctx context.Context, reason string, ids ...string) error {
	if err := cmp.Or(check.That(reason != "", "reason", "is required"), check.Text("reason", reason, maxReason)); err != nil {
		return err
	}
	return g.updateLive(ctx, func(s *plan.Step) error { return s.EnterStandby(ids, reason) })
}

// ExitStandby returns instances to service as they are, without launch hooks,
// even if a refresh has ended meanwhile. The desired capacity stays, so scale-in
// then removes as many instances, which may be these unless they are protected.
func (g *Group) ExitStandby(ctx context.Context, ids ...string) error {
	return g.updateLive(ctx, func(s *plan.Step) error { return s.ExitStandby(ids) })
}
