package backendtest

import (
	"cmp"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
)

// ComputeFixture is a [backend.Compute] and what the suite must know to use it.
type ComputeFixture struct {
	Compute backend.Compute
	// Request gives a zone, subnet, market and types that can be launched. The
	// suite uses the first type, and sets the rest of the request. The default
	// is on-demand, with no zone and the template's type.
	Request backend.LaunchRequest
	// UnknownID is well formed and names no instance. The default is "unknown".
	UnknownID string
	// Limit leaves room for only n more instances. Without it, partial
	// launches go unchecked.
	Limit func(n int)
	// Sleep lets time pass for a backend on a mock clock. The default is
	// [time.Sleep].
	Sleep func(time.Duration)
	// Patience is how long an instance may take to boot, stop or terminate.
	// The default is two minutes.
	Patience time.Duration
}

// Compute checks the contract of [backend.Compute], and of each extra that the
// backend has. It calls open for each subtest, runs up to five instances at a
// time, and terminates them afterwards. It touches no others.
func Compute(t *testing.T, open func(*testing.T) ComputeFixture) {
	t.Helper()
	runChecks(t, func(t *testing.T) *computeSuite { return newComputeSuite(t, open(t)) }, []check[*computeSuite]{
		{"LaunchesWhatWasAsked", launchesWhatWasAsked},
		{"KeepsTags", keepsTags},
		{"RepeatedTokenLaunchesNothingNew", repeatedToken},
		{"ConcurrentRepeatsLaunchNothingNew", concurrentRepeats},
		{"DistinctTokensLaunchDistinctInstances", distinctTokens},
		{"CountsWeights", countsWeights},
		{"ReportsPartialLaunch", reportsPartialLaunch},
		{"ReportsNoCapacity", reportsNoCapacity},
		{"CancelledLaunchCanBeRepeated", cancelledLaunch},
		{"ListsByTagAndID", listsByTagAndID},
		{"TerminatesOnlyWhatIsNamed", terminatesOnlyWhatIsNamed},
		{"RepeatedTerminateIsNoError", repeatedTerminate},
		{"UnknownIDSparesNoOther", unknownIDSparesNoOther},
		{"Stopper", stopsAndStarts},
		{"Pricer", offersOnlyWhatWasAsked},
		{"HealthChecker", newInstanceIsNotImpaired},
		{"InterruptionSource", newInstanceHasNoNotice},
		{"SubnetMapper", mapsSubnets},
		{"Identifier", keepsItsIdentity},
		{"LaunchChecker", acceptsWhatItCanLaunch},
		{"InstanceWatcher", announcesChanges},
		{"Retagger", retagsOnlyWhatIsNamed},
	})
}

// ownerTag marks the instances of one subtest.
const ownerTag = "backendtest"

type computeSuite struct {
	ComputeFixture
	owned    backend.Filter
	launched []string
}

func newComputeSuite(t *testing.T, f ComputeFixture) *computeSuite {
	f.UnknownID = cmp.Or(f.UnknownID, "unknown")
	f.Patience = cmp.Or(f.Patience, patience)
	if f.Sleep == nil {
		f.Sleep = time.Sleep
	}
	s := &computeSuite{ComputeFixture: f, owned: backend.Filter{Tags: map[string]string{ownerTag: unique()}}}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		listed, err := s.Compute.List(ctx, s.owned)
		assert.NoError(t, err, "listing instances to clean up")
		if all := slices.Compact(slices.Sorted(slices.Values(append(s.launched, ids(listed)...)))); len(all) > 0 {
			if err := s.Compute.Terminate(ctx, all); err != nil {
				t.Logf("instances %v may be left running: %v", all, err)
			}
		}
	})
	return s
}

// request returns a new request for n instances of one type.
func (s *computeSuite) request(n int) backend.LaunchRequest {
	req := s.Request
	req.Token, req.Capacity = unique(), n
	req.Market = cmp.Or(req.Market, backend.OnDemand)
	req.Tags = map[string]string{ownerTag: s.owned.Tags[ownerTag], "launch": req.Token}
	var choice backend.TypeChoice
	if len(req.Types) > 0 {
		choice = req.Types[0]
	}
	choice.Weight = 1
	req.Types = []backend.TypeChoice{choice}
	return req
}

// launch repeats the request, as a manager would, until it has an answer.
func (s *computeSuite) launch(t *testing.T, req backend.LaunchRequest) (result backend.LaunchResult) {
	t.Helper()
	var err error
	defer func() { assert.NoError(t, err, "the last attempt to launch") }()
	s.eventually(t, "a launch to return without an error", func() bool {
		result, err = s.Compute.Launch(t.Context(), req)
		s.launched = append(s.launched, ids(result.Instances)...)
		require.NotErrorIs(t, err, backend.ErrPermanent)
		return err == nil
	})
	return result
}

// running launches n instances and returns their IDs once they run.
func (s *computeSuite) running(t *testing.T, n int) []string {
	t.Helper()
	launched := ids(s.launch(t, s.request(n)).Instances)
	require.Len(t, launched, n)
	s.await(t, backend.Running, launched...)
	return launched
}

// live lists the instances that match and are not terminated.
func (s *computeSuite) live(t *testing.T, filter backend.Filter) []backend.Instance {
	t.Helper()
	listed, err := s.Compute.List(t.Context(), filter)
	require.NoError(t, err)
	return slices.DeleteFunc(listed, func(in backend.Instance) bool { return in.State == backend.Terminated })
}

// catchUp waits until listings can no longer be out of date.
func (s *computeSuite) catchUp() { s.Sleep(s.Compute.Traits().Staleness) }

// requireLive checks that the subtest has exactly these instances.
func (s *computeSuite) requireLive(t *testing.T, want []string) {
	t.Helper()
	s.catchUp()
	require.ElementsMatch(t, want, ids(s.live(t, s.owned)), "the instances reported (A) must be those that exist (B)")
}

func (s *computeSuite) await(t *testing.T, state backend.InstanceState, which ...string) {
	t.Helper()
	s.catchUp()
	s.eventually(t, "instances to be "+string(state), func() bool {
		live := s.live(t, backend.Filter{IDs: which})
		if state == backend.Terminated {
			return len(live) == 0
		}
		return len(live) == len(which) && !slices.ContainsFunc(live, func(in backend.Instance) bool { return in.State != state })
	})
}

func (s *computeSuite) eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	eventually(t, s.Patience, s.Sleep, what, done)
}

// ids returns the instances' IDs, sorted.
func ids(instances []backend.Instance) []string {
	out := make([]string, len(instances))
	for i, in := range instances {
		out[i] = in.ID
	}
	slices.Sort(out)
	return out
}
