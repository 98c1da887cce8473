package backendtest

import (
	"reflect"
	"testing"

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
