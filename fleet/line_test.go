package fleet_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

// waiter is a call of AcquireWith that may still be waiting.
type waiter struct {
	session fleet.Session
	err     error
	cancel  context.CancelFunc
}

func (h *host) waitFor(p *fleet.Pool, id string, options fleet.AcquireOptions) *waiter {
	w := new(waiter)
	options.Wait = true
	h.Go(h.ctx, func(ctx context.Context) {
		ctx, w.cancel = context.WithCancel(ctx)
		w.session, w.err = p.AcquireWith(ctx, id, options)
	})
	h.settle()
	return w
}

func sessionIDs(list func(fleetkit.Cursor) (fleetkit.Page[fleet.SessionRecord], error)) (ids []string) {
	for record, err := range fleetkit.All(list) {
		ids = append(ids, must(record, err).ID)
	}
	return ids
}

func (h *host) line(p *fleet.Pool) []string {
	return sessionIDs(func(c fleetkit.Cursor) (fleetkit.Page[fleet.SessionRecord], error) { return p.Line(h.ctx, c) })
}

func TestHigherPrioritiesGoFirstAndEqualOnesInOrder(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 1, Max: 1}, fleet.Sessions{})
		holder := must(p.Acquire(h.ctx, "holder"))
		waiters := map[string]*waiter{}
		for i, priority := range []int{0, -5, 7, 0, 7} {
			waiters[strconv.Itoa(i)] = h.waitFor(p, strconv.Itoa(i), fleet.AcquireOptions{Priority: priority})
		}
		h.advance(10 * time.Minute)
		order := []string{"2", "4", "0", "3", "1"}
		require.Equal(t, order, h.line(p))
		for _, id := range order {
			h.ok(p.Release(h.ctx, holder))
			h.settle()
			holder = waiters[id].session
			require.Equal(t, id, holder.ID)
		}
	})
}

func TestTheLineAndTheSessionsComeInPages(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 230, Max: 230}, fleet.Sessions{SessionsPerInstance: 115})
		var active, waiting []string
		h.fill(p, 230)
		for _, s := range must(p.Sessions(h.ctx)) {
			active = append(active, s.ID)
		}
		for i := range 201 {
			waiting = append(waiting, "w"+strconv.Itoa(i))
			h.waitFor(p, waiting[i], fleet.AcquireOptions{})
		}
		assert.Equal(t, waiting, h.line(p))
		assert.Equal(t, active, sessionIDs(func(c fleetkit.Cursor) (fleetkit.Page[fleet.SessionRecord], error) { return p.SessionPage(h.ctx, c) }))
	})
}

func TestAWaitCanBeWithdrawnByItsID(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Max: 1}, fleet.Sessions{})
		w := h.waitFor(p, "job", fleet.AcquireOptions{})
		h.ok(p.WithdrawWait(fleetkit.WithActor(h.ctx, "operator"), "job"))
		h.settle()
		require.ErrorIs(t, w.err, fleet.ErrWithdrawn)
		assert.Zero(t, h.status().Pool.Demand)
		assert.Equal(t, "Withdrawing the wait of session job", h.activities()[0].Description)
		require.ErrorIs(t, p.WithdrawWait(h.ctx, "job"), fleetkit.ErrNotFound)

		again := h.waitFor(p, "job", fleet.AcquireOptions{})
		require.NoError(t, again.err)
		assert.Equal(t, []string{"job"}, h.line(p))
	})
}

func TestHistorySaysWhichInstanceRanAJobAndHowLongItWaited(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 1, Max: 1}, fleet.Sessions{})
		holder, labels := must(p.Acquire(h.ctx, "holder")), map[string]string{"repo": "fleetkit"}
		job := h.waitFor(p, "job", fleet.AcquireOptions{Priority: 3, Labels: labels})
		impatient := h.waitFor(p, "impatient", fleet.AcquireOptions{})
		h.advance(40 * time.Second)
		impatient.cancel()
		h.ok(p.Release(h.ctx, holder))
		h.advance(time.Minute)
		h.ok(p.Release(h.ctx, job.session))

		got := must(p.SessionHistory(h.ctx, "job", "")).Items
		require.Len(t, got, 1)
		assert.Equal(t, []any{holder.Instance, fleet.SessionReleased, 3, labels, 40 * time.Second, time.Minute},
			[]any{got[0].Instance, got[0].State, got[0].Priority, got[0].Labels, got[0].Started.Sub(got[0].Asked), got[0].Ended.Sub(got[0].Started)})
		assert.Equal(t, fleet.SessionAbandoned, must(p.SessionHistory(h.ctx, "impatient", "")).Items[0].State)
		assert.Equal(t, 40*time.Second, eventsOf[fleetkit.SessionStarted](h)[1].Waited)
	})
}

// shared makes a store look like one that several processes can open.
type shared struct{ backend.Store }

func (shared) Exclusive() bool { return false }

func TestTheWaitersOfACrashedHostHoldUpNobodyForLong(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) { c.Store = shared{h.Store} })
		p := h.pool(fleet.Spec{Min: 2, Max: 2}, fleet.Sessions{})
		held := h.fill(p, 2)
		connection := &cutStore{Store: shared{h.Store}}
		other := must(must(fleet.New(fleet.Config{Compute: h.Compute, Store: connection, Clock: h.Clock})).Pool(h.ctx, "g"))
		for i := range 50 {
			h.waitFor(other, "gone"+strconv.Itoa(i), fleet.AcquireOptions{})
		}
		alive := h.waitFor(p, "alive", fleet.AcquireOptions{})
		connection.cut = true
		h.ok(p.Release(h.ctx, held[0]))
		h.advance(4 * time.Second)
		assert.Equal(t, held[0].Instance, alive.session.Instance)
		assert.Zero(t, h.status().Pool.Waiting)
	})
}

// cutStore is one process's connection to a store, which can be cut.
type cutStore struct {
	backend.Store
	cut bool
}

func (s *cutStore) Update(ctx context.Context, name string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	if s.cut {
		return backend.ErrUnreachable
	}
	return s.Store.Update(ctx, name, since, decide)
}

func TestWaitingCostsOneCommitAProcessAndNotOneAWaiter(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Max: 1}, fleet.Sessions{})
		for i := range 100 {
			h.waitFor(p, strconv.Itoa(i), fleet.AcquireOptions{})
			h.advance(100 * time.Millisecond)
		}
		commits := func() int64 { return must(h.Store.Partitions(h.ctx, "fleet/"))["fleet/g"].Seq }
		before := commits()
		h.advance(5 * time.Minute)
		assert.LessOrEqual(t, commits()-before, int64(16))
		assert.Equal(t, 100, h.status().Pool.Waiting)
	})
}

func TestRefusalsLeaveTheDemandWithNoReplicaRunning(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := must(h.manager.PutPool(h.ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: "g", Max: 1}}))
		_, err := p.Acquire(h.ctx, "s")
		require.ErrorIs(t, err, backend.ErrNoCapacity)
		time.Sleep(61 * time.Second)
		assert.Zero(t, must(p.Capacity(h.ctx)).Demand)
	})
}

func TestWorkThatSomeoneElseAssignedIsRecordedUnlessItIsTooLate(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Desired: 3, Max: 3, Hooks: []fleet.Hook{{Name: "h", On: fleet.OnTerminate}}}, fleet.Sessions{})
		ids := h.alive()
		assign := func(id, instance string) error {
			_, err := p.AcquireWith(h.ctx, id, fleet.AcquireOptions{Instance: instance, Assigned: true})
			return err
		}
		h.ok(p.Cordon(h.ctx, ids[0]))
		h.ok(assign("first", ids[0]))
		h.ok(assign("second", ids[0]))
		h.ok(p.SetDesired(h.ctx, 0))
		h.settle()
		h.ok(assign("just in time", ids[1]))
		h.Inject(memory.Fail(memory.OpTerminate, backend.ErrUnreachable).For(2 * time.Hour))
		h.advance(90 * time.Minute)
		require.ErrorIs(t, assign("late", ids[2]), fleetkit.ErrConflict)
		h.advance(time.Hour)
		assert.Equal(t, ids[:2], h.alive())
		require.ErrorIs(t, assign("late", ids[2]), fleetkit.ErrNotFound)
	})
}

func TestBadAcquireOptionsAreRefusedByName(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Max: 1}, fleet.Sessions{})
		for field, options := range map[string]fleet.AcquireOptions{
			"Assigned":  {Assigned: true},
			"Labels[k]": {Labels: map[string]string{"k": strings.Repeat("x", 256)}},
			"Labels":    {Labels: map[string]string{"": "v"}},
		} {
			_, err := p.AcquireWith(h.ctx, "s", options)
			require.ErrorIs(t, err, fleetkit.ErrInvalid)
			require.ErrorContains(t, err, field+":")
		}
	})
}

func TestAWaitOutlastsAnOutageOfTheStoreAndKeepsItsPlace(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Min: 1, Max: 1}, fleet.Sessions{})
		holder := must(p.Acquire(h.ctx, "holder"))
		first, second := h.waitFor(p, "first", fleet.AcquireOptions{}), h.waitFor(p, "second", fleet.AcquireOptions{})
		h.Store.Fail(backend.ErrUnreachable)
		require.Error(t, h.Advance(h.ctx, 5*time.Minute, h.manager))
		h.Heal()
		h.advance(2 * time.Second)
		h.ok(p.Release(h.ctx, holder))
		h.settle()
		assert.Equal(t, holder.Instance, first.session.Instance)
		require.NoError(t, second.err)
		assert.Equal(t, []string{"second"}, h.line(p))
	})
}

func TestARequestAfterACancelledWaitIsANewOne(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		p := h.pool(fleet.Spec{Max: 1}, fleet.Sessions{})
		h.waitFor(p, "user", fleet.AcquireOptions{}).cancel()
		h.ok(p.SetDesired(h.ctx, 1))
		h.advance(10 * time.Minute)
		must(p.Acquire(h.ctx, "user"))
		assert.Zero(t, eventsOf[fleetkit.SessionStarted](h)[0].Waited)
	})
}
