package backendtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
)

func launchesWhatWasAsked(t *testing.T, s *computeSuite) {
	req := s.request(3)
	launched := s.launch(t, req).Instances
	require.Len(t, slices.Compact(ids(launched)), 3, "distinct IDs")
	s.requireLive(t, ids(launched))
	for _, in := range append(launched, s.live(t, s.owned)...) {
		assert.NotEmpty(t, in.ID)
		assert.Contains(t, []backend.InstanceState{backend.Booting, backend.Running}, in.State)
		assert.Equal(t, req.Market, in.Market)
		for _, field := range []struct{ name, asked, got string }{
			{"Zone", req.Zone, in.Zone}, {"Subnet", req.Subnet, in.Subnet}, {"Type", req.Types[0].Type, in.Type},
		} {
			if field.asked != "" {
				assert.Equal(t, field.asked, field.got, field.name)
			}
		}
	}
	s.await(t, backend.Running, ids(launched)...)
}

func keepsTags(t *testing.T, s *computeSuite) {
	req := s.request(2)
	launched := s.launch(t, req).Instances
	s.catchUp()
	listed := s.live(t, backend.Filter{IDs: ids(launched)})
	require.Len(t, listed, 2)
	for _, in := range append(launched, listed...) {
		assert.Subset(t, in.Tags, req.Tags, "the tags of instance %s", in.ID)
	}
}

func repeatedToken(t *testing.T, s *computeSuite) {
	req := s.request(2)
	first := ids(s.launch(t, req).Instances)
	require.Len(t, first, 2)
	require.Equal(t, first, ids(s.launch(t, req).Instances), "repeated at once")
	s.await(t, backend.Running, first...)
	require.Equal(t, first, ids(s.launch(t, req).Instances), "repeated once the instances run")
	s.requireLive(t, first)
}

func concurrentRepeats(t *testing.T, s *computeSuite) {
	req := s.request(2)
	results, errs := make([]backend.LaunchResult, 2), make([]error, 2)
	var wg sync.WaitGroup
	for i := range results {
		wg.Go(func() { results[i], errs[i] = s.Compute.Launch(t.Context(), req) })
	}
	wg.Wait()
	settled := ids(s.launch(t, req).Instances)
	require.Len(t, settled, 2)
	for i, result := range results {
		if errs[i] == nil {
			assert.Equal(t, settled, ids(result.Instances), "a nil error promises the token's whole result")
		}
	}
	s.requireLive(t, settled)
}

func distinctTokens(t *testing.T, s *computeSuite) {
	req := s.request(1)
	first := s.launch(t, req).Instances
	req.Token = unique()
	both := slices.Compact(ids(append(first, s.launch(t, req).Instances...)))
	require.Len(t, both, 2)
	s.requireLive(t, both)
}

func countsWeights(t *testing.T, s *computeSuite) {
	req := s.request(5)
	req.Types[0].Weight = 2
	launched := ids(s.launch(t, req).Instances)
	require.Len(t, launched, 3, "a capacity of 5 takes three instances of weight 2")
	require.Equal(t, launched, ids(s.launch(t, req).Instances))
	s.requireLive(t, launched)
}

func (s *computeSuite) limit(t *testing.T, n int) {
	t.Helper()
	if s.Limit == nil {
		t.Skip("the fixture has no Limit")
	}
	s.Limit(n)
}

func hasCapacityFailure(result backend.LaunchResult) bool {
	return slices.ContainsFunc(result.Failures, func(f backend.LaunchFailure) bool { return errors.Is(f.Err, backend.ErrNoCapacity) })
}

func reportsPartialLaunch(t *testing.T, s *computeSuite) {
	s.limit(t, 2)
	req := s.request(5)
	result, err := s.Compute.Launch(t.Context(), req)
	s.requireLive(t, ids(result.Instances))
	require.NoError(t, err, "partial success is no error")
	require.Len(t, result.Instances, 2)
	require.True(t, hasCapacityFailure(result), "a failure must wrap ErrNoCapacity: %v", result.Failures)
	require.Equal(t, ids(result.Instances), ids(s.launch(t, req).Instances), "repeated")
}

func reportsNoCapacity(t *testing.T, s *computeSuite) {
	s.limit(t, 0)
	result, err := s.Compute.Launch(t.Context(), s.request(2))
	require.Empty(t, result.Instances)
	require.True(t, errors.Is(err, backend.ErrNoCapacity) || err == nil && hasCapacityFailure(result),
		"the error (%v) or a failure (%v) must wrap ErrNoCapacity", err, result.Failures)
	s.requireLive(t, nil)
}

func cancelledLaunch(t *testing.T, s *computeSuite) {
	req := s.request(2)
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	early, _ := s.Compute.Launch(ctx, req)
	launched := ids(s.launch(t, req).Instances)
	require.Len(t, launched, 2)
	require.Subset(t, launched, ids(early.Instances))
	s.requireLive(t, launched)
}

func listsByTagAndID(t *testing.T, s *computeSuite) {
	req := s.request(2)
	a, b := ids(s.launch(t, req).Instances), ids(s.launch(t, s.request(1)).Instances)
	require.Len(t, a, 2)
	s.catchUp()
	for name, c := range map[string]struct {
		filter backend.Filter
		want   []string
	}{
		"one tag":         {s.owned, slices.Concat(a, b)},
		"every tag":       {backend.Filter{Tags: req.Tags}, a},
		"a wrong value":   {backend.Filter{Tags: map[string]string{ownerTag: unique(), "launch": req.Token}}, nil},
		"part of a value": {backend.Filter{Tags: map[string]string{"launch": req.Token[:20]}}, nil},
		"a wildcard":      {backend.Filter{Tags: map[string]string{"launch": req.Token[:20] + "*"}}, nil},
		"IDs":             {backend.Filter{IDs: b}, b},
		"tags and IDs":    {backend.Filter{Tags: req.Tags, IDs: slices.Concat(a[:1], b)}, a[:1]},
		"an unknown ID":   {backend.Filter{IDs: []string{s.UnknownID, a[1]}}, a[1:]},
		"many IDs":        {backend.Filter{IDs: slices.Concat(a[:1], unknownIDs(s.UnknownID, 1200), b)}, slices.Concat(a[:1], b)},
	} {
		assert.ElementsMatch(t, c.want, ids(s.live(t, c.filter)), "a filter of %s", name)
	}
}

// unknownIDs varies the end of an unknown ID.
func unknownIDs(id string, n int) []string {
	varied := make([]string, n)
	for i := range varied {
		varied[i] = fmt.Sprintf("%s%04d", id[:max(len(id)-4, 0)], i)
	}
	return varied
}

func terminatesOnlyWhatIsNamed(t *testing.T, s *computeSuite) {
	launched := s.running(t, 3)
	require.NoError(t, s.Compute.Terminate(t.Context(), nil), "no IDs")
	require.NoError(t, s.Compute.Terminate(t.Context(), launched[:2]))
	s.await(t, backend.Terminated, launched[:2]...)
	s.requireLive(t, launched[2:])
	require.NotContains(t, launched, s.running(t, 1)[0], "an ID is never reused")
}

func repeatedTerminate(t *testing.T, s *computeSuite) {
	launched := s.running(t, 2)
	require.NoError(t, s.Compute.Terminate(t.Context(), launched[:1]))
	require.NoError(t, s.Compute.Terminate(t.Context(), launched[:1]), "repeated at once")
	s.await(t, backend.Terminated, launched[0])
	require.NoError(t, s.Compute.Terminate(t.Context(), launched), "repeated later, with another")
	s.await(t, backend.Terminated, launched...)
}

func unknownIDSparesNoOther(t *testing.T, s *computeSuite) {
	launched := s.running(t, 2)
	require.NoError(t, s.Compute.Terminate(t.Context(), []string{launched[0], s.UnknownID, launched[1]}))
	s.await(t, backend.Terminated, launched...)
}
