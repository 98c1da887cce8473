package association

import (
	"context"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/state"
)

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
	var findings fleetkit.Page[Finding]
	if err := m.view(ctx, name, func(*model) error { return nil }); err != nil {
		return findings, err
	}
	if err := m.refresh(ctx, cursor == ""); err != nil {
		return findings, err
	}
	err := m.runner.Peek(ctx, name, func(a *model) error {
		def, err := a.find()
		if err != nil {
			return err
		}
		failing := func(id string) bool { return a.nodes.Ref(id).passed() < def.Version }
		ids, err := m.inventory.nonCompliant(name, def, string(cursor), state.PageSize+1, failing)
		if len(ids) > state.PageSize {
			ids, findings.Next = ids[:state.PageSize], fleetkit.Cursor(ids[state.PageSize])
		}
		for _, id := range ids {
			findings.Items = append(findings.Items, m.finding(def, id, a.nodes.Ref(id)))
		}
		return err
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
