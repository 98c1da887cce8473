package fleet

import (
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

var activityRetention = state.Retention{Count: 10_000, Age: 6 * 7 * 24 * time.Hour}

// model is one group's partition, decoded, with what is derived from it.
type model struct {
	manager *Manager
	name    string

	declaration state.Cell[declaration]
	records     plan.Records
	sessions    *state.Table[plan.Session]
	activities  *state.Log[plan.Activity]

	index  *plan.Index
	offers offers
	// version counts changes, so that a step can tell that there were none.
	version uint64
	// stirred holds the members to look up, and hooked those whose waits changed.
	stirred, hooked changeSet
}

func (m *Manager) newModel(name string, s *state.Schema) *model {
	g := &model{manager: m, name: name, index: plan.NewIndex(m.runner.Now)}
	g.declaration = state.NewCell(s, "spec", g.onDeclaration)
	g.sessions = table(g, s, "session", g.index.OnSession)
	g.records = plan.Records{
		Heads:    table(g, s, "head", g.index.OnHead),
		Previous: table(g, s, "previous", g.index.OnPrevious),
		Members:  table(g, s, "member", g.onMember),
		Launches: table(g, s, "launch", g.index.OnLaunch),
		Calls:    table(g, s, "call", g.index.OnCall),
		Backoffs: table(g, s, "backoff", g.index.OnBackoff),
		Sessions: g.sessions,
		Wants:    table(g, s, "want", g.index.OnWant),
	}
	g.activities = state.NewLog[plan.Activity](s, "activity", activityRetention)
	return g
}

func table[V any](g *model, s *state.Schema, name string, watch func(string, *V, *V)) *state.Table[V] {
	return state.NewTable(s, name, func(key string, was, now *V) {
		g.version++
		watch(key, was, now)
	})
}

func (g *model) onDeclaration(was, now *declaration) {
	g.version++
	if g.index.Rules, g.offers = nil, (offers{}); now != nil {
		g.index.Rules = now.rules()
	}
	if was != nil && now != nil && !state.Equal(was.Spec.Tags, now.Spec.Tags) {
		g.manager.watchers.touch(g.name, (*changeSet).addAll)
	}
}

func (g *model) onMember(id string, was, now *plan.Member) {
	g.index.OnMember(id, was, now)
	if plan.Stirred(was, now) {
		g.stirred.add(id)
	}
	if was != nil && len(was.Waits) > 0 || now != nil && len(now.Waits) > 0 {
		g.hooked.add(id)
	}
	if listed(was) != listed(now) || listed(now) && was.Address != now.Address {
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

// step returns a planner step at a time. One without a journal may only read.
func (g *model) step(now time.Time, j plan.Journal) *plan.Step {
	m := g.manager
	return &plan.Step{
		Env: plan.Env{
			Now: now, Random: m.runner.Env, Traits: m.provider.traits, Offers: g.freshOffers(now),
			Store: m.runner.StoreID(), Exclusive: m.config.Store.Exclusive(),
		},
		Records: g.records, Journal: j, Index: g.index,
	}
}

// apply runs a planner step within an update, and announces any new capacity.
func (g *model) apply(tx *state.Tx, fn func(*plan.Step)) {
	before := g.levels()
	s := g.step(tx.Now, journal{tx, g.activities})
	s.Process = g.manager.process()
	s.Replica, s.Replicas = g.manager.runner.Replicas()
	fn(s)
	if now := g.levels(); now != before && g.manager.runner.Observed() {
		tx.Emit(fmt.Sprintf("%d desired, %d ready, %d pending, %d in use", now.Desired, now.Ready, now.Pending, now.InUse), now)
	}
}

// change is apply for a caller's request, which needs the group to exist.
func (g *model) change(tx *state.Tx, fn func(*plan.Step) error) error {
	err := g.checkExists()
	if err == nil {
		g.apply(tx, func(s *plan.Step) { err = fn(s) })
	}
	return err
}

type journal struct {
	*state.Tx
	activities *state.Log[plan.Activity]
}

func (j journal) Record(a plan.Activity) { j.activities.Append(j.Now, a) }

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
