//go:build unix

package integration_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

var providerTraits = backend.Traits{TokenLifetime: 24 * time.Hour}

// The background work whose owner the witness can see.
const (
	rolloutWork = "the rollout"
	poolWork    = "the pool"
)

// witness is the truth, kept outside the replicas: the machines that they act
// on, and a ledger of what they have acknowledged.
type witness struct {
	*memory.World
	t   *testing.T
	url string
	// Commands wait while allowed have started, so that however slow the test
	// is, the rollout cannot end before the faults do.
	started, allowed atomic.Int64

	mu           sync.Mutex
	held         map[string]fleet.Session // acknowledged, and not yet given back
	generations  map[int64]string
	poolLaunched map[string]bool
	jobs         []string       // instances that synchronous launches returned
	owners       map[string]int // by work, the process that last did some
}

func newWitness(t *testing.T) *witness {
	w := &witness{
		World: memory.New(memory.Config{Clock: clock.New(), BootTime: 300 * time.Millisecond, TokenLifetime: providerTraits.TokenLifetime}),
		t:     t, held: map[string]fleet.Session{}, generations: map[int64]string{}, poolLaunched: map[string]bool{}, owners: map[string]int{},
	}
	w.Inventory.Put(prodNodes(rolloutNodes)...)
	w.Executor.Script(func(backend.Command) memory.Outcome {
		w.started.Add(1)
		return memory.Outcome{Duration: 100*time.Millisecond + rand.N(400*time.Millisecond)}
	})

	mux := http.NewServeMux()
	serveCall(mux, "launch", w.launch)
	serveCall(mux, "terminate", w.terminate)
	serveCall(mux, "resume", w.resume)
	serveCall(mux, "list", func(ctx context.Context, _ int, f backend.Filter) ([]backend.Instance, error) {
		return w.Compute.List(ctx, f)
	})
	serveCall(mux, "inventory", func(ctx context.Context, _ int, _ none) (backend.Listing, error) { return w.Inventory.Inventory(ctx) })
	serveCall(mux, "interrupt", func(ctx context.Context, _ int, cmd backend.Command) (none, error) {
		return none{}, w.Resumer.Interrupt(ctx, cmd)
	})
	serveCall(mux, "forget", func(ctx context.Context, _ int, cmd backend.Command) (none, error) {
		return none{}, w.Resumer.Forget(ctx, cmd)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

// launch answers slowly, so that faults fall between an effect and its record.
func (w *witness) launch(ctx context.Context, caller int, req backend.LaunchRequest) (backend.LaunchResult, error) {
	defer time.Sleep(250 * time.Millisecond)
	w.mu.Lock()
	defer w.mu.Unlock()
	result, err := w.Compute.Launch(ctx, req)
	if req.Tags[fleet.TagGroup] == poolName {
		w.owners[poolWork] = caller
		for _, in := range result.Instances {
			w.poolLaunched[in.ID] = true
		}
		assert.LessOrEqual(w.t, len(providerIDs(w.World, poolName)), poolMax/poolSlots, "instances in the pool")
	}
	return result, err
}

func (w *witness) terminate(ctx context.Context, caller int, ids []string) (none, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.owners[poolWork] = caller
	for _, s := range w.held {
		assert.False(w.t, slices.Contains(ids, s.Instance), "%s was terminated under session %s", s.Instance, s.ID)
	}
	return none{}, w.Compute.Terminate(ctx, ids)
}

func (w *witness) resume(ctx context.Context, caller int, cmd backend.Command) (backend.Result, error) {
	w.mu.Lock()
	w.owners[rolloutWork] = caller
	w.mu.Unlock()
	for w.started.Load() >= w.allowed.Load() && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return w.Resumer.Resume(ctx, cmd)
}

func (w *witness) owner(work string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.owners[work]
}

func (w *witness) granted(s fleet.Session) {
	w.mu.Lock()
	defer w.mu.Unlock()
	in, _ := w.Compute.Instance(s.Instance)
	assert.Equal(w.t, backend.Running, in.State, "the instance of %+v", s)
	assert.Less(w.t, s.Slot, poolSlots)
	assert.Empty(w.t, w.generations[s.Generation], "the generation of %+v was given before", s)
	for _, other := range w.held {
		assert.False(w.t, other.Instance == s.Instance && other.Slot == s.Slot, "%+v and %+v share a slot", s, other)
	}
	w.held[s.ID], w.generations[s.Generation] = s, s.ID
}

func (w *witness) givingBack(s fleet.Session) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.held, s.ID)
}

func (w *witness) jobLaunched(ids []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	assert.Len(w.t, ids, jobSize)
	w.jobs = append(w.jobs, ids...)
}
