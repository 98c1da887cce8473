package association

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

// model is one association's partition. The table names and the JSON of the
// types in this file and in node.go are the store format.
type model struct {
	name       string
	definition state.Cell[definition]
	progress   state.Cell[progress]
	nodes      *state.Table[node]
	queue      *state.Table[batch]   // the live execution's plan, by batch number
	requests   *state.Table[request] // calls of Apply, by node
	versions   *state.Log[Version]
	executions *state.Log[pastExecution]
	results    *state.Log[NodeResult]

	// Indexes, kept by the tables' watchers.
	timetable timetable
	broken    error            // why this replica cannot use the stored spec
	commands  map[string]*node // the nodes that have a command out
	queued    map[string]int32 // how many batches name each node
	tally     map[ExecutionID]Counts
}

// definition is what the host declared.
type definition struct {
	Spec             Spec
	Version          int64
	Created, Updated time.Time
	// Rank orders associations by age, even those created at the same instant.
	Rank int64
	// Previous is the document of the older version that is still draining.
	Previous *backend.Document `json:",omitzero"`
	Deleting bool              `json:",omitzero"`
}

// progress is where the association has got to. Every commit of a rollout
// rewrites it, so it holds nothing that grows.
type progress struct {
	LastID ExecutionID `json:",omitzero"`
	// Latest is the execution that [Latest] stands for, or zero if the present
	// version has none yet.
	Latest ExecutionID `json:",omitzero"`
	// Tick is the time up to which the schedule has been served.
	Tick      time.Time             `json:",omitzero"`
	Queued    *Execution            `json:",omitzero"`
	Live      live                  `json:",omitzero"`
	Round     round                 `json:",omitzero"`
	Admission ratecontrol.Admission `json:",omitzero"`
	// Outcome is how Latest ended. It outlives history.
	Outcome *pastExecution `json:",omitzero"`
	// Resume is when the pause between nodes ends.
	Resume time.Time `json:",omitzero"`
	// Commands is the number of the last command admitted.
	Commands int64     `json:",omitzero"`
	Swept    time.Time `json:",omitzero"`
}

// round is the last execution over all targets, with the joins that follow it.
// They share one error budget, and each node runs once in it.
type round struct {
	ID      ExecutionID
	Version int64
	// JoinBy is when an association that runs only on schedule stops making up
	// for unreachable nodes.
	JoinBy time.Time `json:",omitzero"`
}

// live is the execution in progress. Its ID is zero if there is none.
type live struct {
	Execution
	// First is the number of its first entry in the log of results.
	First int64
	// Head and Tail bound the numbers of its batches, and Offset is how many
	// nodes of batch Head have had their turn.
	Head, Tail int
	Offset     int       `json:",omitzero"`
	Wave       string    `json:",omitzero"`
	Until      time.Time `json:",omitzero"`
	// Interrupt, if set, is why its running commands must be stopped.
	Interrupt Cause `json:",omitzero"`
}

// overAll reports whether an execution over all targets is in progress.
func (l *live) overAll() bool { return l.ID != 0 && l.Trigger != TriggerJoin }

// pastExecution is a finished execution, with the range of its results.
type pastExecution struct {
	Execution
	First, Last int64 `json:",omitzero"`
}

// batch is a run of nodes from one wave, in the order that they take turns.
type batch struct {
	Wave  string `json:",omitzero"`
	Nodes []string
}

// request asks for a run on one node, outside the schedule.
type request struct{ Since, Expires time.Time }

func newModel(name string, s *state.Schema, keep Retention, inv *inventory) *model {
	m := &model{name: name, commands: map[string]*node{}, queued: map[string]int32{}, tally: map[ExecutionID]Counts{}}
	m.definition = state.NewCell(s, "definition", func(_, d *definition) {
		if m.timetable, m.broken = (timetable{}), nil; d != nil {
			m.timetable, m.broken = newTimetable(d.Spec, d.Created)
		}
		m.broken = cmp.Or(inv.declare(name, d), m.broken)
	})
	m.progress = state.NewCell[progress](s, "progress", nil)
	m.nodes = state.NewTable(s, "node", func(id string, before, after *node) {
		m.indexNode(id, before, after)
		if after.passed() < before.passed() {
			inv.locked(func() { inv.suspect(name, id) })
		}
		if before != nil && before.Command != nil && after != nil && after.Command == nil && (after.owed() || before.Command.Overdue) {
			inv.touch(name, id)
		}
	})
	m.queue = state.NewTable(s, "queue", m.indexBatch)
	m.requests = state.NewTable[request](s, "request", nil)
	m.versions = state.NewLog[Version](s, "version", state.Retention{Count: keep.Versions})
	m.executions = state.NewLog[pastExecution](s, "execution", state.Retention{Count: keep.Executions, Age: keep.Age})
	m.results = state.NewLog[NodeResult](s, "result", state.Retention{Count: keep.Results, Age: keep.Age})
	return m
}

func (m *model) indexNode(id string, before, after *node) {
	m.count(before, -1)
	m.count(after, 1)
	if after != nil && after.Command != nil {
		m.commands[id] = after
	} else {
		delete(m.commands, id)
	}
}

func (m *model) count(n *node, by int) {
	if n == nil || n.Absent > 0 || n.Cause == CauseUntargeted {
		return
	}
	counts := m.tally[n.Round]
	if counts.add(n.State, by); counts == (Counts{}) {
		delete(m.tally, n.Round)
	} else {
		m.tally[n.Round] = counts
	}
}

func (m *model) indexBatch(_ string, before, after *batch) {
	if after != nil {
		for _, id := range after.Nodes {
			m.queued[id]++
		}
	}
	if before != nil {
		for _, id := range before.Nodes {
			if m.queued[id]--; m.queued[id] == 0 {
				delete(m.queued, id)
			}
		}
		if len(m.queued) == 0 {
			m.queued = map[string]int32{} // a map never gives its memory back
		}
	}
}

// holdsSlot reports whether any node that is accepted holds a concurrency slot.
func (m *model) holdsSlot(accept func(*node) bool) bool {
	for _, n := range m.commands {
		if !n.Command.Overdue && accept(n) {
			return true
		}
	}
	return false
}

func anyNode(*node) bool { return true }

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
		return nil, fmt.Errorf("association %q is being deleted: %w", m.name, fleetkit.ErrNotFound)
	}
	return d, err
}

// round returns the round that a run starting now would count for.
func (p *progress) round(version int64) ExecutionID {
	if p.Queued != nil && p.Round.Version != version {
		return p.Queued.ID
	}
	return p.Round.ID
}

// takesJoiners reports whether any node that is due can be given a turn now.
func (p *progress) takesJoiners() bool {
	return p.Queued == nil && !p.Live.overAll() && p.Live.Stop == ""
}

func (s *Spec) timeout() time.Duration { return cmp.Or(s.Timeout, DefaultTimeout) }
