package association

import (
	"context"
	"fmt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Finding is a targeted node that is not compliant: it has not succeeded with
// the present version in the latest execution over all targets, or since.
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
		p, _ := a.Progress.Get()
		failing := func(id string) bool { return !p.Compliant(a.Nodes.Ref(id), def.Version) }
		ids, err := m.inventory.NonCompliant(name, def.Spec.Target, string(cursor), state.PageSize+1, failing)
		if len(ids) > state.PageSize {
			ids, findings.Next = ids[:state.PageSize], fleetkit.Cursor(ids[state.PageSize])
		}
		view := m.inventory.View(name)
		defer view.Close()
		for _, id := range ids {
			_, availability := view.LookUp(id)
			findings.Items = append(findings.Items, newFinding(def, &p, id, a.Nodes.Ref(id), availability))
		}
		return err
	})
	return findings, err
}

func newFinding(def *definition, p *plan.Progress, id string, n *plan.Node, availability plan.Availability) Finding {
	last := plan.Result{Node: id, State: NodePending}
	if n != nil {
		last = n.Result(id)
	}
	f := Finding{Node: id, Severity: def.Spec.Severity, Last: publicResult(last)}
	switch {
	case last.Version < def.Version:
		f.Reason = "it has not run the present version"
	case last.State == NodeSucceeded:
		f.Reason = fmt.Sprintf("it missed execution %d", p.Required)
	default:
		f.Reason = plan.Because(string(last.State), last.Reason)
		return f
	}
	if availability != plan.Ready {
		f.Reason = plan.Because(f.Reason, availability.String())
	}
	return f
}
