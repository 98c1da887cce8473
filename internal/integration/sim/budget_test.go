package sim_test

import (
	"context"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
)

// budgetLimit is less than the pool and the web group may want together.
const budgetLimit = 6

// joinBudget returns a group's share of the budget, if the plan has one.
func (c *caller) joinBudget() fleet.BudgetShare {
	if !c.budgeted {
		return fleet.BudgetShare{}
	}
	c.must("put the budget", func(ctx context.Context, p *process) error {
		return p.fleet.PutBudget(ctx, fleet.Budget{Name: "shared", Limit: budgetLimit})
	})
	return fleet.BudgetShare{Name: "shared"}
}

// checkBudget counts the machines that really run on the budget. It leaves out
// those that the provider denied, or produced after their launch was given up, and
// those that a caller attached.
func (s *sim) checkBudget() {
	if !s.budgeted || !s.restored.IsZero() {
		return
	}
	var running []string
	for _, in := range s.world.Compute.Instances(backend.Booting, backend.Running) {
		if m := s.machine(in.ID); (m.group == pool || m.group == web) && !m.foreign && !m.attached && !m.denied.ever() && !s.stray(m) {
			running = append(running, m.id)
		}
	}
	if len(running) > budgetLimit {
		s.fail(2, "%v run on a budget of %d", running, budgetLimit)
	}
}
