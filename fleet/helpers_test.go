package fleet_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

// host is a manager on a simulated world, on simulated time.
type host struct {
	*memory.World
	t      *testing.T
	config fleet.Config
	// ctx ends when the present manager crashes.
	ctx     context.Context
	crash   context.CancelFunc
	manager *fleet.Manager

	mu     sync.Mutex
	events []fleetkit.Event
}

// simulate runs a test in a world whose instances take a minute to boot, unless
// the config says otherwise.
func simulate(t *testing.T, world memory.Config, test func(*testing.T, *host)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		world.Clock = clock.New()
		if world.BootTime == 0 {
			world.BootTime = time.Minute
		}
		h := &host{World: memory.New(world), t: t}
		h.config = fleet.Config{Compute: h.Compute, Store: h.Store, Clock: h.Clock, Seed: 1, OnEvent: func(e fleetkit.Event) {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.events = append(h.events, e)
		}}
		h.restart()
		test(t, h)
	})
}

// restart crashes the manager, and starts another with the changes to its config.
func (h *host) restart(changes ...func(*fleet.Config)) {
	h.t.Helper()
	if h.crash != nil {
		h.crash()
		synctest.Wait() // Its goroutines end before the next manager's begin.
	}
	for _, change := range changes {
		change(&h.config)
	}
	h.ctx, h.crash = context.WithCancel(h.t.Context())
	var err error
	h.manager, err = fleet.New(h.config)
	require.NoError(h.t, err)
}

func withHook(name string, fn fleet.HookFunc) func(*fleet.Config) {
	return func(c *fleet.Config) { c.Hooks = map[string]fleet.HookFunc{name: fn} }
}

func withoutExtras(c *fleet.Config) { c.Compute = struct{ backend.Compute }{c.Compute} }

func (h *host) advance(d time.Duration) {
	h.t.Helper()
	require.NoError(h.t, h.Advance(h.ctx, d, h.manager))
}

func (h *host) settle() { h.t.Helper(); h.advance(0) }

// boot lets enough time pass for what is launched now to enter service.
func (h *host) boot() { h.t.Helper(); h.advance(75 * time.Second) }

// put puts the group "g".
func (h *host) put(spec fleet.Spec) *fleet.Group {
	h.t.Helper()
	spec.Name = "g"
	g, err := h.manager.Put(h.ctx, spec)
	require.NoError(h.t, err)
	return g
}

// running puts the group "g" and lets it boot.
func (h *host) running(spec fleet.Spec) *fleet.Group {
	h.t.Helper()
	g := h.put(spec)
	h.boot()
	return g
}

// pool puts the pool "g" and lets it boot.
func (h *host) pool(spec fleet.Spec, sessions fleet.Sessions) *fleet.Pool {
	h.t.Helper()
	spec.Name = "g"
	p, err := h.manager.PutPool(h.ctx, fleet.PoolSpec{Spec: spec, Sessions: sessions})
	require.NoError(h.t, err)
	h.boot()
	return p
}

func (h *host) group() *fleet.Group { h.t.Helper(); return must(h.manager.Group(h.ctx, "g")) }

func (h *host) status() fleet.Status { h.t.Helper(); return must(h.manager.Get(h.ctx, "g")) }

func (h *host) instances() []fleet.Instance { h.t.Helper(); return must(h.group().Instances(h.ctx)) }

func (h *host) activities() []fleet.Activity {
	h.t.Helper()
	return must(h.group().Activities(h.ctx, "")).Items
}

func (h *host) ok(err error) { h.t.Helper(); require.NoError(h.t, err) }

// alive returns the IDs that the provider really has.
func (h *host) alive() []string {
	ids := []string{}
	for _, in := range h.Compute.Instances() {
		ids = append(ids, in.ID)
	}
	return ids
}

// count tallies the provider's instances by an attribute.
func (h *host) count(by func(backend.Instance) string) map[string]int {
	counts := map[string]int{}
	for _, in := range h.Compute.Instances() {
		counts[by(in)]++
	}
	return counts
}

func byZone(in backend.Instance) string   { return in.Zone }
func byType(in backend.Instance) string   { return in.Type }
func byMarket(in backend.Instance) string { return string(in.Market) }
func byState(in backend.Instance) string  { return string(in.State) }

// watch lets time pass, and returns the least that was ready meanwhile.
func (h *host) watch(d time.Duration) (leastReady int) {
	h.t.Helper()
	leastReady = h.status().Ready
	from := len(eventsOf[fleetkit.CapacityChanged](h))
	h.advance(d)
	for _, c := range eventsOf[fleetkit.CapacityChanged](h)[from:] {
		leastReady = min(leastReady, c.Ready)
	}
	return leastReady
}

func eventsOf[D fleetkit.Detail](h *host) (details []D) {
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range h.events {
		if d, ok := e.Detail.(D); ok {
			details = append(details, d)
		}
	}
	return details
}

func common(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(id string) bool { return !slices.Contains(b, id) })
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var abc = []string{"a", "b", "c"}
