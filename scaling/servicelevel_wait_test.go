//go:build !race

package scaling_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

var tenSeconds = scaling.ServiceLevel{Served: 95, Within: 10 * time.Second}

// officeJobs returns jobs of ten minutes on average, which come in bursts of one
// to burst, and in perHour bursts an hour during office hours.
func officeJobs(days int, perHour float64, burst int) (jobs []replay.Job) {
	random := rand.New(rand.NewPCG(1, 2))
	for second := 0.0; second < float64(days*dayMinutes*60); second += random.ExpFloat64() * 3600 / perHour {
		if random.Float64() < officeHours(int(second/60)) {
			for range 1 + random.IntN(burst) {
				jobs = append(jobs, replay.Job{Start: start.Add(time.Duration(second) * time.Second), Length: time.Duration(random.ExpFloat64() * float64(10*time.Minute))})
			}
		}
	}
	return jobs
}

func playJobs(t *testing.T, spec scaling.Spec, jobs []replay.Job, opts replay.Options) *replay.JobResult {
	t.Helper()
	result, err := replay.RunJobs(spec, jobs, opts)
	require.NoError(t, err)
	return result
}

func fromZero(policies ...scaling.Policy) scaling.Spec {
	return scaling.Spec{Max: 1e6, Policies: policies}
}

func TestServiceLevelHoldsAWaitAtAnySize(t *testing.T) {
	for _, c := range []struct {
		perHour      float64
		burst, slots int
		singleUse    bool
	}{{10, 1, 1, true}, {20, 12, 1, true}, {200, 1, 1, false}, {200, 3, 4, false}, {4000, 1, 1, true}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			if c.perHour > 1000 {
				testenv.Long(t)
			}
			t.Parallel()
			opts := replay.Options{Boot: 2 * time.Minute, SingleUse: c.singleUse, SessionsPerInstance: c.slots}
			result := playJobs(t, fromZero(tenSeconds), officeJobs(5, c.perHour, c.burst), opts)
			t.Logf("late %.2f%%, waste %.1f%%", result.Late, result.Waste)
			assert.Less(t, result.Late, 7.5)
			assert.Greater(t, result.Late, 0.5, "it holds far more than the goal needs")
		})
	}
}

func TestServiceLevelWithAWaitWastesLessThanABufferThatIsLater(t *testing.T) {
	jobs, opts := officeJobs(9, 300, 1), replay.Options{Boot: 2 * time.Minute, SingleUse: true}
	ours, buffer := playJobs(t, fromZero(tenSeconds), jobs, opts), playJobs(t, fromZero(scaling.Buffer{Spare: 13}), jobs, opts)
	assert.Less(t, ours.Late, buffer.Late)
	assert.Less(t, ours.Waste, 0.7*buffer.Waste)
}

func TestServiceLevelDoesNotReplaceEachJobOfAFirstBurst(t *testing.T) {
	jobs := slices.Repeat([]replay.Job{{Start: start.Add(6 * time.Hour), Length: 2 * time.Minute}}, 50)
	jobs = append(jobs, replay.Job{Start: start}, replay.Job{Start: start.Add(9 * time.Hour)})
	for _, policy := range []scaling.ServiceLevel{tenSeconds, {Served: 95}} {
		result := playJobs(t, fromZero(policy), jobs, replay.Options{Boot: 30 * time.Second, SingleUse: true, Learning: -1})
		assert.Less(t, result.Launches, 80, "within %v", policy.Within)
	}
}

func TestServiceLevelHoldsNoSpareWhenABootIsQuickEnough(t *testing.T) {
	jobs, opts := officeJobs(2, 60, 5), replay.Options{Boot: 30 * time.Second, SingleUse: true}
	result := playJobs(t, fromZero(scaling.ServiceLevel{Served: 95, Within: time.Minute}), jobs, opts)
	assert.Zero(t, result.Late)
	assert.Equal(t, result.Jobs, result.Launches)
}

func TestServiceLevelWithAWaitMeasuresTheBoot(t *testing.T) {
	for _, boot := range []int{30, 300} {
		var reason string
		playJobs(t, fromZero(tenSeconds), officeJobs(1, 100, 2), replay.Options{
			Boot: time.Duration(boot) * time.Second, OnChange: func(_ time.Time, _ scaling.Decision, why string) { reason = why },
		})
		var demand, spare, measured int
		_, err := fmt.Sscanf(reason, "demand %d plus %d spare, for a boot of %d s (measured)", &demand, &spare, &measured)
		require.NoError(t, err, reason)
		assert.InDelta(t, boot, measured, 5+float64(boot)/25)
	}
}

func TestServiceLevelWithAWaitLaunchesLessWhenLaunchesCostMore(t *testing.T) {
	jobs, opts, dear := officeJobs(2, 200, 1), replay.Options{Boot: 30 * time.Second}, tenSeconds
	dear.LaunchCost = 10 * time.Minute
	assert.Less(t, playJobs(t, fromZero(dear), jobs, opts).Launches, playJobs(t, fromZero(tenSeconds), jobs, opts).Launches/2)
}

// Each case decides the capacity in the policy's place for three days. The fifth
// must then be much as it would have been.
func TestServiceLevelWithAWaitRecoversFromBeingOverruled(t *testing.T) {
	testenv.Long(t)
	jobs := officeJobs(5, 200, 1)
	opts := replay.Options{Boot: 2 * time.Minute, SingleUse: true, Learning: 4 * 24 * time.Hour}
	usual := playJobs(t, fromZero(tenSeconds), jobs, opts)
	for name, bounds := range map[string][2]float64{"a high minimum": {200, 1e6}, "a low maximum": {0, 36}} {
		spec := fromZero(tenSeconds)
		spec.Schedules = []scaling.ScheduledAction{
			{Name: "begin", Schedule: start.AddDate(0, 0, 1).Format("at(2006-01-02T15:04:05)"), Min: scaling.At(int(bounds[0])), Max: scaling.At(int(bounds[1]))},
			{Name: "end", Schedule: start.AddDate(0, 0, 4).Format("at(2006-01-02T15:04:05)"), Min: scaling.At(0), Max: scaling.At(1_000_000)},
		}
		got := playJobs(t, spec, jobs, opts)
		t.Logf("after %s: late %.2f%%, waste %.1f%%; usually %.2f%% and %.1f%%", name, got.Late, got.Waste, usual.Late, usual.Waste)
		assert.Less(t, got.Late, 7.5, name)
		assert.Less(t, got.Waste, 1.15*usual.Waste, name)
	}
}

func TestServiceLevelWithAWaitLetsAnUnusedPoolGo(t *testing.T) {
	jobs := officeJobs(1, 200, 1)
	jobs = append(jobs, replay.Job{Start: start.AddDate(0, 0, 6)})
	timeline := playJobs(t, fromZero(tenSeconds), jobs, replay.Options{Boot: time.Minute}).Timeline
	last := slices.IndexFunc(timeline, func(s replay.Second) bool { return s.Time.Equal(jobs[len(jobs)-1].Start) })
	assert.Zero(t, timeline[last-1].Idle+timeline[last-1].Booting)
}

func ExampleServiceLevel_within() {
	spec := scaling.Spec{
		Resource: "runners", Max: 500,
		Policies: []scaling.Policy{scaling.ServiceLevel{Served: 95, Within: 10 * time.Second}},
	}

	// Try it on five days of jobs, with runners that boot in a minute and are used once.
	result, err := replay.RunJobs(spec, officeJobs(5, 100, 4), replay.Options{Boot: time.Minute, SingleUse: true})
	if err != nil {
		panic(err)
	}
	fmt.Println("median wait:", result.MedianWait)
	// Output: median wait: 0s
}
