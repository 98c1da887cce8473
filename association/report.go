package association

import (
	"cmp"
	"context"

	"github.com/fleetkit/fleetkit/ratecontrol"
)

// Preview is what a spec would do if it ran now.
type Preview struct {
	// Nodes lists the nodes that would run, in the order that they would start
	// unless an earlier Window ran out.
	Nodes []string
	// Offline lists targets that would run when they come back, and Missing
	// the IDs that the target names and the inventory lacks.
	Offline, Missing []string
	// OverLimit lists targets that would be skipped for [Config.MaxPerNode].
	OverLimit []string
	Limits    Limits
}

// Preview checks a spec as [Manager.Put] would, and resolves it against the
// inventory. It stores and runs nothing. [Spec.NextRuns] says when it would run.
func (m *Manager) Preview(ctx context.Context, spec Spec) (Preview, error) {
	if err := m.check(&spec); err != nil {
		return Preview{}, err
	}
	if err := m.survey(ctx); err != nil {
		return Preview{}, err
	}
	if err := m.refresh(ctx, true); err != nil {
		return Preview{}, err
	}
	found, err := m.inventory.resolve(spec.Target)
	if err := cmp.Or(err, m.inventory.checkWaves(&spec, found.IDs)); err != nil {
		return Preview{}, err
	}
	var admission ratecontrol.Admission
	targets := len(found.IDs) + len(found.Missing)
	admission.Begin(spec.limits(), targets)
	p := Preview{Missing: found.Missing, Limits: resolved(admission, targets)}
	for _, wave := range m.inventory.waves(&spec, found.IDs) {
		for _, id := range wave.Nodes {
			switch n, s := m.inventory.lookUp(id); {
			case s != ready:
				p.Offline = append(p.Offline, id)
			case m.inventory.full(spec.Name, n):
				p.OverLimit = append(p.OverLimit, id)
			default:
				p.Nodes = append(p.Nodes, id)
			}
		}
	}
	return p, nil
}

// refresh makes sure of an inventory for a call, which may come when nothing
// is running. With fresh set, one that is only polled is listed again.
func (m *Manager) refresh(ctx context.Context, fresh bool) error {
	if feed := m.inventory.state(); feed.watching || feed.listed && !fresh {
		return nil
	}
	return m.list(ctx)
}
