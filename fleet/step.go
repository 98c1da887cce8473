package fleet

import (
	"fmt"

	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// apply runs a planner step within an update. Whatever the step changed, the
// line and the desired capacity follow in the same commit.
func (g *model) apply(tx *state.Tx, fn func(*plan.Step)) {
	before := g.index.Levels()
	s := g.step(tx.Now, journal{tx, g.activities})
	s.Process = g.manager.process()
	s.Replica, s.Replicas = g.manager.runner.Replicas()
	fn(s)
	s.Serve()
	now := g.index.Levels()
	if now != before {
		s.TakeSample(before, g.samples)
	}
	if capacityOf(now) != capacityOf(before) {
		g.announceCapacity(tx)
	}
}

// announceCapacity reports the present capacity as an event.
func (g *model) announceCapacity(tx *state.Tx) {
	if g.manager.runner.Observed() {
		now := g.levels()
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
