package control

import (
	"context"
	"time"

	"github.com/fleetkit/fleetkit/internal/state"
)

// preferredOwnerDelay is how long a free partition is left for its preferred replica.
const preferredOwnerDelay = 2 * time.Second

// claim says which replica does a partition's background work. Each new owner
// adds 1 to the epoch. Replica is empty once the claim is given up.
type claim struct {
	Replica string
	Epoch   int64
	// Store repeats the store's ID, in case the roster is damaged.
	Store string `json:",omitzero"`
}

// OwnedElsewhere asks the store whether another replica, which has not been found
// dead, does a partition's background work.
func (r *Runner[M]) OwnedElsewhere(ctx context.Context, name string) (elsewhere bool, err error) {
	var held claim
	err = r.with(name, func(e *entry[M]) error {
		return e.partition.View(ctx, func(*M) error {
			held, _ = e.claim.Get()
			return nil
		})
	})
	if self := r.roster.self.Load(); err != nil || self == nil || held.Replica == self.replica {
		return false, err
	}
	err = r.roster.partition.View(ctx, func(m *rosterModel) error {
		elsewhere = m.replicas.Ref(held.Replica) != nil
		return nil
	})
	return elsewhere, err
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
	err = e.partition.Peek(ctx, func(m *M) error {
		held, _ = e.claim.Get()
		exists = e.partition.Revision().Seq > 0
		if exists && r.config.Check != nil {
			unable = r.config.Check(m)
		}
		return nil
	})
	if err != nil {
		return retry, err
	}
	if e.owner != nil && (e.owner.claim != held || !r.confirmed()) {
		e.disown()
	}
	if exists {
		e.existed.Store(true)
	}
	elsewhere := r.roster.heldElsewhere(held.Replica)
	e.heldElsewhere.Store(elsewhere)
	switch {
	case !exists || !r.confirmed():
		return retry, nil
	case e.owner != nil:
		return e.keepOrHandOver(ctx, unable == nil)
	case elsewhere:
		e.freeSince = time.Time{}
		return retry, nil
	default:
		return e.take(ctx, held, unable)
	}
}

// keepOrHandOver gives up the claim if this replica can no longer do the work.
// It also offers an idle partition to its preferred replica: only once, in case
// that one cannot take it.
func (e *entry[M]) keepOrHandOver(ctx context.Context, able bool) (retry time.Time, err error) {
	r, held := e.runner, e.owner.claim
	preferred, other := r.roster.preferred(e.name)
	if able && (!other || e.offeredTo == preferred || e.owner.Len() > 0) {
		return retry, nil
	}
	if err := e.owner.flush(ctx); err != nil {
		r.Log.Warn("could not store everything before handing over", "name", e.name, "error", err)
	}
	e.offeredTo = preferred
	if _, err := e.replace(ctx, held, claim{Epoch: held.Epoch, Store: held.Store}); err != nil {
		return retry, err
	}
	e.disown()
	return r.Now(), nil
}

// take claims a partition that no live replica seems to hold.
func (e *entry[M]) take(ctx context.Context, held claim, unable error) (retry time.Time, err error) {
	r := e.runner
	now := r.Now()
	if e.freeSince.IsZero() || e.freeSince.After(now) {
		e.freeSince = now
	}
	preferred, other := r.roster.preferred(e.name)
	if until := e.freeSince.Add(preferredOwnerDelay); unable == nil && other && now.Before(until) {
		return until, nil
	}
	if may, err := r.roster.mayTake(ctx, held.Replica); err != nil || !may {
		return r.Now().Add(pollShared), err // the last beat is out of date
	}
	if unable != nil {
		return retry, unable
	}
	mine := claim{r.roster.self.Load().replica, held.Epoch + 1, r.StoreID()}
	if ok, err := e.replace(ctx, held, mine); err != nil || !ok {
		return now, err
	}
	e.owner = &Owner[M]{Tasks: newTasks(r.loop, &e.job, prompt), Name: e.name, entry: e, claim: mine, began: r.Now()}
	e.owned.Store(true)
	e.owner.worker, e.freeSince, e.offeredTo = r.config.NewWorker(e.owner), time.Time{}, preferred
	return time.Time{}, nil
}

// replace swaps the claim, unless it has changed or the partition is gone.
func (e *entry[M]) replace(ctx context.Context, from, to claim) (ok bool, err error) {
	err = e.runner.limiter.do(ctx, e.name, func() error {
		return e.partition.Update(ctx, func(_ *M, _ *state.Tx) error {
			held, _ := e.claim.Get()
			ok = held == from && e.partition.Revision().Seq > 0
			if ok {
				e.claim.Put(to)
				e.storedProblems.Delete()
			}
			return nil
		})
	})
	return ok, err
}

func (e *entry[M]) disown() {
	e.owner.stop()
	e.owner = nil
	e.owned.Store(false)
	e.problems.clear(e.runner.Env, e.name)
}
