package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
)

// declaration is a spec as it is stored.
type declaration struct {
	Spec Spec
	Pool *Sessions `json:",omitzero"`
	// SubnetZones is what the backend said when the spec was put.
	SubnetZones map[string]string `json:",omitempty"`
	// FirstActivity hides the history of an earlier group of the same name.
	FirstActivity int64
}

// rules fills in every default, for the planner.
func (d *declaration) rules() *plan.Rules {
	s, markets := d.Spec, d.Spec.Markets
	r := &plan.Rules{
		Min: s.Min, Max: s.Max, Legacy: s.LegacyTemplate,
		Tags: map[string]string{TagGroup: groupTag(s.Name)}, StoreTag: tagStore, TokenTag: tagLaunch,
		Zones: d.zones(), Subnets: s.Subnets, StrictZone: s.Balance == BalanceStrict, Budget: s.Budget.rules(),

		OnDemandBase: markets.OnDemandBase, SpotPercent: markets.SpotPercent,
		Strategies: map[backend.Market]backend.Strategy{
			backend.OnDemand: cmp.Or(markets.OnDemandStrategy, backend.Prioritized),
			backend.Spot:     cmp.Or(markets.SpotStrategy, backend.LowestPrice),
		},
		SpotPools: cmp.Or(markets.SpotPools, 2), SpotMaxPrice: markets.SpotMaxPrice, SpotFallback: markets.SpotFallback,

		BootTimeout: cmp.Or(s.BootTimeout, 15*time.Minute), HealthGrace: s.HealthGrace, Warmup: s.Warmup,
		Policies: s.TerminationPolicies, CustomVictims: s.TerminationFunc != "", ProtectNew: s.ProtectNewInstances,
		Maintenance: s.Maintenance.plan(), MaxLifetime: s.MaxLifetime, ReplaceOnNotice: s.ReplaceOnNotice,
	}
	maps.Copy(r.Tags, s.Tags)
	if len(r.Policies) == 0 {
		r.Policies = []plan.Policy{plan.PolicyDefault}
	}
	for _, h := range s.Hooks {
		r.Hooks = append(r.Hooks, plan.Hook{
			Name: h.Name, OnTerminate: h.On == OnTerminate, Timeout: cmp.Or(h.Timeout, time.Hour),
			ContinueOnTimeout: h.OnTimeout == Continue, AnsweredByFunction: h.Func != "",
		})
	}
	if p := s.Probe; p != nil {
		r.Probe = &plan.Probe{
			Interval: cmp.Or(p.Interval, 10*time.Second), Timeout: cmp.Or(p.Timeout, 5*time.Second), Tolerance: cmp.Or(p.Tolerance, time.Minute),
		}
	}
	if w := s.WarmPool; w != nil {
		r.WarmPool = &plan.WarmPool{Min: w.Min, MaxPrepared: w.MaxPrepared, Stopped: !w.Running}
	}
	if p := d.Pool; p != nil {
		r.Slots, r.ReplaceAfter, r.Overshoot = cmp.Or(p.SessionsPerInstance, 1), p.ReplaceAfter, p.AllowOvershoot
	}
	r.Recipe = plan.NewRecipe(s.choices(max(r.Slots, 1)))
	return r
}

func (s Spec) choices(weight int) []backend.TypeChoice {
	types := s.Types
	if len(types) == 0 {
		types = []InstanceType{{}}
	}
	choices := make([]backend.TypeChoice, len(types))
	for i, t := range types {
		if t.Template.ID == "" && t.Template.Version == "" && len(t.Template.Data) == 0 {
			t.Template = s.Template
		}
		if len(t.Template.Data) == 0 {
			t.Template.Data = nil
		}
		choices[i] = backend.TypeChoice{Type: t.Name, Weight: cmp.Or(t.Weight, weight), Template: t.Template}
	}
	return choices
}

func (d *declaration) zones() (zones []plan.Zone) {
	s := d.Spec
	for _, name := range s.Zones {
		zones = append(zones, plan.Zone{Name: name, Provider: name})
	}
	if len(s.Zones) > 0 && d.SubnetZones == nil {
		return zones
	}
	for _, subnet := range s.Subnets {
		provider := d.SubnetZones[subnet]
		name := cmp.Or(provider, subnet)
		i := slices.IndexFunc(zones, func(z plan.Zone) bool { return z.Name == name })
		if i < 0 {
			i, zones = len(zones), append(zones, plan.Zone{Name: name, Provider: provider})
		}
		zones[i].Subnets = append(zones[i].Subnets, subnet)
	}
	if len(zones) == 0 {
		return []plan.Zone{{}}
	}
	return zones
}

func (r *HealthyRange) plan() *plan.Range {
	if r == nil {
		return nil
	}
	return &plan.Range{Min: r.MinPercent, Max: r.MaxPercent}
}
