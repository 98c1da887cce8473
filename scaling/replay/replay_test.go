package replay_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

var start = time.Date(2024, 3, 4, 0, 0, 0, 0, time.UTC)

func specOf(policies ...scaling.Policy) scaling.Spec {
	return scaling.Spec{Min: 1, Max: 1000, Policies: policies}
}

func TestSmallReplayWorkedByHand(t *testing.T) {
	trace := replay.Trace{Start: start, Demand: []int{2, 5, 7, 6, 6, 1}}
	result, err := replay.Run(specOf(scaling.Buffer{}), trace, replay.Options{Boot: 2 * time.Minute, Price: 60, Learning: -1})
	require.NoError(t, err)

	var timeline strings.Builder
	require.NoError(t, result.WriteTimeline(&timeline))
	assert.Equal(t, `time,demand,ready,booting,desired
2024-03-04T00:00:00Z,2,2,0,2
2024-03-04T00:01:00Z,5,2,0,5
2024-03-04T00:02:00Z,7,2,3,7
2024-03-04T00:03:00Z,6,2,5,6
2024-03-04T00:04:00Z,6,5,1,6
2024-03-04T00:05:00Z,1,6,0,1
`, timeline.String())
	assert.InDelta(t, 100*13.0/27, result.Unserved, 1e-9)
	assert.InDelta(t, 100*14.0/27, result.Waste, 1e-9)
	assert.InDelta(t, 28, result.Cost, 1e-9)
	assert.Equal(t, 4, result.ShortMinutes)
	assert.Equal(t, 5, result.Launches)
	assert.InDelta(t, 1200, result.LaunchesPerDay, 1e-9)
}

func TestLearningPeriodIsAThirdUpToAWeek(t *testing.T) {
	for days, want := range map[int]int{3: 1440, 28: 7 * 1440} {
		demand := make([]int, days*1440)
		demand[want-1], demand[want] = 1000, 2
		result, err := replay.Run(specOf(), replay.Trace{Demand: demand}, replay.Options{})
		require.NoError(t, err)
		assert.Equal(t, want, result.Learning)
		assert.InDelta(t, 50, result.Unserved, 1e-9)
	}
}

func TestSessionsShareInstances(t *testing.T) {
	trace := replay.Trace{Demand: []int{3, 9, 9}}
	result, err := replay.Run(specOf(scaling.Buffer{}), trace, replay.Options{SessionsPerInstance: 4, Learning: -1})
	require.NoError(t, err)
	assert.Equal(t, replay.Minute{Demand: 9, Ready: 12, Desired: 12}, result.Minutes[2])
	assert.Equal(t, 2, result.Launches)
	assert.InDelta(t, 5.0/60, result.InstanceHours, 1e-9)
}

func TestBusyInstancesOutlastAScheduledShutdown(t *testing.T) {
	spec := specOf()
	spec.Schedules = []scaling.ScheduledAction{{Name: "off", Schedule: "cron(1 0 * * ? *)", Min: scaling.At(0), Max: scaling.At(0)}}
	var reasons []string
	result, err := replay.Run(spec, replay.Trace{Start: start, Demand: []int{5, 3, 9, 0, 9}}, replay.Options{
		OnChange: func(_ time.Time, _ scaling.Decision, reason string) { reasons = append(reasons, reason) },
	})
	require.NoError(t, err)
	var ready []int
	for _, m := range result.Minutes {
		ready = append(ready, m.Ready)
	}
	assert.Equal(t, []int{5, 5, 3, 3, 0}, ready)
	assert.Equal(t, []string{`schedule "off" set the bounds to 0..0: 5 → 0`}, reasons)
}

func TestPerInstanceMetricIsTheLoadOverTheReadyCapacity(t *testing.T) {
	for _, c := range []struct {
		policy        scaling.Tracking
		demand, ready int
	}{
		{scaling.Tracking{Metric: backend.Metric{Name: "CPUUtilization"}, Target: 50}, 12, 24},
		{scaling.Tracking{Metric: backend.Metric{Name: "RequestCountPerTarget"}, Target: 200}, 6, 6},
		{scaling.Tracking{Metric: backend.Metric{Name: "queue"}, Total: true, Target: 40}, 30, 30},
	} {
		trace := replay.Trace{Demand: slices.Concat(slices.Repeat([]int{100}, 30), slices.Repeat([]int{1200}, 90))}
		result, err := replay.Run(specOf(c.policy), trace, replay.Options{Boot: 2 * time.Minute})
		require.NoError(t, err)
		assert.Equal(t, replay.Minute{Demand: c.demand, Ready: c.ready, Desired: c.ready}, result.Minutes[119], c.policy.Metric.Name)
	}
}

func TestBadReplayNamesTheField(t *testing.T) {
	good := replay.Trace{Demand: []int{1}}
	for field, run := range map[string]func() (*replay.Result, error){
		"Demand": func() (*replay.Result, error) { return replay.Run(specOf(), replay.Trace{}, replay.Options{}) },
		"Boot":   func() (*replay.Result, error) { return replay.Run(specOf(), good, replay.Options{Boot: -1}) },
		"Max":    func() (*replay.Result, error) { return replay.Run(scaling.Spec{}, good, replay.Options{}) },
		"Metric": func() (*replay.Result, error) {
			spec := specOf()
			spec.Alarms = []scaling.Alarm{{Name: "a", Metric: backend.Metric{Name: "queue"}, Comparison: scaling.Above, Periods: 1}}
			return replay.Run(spec, good, replay.Options{})
		},
		"Policies": func() (*replay.Result, error) { return replay.Run(specOf(), good, replay.Options{Prime: good}) },
	} {
		_, err := run()
		var invalid *fleetkit.FieldError
		require.ErrorAs(t, err, &invalid, field)
		assert.Equal(t, field, invalid.Field)
	}
}

// TestPoolAgreesWithOneThatTracksEachInstance checks the counts against a list
// of when each instance starts to serve.
func TestPoolAgreesWithOneThatTracksEachInstance(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		demand := rapid.SliceOfN(rapid.IntRange(0, 30), 1, 80).Draw(t, "demand")
		boot := rapid.IntRange(0, 7).Draw(t, "boot")
		result, err := replay.Run(specOf(scaling.Buffer{Spare: 2}), replay.Trace{Demand: demand}, replay.Options{Boot: time.Duration(boot) * time.Minute})
		require.NoError(t, err)

		servesFrom := make([]int, max(demand[0], 1))
		for now, m := range result.Minutes {
			ready := 0
			for ready < len(servesFrom) && servesFrom[ready] <= now {
				ready++
			}
			require.Equal(t, [2]int{ready, len(servesFrom) - ready}, [2]int{m.Ready, m.Booting}, "minute %d", now)
			keep := max(m.Desired, min(m.Demand, ready))
			for len(servesFrom) < keep {
				servesFrom = append(servesFrom, now+boot+1)
			}
			servesFrom = servesFrom[:keep]
		}
	})
}

func BenchmarkFourWeeks(b *testing.B) {
	trace := replay.Trace{Start: start, Demand: make([]int, 28*1440)}
	for t := range trace.Demand {
		trace.Demand[t] = 50 + min(t%1440, 1440-t%1440)/2 + t*7%13
	}
	for b.Loop() {
		_, err := replay.Run(specOf(scaling.Tracking{Target: 75}), trace, replay.Options{Boot: 5 * time.Minute})
		require.NoError(b, err)
	}
}

func TestAPercentageBesideAnotherMetricIsAShareOfTheFullLoad(t *testing.T) {
	cpu := scaling.Tracking{Metric: backend.Metric{Name: "CPUUtilization"}, Target: 50}
	requests := scaling.Tracking{Metric: backend.Metric{Name: "Requests"}, Target: 1000}
	trace := replay.Trace{Start: time.Date(2024, 3, 14, 0, 0, 0, 0, time.UTC), Demand: slices.Repeat([]int{4000}, 120)}
	for _, spec := range []scaling.Spec{specOf(cpu, requests), specOf(requests, cpu)} {
		r, err := replay.Run(spec, trace, replay.Options{})
		require.NoError(t, err)
		assert.InDelta(t, 1000, r.FullLoad, 0)
		assert.Equal(t, 8, r.Minutes[119].Desired)
	}
}
