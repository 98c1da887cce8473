package fleet

import (
	"fmt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// model is one group's partition, decoded, with what is derived from it.
type model struct {
	manager *Manager
	name    string

	declaration state.Cell[declaration]
	records     plan.Records
	activities  *state.Log[plan.Activity]

	index *plan.Index
	launchModel
	poolModel
	// version counts changes, so that a step can tell that there were none.
	version uint64
	// needLookup holds the members to look up, and waitsChanged those whose hooks changed.
	needLookup, waitsChanged changeSet
}

func (m *Manager) newModel(name string, s *state.Schema) *model {
	g := &model{manager: m, name: name, index: plan.NewIndex()}
	g.declaration = state.NewCell(s, "spec", g.onDeclaration)
	g.records = plan.Records{
		Heads:          table(g, s, "head", g.index.OnHead),
		Previous:       table(g, s, "previous", g.index.OnPrevious),
		Members:        table(g, s, "member", g.onMember),
		Disturbances:   table(g, s, "disturbances", g.index.OnDisturbances),
		Terminations:   table(g, s, "termination", g.onTermination),
		LaunchRecords:  g.launchRecords(s),
		SessionRecords: g.sessionRecords(s),
	}
	g.activities = state.NewLog[plan.Activity](s, "activity", m.config.Retention.activities())
	return g
}

func table[V any](g *model, s *state.Schema, name string, watch func(string, *V, *V)) *state.Table[V] {
	return state.NewTable(s, name, func(key string, was, now *V) {
		g.version++
		g.index.SetTime(g.manager.runner.Now())
		watch(key, was, now)
	})
}

func (g *model) onDeclaration(was, now *declaration) {
	g.version++
	var rules *plan.Rules
	if now != nil {
		rules = now.rules()
	}
	g.offers = offers{}
	g.index.SetRules(rules)
	if was != nil && now != nil && !state.Equal(was.Spec.Tags, now.Spec.Tags) {
		g.manager.watchers.touch(g.name, (*changeSet).addAll)
	}
}

func (g *model) onMember(id string, was, now *plan.Member) {
	g.index.OnMember(id, was, now)
	g.followMember(id, was, now)
	if plan.NeedsLookup(was, now) {
		g.needLookup.add(id)
	}
	if was != nil && len(was.Waits) > 0 || now != nil && len(now.Waits) > 0 {
		g.waitsChanged.add(id)
	}
	if listed(was) != listed(now) || listed(now) && was.Address != now.Address {
		g.manager.watchers.touch(g.name, func(c *changeSet) { c.add(id) })
	}
}

func (g *model) onTermination(id string, was, now *plan.Termination) {
	g.index.OnTermination(id, was, now)
	if now != nil {
		g.manager.watchers.touch(g.name, func(c *changeSet) { c.add(id) })
	}
}

func (g *model) spec() *Spec { return &g.declaration.Ref().Spec }

func (g *model) checkExists() error {
	if g.index.Rules == nil || g.index.Head.Deletion == plan.Gone {
		return fmt.Errorf("group %q: %w", g.name, fleetkit.ErrNotFound)
	}
	return nil
}

func (g *model) checkLive() error {
	if g.index.Head.Deletion != "" {
		return fmt.Errorf("%w: group %q is being deleted", fleetkit.ErrConflict, g.name)
	}
	return nil
}

func (g *model) checkPool() error {
	if g.index.Rules.Slots == 0 {
		return fmt.Errorf("pool %q: %w: it is a plain group", g.name, fleetkit.ErrNotFound)
	}
	return nil
}

// changeSet collects the IDs that have changed since it was last taken. If
// nobody takes it, it stops growing and stands for every ID.
type changeSet struct {
	ids map[string]struct{}
	all bool
}

func (c *changeSet) add(id string) {
	const limit = 4096
	switch {
	case c.all:
	case len(c.ids) >= limit:
		c.addAll()
	case c.ids == nil:
		c.ids = map[string]struct{}{id: {}}
	default:
		c.ids[id] = struct{}{}
	}
}

func (c *changeSet) addAll() { *c = changeSet{all: true} }

func (c *changeSet) take() changeSet {
	taken := *c
	*c = changeSet{}
	return taken
}
