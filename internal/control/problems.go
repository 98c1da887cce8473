package control

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/state"
)

// The sources of the problems that the runner reports by itself.
const (
	sourceStore       = "store"
	sourcePoll        = "poll"
	sourceUnconfirmed = "unconfirmed"
	sourceReconcile   = "reconcile"
)

const (
	// repeatAfter is how long a problem keeps its message. Errors that differ
	// only in a request ID would otherwise cause an event and a commit each.
	repeatAfter = time.Minute
	// maxMessage bounds a problem's message, in characters.
	maxMessage = 1000
)

// problems holds what is failing for one name, and reports changes as events.
// The zero value is ready to use.
type problems struct {
	mu       sync.Mutex
	bySource map[string]*failure
}

type failure struct {
	fleetkit.Problem
	reported time.Time // zero until it has lasted long enough
}

// report records an outcome, and returns whether that changed the list.
func (p *problems) report(env *Env, name, source string, err error, after time.Duration) bool {
	event, changed := p.record(env.Now(), source, err, after)
	if changed {
		event.Name = name
		env.emit(event)
	}
	return changed
}

func (p *problems) record(now time.Time, source string, err error, after time.Duration) (event fleetkit.Event, changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.bySource[source]
	if err == nil {
		if f == nil {
			return event, false
		}
		delete(p.bySource, source)
		return fleetkit.Event{Time: now, Message: "no longer stalled: " + source, Detail: fleetkit.Recovered{Source: source}}, !f.reported.IsZero()
	}
	if f == nil {
		if p.bySource == nil {
			p.bySource = map[string]*failure{}
		}
		f = &failure{Problem: fleetkit.Problem{Source: source, Since: now}}
		p.bySource[source] = f
	}
	message := Summary(err)
	if characters := []rune(message); len(characters) > maxMessage {
		message = string(characters[:maxMessage])
	}
	if now.Sub(f.Since).Abs() < after || !f.reported.IsZero() && (message == f.Message || now.Sub(f.reported).Abs() < repeatAfter) {
		return event, false
	}
	f.Message, f.reported = message, now
	return fleetkit.Event{Time: now, Message: "background work is stalled: " + message, Detail: fleetkit.Stalled{Source: source, Err: err}}, true
}

// list returns the problems that have been reported, by source.
func (p *problems) list() (list []fleetkit.Problem) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.bySource) == 0 {
		return nil
	}
	for _, source := range slices.Sorted(maps.Keys(p.bySource)) {
		if f := p.bySource[source]; !f.reported.IsZero() {
			list = append(list, f.Problem)
		}
	}
	return list
}

func (p *problems) clear(env *Env, name string) {
	for _, problem := range p.list() {
		p.report(env, name, problem.Source, nil, 0)
	}
}

// Report records the outcome of some work on the partition, such as a call to a
// provider, while the step carries on. Once source has failed for after, with no
// success between, it is a problem: [fleetkit.Stalled] is emitted, and
// [Runner.Problems] lists it on every replica. A nil err ends that, so report
// nil too when the work is no longer needed. A new owner starts with none.
//
// Report is cheap and never blocks. Call it from a step, a task or tx.After.
func (o *Owner[M]) Report(source string, err error, after time.Duration) {
	if !o.isStopped() && o.entry.problems.report(o.entry.runner.Env, o.Name, source, err, after) {
		o.Wake()
	}
}

// storeProblems commits the owner's problems, if they have changed.
func (o *Owner[M]) storeProblems(ctx context.Context) error {
	list := o.entry.problems.list()
	if slices.Equal(list, o.storedProblems) {
		return nil
	}
	err := o.Update(ctx, func(*M, *state.Tx) error {
		if len(list) == 0 {
			o.entry.storedProblems.Delete()
		} else {
			o.entry.storedProblems.Put(list)
		}
		return nil
	})
	if err == nil {
		o.storedProblems = list
	}
	return err
}

// reporter returns a job's report function. An outage fails every job, so the
// heartbeat reports it for them all. A job reports the store only if it fails
// twice in a row while heartbeats succeed.
func (r *Runner[M]) reporter(to *problems, name, source string) func(error, bool) {
	return func(err error, failedBefore bool) {
		if !state.Unavailable(err) || failedBefore && !r.outage.failing() {
			to.report(r.Env, name, source, err, 0)
		}
	}
}

// probeStore has the heartbeat find out whether a failure is the whole store's.
func (r *Runner[M]) probeStore() {
	if !r.outage.failing() {
		r.loop.wake(&r.heartbeat, immediate)
	}
}

// Report is [Owner.Report] for work that serves the whole manager, such as a
// shared listing. The problem is not stored, and this replica lists it for every name.
func (r *Runner[M]) Report(source string, err error, after time.Duration) {
	r.problems.report(r.Env, "", source, err, after)
}

// Problems returns what stalls the whole manager on this replica, and then what
// stalls the named partition, whichever replica owns it. It reads the cache, so
// call it in or after a View. It may be called anywhere, and with an empty name.
func (r *Runner[M]) Problems(name string) []fleetkit.Problem {
	r.mu.Lock()
	e := r.entries[name]
	r.mu.Unlock()
	if e == nil {
		return r.problems.list()
	}
	own := e.problems.list()
	if stored := e.ownersProblems.Load(); stored != nil && !e.owned.Load() {
		own = append(own, *stored...)
		slices.SortStableFunc(own, func(a, b fleetkit.Problem) int { return strings.Compare(a.Source, b.Source) })
		own = slices.CompactFunc(own, func(a, b fleetkit.Problem) bool { return a.Source == b.Source })
	}
	return append(r.problems.list(), own...)
}
