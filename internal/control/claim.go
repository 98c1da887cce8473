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

// courtesy is how long a free partition is left for its preferred replica.
const courtesy = 2 * time.Second

// claim says which replica does a partition's background work. Each new owner
// adds 1 to the epoch. Replica is empty once the claim is given up.
type claim struct {
	Replica string
	Epoch   int64
}

// entry is one partition as this replica knows it.
type entry[M any] struct {
	job
	runner    *Runner[M]
	partition *state.Partition[M]
	claim     state.Cell[claim]
	reachable continuity
	refresh   job
	behind    atomic.Bool // the store may hold commits that the cache lacks
	users     int         // guarded by the runner's mutex

	problems       problems // those of this replica
	storedProblems state.Cell[[]fleetkit.Problem]
	ownersProblems atomic.Pointer[[]fleetkit.Problem] // the value of storedProblems
	owned          atomic.Bool

	// Only the step uses these.
	owner     *Owner[M]
	freeSince time.Time
	offeredTo string
}

func (e *entry[M]) Loaded() { e.runner.loop.wake(&e.job) }

func (e *entry[M]) Committed(took time.Duration, err error) { e.runner.timed("commit", took, err) }

func (e *entry[M]) Reached(ok bool) { e.reachable.report(e.runner.Now(), ok) }

func (e *entry[M]) Event(event fleetkit.Event) {
	event.Name = e.name
	e.runner.emit(event)
}

// recheck has the store read soon. If that finds a change, the step follows.
func (e *entry[M]) recheck() {
	if !e.behind.Swap(true) {
		e.runner.loop.wake(&e.refresh)
	}
}

// catchUp is the job that recheck asks for.
func (e *entry[M]) catchUp(ctx context.Context) (next time.Time, err error) {
	if !e.runner.retain(e) {
		return next, nil
	}
	defer e.runner.release(e)
	e.behind.Store(false)
	if err = e.partition.View(ctx, func(*M) error { return nil }); err != nil {
		e.behind.Store(true)
	}
	return next, err
}

// reconcile is the partition's job: it settles who owns it, and steps the
// worker if that is us.
func (e *entry[M]) reconcile(ctx context.Context) (next time.Time, err error) {
	if !e.runner.retain(e) {
		return next, nil
	}
	defer e.runner.release(e)
	if next, err = e.own(ctx); err != nil || e.owner == nil {
		return next, err
	}
	started := time.Now()
	err = Recover(func() (err error) {
		next, err = e.owner.worker.Step(ctx)
		return err
	})
	e.runner.timed("reconcile", time.Since(started), err)
	if ctx.Err() == nil && !errors.Is(err, ErrLost) {
		e.problems.report(e.runner.Env, e.name, sourceReconcile, err, 0)
		err = cmp.Or(err, e.owner.storeProblems(ctx))
	}
	if errors.Is(err, ErrLost) || e.partition.Revision().Seq == 0 && err == nil {
		e.runner.loop.wake(&e.job)
		return time.Time{}, nil
	}
	return next, err
}

// own takes, keeps or gives up the claim. If it leaves e.owner nil it returns
// when to look again.
func (e *entry[M]) own(ctx context.Context) (retry time.Time, err error) {
	var (
		r      = e.runner
		held   claim
		exists bool
		unable error
	)
	if err := e.partition.Peek(ctx, func(m *M) error {
		held, _ = e.claim.Get()
		if exists, unable = e.partition.Revision().Seq > 0, nil; exists && r.config.Check != nil {
			unable = r.config.Check(m)
		}
		return nil
	}); err != nil {
		return retry, err
	}
	if e.owner != nil && (e.owner.claim != held || !r.confirmed()) {
		e.disown()
	}
	if !exists || !r.confirmed() {
		return retry, nil
	}

	preferred, other := r.roster.preferred(e.name)
	if e.owner != nil {
		// An idle partition is offered to a replica once, in case it cannot take it.
		if unable == nil && (!other || e.offeredTo == preferred || e.owner.Len() > 0) {
			return retry, nil
		}
		if err := e.owner.flush(ctx); err != nil {
			r.Log.Warn("could not store everything before handing over", "name", e.name, "error", err)
		}
		e.offeredTo = preferred
		if _, err := e.replace(ctx, held, claim{Epoch: held.Epoch}); err != nil {
			return retry, err
		}
		e.disown()
		return r.Now(), nil
	}

	if r.roster.heldElsewhere(held.Replica) {
		e.freeSince = time.Time{}
		return retry, nil
	}
	if may, err := r.roster.mayTake(ctx, held.Replica); err != nil || !may {
		return r.Now().Add(pollShared), err // the last beat is out of date
	}
	if unable != nil {
		return retry, unable
	}
	now := r.Now()
	if e.freeSince.IsZero() || e.freeSince.After(now) {
		e.freeSince = now
	}
	if retry = e.freeSince.Add(courtesy); other && now.Before(retry) {
		return retry, nil
	}
	mine := claim{r.roster.self.Load().replica, held.Epoch + 1}
	if ok, err := e.replace(ctx, held, mine); err != nil || !ok {
		return now, err
	}
	e.owner = &Owner[M]{Tasks: newTasks(r.loop, &e.job), Name: e.name, entry: e, claim: mine, began: r.Now()}
	e.owned.Store(true)
	e.owner.worker, e.freeSince, e.offeredTo = r.config.NewWorker(e.owner), time.Time{}, preferred
	return time.Time{}, nil
}

// replace swaps the claim, unless it has changed or the partition is gone.
func (e *entry[M]) replace(ctx context.Context, from, to claim) (ok bool, err error) {
	err = e.partition.Update(ctx, func(_ *M, _ *state.Tx) error {
		held, _ := e.claim.Get()
		if ok = held == from && e.partition.Revision().Seq > 0; ok {
			e.claim.Put(to)
			e.storedProblems.Delete()
		}
		return nil
	})
	return ok, err
}

func (e *entry[M]) disown() {
	e.owner.stop()
	e.owner = nil
	e.owned.Store(false)
	e.problems.clear(e.runner.Env, e.name)
}
