package backendtest

import (
	"context"
	"maps"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
)

// extra returns the backend's optional interface, or skips the test.
func extra[T any](t *testing.T, implementation any) T {
	t.Helper()
	x, ok := implementation.(T)
	if !ok {
		t.Skipf("the backend is no %v", reflect.TypeFor[T]())
	}
	return x
}

func stopsAndStarts(t *testing.T, s *computeSuite) {
	stopper := extra[backend.Stopper](t, s.Compute)
	launched := s.running(t, 2)
	some := []string{s.UnknownID, launched[0]}
	for range 2 {
		require.NoError(t, stopper.Stop(t.Context(), some))
		s.await(t, backend.Stopped, launched[0])
	}
	s.await(t, backend.Running, launched[1])
	s.requireLive(t, launched)
	for range 2 {
		require.NoError(t, stopper.Start(t.Context(), some))
		s.await(t, backend.Running, launched...)
	}
	require.NoError(t, stopper.Stop(t.Context(), some))
	s.await(t, backend.Stopped, launched[0])
	require.NoError(t, s.Compute.Terminate(t.Context(), some), "terminating a stopped instance")
	s.await(t, backend.Terminated, launched[0])
}

func offersOnlyWhatWasAsked(t *testing.T, s *computeSuite) {
	pricer := extra[backend.Pricer](t, s.Compute)
	req := s.request(1)
	offers, err := pricer.Offers(t.Context(), req.Zone, req.Market, []string{req.Types[0].Type, unique()})
	require.NoError(t, err, "an unknown type is left out")
	require.LessOrEqual(t, len(offers), 1)
	for _, offer := range offers {
		assert.Equal(t, req.Types[0].Type, offer.Type)
		assert.GreaterOrEqual(t, offer.Price, 0.0)
	}
}

func newInstanceIsNotImpaired(t *testing.T, s *computeSuite) {
	checker := extra[backend.HealthChecker](t, s.Compute)
	impaired, err := checker.Impaired(t.Context(), append(s.running(t, 1), s.UnknownID))
	require.NoError(t, err)
	require.Empty(t, impaired, "neither a healthy instance nor an unknown one is impaired")
}

func newInstanceHasNoNotice(t *testing.T, s *computeSuite) {
	source := extra[backend.InterruptionSource](t, s.Compute)
	id := s.running(t, 1)[0]
	notices, err := source.Interruptions(t.Context())
	require.NoError(t, err)
	for _, notice := range notices {
		assert.NotEqual(t, id, notice.ID)
	}
}

func mapsSubnets(t *testing.T, s *computeSuite) {
	mapper := extra[backend.SubnetMapper](t, s.Compute)
	_, err := mapper.SubnetZones(t.Context(), []string{"subnet-" + unique()})
	require.ErrorIs(t, err, backend.ErrNotFound)
	if subnet := s.Request.Subnet; subnet != "" {
		zones, err := mapper.SubnetZones(t.Context(), []string{subnet})
		require.NoError(t, err)
		require.Equal(t, map[string]string{subnet: s.Request.Zone}, zones)
	}
}

func keepsItsIdentity(t *testing.T, s *computeSuite) {
	identifier := extra[backend.Identifier](t, s.Compute)
	before, err := identifier.Identity(t.Context())
	require.NoError(t, err)
	require.NotEmpty(t, before)
	s.running(t, 1)
	after, err := identifier.Identity(t.Context())
	require.NoError(t, err)
	require.Equal(t, before, after, "launching must not change the identity")
}

func acceptsWhatItCanLaunch(t *testing.T, s *computeSuite) {
	checker := extra[backend.LaunchChecker](t, s.Compute)
	require.NoError(t, checker.CheckLaunch(s.request(1)))
	s.requireLive(t, nil)
}

func announcesChanges(t *testing.T, s *computeSuite) {
	watcher := extra[backend.InstanceWatcher](t, s.Compute)
	var announced sync.Map
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = watcher.WatchInstances(ctx, func(id string) { announced.Store(id, true) })
	}()

	// Nothing says when a watch has begun, so early changes may be missed.
	heard := false
	for attempt := 0; attempt < 10 && !heard; attempt++ {
		id := s.running(t, 1)[0]
		announced.Delete(id)
		require.NoError(t, s.Compute.Terminate(t.Context(), []string{id}))
		s.await(t, backend.Terminated, id)
		for pause := 0; pause < 1<<attempt && !heard; pause++ {
			time.Sleep(5 * time.Millisecond)
			_, heard = announced.Load(id)
		}
	}
	require.True(t, heard, "none of ten terminations was announced")
	select {
	case <-ended:
		require.Fail(t, "WatchInstances returned before its context ended")
	default:
	}
	cancel()
	select {
	case <-ended:
	case <-time.After(s.Patience):
		require.Fail(t, "WatchInstances did not return when its context ended")
	}
}

func retagsOnlyWhatIsNamed(t *testing.T, s *computeSuite) {
	retagger := extra[backend.Retagger](t, s.Compute)
	launched := s.running(t, 2)
	tagsOf := func(id string) map[string]string {
		listed := s.live(t, backend.Filter{IDs: []string{id}})
		require.Len(t, listed, 1)
		return listed[0].Tags
	}
	want, untouched := maps.Clone(tagsOf(launched[0])), tagsOf(launched[1])
	added, some := map[string]string{"retagged": unique()}, []string{s.UnknownID, launched[0]}
	delete(want, "launch")
	maps.Copy(want, added)

	require.NoError(t, retagger.Retag(t.Context(), nil, added, nil), "no IDs")
	require.NoError(t, retagger.Retag(t.Context(), some, map[string]string{"retagged": "first"}, nil))
	for range 2 {
		require.NoError(t, retagger.Retag(t.Context(), some, added, []string{"launch", "absent"}))
	}
	require.NoError(t, retagger.Retag(t.Context(), some, nil, nil), "no change")
	s.catchUp()
	assert.Equal(t, want, tagsOf(launched[0]))
	assert.Equal(t, untouched, tagsOf(launched[1]))
	assert.Equal(t, launched[:1], ids(s.live(t, backend.Filter{Tags: added})), "listing by the new tag")
}
