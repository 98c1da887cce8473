package plan

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
)

func TestEveryStateCanBeReachedAndLeft(t *testing.T) {
	reachable := func(from State) []State {
		seen := []State{from}
		for i := 0; i < len(seen); i++ {
			for _, next := range transitions[seen[i]] {
				if !slices.Contains(seen, next) {
					seen = append(seen, next)
				}
			}
		}
		return seen
	}
	assert.Len(t, reachable(joining), len(transitions))
	for state := range transitions {
		if state != Detached {
			assert.Contains(t, reachable(state), Terminated, state)
		}
	}
}

func TestATransitionThatIsNotListedFailsTheStep(t *testing.T) {
	r := newRig(t, groupRules(1, 1))
	m := *r.Member("i-001")
	assert.PanicsWithValue(t, `instance i-001 cannot go from "in-service" to "pending"`, func() {
		r.do(func(s *Step) { s.enter(&m, Pending, "", false) })
	})
}

func TestRenamedFieldsKeepTheirStoredNames(t *testing.T) {
	var m Member
	require.NoError(t, json.Unmarshal([]byte(`{"ID":"a","Zone":"z","Era":3,"State":"warmed","Parked":true,"Doubted":"2030-01-01T00:00:00Z"}`), &m))
	assert.Equal(t, []any{"z", 3, Warmed, true, 2030}, []any{m.Zone, m.RefreshGeneration, m.State, m.Parked, m.Suspected.Year()})
	var h Head
	require.NoError(t, json.Unmarshal([]byte(`{"Era":2}`), &h))
	assert.Equal(t, 2, h.RefreshGeneration)
}

func TestOnlyRecentTerminationsAreKept(t *testing.T) {
	r := newRig(t, groupRules(0, 600))
	r.must(func(s *Step) error { return s.SetDesired(600) })
	r.settle()
	r.must(func(s *Step) error { return s.SetDesired(2) })
	r.settle()
	assert.Len(t, r.RecentTerminations(r.now), 598, "those of one moment all stay")
	r.pass(2 * time.Minute)
	dead := r.running()[0]
	r.machines[dead].State, r.machines[dead].Reason = backend.Terminated, "exit status 3"
	r.settle()
	assert.Len(t, r.stored["termination"], maxTerminations)
	assert.Equal(t, &Termination{dead, r.now, true, "the provider terminated it: exit status 3"}, r.Termination(dead))
	assert.Empty(t, r.RecentTerminations(r.now.Add(2*time.Hour)))
}
