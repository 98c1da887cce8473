package association

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

// work is what must be done for the worker's tasks to match the stored commands.
type work struct {
	def *definition
	// nodes holds those whose commands may have changed.
	nodes []nodeRecord
	// receipts holds the results that earlier workers left on their nodes.
	receipts []backend.Command
	// admitted holds those that have just been admitted, as the inventory had them.
	admitted map[string]target.Node
	// until is the end of the live execution's window.
	until time.Time
	// commands is how many are stored.
	commands int
}

// nodeRecord is a node's record, which is nil unless its command is awaited.
type nodeRecord struct {
	id string
	*plan.Node
}

// compare collects the work. Its cost follows what has changed.
func (w *worker) compare(m *model, outcomes []plan.Outcome) work {
	p, _ := m.Progress.Get()
	todo := work{def: m.definition.Ref(), until: p.Live.Until, commands: len(m.Commands())}
	ids := m.changed
	if ids == nil || !w.started {
		ids = map[string]struct{}{}
		for id := range m.Commands() {
			ids[id] = struct{}{}
		}
		for id := range w.current {
			ids[id] = struct{}{}
		}
	}
	for i := range outcomes {
		ids[outcomes[i].Node] = struct{}{}
	}
	todo.nodes = make([]nodeRecord, 0, len(ids))
	for id := range ids {
		n := m.Commands()[id]
		if n != nil && !n.Command.Phase.Awaited() {
			n = nil
		}
		todo.nodes = append(todo.nodes, nodeRecord{id, n})
	}
	if len(ids) > 256 { // Each look at a map costs its largest size.
		ids = map[string]struct{}{}
	}
	clear(ids)
	m.changed = ids
	if !w.started && w.resumer != nil {
		for key, r := range m.Receipts.Sorted() {
			todo.receipts = append(todo.receipts, backend.Command{Key: key, Node: target.Node{ID: r.Node, Address: r.Address}, User: r.User, Deadline: r.Deadline})
		}
	}
	return todo
}

// act starts, stops and drops tasks, in the order that commands were issued.
func (w *worker) act(ctx context.Context, todo *work) {
	number := func(n nodeRecord) int64 {
		if n.Node == nil {
			return 0
		}
		return n.Command.Number
	}
	slices.SortFunc(todo.nodes, func(a, b nodeRecord) int { return cmp.Or(cmp.Compare(number(a), number(b)), cmp.Compare(a.id, b.id)) })
	for _, n := range todo.nodes {
		if r := w.current[n.id]; r != nil && (n.Node == nil || n.Command.CommandID != r.id) {
			w.owner.Cancel(r.command.Key)
			delete(w.current, n.id)
			w.abandon(ctx, r)
		}
		if n.Node == nil {
			continue
		}
		switch r := w.running[n.Command.CommandID]; {
		case r == nil:
			w.launch(ctx, todo, n)
		case r.follow(n.Command.Phase):
			w.interrupt(ctx, r)
		}
	}
	for _, cmd := range todo.receipts {
		w.forget(ctx, cmd, true)
	}
}

// launch starts the task that carries a command out, unless an earlier worker
// may have sent it and it cannot be resumed.
func (w *worker) launch(ctx context.Context, todo *work, n nodeRecord) {
	cmd := n.Command
	r := w.newRun(todo.def, n.id, n.Node)
	r.sent = !cmd.Unsent(w.sent) || n.State != NodeRunning
	if r.sent && (w.resumer == nil || r.call != nil) {
		return
	}
	if !cmd.Requested && !r.begun {
		r.startBy = todo.until
	}
	if machine, ok := todo.admitted[n.id]; ok {
		r.command.Node, r.located = machine, true
	}
	r.follow(cmd.Phase)

	// Holding the mutex keeps the task from reporting before it is counted.
	w.mu.Lock()
	defer w.mu.Unlock()
	if cmd.Unsent(w.sent) {
		w.sent.Number = r.id.Number
	}
	if w.owner.Go(ctx, r.command.Key, func(ctx context.Context) {
		o := ending(NodeFailed, "the executor ended its goroutine")
		defer w.report(r, &o)
		o = w.carryOut(ctx, r)
	}) {
		w.running[r.id], w.current[n.id] = r, r
		w.active++
	}
}

// report hands a task's outcome to the next step.
func (w *worker) report(r *run, o *plan.Outcome) {
	r.over.Store(true)
	o.ID, o.Node = r.id, r.command.Node.ID
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outcomes = append(w.outcomes, *o)
	w.active--
	if w.active == 0 {
		w.drained.Fire()
	}
}

func (w *worker) interrupt(ctx context.Context, r *run) {
	if w.resumer == nil || r.call != nil {
		w.owner.Cancel(r.command.Key)
		return
	}
	w.owner.Go(ctx, "interrupt "+r.command.Key, func(ctx context.Context) {
		for tries := 1; !r.over.Load() && w.tell(ctx, w.resumer.Interrupt, r.bound()) != nil; tries++ {
			if !w.backOff(ctx, tries, time.Time{}) {
				return
			}
		}
	})
}

// retire drops the facts that are now stored, and has the executor forget results.
func (w *worker) retire(ctx context.Context, stored *plan.Facts) {
	for i := range stored.Outcomes {
		o := &stored.Outcomes[i]
		r := w.running[o.ID]
		delete(w.running, o.ID)
		if w.current[o.Node] == r {
			delete(w.current, o.Node)
		}
		if o.Receipt != nil {
			cmd := r.bound()
			w.forget(ctx, cmd, cmd.Machine != "")
		}
		if r.survived {
			w.owner.Report(stuckSource(o.Node), nil, 0)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outcomes = slices.Delete(w.outcomes, 0, len(stored.Outcomes))
	w.forgotten = slices.Delete(w.forgotten, 0, len(stored.Forgotten))
}

func stuckSource(id string) string { return fmt.Sprintf("command on %s", id) }
