package control

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/state"
)

// entry is one partition as this replica knows it. It is the partition's
// [state.Observer].
type entry[M any] struct {
	job
	refresh   job
	runner    *Runner[M]
	partition *state.Partition[M]
	claim     state.Cell[claim]
	failed    failures
	users     int // guarded by the runner's mutex

	behind        atomic.Bool // the store may hold commits that the cache lacks
	rewound       atomic.Bool // the store went back to an older state, so it may have been restored
	existed       atomic.Bool
	heldElsewhere atomic.Bool // as the last step found

	problems       problems // those of this replica
	storedProblems state.Cell[[]fleetkit.Problem]
	ownersProblems atomic.Pointer[[]fleetkit.Problem] // the value of storedProblems

	// Only the step uses these.
	owner     *Owner[M]
	freeSince time.Time
	offeredTo string
}

func newEntry[M any](r *Runner[M], name string) *entry[M] {
	e := &entry[M]{runner: r}
	e.job = job{name: name, phase: partitions, step: e.reconcile, report: r.reporter(&e.problems, name, sourceReconcile)}
	e.refresh = job{name: name, phase: refreshes, step: e.catchUp, report: r.reporter(&e.problems, name, sourceStore)}
	e.partition = state.Open(r.config.Store, r.prefix()+name, r.Clock, e, func(s *state.Schema) *M {
		e.claim = state.NewCell[claim](s, "claim", nil)
		e.storedProblems = state.NewCell(s, "problems", func(_, list *[]fleetkit.Problem) { e.ownersProblems.Store(list) })
		return r.config.NewModel(name, s)
	})
	return e
}

func (e *entry[M]) Loaded(rewound bool) {
	if rewound {
		e.rewound.Store(true)
		e.failed.disrupt(e.runner.Now())
	}
	e.runner.loop.wake(&e.job, e.priority())
}

func (e *entry[M]) Committed(took time.Duration, err error) {
	e.existed.Store(true)
	e.runner.timed(e.name, "commit", took, err)
}

func (e *entry[M]) Failed(began time.Time) {
	e.failed.add(began, e.runner.Now())
	e.runner.probeStore()
}

func (e *entry[M]) Event(event fleetkit.Event) {
	event.Name = e.name
	e.runner.emit(event)
}

func (e *entry[M]) priority() priority {
	if e.owned.Load() {
		return prompt
	}
	return bulk
}

// recheck has the store read soon. If that finds a change, the step follows.
// The caller holds the runner's mutex.
func (e *entry[M]) recheck() {
	p := e.priority()
	if e.users > 0 { // A caller may be waiting for the change.
		p = prompt
	}
	if e.behind.CompareAndSwap(false, true) {
		e.runner.loop.wake(&e.refresh, p)
	}
}

// catchUp is the job that recheck asks for.
func (e *entry[M]) catchUp(ctx context.Context) (next time.Time, err error) {
	if !e.runner.retain(e) {
		return next, nil
	}
	defer e.runner.release(e)
	err = e.runner.limiter.do(ctx, e.name, func() error {
		e.behind.Store(false)
		return e.partition.Refresh(ctx)
	})
	if err != nil {
		e.behind.Store(true)
	}
	return next, err
}

// reconcile is the partition's job: it settles who owns it, and steps the
// worker if that is us.
func (e *entry[M]) reconcile(ctx context.Context) (next time.Time, err error) {
	r := e.runner
	if !r.retain(e) {
		return next, nil
	}
	defer r.release(e)
	if e.behind.Load() && !e.partition.Cached() {
		return next, nil // Loading it wakes the step.
	}
	next, err = e.own(ctx)
	if err != nil || e.owner == nil {
		return next, err
	}
	if e.ranAs == bulk && r.running.Load() { // A step may wait long for a backend, which must not delay other claims.
		e.owner.Wake()
		return next, nil
	}
	started := time.Now()
	err = Recover(func() (err error) {
		next, err = e.owner.worker.Step(ctx)
		return err
	})
	r.timed(e.name, "reconcile", time.Since(started), err)
	reportable := func() bool { return ctx.Err() == nil && !errors.Is(err, ErrLost) && !state.Unavailable(err) }
	if err != nil && reportable() && e.owner.lost(ctx) { // A delete that overtook the step may be why it failed.
		err = ErrLost
	}
	if reportable() {
		e.problems.report(r.Env, e.name, sourceReconcile, err, 0)
		err = cmp.Or(err, e.owner.storeProblems(ctx))
	}
	if errors.Is(err, ErrLost) || e.partition.Revision().Seq == 0 && err == nil {
		r.loop.wake(&e.job, prompt)
		return time.Time{}, nil
	}
	return next, err
}
