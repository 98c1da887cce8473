package admin

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

// groupPage is a group or pool, with the one listing that Tab names.
type groupPage struct {
	Status  fleet.Status
	Samples []fleet.Sample
	Scaling *scaling.Status     `json:",omitzero"`
	Budget  *fleet.BudgetStatus `json:",omitzero"`

	Tab        string
	Tabs       []string                            `json:"-"`
	Instances  *fleetkit.Page[fleet.Instance]      `json:",omitzero"`
	Sessions   *fleetkit.Page[fleet.SessionRecord] `json:",omitzero"`
	Activities *fleetkit.Page[fleet.Activity]      `json:",omitzero"`

	Chart chart `json:"-"`
}

func (r *request) findGroup() (*fleet.Group, error) {
	if r.Groups == nil {
		return nil, absent("groups")
	}
	return r.Groups.Group(r.ctx, r.name())
}

func (r *request) group() (p groupPage, err error) {
	g, err := r.findGroup()
	if err != nil {
		return p, err
	}
	span, err := r.duration("span", 3*time.Hour)
	if err != nil {
		return p, err
	}
	if p.Status, err = g.Status(r.ctx); err != nil {
		return p, err
	}
	if p.Samples, err = g.Samples(r.ctx, r.Now.Add(-span)); err != nil {
		return p, err
	}
	p.Chart = newChart(p.Samples, span)
	if r.Scaler != nil {
		if p.Scaling, err = optional(r.Scaler.Get(r.ctx, g.Name())); err != nil {
			return p, err
		}
	}
	if name := p.Status.Spec.Budget.Name; name != "" {
		if p.Budget, err = optional(r.Groups.Budget(r.ctx, name)); err != nil {
			return p, err
		}
	}
	return p, r.loadGroupTab(&p, g)
}

func (r *request) loadGroupTab(p *groupPage, g *fleet.Group) (err error) {
	p.Tabs = []string{"instances", "activities"}
	if p.Status.Pool != nil {
		p.Tabs = []string{"instances", "sessions", "line", "history", "activities"}
	}
	if p.Tab, err = r.tab(p.Tabs); err != nil {
		return err
	}
	switch pool := (&fleet.Pool{Group: g}); p.Tab {
	case "instances":
		filter := fleet.InstanceFilter{Zone: r.Params.Get("zone"), State: fleet.State(r.Params.Get("state"))}
		p.Instances, err = listing(g.InstancePage(r.ctx, filter, r.cursor()))
	case "sessions":
		p.Sessions, err = listing(pool.SessionPage(r.ctx, r.cursor()))
	case "line":
		p.Sessions, err = listing(pool.Line(r.ctx, r.cursor()))
	case "history":
		p.Sessions, err = listing(pool.SessionHistory(r.ctx, r.Params.Get("session"), r.cursor()))
	default:
		p.Activities, err = listing(g.Activities(r.ctx, r.cursor()))
	}
	return err
}

// zoneRow is a zone's instances by state, and what is wrong there.
type zoneRow struct {
	Name     string
	States   map[fleet.State]int
	Backoffs []fleet.Backoff
	Drained  *fleet.DrainedZone
}

// Zones returns a row for each zone of the spec, and each other that has instances.
func (p groupPage) Zones() (rows []zoneRow) {
	names := slices.Clone(p.Status.Spec.Zones)
	for name := range p.Status.States {
		names = append(names, name)
	}
	for _, b := range p.Status.Backoffs {
		names = append(names, b.Zone)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		row := zoneRow{Name: name, States: p.Status.States[name]}
		row.Backoffs = slices.DeleteFunc(slices.Clone(p.Status.Backoffs), func(b fleet.Backoff) bool { return b.Zone != name })
		if i := slices.IndexFunc(p.Status.DrainedZones, func(d fleet.DrainedZone) bool { return d.Zone == name }); i >= 0 {
			row.Drained = &p.Status.DrainedZones[i]
		}
		rows = append(rows, row)
	}
	return rows
}

// scalerPage is the scaling of one resource, which need not be a group.
type scalerPage struct {
	Status     scaling.Status
	Activities *fleetkit.Page[scaling.Activity]
}

func (r *request) scaler() (p scalerPage, err error) {
	if r.Scaler == nil {
		return p, absent("scaler")
	}
	if p.Status, err = r.Scaler.Get(r.ctx, r.name()); err != nil {
		return p, err
	}
	p.Activities, err = listing(r.Scaler.Activities(r.ctx, r.name(), r.cursor()))
	return p, err
}

// tab returns the tab that the request names, or the first.
func (r *request) tab(tabs []string) (string, error) {
	tab := cmp.Or(r.Params.Get("tab"), tabs[0])
	if !slices.Contains(tabs, tab) {
		return "", fleetkit.Invalid("tab", "%q is not one of %q", tab, tabs)
	}
	return tab, nil
}

func pointer[T any](value T, err error) (*T, error) { return &value, err }

// listing is pointer for a page, whose Items are then never null in JSON.
func listing[T any](page fleetkit.Page[T], err error) (*fleetkit.Page[T], error) {
	if page.Items == nil {
		page.Items = []T{}
	}
	return &page, err
}

// optional is pointer for something that need not exist.
func optional[T any](value T, err error) (*T, error) {
	if errors.Is(err, fleetkit.ErrNotFound) {
		return nil, nil
	}
	return &value, err
}
