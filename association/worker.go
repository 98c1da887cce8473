package association

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/internal/times"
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
	sent plan.CommandID
	// running holds the commands that tasks are waiting for, and current the
	// newest of them for each node.
	running map[plan.CommandID]*run
	current map[string]*run
	// changed and allChanged are news that no stored decision has dealt with yet.
	changed        map[string]bool
	allChanged     bool
	postponed      map[string]bool
	postponedUntil time.Time
	questions      []plan.GateQuestion
	// ticket is for the listing that execution ticketFor waits for.
	ticket    int64
	ticketFor ExecutionID
	listAgain time.Time
	// queueBlocked means that it is too early to ask for that listing.
	queueBlocked bool
	// reviewed is what was known when all commands were last looked at.
	reviewed review
	// started means that a step has acted on all the commands that it found.
	started bool

	mu       sync.Mutex
	outcomes []plan.Outcome
	active   int
	drained  idle.Signal
	// forgotten holds keys whose receipts can go.
	forgotten []string
}

// review tells when all commands must be looked at again.
type review struct {
	at, since    time.Time
	terminations int64
}

func (m *Manager) newWorker(owner *control.Owner[model]) control.Worker {
	return &worker{
		Manager: m, owner: owner, sent: plan.CommandID{Worker: m.runner.NewID()}, allChanged: true,
		running: map[plan.CommandID]*run{}, current: map[string]*run{}, changed: map[string]bool{}, postponed: map[string]bool{},
	}
}

// Step implements [control.Worker].
func (w *worker) Step(ctx context.Context) (time.Time, error) {
	w.gather(ctx)
	f, inventoryTried, err := w.learn(ctx)
	if err != nil {
		return time.Time{}, err
	}
	var (
		d        *plan.Decision
		reviewed review
		todo     work
	)
	if err := w.owner.Update(ctx, func(m *model, tx *state.Tx) error {
		if m.Definition == nil {
			return control.ErrLost
		}
		d, reviewed = w.decide(m, tx, f, plan.Decide)
		tx.After(func() { todo = w.compare(m, f.Outcomes) })
		return nil
	}); err != nil {
		w.started = false // so that nothing is missed if the commit lands later
		return time.Time{}, err
	}
	w.reviewed, w.questions = reviewed, d.Questions
	w.followQueue(d)
	w.retire(ctx, &f)
	// The executor may need the tags of a node that an earlier owner admitted.
	if inventoryTried {
		todo.admitted = d.Admitted
		w.act(ctx, &todo)
		w.started = true
	}
	if todo.commands > 0 {
		w.inventory.WakeAtTermination(w.owner.Name, reviewed.terminations)
	} else {
		w.reviewed.at = time.Time{}
	}
	if f.Listed {
		w.changed, w.allChanged = map[string]bool{}, false
	}
	return times.Earliest(d.Next, w.reviewed.at, w.postpone(d), w.await(d.Awaited)), nil
}

// decide gives the core the facts, and those that hold only for this moment.
func (w *worker) decide(m *model, tx *state.Tx, f plan.Facts, decide func(*plan.Records, *plan.Facts) *plan.Decision) (*plan.Decision, review) {
	// Since is read only now, so that no disruption comes between it and tx.Now.
	f.Now, f.Since = tx.Now, w.owner.Since()
	view := w.inventory.View(w.owner.Name)
	defer view.Close()
	f.Inventory = view

	next := review{at: w.reviewed.at, since: f.Since, terminations: view.Terminations()}
	f.ReviewAll = !w.started || m.changed == nil || next != w.reviewed || !next.at.IsZero() && !f.Now.Before(next.at)
	if f.ReviewAll {
		next.at = time.Time{}
	} else {
		f.Review = slices.Collect(maps.Keys(m.changed))
	}
	d := decide(&m.Records, &f)
	publish(tx, d.Change)
	next.at = times.Earliest(next.at, d.ReviewAt)
	return d, next
}

func (w *worker) gather(ctx context.Context) {
	w.mu.Lock()
	drained, active := w.drained.Next(), w.active
	w.mu.Unlock()
	if active > 0 {
		idle.Linger(ctx, drained, gatherTime)
	}
}

// learn gathers the facts for a decision, and reports whether the inventory
// has been asked yet.
func (w *worker) learn(ctx context.Context) (f plan.Facts, inventoryTried bool, err error) {
	var (
		def      *definition
		p        plan.Progress
		requests int
	)
	if err := w.owner.Peek(ctx, func(m *model) error {
		def, requests = m.definition.Ref(), m.Requests.Len()
		p, _ = m.Progress.Get()
		return nil
	}); err != nil || def == nil {
		return f, false, cmp.Or(err, control.ErrLost)
	}

	var gates plan.GateAnswers
	if len(w.questions) > 0 && w.checkNames(&def.Spec) == nil { // or another replica will take the new spec
		gates = w.answer(ctx, def, w.questions)
	}
	var listedFor ExecutionID
	if p.Queued != nil && w.listedFor(p.Queued.ID) {
		listedFor = p.Queued.ID
	}
	news := w.inventory.Take(w.owner.Name, requests > 0)
	w.allChanged = w.allChanged || news.All
	for _, id := range news.Changed {
		w.changed[id] = true
	}
	if len(w.postponed) > 0 && p.TakesJoiners() && !w.runner.Now().Before(w.postponedUntil) {
		maps.Copy(w.changed, w.postponed)
		w.postponed, w.postponedUntil = map[string]bool{}, time.Time{}
	}

	f = w.ownFacts() // Last, so that no failure that has happened by now is left uncounted.
	f.Gates, f.Listed, f.ListedFor = gates, news.Listed, listedFor
	if f.Listed {
		f.Changed, f.AllChanged = slices.Sorted(maps.Keys(w.changed)), w.allChanged
	}
	return f, news.Tried, nil
}

// ownFacts returns what the worker knows of its own commands.
func (w *worker) ownFacts() plan.Facts {
	f := plan.Facts{Settings: w.settings, Sent: w.sent}
	f.Quiet = !w.runner.Observed()
	w.mu.Lock()
	defer w.mu.Unlock()
	f.Outcomes, f.Forgotten = slices.Clip(w.outcomes), slices.Clip(w.forgotten)
	for i := range f.Outcomes {
		w.running[f.Outcomes[i].ID].collected = true
	}
	f.Awaits = func(id plan.CommandID) bool { return w.running[id] != nil && !w.running[id].collected }
	return f
}

// followQueue has the inventory read for a queued execution once its turn has come.
func (w *worker) followQueue(d *plan.Decision) {
	wasBlocked := w.queueBlocked
	w.queueBlocked = d.QueueBlocked
	if d.QueueBlocked {
		w.ticketFor = 0
	} else if wasBlocked && d.Queued != nil && w.listedFor(d.Queued.ID) {
		w.owner.Wake()
	}
}

// listedFor reports whether the inventory has been read since the queued execution
// was free to start. If not, it will be.
func (w *worker) listedFor(id ExecutionID) bool {
	if w.queueBlocked {
		return w.inventory.Feed().Watching
	}
	if w.ticketFor != id {
		w.ticket, w.ticketFor = w.askForListing(), id
	}
	return w.inventory.Current(w.owner.Name, w.ticket)
}

// postpone remembers the nodes that a decision put off, and returns when to
// look at them again. The end of an execution is itself a step.
func (w *worker) postpone(d *plan.Decision) time.Time {
	for _, id := range d.Postponed {
		w.postponed[id] = true
	}
	w.postponedUntil = times.Earliest(w.postponedUntil, d.PostponedUntil)
	if !d.TakesJoiners() {
		return time.Time{}
	}
	return w.postponedUntil
}

// await has a polled inventory listed early for a node that Apply waits for,
// less often as the wait grows. It returns when to do so again.
func (w *worker) await(since time.Time) time.Time {
	if since.IsZero() || w.inventory.Feed().Watching {
		w.listAgain = time.Time{}
		return time.Time{}
	}
	now := w.runner.Now()
	again := now.Add(min(max(now.Sub(since)/2, time.Second), w.config.PollInterval))
	if !now.Before(w.listAgain) {
		w.askForListing()
		w.listAgain = again
	}
	w.listAgain = times.Earliest(w.listAgain, again)
	return w.listAgain
}

// Flush implements [control.Flusher]. It stores what ended during shutdown, so
// that the next owner need not guess.
func (w *worker) Flush(ctx context.Context) error {
	f := w.ownFacts()
	if len(f.Outcomes) > 0 {
		if err := w.owner.Update(ctx, func(m *model, tx *state.Tx) error {
			w.decide(m, tx, f, plan.Collect)
			return nil
		}); err != nil {
			return err
		}
	}
	w.retire(ctx, &f)
	return nil
}
