package association

import (
	"context"
	"fmt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
)

// Apply runs the named associations on one node, one after another, and returns
// nil once all have succeeded there. It is made for a fleet's launch hook.
//
// The node need not match their targets. If it is not online yet, or not in the
// inventory, Apply waits for it, for up to the spec's Timeout. The runs share
// the concurrency cap and obey gates, but stand outside the schedule and the
// error budget. Each counts as the node's run: a node that has run the present
// version since the last execution over all targets began gives that result
// again, so Apply is safe to repeat.
//
// The first association that does not succeed ends it with a [*NodeError]. If
// ctx ends first, the run goes ahead all the same.
//
// A run gets its slot before any rollout's nodes, and ignores waves and
// [Config.MaxPerNode]. A repeated call returns a failure too, until
// [Manager.Retry].
func (m *Manager) Apply(ctx context.Context, nodeID string, names ...string) error {
	if err := check.Name("nodeID", nodeID); err != nil {
		return err
	}
	for _, name := range names {
		if err := m.apply(ctx, nodeID, name); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) apply(ctx context.Context, id, name string) error {
	var version int64
	if err := m.update(ctx, name, func(a *model, c *plan.Change) error {
		version = a.Definition.Version
		c.Request(id)
		return nil
	}); err != nil {
		return err
	}
	return m.runner.WaitKey(ctx, name, id, func(a *model) (bool, error) {
		if _, err := a.findLive(); err != nil {
			return false, err
		}
		switch n := a.Nodes.Ref(id); {
		case a.Requests.Ref(id) != nil, n != nil && n.State == NodeRunning:
			return false, nil
		case n == nil:
			return false, fmt.Errorf("association %q lost its request for node %q: %w", name, id, fleetkit.ErrConflict)
		case n.State == NodeSucceeded && n.Version >= version:
			return true, nil
		default:
			return false, &NodeError{Association: name, Result: publicResult(n.Result(id))}
		}
	})
}
