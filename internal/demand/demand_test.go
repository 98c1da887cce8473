package demand_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/demand"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestTheTargetIsDemandPlusSpareWithinBounds(t *testing.T) {
	rule := backend.DemandRule{Min: 3, Max: 100, Spare: 2, Percent: 10}
	for sessions, want := range map[int]int{0: 3, 5: 7, 30: 33, 31: 35, 95: 100} {
		assert.Equal(t, want, demand.Target(rule, sessions), "for %d sessions", sessions)
	}
}

func TestIdleCapacityIsKeptButNeverLaunched(t *testing.T) {
	rule := backend.DemandRule{Max: 100, IdleTime: 80 * time.Second}
	var h demand.History
	for _, step := range []struct{ second, sessions, existing, want int }{
		{0, 10, 0, 10},
		{100, 6, 10, 10},
		{130, 2, 10, 10},
		{140, 2, 8, 8},  // two instances died
		{150, 2, 10, 8}, // and others do not take their place
		{190, 2, 8, 6},
		{220, 2, 6, 2},
	} {
		var desired int
		desired, h = h.Follow(rule, step.sessions, step.existing, start.Add(time.Duration(step.second)*time.Second))
		assert.Equal(t, step.want, desired, "at %d s", step.second)
	}
	assert.Zero(t, h.Next())
}

func TestTheHistoryStaysSmall(t *testing.T) {
	rule := backend.DemandRule{Max: 10_000, IdleTime: time.Minute}
	var h demand.History
	for i := range 10_000 {
		_, h = h.Follow(rule, 10_000-i, 10_000, start.Add(time.Duration(i)*20*time.Millisecond))
		assert.LessOrEqual(t, len(h.Peaks), 9)
	}
}
