package association

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association/internal/nodes"
	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/state"
)

// model is one association's partition: the core's records, and what only the
// shell reads. The names of its tables are part of the store format.
type model struct {
	plan.Records
	name       string
	definition state.Cell[definition]
	versions   *state.Log[Version]
	actions    *state.Log[Action]
	executions *state.Log[plan.PastExecution]
	redials    *state.Log[plan.PastExecution]
	results    *state.Log[storedResult]

	// unusable is why this replica cannot work on the stored spec, and
	// previousUnusable why it cannot finish the steps of the one before.
	unusable, previousUnusable error
	// changed holds the nodes whose commands have changed since a worker last
	// looked. Nil means that any may have.
	changed map[string]struct{}
}

// definition is what the host declared.
type definition struct {
	Spec             Spec
	Version          int64
	Created, Updated time.Time
	// Rank orders associations by age, even those created at the same instant.
	Rank int64
	// PreviousSpec is that of the older version that is still draining. Format 1
	// kept only its document, as Previous.
	PreviousSpec *Spec             `json:",omitzero"`
	Previous     *backend.Document `json:",omitzero"`
	Deleting     bool              `json:",omitzero"`
}

func (d *definition) previous() *Spec {
	if d.Previous != nil {
		return &Spec{Name: d.Spec.Name, Document: *d.Previous}
	}
	return d.PreviousSpec
}

// specOf returns the spec whose steps a node of the given version runs.
func (d *definition) specOf(version int64) *Spec {
	if version == d.Version {
		return &d.Spec
	}
	return cmp.Or(d.previous(), &d.Spec)
}

func (m *Manager) newModel(name string, s *state.Schema) *model {
	a, keep := &model{Records: plan.NewRecords(), name: name}, m.config.Retention
	a.definition = state.NewCell(s, "definition", func(_, d *definition) {
		m.followDefinition(a, d)
		s.WakeAll()
	})
	a.Progress = state.NewCell(s, "progress", func(before, after *plan.Progress) {
		if before == nil || after == nil || before.Required != after.Required {
			m.inventory.ResetCompliance(name)
		}
		if before != nil && after != nil && before.Queued != nil && after.Queued == nil {
			s.WakeAll()
		}
	})
	a.Nodes = state.NewTable(s, "node", func(id string, before, after *plan.Node) {
		a.IndexNode(id, before, after)
		m.followNode(a, id, before, after)
		s.Wake(id)
	})
	a.Queue = state.NewTable(s, "queue", a.IndexBatch)
	a.Requests = state.NewTable(s, "request", func(id string, _, _ *plan.Request) { s.Wake(id) })
	a.Receipts = state.NewTable[plan.Receipt](s, "receipt", nil)
	a.versions = state.NewLog[Version](s, "version", state.Retention{Count: keep.Versions})
	a.actions = state.NewLog[Action](s, "action", state.Retention{Count: keep.Executions, Age: keep.Age})
	a.executions = state.NewLog[plan.PastExecution](s, "execution", state.Retention{Count: keep.Executions, Age: keep.Age})
	a.redials = state.NewLog[plan.PastExecution](s, "redial", state.Retention{Count: keptRedials, Age: keep.Age})
	a.results = state.NewLog[storedResult](s, "result", state.Retention{Count: keep.Results, Age: keep.Age, Bytes: keep.Bytes})
	a.Executions, a.Redials, a.Results = a.executions, a.redials, resultLog{a.results}
	return a
}

// keptRedials is how many executions are kept that only tried unreachable nodes.
const keptRedials = 100

func (m *Manager) followDefinition(a *model, d *definition) {
	a.Definition, a.unusable, a.previousUnusable = nil, nil, nil
	if d != nil {
		a.Definition, a.unusable = d.compile()
	}
	if d == nil || d.Deleting {
		a.unusable = nil
		m.inventory.Remove(a.name)
		return
	}
	declared := m.inventory.Declare(a.name, nodes.Declaration{Target: d.Spec.Target, Rank: d.Rank})
	a.unusable = cmp.Or(declared, a.unusable, m.checkNames(&d.Spec))
	if old := d.PreviousSpec; old != nil {
		a.previousUnusable = m.checkNames(&Spec{Steps: old.Steps, Secrets: old.Secrets})
	}
}

func (m *Manager) followNode(a *model, id string, before, after *plan.Node) {
	if after.PassedVersion() < before.PassedVersion() || after != nil && before != nil && after.Round < before.Round {
		m.inventory.RecheckCompliance(a.name, id)
	}
	had, has := before != nil && before.Command != nil, after != nil && after.Command != nil
	if had && !has && after != nil && (after.Retryable() || before.Stuck()) {
		m.inventory.Notify(a.name, id)
	}
	switch {
	case a.changed == nil || !had && !has:
	case len(a.changed) > 2*len(a.Commands())+1000: // no worker is reading it, or a full look costs as little
		a.changed = nil
	default:
		a.changed[id] = struct{}{}
	}
}

func (m *model) check() error {
	if m.unusable == nil && m.previousUnusable != nil && m.RunsOther(m.Definition.Version) {
		return fmt.Errorf("nodes are still running an earlier version: %w", m.previousUnusable)
	}
	return m.unusable
}

// find returns the definition, even of an association that is being deleted.
func (m *model) find() (*definition, error) {
	if d := m.definition.Ref(); d != nil {
		return d, nil
	}
	return nil, fmt.Errorf("association %q: %w", m.name, fleetkit.ErrNotFound)
}

// findLive is find for an association that is not being deleted.
func (m *model) findLive() (*definition, error) {
	d, err := m.find()
	if err == nil && d.Deleting {
		return nil, fmt.Errorf("association %q is being deleted: %w", m.name, fleetkit.ErrConflict)
	}
	return d, err
}

// change makes a change to the core's records.
func (m *model) change(tx *state.Tx, fn func(*plan.Change) error) error {
	c := plan.NewChange(&m.Records, tx.Now)
	if err := fn(c); err != nil {
		return err
	}
	c.Save()
	publish(tx, c)
	return nil
}

// publish passes on what a saved change has besides its records.
func publish(tx *state.Tx, c *plan.Change) {
	for _, e := range c.Events {
		tx.Emit(e.Message, e.Detail)
	}
	if c.Deleted {
		tx.Drop()
	}
}
