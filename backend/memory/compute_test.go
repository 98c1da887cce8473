package memory_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

func request(zone string, capacity int, types ...string) backend.LaunchRequest {
	req := backend.LaunchRequest{Token: rand.Text(), Zone: zone, Market: backend.OnDemand, Capacity: capacity, Tags: map[string]string{"group": "web"}}
	if len(types) == 0 {
		types = []string{""}
	}
	for _, name := range types {
		req.Types = append(req.Types, backend.TypeChoice{Type: name, Weight: 1})
	}
	return req
}

func each[T, U any](items []T, field func(T) U) (out []U) {
	for _, item := range items {
		out = append(out, field(item))
	}
	return out
}

func id(in backend.Instance) string { return in.ID }

func launch(t testing.TB, w *memory.World, req backend.LaunchRequest) (ids []string) {
	t.Helper()
	result, err := w.Compute.Launch(t.Context(), req)
	require.NoError(t, err)
	return each(result.Instances, id)
}

func listed(t *testing.T, w *memory.World) []backend.InstanceState {
	t.Helper()
	instances, err := w.Compute.List(t.Context(), backend.Filter{Tags: map[string]string{"group": "web"}})
	require.NoError(t, err)
	return each(instances, func(in backend.Instance) backend.InstanceState { return in.State })
}

func advance(t testing.TB, w *memory.World, d time.Duration) {
	t.Helper()
	require.NoError(t, w.Advance(t.Context(), d))
}

func TestTypesAreTakenInOrderUntilTheyRunOut(t *testing.T) {
	w := memory.New(memory.Config{Quota: 6, Types: []memory.Type{
		{Name: "a", Capacity: 1}, {Name: "a", Zone: "roomy", Capacity: 2}, {Name: "b"},
	}})
	launch(t, w, request("tight", 2, "a", "b"))
	result, err := w.Compute.Launch(t.Context(), request("roomy", 9, "none", "a", "b"))
	require.NoError(t, err)

	assert.Equal(t, []string{"a", "b", "a", "a", "b", "b"}, each(w.Compute.Instances(), func(in backend.Instance) string { return in.Type }))
	require.Len(t, result.Failures, 3)
	require.ErrorIs(t, result.Failures[0].Err, backend.ErrPermanent)
	require.ErrorIs(t, result.Failures[1].Err, backend.ErrNoCapacity)
	require.ErrorContains(t, result.Failures[2].Err, "quota")
}

func TestOffersFollowPricesAndUse(t *testing.T) {
	w := memory.New(memory.Config{Types: []memory.Type{{Name: "a", Price: 3, SpotPrice: 1, Capacity: 5}}})
	req := request("z", 2, "a")
	req.Market, req.MaxPrice = backend.Spot, 1.5
	assert.Len(t, launch(t, w, req), 2)

	w.Compute.PutType(memory.Type{Name: "a", Price: 3, SpotPrice: 2, Capacity: 5})
	req.Token = "dearer"
	assert.Empty(t, launch(t, w, req))
	offers, err := w.Compute.Offers(t.Context(), "z", backend.Spot, []string{"a"})
	require.NoError(t, err)
	assert.Equal(t, []backend.Offer{{Type: "a", Price: 2, Depth: 3}}, offers)
}

func TestMistakenLaunchesAreRefused(t *testing.T) {
	w := memory.New(memory.Config{Zones: []string{"a", "b"}, Subnets: map[string]string{"net": "b"}})
	used := request("a", 1)
	launch(t, w, used)
	for want, spoil := range map[string]func(*backend.LaunchRequest){
		"no zone":           func(r *backend.LaunchRequest) { r.Zone = "c" },
		"no subnet":         func(r *backend.LaunchRequest) { r.Subnet = "net" },
		"Types: ":           func(r *backend.LaunchRequest) { r.Types = nil },
		"Types[0].Weight: ": func(r *backend.LaunchRequest) { r.Types[0].Weight = 0 },
		"different request": func(r *backend.LaunchRequest) { r.Token, r.Capacity = used.Token, 2 },
	} {
		req := request("a", 1)
		spoil(&req)
		_, err := w.Compute.Launch(t.Context(), req)
		require.ErrorIs(t, err, backend.ErrPermanent)
		require.ErrorContains(t, err, want)
	}
	assert.Equal(t, 1, w.Compute.Launched())
}

func TestStopFreesCapacityAndRestartsTheBoot(t *testing.T) {
	w := memory.New(memory.Config{Quota: 1, BootTimeFunc: func(backend.Instance) time.Duration { return time.Minute }})
	first := launch(t, w, request("a", 1))
	advance(t, w, 50*time.Second)
	w.Compute.PowerOff(first...)
	second := launch(t, w, request("a", 1))
	require.ErrorIs(t, w.Compute.Start(t.Context(), first), backend.ErrNoCapacity)
	w.Compute.Kill(second...)
	require.NoError(t, w.Compute.Start(t.Context(), first))

	advance(t, w, 59*time.Second)
	assert.Empty(t, w.Compute.Instances(backend.Running))
	advance(t, w, time.Second)
	assert.Equal(t, first, each(w.Compute.Instances(backend.Running), id))
	assert.Equal(t, 2, w.Compute.Peak())
}

func TestListingsLagByTheStaleness(t *testing.T) {
	w := memory.New(memory.Config{BootTime: time.Minute, Staleness: time.Minute})
	ids := launch(t, w, request("a", 1))
	var seen [][]backend.InstanceState
	for minute := range 4 {
		if minute == 2 {
			w.Compute.Kill(ids...)
		}
		seen = append(seen, listed(t, w))
		advance(t, w, time.Minute)
	}
	assert.Equal(t, [][]backend.InstanceState{nil, {backend.Booting}, {backend.Running}, {backend.Terminated}}, seen)
}

func TestTokensAndTerminatedInstancesExpire(t *testing.T) {
	w, req := memory.New(memory.Config{TokenLifetime: 2 * time.Hour}), request("a", 1)
	first := launch(t, w, req)
	w.Compute.Kill(first...)
	advance(t, w, time.Hour)
	assert.Empty(t, listed(t, w))
	assert.Equal(t, first, launch(t, w, req))
	advance(t, w, time.Hour)
	assert.NotEqual(t, first, launch(t, w, req))
}

func TestReclaimWarnsAndThenKills(t *testing.T) {
	w := memory.New(memory.Config{})
	ids := launch(t, w, request("a", 2))
	w.Compute.Reclaim(2*time.Minute, ids[0])
	notices, err := w.Compute.Interruptions(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []backend.Interruption{{ID: ids[0], At: w.Clock.Now().Add(2 * time.Minute)}}, notices)

	advance(t, w, 2*time.Minute)
	notices, err = w.Compute.Interruptions(t.Context())
	require.NoError(t, err)
	assert.Empty(t, notices)
	assert.Equal(t, ids[1:], each(w.Compute.Instances(), id))
}

func BenchmarkListOneGroupOf100000Instances(b *testing.B) {
	w := memory.New(memory.Config{})
	var req backend.LaunchRequest
	for range 1000 {
		req = request("a", 100)
		req.Tags["group"] = req.Token
		launch(b, w, req)
	}
	for b.Loop() {
		found, err := w.Compute.List(b.Context(), backend.Filter{Tags: req.Tags})
		if err != nil || len(found) != 100 {
			b.Fatal(len(found), err)
		}
		w.ClearRecord()
	}
}
