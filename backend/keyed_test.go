package backend_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
)

// The property test draws the same cases on every run, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

var errLost = errors.New("the reply was lost")

// provider keeps names unique, and ignores filters.
type provider struct {
	mu        sync.Mutex
	instances []backend.Instance
	keys      map[string]string // by instance ID
	created   int
	hidden    int                               // how many of the newest instances List misses
	refuse    func(backend.CreateRequest) error // errLost strikes after the instance is made
}

func (p *provider) Create(_ context.Context, req backend.CreateRequest) (backend.Instance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.ContainsFunc(p.instances, func(in backend.Instance) bool { return p.keys[in.ID] == req.Key }) {
		return backend.Instance{}, fleetkit.ErrExists
	}
	var err error
	if p.refuse != nil {
		if err = p.refuse(req); err != nil && !errors.Is(err, errLost) {
			return backend.Instance{}, err
		}
	}
	p.created++
	in := backend.Instance{ID: fmt.Sprint("m", p.created), State: backend.Running, Zone: req.Zone, Type: req.Type, Market: req.Market, Tags: req.Tags}
	if p.keys == nil {
		p.keys = map[string]string{}
	}
	p.instances, p.keys[in.ID] = append(p.instances, in), req.Key
	return in, err
}

func (p *provider) List(context.Context, backend.Filter) ([]backend.Instance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.instances[:max(len(p.instances)-p.hidden, 0)]), nil
}

func (p *provider) Delete(_ context.Context, id string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if id == "busy" {
		return backend.ErrThrottled
	}
	i := slices.IndexFunc(p.instances, func(in backend.Instance) bool { return in.ID == id })
	if i < 0 {
		return backend.ErrNotFound
	}
	p.instances = slices.Delete(p.instances, i, i+1)
	return nil
}

// failAfter makes every create fail once there are n instances.
func (p *provider) failAfter(n int, err error) {
	p.refuse = func(backend.CreateRequest) error {
		if len(p.instances) >= n {
			return err
		}
		return nil
	}
}

// The name of each type is as long as its weight.
func request(capacity int, types ...string) backend.LaunchRequest {
	req := backend.LaunchRequest{Token: "7", Capacity: capacity}
	for _, name := range types {
		req.Types = append(req.Types, backend.TypeChoice{Type: name, Weight: len(name)})
	}
	return req
}

func TestKeyedConforms(t *testing.T) {
	backendtest.Compute(t, func(*testing.T) backendtest.ComputeFixture {
		p := new(provider)
		return backendtest.ComputeFixture{
			Compute: backend.NewKeyed(p, backend.KeyedOptions{}),
			Limit:   func(n int) { p.failAfter(n, backend.ErrNoCapacity) },
		}
	})
}

func TestKeyedFallsBackThroughTypesAndCountsTheirWeights(t *testing.T) {
	p := new(provider)
	p.refuse = func(req backend.CreateRequest) error {
		assert.Regexp(t, `^[a-z][a-z0-9-]{0,62}$`, req.Key)
		assert.InDelta(t, 0.5*float64(len(req.Type)), req.MaxPrice, 0)
		switch {
		case req.Type == "gone":
			return backend.ErrNotFound
		case req.Type == "big" && len(p.instances) >= 2:
			return backend.ErrNoCapacity
		}
		return nil
	}
	req := request(9, "gone", "big", "s")
	req.MaxPrice = 0.5
	result, err := backend.NewKeyed(p, backend.KeyedOptions{Concurrency: 1}).Launch(t.Context(), req)
	require.NoError(t, err)
	var types []string
	for _, in := range result.Instances {
		types = append(types, in.Type)
	}
	assert.Equal(t, []string{"big", "big", "s", "s", "s"}, types)
	require.Len(t, result.Failures, 2)
	require.ErrorIs(t, result.Failures[0].Err, backend.ErrPermanent)
	require.ErrorIs(t, result.Failures[1].Err, backend.ErrNoCapacity)
}

func TestKeyedWaitsForAnInstanceThatIsNotListedYet(t *testing.T) {
	p, req := &provider{hidden: 1}, request(1, "s")
	compute := backend.NewKeyed(p, backend.KeyedOptions{Staleness: time.Minute})
	p.failAfter(0, errLost)
	_, err := compute.Launch(t.Context(), req)
	require.ErrorIs(t, err, errLost)
	_, err = compute.Launch(t.Context(), req)
	require.ErrorContains(t, err, "not listed yet")

	p.hidden = 0
	result, err := compute.Launch(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, p.instances, result.Instances)
	assert.Equal(t, 1, p.created)
}

func TestKeyedThrottleNeverClaimsThatNothingWasLaunched(t *testing.T) {
	launch := func(allowed int, staleness time.Duration) error {
		p := new(provider)
		p.failAfter(allowed, backend.ErrThrottled)
		result, err := backend.NewKeyed(p, backend.KeyedOptions{Staleness: staleness}).Launch(t.Context(), request(3, "s"))
		assert.Len(t, result.Instances, allowed)
		if allowed > 0 {
			require.ErrorIs(t, result.Failures[0].Err, backend.ErrThrottled)
			require.NotErrorIs(t, err, backend.ErrThrottled)
		}
		return err
	}
	require.ErrorIs(t, launch(0, 0), backend.ErrThrottled)
	require.NoError(t, launch(2, 0))
	require.Error(t, launch(2, time.Minute), "a stale listing may hide more of this token's instances")
}

func TestKeyedTurnsAPanicIntoAnUnknownOutcome(t *testing.T) {
	p := &provider{refuse: func(backend.CreateRequest) error { panic(backend.ErrPermanent) }}
	_, err := backend.NewKeyed(p, backend.KeyedOptions{}).Launch(t.Context(), request(2, "s"))
	require.ErrorContains(t, err, "panicked")
	require.NotErrorIs(t, err, backend.ErrPermanent)
}

func TestKeyedDeleteThatFailsSparesNoOther(t *testing.T) {
	p := new(provider)
	compute := backend.NewKeyed(p, backend.KeyedOptions{})
	_, err := compute.Launch(t.Context(), request(2, "s"))
	require.NoError(t, err)
	require.ErrorContains(t, compute.Terminate(t.Context(), []string{"m1", "busy", "m2"}), "delete busy")
	assert.Empty(t, p.instances)
	require.ErrorIs(t, compute.Terminate(t.Context(), []string{"busy"}), backend.ErrThrottled)
}

func TestKeyedRepeatsNeverPassTheCapacity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		types := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"s", "mm", "xxxxx"}), 1, 3, rapid.ID).Draw(t, "types")
		req := request(rapid.IntRange(1, 20).Draw(t, "capacity"), types...)
		faults := rapid.SliceOf(rapid.SampledFrom([]error{nil, nil, errLost, backend.ErrNoCapacity, backend.ErrThrottled})).Draw(t, "faults")
		p := &provider{refuse: func(backend.CreateRequest) (err error) {
			if len(faults) > 0 {
				err, faults = faults[0], faults[1:]
			}
			return err
		}}
		compute := backend.NewKeyed(p, backend.KeyedOptions{Staleness: time.Minute, Concurrency: rapid.IntRange(1, 8).Draw(t, "concurrency")})
		units := func() (total, heaviest int) {
			for _, in := range p.instances {
				total, heaviest = total+len(in.Type), max(heaviest, len(in.Type))
			}
			return total, heaviest
		}

		for _, hidden := range rapid.SliceOfN(rapid.IntRange(0, 10), 1, 6).Draw(t, "hidden") {
			p.hidden = hidden
			if result, err := compute.Launch(t.Context(), req); err == nil {
				require.Len(t, result.Instances, len(p.instances), "a nil error promises the whole result")
			}
			total, heaviest := units()
			require.Less(t, total-heaviest, req.Capacity, "only the last instance may overshoot")
		}
		p.hidden, faults = 0, nil
		result, err := compute.Launch(t.Context(), req)
		require.NoError(t, err)
		require.ElementsMatch(t, p.instances, result.Instances)
		total, heaviest := units()
		require.GreaterOrEqual(t, total, req.Capacity)
		require.Less(t, total-heaviest, req.Capacity)
	})
}
