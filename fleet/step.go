package fleet

import (
	"fmt"

	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// apply runs a planner step within an update, and announces any new capacity.
func (g *model) apply(tx *state.Tx, fn func(*plan.Step)) {
	before := g.levels()
	s := g.step(tx.Now, journal{tx, g.activities})
	s.Process = g.manager.process()
	s.Replica, s.Replicas = g.manager.runner.Replicas()
	fn(s)
	if now := g.levels(); now != before && g.manager.runner.Observed() {
		tx.Emit(fmt.Sprintf("%d desired, %d ready, %d pending, %d in use", now.Desired, now.Ready, now.Pending, now.InUse), now)
	}
}

// change is apply for a caller's request, which needs the group to exist.
func (g *model) change(tx *state.Tx, fn func(*plan.Step) error) error {
	err := g.checkExists()
	if err == nil {
		g.apply(tx, func(s *plan.Step) { err = fn(s) })
	}
	return err
}

type journal struct {
	*state.Tx
	activities *state.Log[plan.Activity]
}

func (j journal) Record(a plan.Activity) { j.activities.Append(j.Now, a) }
