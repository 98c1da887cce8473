package memory_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/target"
)

func TestNoCapacityCanBeNarrowed(t *testing.T) {
	w := memory.New(memory.Config{})
	w.Inject(memory.NoCapacity().In("a").Market(backend.Spot).On("big"))
	count := func(zone string, market backend.Market, typeName string) int {
		req := request(zone, 1, typeName)
		req.Market = market
		return len(launch(t, w, req))
	}
	assert.Equal(t, []int{0, 1, 1, 1}, []int{
		count("a", backend.Spot, "big"), count("b", backend.Spot, "big"), count("a", backend.OnDemand, "big"), count("a", backend.Spot, "small"),
	})
}

func TestWaysForAFaultToEnd(t *testing.T) {
	throttle := memory.Throttle(memory.OpList)
	for name, inject := range map[string]func(*memory.World) (end func()){
		"spent": func(w *memory.World) func() { w.Inject(throttle.Times(2)); return func() {} },
		"expired": func(w *memory.World) func() {
			w.Inject(throttle.For(time.Hour))
			return func() { advance(t, w, time.Hour) }
		},
		"lifted": func(w *memory.World) func() { return w.Inject(throttle) },
		"healed": func(w *memory.World) func() { w.Inject(throttle); return w.Heal },
	} {
		w := memory.New(memory.Config{})
		end := inject(w)
		launch(t, w, request("a", 1))
		for range 2 {
			_, _ = w.Compute.List(t.Context(), backend.Filter{})
		}
		end()
		listed(t, w)
		assert.Equal(t, []error{backend.ErrThrottled, backend.ErrThrottled, nil}, each(w.Calls(memory.OpList), func(c memory.Call) error { return c.Err }), name)
	}
}

func TestLostReplyStillLaunches(t *testing.T) {
	w, req := memory.New(memory.Config{}), request("a", 2)
	w.Inject(memory.LoseReply(memory.OpLaunch).Once())
	_, err := w.Compute.Launch(t.Context(), req)
	require.ErrorIs(t, err, memory.ErrNoReply)
	made := each(w.Compute.Instances(), id)
	assert.Len(t, made, 2)
	assert.Equal(t, made, launch(t, w, req))
}

func TestLateRequestLandsAtItsOwnTime(t *testing.T) {
	w := memory.New(memory.Config{BootTime: time.Minute})
	w.Inject(memory.LandLate(memory.OpLaunch, time.Hour))
	_, err := w.Compute.Launch(t.Context(), request("a", 1))
	require.ErrorIs(t, err, memory.ErrNoReply)
	w.Heal()
	advance(t, w, 59*time.Minute)
	assert.Empty(t, w.Compute.Instances())
	advance(t, w, 2*time.Minute)
	assert.Len(t, w.Compute.Instances(backend.Running), 1, "it began to boot when it landed, not when we looked")
}

func TestSlowAndHungCalls(t *testing.T) {
	w := memory.New(memory.Config{})
	start := w.Clock.Now()
	w.Inject(memory.Delay(memory.OpLaunch, time.Minute).In("slow"), memory.Hang(memory.OpLaunch).In("hung").Once(),
		memory.Hang(memory.OpLaunch).In("brief").For(2*time.Minute))
	took := map[string]time.Duration{}
	for _, zone := range []string{"slow", "hung", "brief"} {
		w.Go(t.Context(), func(ctx context.Context) {
			_, err := w.Compute.Launch(ctx, request(zone, 1))
			assert.NoError(t, err)
			took[zone] = w.Clock.Since(start)
		})
	}
	advance(t, w, time.Hour)
	w.Heal()
	require.NoError(t, w.Settle(t.Context()))
	assert.Equal(t, map[string]time.Duration{"slow": time.Minute, "brief": 2 * time.Minute, "hung": time.Hour}, took)
}

func TestBadListingsLeaveTheTruthAlone(t *testing.T) {
	w := memory.New(memory.Config{})
	w.Inject(memory.NeverBoot().Once())
	launch(t, w, request("a", 2))
	advance(t, w, 10*time.Minute)
	launch(t, w, request("a", 1))

	w.Inject(memory.LateListing(time.Minute).Once())
	assert.Equal(t, []backend.InstanceState{backend.Booting, backend.Running}, listed(t, w))
	w.Inject(memory.PartialListing(memory.OpList, 1).Once(), memory.EmptyListing(memory.OpList))
	assert.Len(t, listed(t, w), 1)
	assert.Empty(t, listed(t, w))
	assert.Len(t, w.Compute.Instances(), 3)

	w.Inventory.Put(target.Node{ID: "b"}, target.Node{ID: "a"})
	w.Inject(memory.PartialListing(memory.OpInventory, 1).Once())
	for _, want := range [][]target.Node{{{ID: "a"}}, {{ID: "a"}, {ID: "b"}}} {
		listing, err := w.Inventory.Inventory(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, listing.Nodes)
	}
}

func TestHealRestoresAZoneButNotItsInstances(t *testing.T) {
	w := memory.New(memory.Config{})
	launch(t, w, request("a", 2))
	spared := launch(t, w, request("b", 1))
	w.Compute.LoseZone("a")
	w.Compute.Impair(spared...)
	w.Store.Fail(assert.AnError)
	assert.Empty(t, launch(t, w, request("a", 1)))
	impaired, err := w.Compute.Impaired(t.Context(), spared)
	require.NoError(t, err)
	assert.Equal(t, spared, impaired)

	w.Heal()
	assert.Equal(t, spared, each(w.Compute.Instances(), id))
	assert.Len(t, launch(t, w, request("a", 1)), 1)
	impaired, err = w.Compute.Impaired(t.Context(), spared)
	require.NoError(t, err)
	assert.Empty(t, impaired)
	_, err = w.Store.Partitions(t.Context(), "")
	require.NoError(t, err)
}
