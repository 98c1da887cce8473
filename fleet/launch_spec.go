package fleet

import (
	"context"
	"maps"

	"github.com/fleetkit/fleetkit/backend"
)

// checkLaunching refuses a spec that could never launch.
func (m *Manager) checkLaunching(_ context.Context, d *declaration) error {
	checker, ok := m.config.Compute.(backend.LaunchChecker)
	if !ok {
		return nil
	}
	rules := d.rules()
	req := backend.LaunchRequest{Token: "check", Market: backend.OnDemand, Capacity: 1, Tags: maps.Clone(rules.Tags)}
	req.Tags[tagStore], req.Tags[tagLaunch] = req.Token, req.Token
	for _, choice := range rules.Recipe {
		req.Types = append(req.Types, choice.TypeChoice)
	}
	return checker.CheckLaunch(req)
}
