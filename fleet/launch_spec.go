package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
)

// checkLaunching refuses a spec that could never launch.
func (m *Manager) checkLaunching(ctx context.Context, d *declaration) error {
	rules := d.rules()
	return cmp.Or(m.checkRequest(rules), m.checkBudget(ctx, rules))
}

func (m *Manager) checkBudget(ctx context.Context, rules *plan.Rules) error {
	name := rules.Budget.Name
	if name == "" {
		return nil
	}
	budget, err := m.Budget(ctx, name)
	switch {
	case errors.Is(err, fleetkit.ErrNotFound):
		return fleetkit.Invalid("Budget.Name", "%w; call PutBudget first", err)
	case err != nil:
		return err
	}
	cost := rules.DearestInstance()
	return check.That(cost <= budget.Limit, "Budget", "an instance costs %d, and the limit of budget %q is %d", cost, name, budget.Limit)
}

func (m *Manager) checkRequest(rules *plan.Rules) error {
	checker, ok := m.config.Compute.(backend.LaunchChecker)
	if !ok {
		return nil
	}
	req := backend.LaunchRequest{Token: "check", Market: backend.OnDemand, Capacity: 1, Tags: maps.Clone(rules.Tags)}
	req.Tags[tagStore], req.Tags[tagLaunch] = req.Token, req.Token
	for _, choice := range rules.Recipe {
		req.Types = append(req.Types, choice.TypeChoice)
	}
	return checker.CheckLaunch(req)
}
