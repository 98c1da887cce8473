package association

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

// Preview is what a spec would do if it ran now.
type Preview struct {
	// Nodes lists the nodes that would run, in the order that they would start
	// unless an earlier Window ran out.
	Nodes []string
	// Waves divides Nodes, if the spec has Waves or WaveOrder.
	Waves []PreviewWave `json:",omitzero"`
	// Offline lists targets that would run when they come back, and Missing
	// the IDs that the target names and the inventory lacks.
	Offline, Missing []string
	// OverLimit lists targets that would be skipped for [Config.MaxPerNode].
	OverLimit []string
	Limits    Limits
}

// PreviewWave is the nodes that would run in one wave. If a wave in [Spec.Waves]
// has none, it would hold back the rest.
type PreviewWave struct {
	Name  string
	Nodes []string
}

// Preview checks a spec as [Manager.Put] would, and resolves it against the
// inventory. It stores and runs nothing. [Spec.NextRuns] says when it would run.
func (m *Manager) Preview(ctx context.Context, spec Spec) (Preview, error) {
	if err := m.check(&spec); err != nil {
		return Preview{}, err
	}
	if err := cmp.Or(m.loadAll(ctx), m.refresh(ctx, true)); err != nil {
		return Preview{}, err
	}
	def, err := (&definition{Spec: spec}).compile()
	if err != nil {
		return Preview{}, err
	}
	view := m.inventory.View(spec.Name)
	defer view.Close()
	found, err := view.Select(spec.Target)
	if err := cmp.Or(err, plan.CheckWaves(def, view, found.IDs)); err != nil {
		return Preview{}, err
	}
	var admission ratecontrol.Admission
	targets := len(found.IDs) + len(found.Missing)
	admission.Begin(def.Limits, targets)
	p := Preview{Missing: found.Missing, Limits: plan.LimitsOf(admission, targets)}
	for _, wave := range plan.Order(def, view, found.IDs) {
		first := len(p.Nodes)
		for _, id := range wave.Nodes {
			switch n, s := view.LookUp(id); {
			case s != plan.Ready:
				p.Offline = append(p.Offline, id)
			case view.Full(n):
				p.OverLimit = append(p.OverLimit, id)
			default:
				p.Nodes = append(p.Nodes, id)
			}
		}
		if len(def.Waves) > 0 {
			p.Waves = append(p.Waves, PreviewWave{Name: wave.Wave, Nodes: slices.Clip(p.Nodes[first:])})
		}
	}
	return p, nil
}
