package association

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

// Preview is what a spec would do if it ran now.
type Preview struct {
	// Nodes lists the nodes that would run, in the order that they would start.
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

// Finding is a targeted node that is not compliant: its last run was not a
// success of the present version.
type Finding struct {
	Node string
	// Severity is that of the spec.
	Severity Severity
	// Reason says why, in words.
	Reason string
	// Last is the node's last attempt, without its steps and with only the very
	// end of its output. Its State is [NodePending] if there has been none.
	Last NodeResult
}

// NonCompliant lists the nodes that the association targets now and that are
// not compliant, in order of ID. It includes named IDs that the inventory lacks.
func (m *Manager) NonCompliant(ctx context.Context, name string, cursor fleetkit.Cursor) (fleetkit.Page[Finding], error) {
	var (
		findings fleetkit.Page[Finding]
		def      *definition
	)
	if err := m.view(ctx, name, func(a *model) error { def = a.definition.Ref(); return nil }); err != nil {
		return findings, err
	}
	if err := m.refresh(ctx, cursor == ""); err != nil {
		return findings, err
	}
	found, err := m.inventory.resolve(def.Spec.Target)
	if err != nil {
		return findings, err
	}
	ids := slices.Concat(found.IDs, found.Missing)
	slices.Sort(ids)
	from, _ := slices.BinarySearch(ids, string(cursor))
	err = m.runner.Peek(ctx, name, func(a *model) error {
		for _, id := range ids[from:] {
			n := a.nodes.Ref(id)
			if n.passed() >= def.Version {
				continue
			}
			if len(findings.Items) == state.PageSize {
				findings.Next = fleetkit.Cursor(id)
				break
			}
			findings.Items = append(findings.Items, m.finding(def, id, n))
		}
		return nil
	})
	return findings, err
}

func (m *Manager) finding(def *definition, id string, n *node) Finding {
	f := Finding{Node: id, Severity: def.Spec.Severity, Last: NodeResult{Node: id, State: NodePending}}
	if n != nil {
		f.Last = n.result(id)
	}
	if f.Last.Version >= def.Version {
		f.Reason = because(string(f.Last.State), f.Last.Reason)
		return f
	}
	f.Reason = "it has not run the present version"
	if _, s := m.inventory.lookUp(id); s != ready {
		f.Reason = because(f.Reason, s.String())
	}
	return f
}

// refresh makes sure of an inventory for a call, which may come when nothing
// is running. With fresh set, one that is only polled is listed again.
func (m *Manager) refresh(ctx context.Context, fresh bool) error {
	if feed := m.inventory.state(); feed.watching || feed.listed && !fresh {
		return nil
	}
	return m.list(ctx)
}
