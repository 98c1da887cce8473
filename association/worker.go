package association

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/state"
)

// gatherTime is how long, in real time, a step waits for more commands to end,
// so that one commit records many and admits as many more.
const gatherTime = time.Millisecond

// worker is the shell around the decisions, for one association on the replica
// that owns it. Each step learns the facts, decides and stores, and then acts.
type worker struct {
	*Manager
	owner *control.Owner[model]

	// Only the step uses these.
	sent    commandID
	running map[commandID]*run
	// changed and all are news that no stored decision has dealt with yet.
	changed        map[string]bool
	all            bool
	postponed      map[string]bool
	postponedUntil time.Time
	// ticket is for the listing that execution ticketFor waits for.
	ticket    int64
	ticketFor ExecutionID
	lookAgain time.Time

	mu      sync.Mutex
	ended   []outcome
	active  int
	drained idle.Signal
}

func (m *Manager) newWorker(owner *control.Owner[model]) control.Worker {
	return &worker{
		Manager: m, owner: owner, sent: commandID{Worker: m.runner.NewID()}, all: true,
		running: map[commandID]*run{}, changed: map[string]bool{}, postponed: map[string]bool{},
	}
}

// Step implements [control.Worker].
func (w *worker) Step(ctx context.Context) (time.Time, error) {
	w.gather(ctx)
	f, tried, err := w.learn(ctx)
	if err != nil {
		return time.Time{}, err
	}
	var (
		d      *decision
		orders []order
	)
	if err := w.owner.Update(ctx, func(m *model, tx *state.Tx) error {
		if d = w.newDecision(m, tx, f); d.def == nil {
			return control.ErrLost
		}
		d.decide()
		d.save()
		tx.After(func() { orders = w.compare(m) })
		return nil
	}); err != nil {
		return time.Time{}, err
	}
	w.retire(ctx, f.ended)
	w.act(ctx, orders, d.admitted, tried)
	if f.listed {
		w.changed, w.all = map[string]bool{}, false
	}
	return idle.Earliest(d.next, w.postpone(d), w.await(d.awaited)), nil
}

// newDecision looks for a disturbance only now, so that none comes between that
// look and the decision's own reading of the clock.
func (w *worker) newDecision(m *model, tx *state.Tx, f facts) *decision {
	f.since = w.owner.Since()
	return &decision{change: newChange(m, tx, !w.runner.Observed()), facts: &f}
}

func (w *worker) gather(ctx context.Context) {
	w.mu.Lock()
	drained, active := w.drained.Next(), w.active
	w.mu.Unlock()
	if active == 0 || idle.Scheduled(ctx) {
		return
	}
	timer := time.NewTimer(gatherTime)
	defer timer.Stop()
	select {
	case <-drained:
	case <-timer.C:
	}
}

// learn gathers the facts for a decision, and reports whether the inventory
// has been asked yet.
func (w *worker) learn(ctx context.Context) (f facts, tried bool, err error) {
	var (
		def      *definition
		p        progress
		requests int
	)
	if err := w.owner.Peek(ctx, func(m *model) error {
		def, requests = m.definition.Ref(), m.requests.Len()
		p, _ = m.progress.Get()
		return nil
	}); err != nil || def == nil {
		return f, false, cmp.Or(err, control.ErrLost)
	}

	f = w.knownFacts()
	if p.Queued != nil && w.listedFor(p.Queued.ID) {
		f.fresh = p.Queued.ID
	}
	news := w.inventory.take(w.owner.Name, requests > 0)
	w.all = w.all || news.all
	for _, id := range news.changed {
		w.changed[id] = true
	}
	if len(w.postponed) > 0 && p.takesJoiners() && !w.runner.Now().Before(w.postponedUntil) {
		for id := range w.postponed {
			w.changed[id] = true
		}
		w.postponed, w.postponedUntil = map[string]bool{}, time.Time{}
	}
	if f.listed = news.listed; f.listed {
		f.all = w.all
		for id := range w.changed {
			f.changed = append(f.changed, id)
		}
		slices.Sort(f.changed)
	}
	if len(def.Spec.Gates) > 0 && (f.fresh != 0 || requests > 0 || p.Live.Counts.Pending > 0 && p.Live.Stop == "") {
		f.gates = w.readGates(ctx, def)
	}

	// Last, so that no failure that has happened by now is left uncounted.
	w.mu.Lock()
	defer w.mu.Unlock()
	f.ended = slices.Clip(w.ended)
	return f, news.tried, nil
}

func (w *worker) knownFacts() facts {
	return facts{
		inventory: w.inventory, sent: w.sent, running: w.running, resumable: w.resumer != nil, replicated: !w.config.Store.Exclusive(),
		grace: w.config.Grace, forgetAfter: w.config.Retention.Nodes,
	}
}

// listedFor reports whether the inventory has been read since the worker first
// saw the queued execution. If not, it will be.
func (w *worker) listedFor(id ExecutionID) bool {
	if w.ticketFor != id {
		w.ticket, w.ticketFor = w.askForListing(), id
	}
	return w.inventory.current(w.owner.Name, w.ticket)
}

func (m *Manager) askForListing() int64 {
	ticket, mustList := m.inventory.ticket()
	if mustList && m.inventory.state().listed { // the first is on its way in any case
		m.runner.WakeShared()
	}
	return ticket
}

// postpone remembers the nodes that a decision put off, and returns when to
// look at them again. The end of an execution is itself a step.
func (w *worker) postpone(d *decision) time.Time {
	for _, id := range d.postponed {
		w.postponed[id] = true
	}
	w.postponedUntil = idle.Earliest(w.postponedUntil, d.postponedUntil)
	if !d.takesJoiners() {
		return time.Time{}
	}
	return w.postponedUntil
}

// await has a polled inventory listed early for a node that Apply waits for,
// less often as the wait grows. It returns when to do so again.
func (w *worker) await(since time.Time) time.Time {
	if since.IsZero() || w.inventory.state().watching {
		w.lookAgain = time.Time{}
		return time.Time{}
	}
	now := w.runner.Now()
	again := now.Add(min(max(now.Sub(since)/2, time.Second), w.config.PollInterval))
	if !now.Before(w.lookAgain) {
		w.askForListing()
		w.lookAgain = again
	}
	w.lookAgain = earlier(w.lookAgain, again)
	return w.lookAgain
}

// Flush implements [control.Flusher]. It stores what ended during shutdown, so
// that the next owner need not guess.
func (w *worker) Flush(ctx context.Context) error {
	f := w.knownFacts()
	if f.ended = w.ended; len(f.ended) > 0 {
		if err := w.owner.Update(ctx, func(m *model, tx *state.Tx) error {
			d := w.newDecision(m, tx, f)
			d.collect()
			d.advance(false)
			d.save()
			return nil
		}); err != nil {
			return err
		}
	}
	w.retire(ctx, f.ended)
	return nil
}
