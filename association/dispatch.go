package association

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/target"
)

// callTimeout bounds a call to interrupt or forget a command.
const callTimeout = 30 * time.Second

// order is a stored command that the worker must start, follow or stop.
type order struct {
	node      string
	command   *command
	document  *backend.Document
	startBy   time.Time
	interrupt bool
	// cleared means that the host has given the command up.
	cleared bool
}

// compare returns what must be done for the worker's runs to match the model.
func (w *worker) compare(m *model) []order {
	def, p := m.definition.Ref(), m.progress.Ref()
	if def == nil {
		return nil
	}
	orders := make([]order, 0, len(m.commands))
	for id, n := range m.commands {
		cmd, r := n.Command, w.running[n.Command.commandID]
		o := order{node: id, command: cmd, document: &def.Spec.Document}
		if n.State == NodeRunning && !cmd.Requested {
			o.startBy, o.interrupt = p.Live.Until, p.Live.Interrupt != ""
		}
		if n.Version != def.Version && def.Previous != nil {
			o.document = def.Previous
		}
		if r == nil && (w.resumer != nil || n.State == NodeRunning && unsent(cmd, w.sent)) ||
			r != nil && (o.interrupt && !r.interrupted.Load() || cmd.Overdue != r.overdue.Load()) {
			orders = append(orders, o)
		}
	}
	for id, r := range w.running {
		if n := m.commands[r.command.Node.ID]; (n == nil || n.Command.commandID != id) && !r.over.Load() {
			orders = append(orders, order{command: &command{commandID: id}, cleared: true})
		}
	}
	slices.SortFunc(orders, func(a, b order) int { return cmp.Compare(a.command.Number, b.command.Number) })
	return orders
}

// act carries out orders. A command of an earlier owner is not resumed until
// the inventory has been tried, because the executor may need the node's tags.
func (w *worker) act(ctx context.Context, orders []order, admitted map[string]target.Node, tried bool) {
	for _, o := range orders {
		switch r := w.running[o.command.commandID]; {
		case r == nil && tried && !o.cleared:
			w.launch(ctx, o, admitted[o.node])
		case r == nil:
		case o.cleared:
			w.owner.Cancel(r.command.Key)
		default:
			r.overdue.Store(o.command.Overdue)
			if o.interrupt && !r.interrupted.Swap(true) {
				w.interrupt(ctx, r)
			}
		}
	}
}

// launch starts the task that carries a command out. machine is zero unless the
// command was admitted in this step.
func (w *worker) launch(ctx context.Context, o order, machine target.Node) {
	if machine.ID == "" {
		machine, _ = w.inventory.lookUp(o.node)
		machine.ID, machine.Address = o.node, cmp.Or(machine.Address, o.command.Address)
	}
	r := &run{
		id: o.command.commandID, clipped: o.command.Clipped, startBy: o.startBy, sent: !unsent(o.command, w.sent),
		command: backend.Command{Key: o.command.key(), Node: machine, Document: *o.document, Deadline: fromNanos(o.command.Deadline)},
	}
	r.interrupted.Store(o.interrupt)
	r.overdue.Store(o.command.Overdue)

	// Holding the mutex keeps the task from reporting before it is counted.
	w.mu.Lock()
	defer w.mu.Unlock()
	if !r.sent {
		w.sent.Number = r.id.Number
	}
	if w.owner.Go(ctx, r.command.Key, func(ctx context.Context) {
		result := NodeResult{State: NodeFailed, Reason: "the executor ended its goroutine"}
		defer func() { w.report(outcome{r, result}) }()
		result = w.carryOut(ctx, r)
	}) {
		w.running[r.id] = r
		w.active++
	}
}

func (w *worker) report(o outcome) {
	o.over.Store(true)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended = append(w.ended, o)
	if w.active--; w.active == 0 {
		w.drained.Fire()
	}
}

func (w *worker) interrupt(ctx context.Context, r *run) {
	if w.resumer == nil {
		w.owner.Cancel(r.command.Key)
		return
	}
	w.owner.Go(ctx, "interrupt "+r.command.Key, func(ctx context.Context) {
		for tries := 1; !r.over.Load() && w.tell(ctx, w.resumer.Interrupt, r) != nil && w.backOff(ctx, tries, time.Time{}); tries++ {
		}
	})
}

// retire drops outcomes that are stored, and has the executor forget them.
func (w *worker) retire(ctx context.Context, stored []outcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer func() { w.ended = slices.Delete(w.ended, 0, len(stored)) }()
	for _, o := range stored {
		delete(w.running, o.id)
		if o.State == "" {
			w.owner.Wake() // to resume it, if the manager carries on
		}
		if o.kept {
			w.forget(ctx, o.run)
		}
	}
}

func (m *Manager) tell(ctx context.Context, call func(context.Context, backend.Command) error, r *run) error {
	return control.Do(ctx, m.runner.Env, callTimeout, func(ctx context.Context) error { return call(ctx, r.command) })
}

var retryBackoff = control.Backoff{Min: time.Second, Max: 30 * time.Second}

// backOff waits before another try, but not past limit, if that is set. It
// reports false if ctx ended.
func (m *Manager) backOff(ctx context.Context, tries int, limit time.Time) bool {
	until := idle.Earliest(m.runner.Now().Add(retryBackoff.Delay(tries, m.runner)), limit)
	return idle.Wait(ctx, m.runner.Clock, nil, until) == nil && ctx.Err() == nil
}
