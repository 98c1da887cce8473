package admin

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
)

// associationPage is an association and one execution, with the listing that Tab
// names.
type associationPage struct {
	Status    association.Status
	Execution *association.Execution `json:",omitzero"`
	// Waves is empty unless the execution is running.
	Waves []association.WaveStatus `json:",omitzero"`

	Tab          string
	Tabs         []string                               `json:"-"`
	Results      *fleetkit.Page[association.NodeResult] `json:",omitzero"`
	NonCompliant *fleetkit.Page[association.Finding]    `json:",omitzero"`
	Executions   *fleetkit.Page[association.Execution]  `json:",omitzero"`
	Actions      *fleetkit.Page[association.Action]     `json:",omitzero"`
}

func (r *request) association() (p associationPage, err error) {
	m, name := r.Associations, r.name()
	if m == nil {
		return p, absent("associations")
	}
	if p.Status, err = m.Get(r.ctx, name); err != nil {
		return p, err
	}
	switch id, err := r.number("execution", 0); {
	case err != nil:
		return p, err
	case id != 0:
		if p.Execution, err = pointer(m.Execution(r.ctx, name, int64(id))); err != nil {
			return p, err
		}
	case p.Status.Running != nil:
		p.Execution = p.Status.Running
	default:
		p.Execution = p.Status.Latest
	}
	if running := p.Status.Running; running != nil && running.ID == p.Execution.ID {
		if p.Waves, err = m.Waves(r.ctx, name); err != nil {
			return p, err
		}
	}
	return p, r.loadAssociationTab(&p)
}

func (r *request) loadAssociationTab(p *associationPage) (err error) {
	p.Tabs = []string{"results", "non-compliant", "executions", "actions"}
	if p.Tab, err = r.tab(p.Tabs); err != nil {
		return err
	}
	switch m, name := r.Associations, r.name(); p.Tab {
	case "results":
		p.Results = &fleetkit.Page[association.NodeResult]{Items: []association.NodeResult{}}
		if p.Execution != nil {
			p.Results, err = listing(m.Results(r.ctx, name, p.Execution.ID, r.cursor()))
		}
		if errors.Is(err, fleetkit.ErrPruned) {
			p.Results.Pruned, err = true, nil
		}
	case "non-compliant":
		p.NonCompliant, err = listing(m.NonCompliant(r.ctx, name, r.cursor()))
	case "executions":
		p.Executions, err = listing(m.Executions(r.ctx, name, r.cursor()))
	default:
		p.Actions, err = listing(m.Actions(r.ctx, name, r.cursor()))
	}
	return err
}

// followTime is how long a page listens to a running command.
const followTime = time.Second

// nodePage is a node's last attempt.
type nodePage struct {
	Result association.NodeResult
	// Live is what a running node has printed, if that was asked for. It takes a
	// connection to the node.
	Live string `json:",omitzero"`
}

func (r *request) node() (p nodePage, err error) {
	if r.Associations == nil {
		return p, absent("associations")
	}
	id := r.Params.Get("node")
	p.Result, err = r.Associations.LastResult(r.ctx, r.name(), id)
	if errors.Is(err, fleetkit.ErrNotFound) && !r.json && id != "" {
		// Other pages link to nodes that are still waiting for their turn.
		p.Result.Node = id
		_, err = r.Associations.Get(r.ctx, r.name())
	}
	if err != nil {
		return p, err
	}
	if r.Params.Has("follow") && p.Result.State == association.NodeRunning {
		ctx, cancel := context.WithTimeout(r.ctx, followTime)
		defer cancel()
		var output strings.Builder
		if err := r.Associations.Follow(ctx, r.name(), id, &output); err != nil && ctx.Err() == nil {
			return p, err
		}
		p.Live = tail(association.MaxOutput, output.String())
	}
	return p, nil
}
