package replay_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

func job(second, seconds int) replay.Job {
	return replay.Job{Start: start.Add(time.Duration(second) * time.Second), Length: time.Duration(seconds) * time.Second}
}

func fromZero(policies ...scaling.Policy) scaling.Spec {
	return scaling.Spec{Max: 1000, Policies: policies}
}

func TestSmallJobLogWorkedByHand(t *testing.T) {
	jobs := []replay.Job{job(45, 100), job(0, 10), job(50, 10)}
	opts := replay.Options{Boot: 20 * time.Second, SingleUse: true, Price: 3600, Learning: -1}
	result, err := replay.RunJobs(fromZero(scaling.Buffer{Spare: 1}), jobs, opts)
	require.NoError(t, err)

	var timeline strings.Builder
	require.NoError(t, result.WriteTimeline(&timeline))
	assert.Equal(t, `time,busy,waiting,idle,booting
2024-03-04T00:00:00Z,0,1,0,2
2024-03-04T00:00:20Z,1,0,1,0
2024-03-04T00:00:30Z,0,0,1,0
2024-03-04T00:00:45Z,1,0,0,1
2024-03-04T00:00:50Z,1,1,0,2
2024-03-04T00:01:05Z,2,0,0,1
`, timeline.String())
	assert.InDelta(t, 100*2.0/3, result.Late, 1e-9)
	assert.Equal(t, []time.Duration{15 * time.Second, 20 * time.Second}, []time.Duration{result.MedianWait, result.P95Wait})
	assert.InDelta(t, 100*100.0/120, result.Waste, 1e-9)
	assert.InDelta(t, 220, result.Cost, 1e-9)
	assert.Equal(t, 4, result.Launches)
}

func TestJobsThatCannotStartAreCountedAsLate(t *testing.T) {
	result, err := replay.RunJobs(fromZero(), []replay.Job{job(0, 1), job(5, 1)}, replay.Options{Learning: -1})
	require.NoError(t, err)
	assert.Equal(t, 2, result.NeverStarted)
	assert.InDelta(t, 100, result.Late, 0)
}

func TestBadJobsNameTheField(t *testing.T) {
	for field, jobs := range map[string][]replay.Job{
		"Jobs":               nil,
		"Jobs[0].Length":     {job(0, -1)},
		"Jobs[0].Start.Year": {{}, job(0, 1)},
	} {
		_, err := replay.RunJobs(fromZero(), jobs, replay.Options{})
		var invalid *fleetkit.FieldError
		require.ErrorAs(t, err, &invalid, field)
		assert.Equal(t, field, invalid.Field)
	}
}

func TestNoJobWaitsLongerThanABootUnderARule(t *testing.T) {
	policies := []scaling.Policy{scaling.Buffer{}, scaling.ServiceLevel{Served: 99}, scaling.ServiceLevel{Served: 90, Within: 5 * time.Second}}
	rapid.Check(t, func(t *rapid.T) {
		jobs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) replay.Job {
			return job(rapid.IntRange(0, 600).Draw(t, "start"), rapid.IntRange(0, 90).Draw(t, "length"))
		}), 1, 40).Draw(t, "jobs")
		policy := rapid.SampledFrom(policies).Draw(t, "policy")
		opts := replay.Options{
			Boot:      time.Duration(rapid.IntRange(0, 60).Draw(t, "boot")) * time.Second,
			SingleUse: rapid.Bool().Draw(t, "single use"), Learning: -1,
		}
		result, err := replay.RunJobs(fromZero(policy), jobs, opts)
		require.NoError(t, err)
		require.Len(t, result.Waits, len(jobs))
		require.LessOrEqual(t, result.LongestWait, opts.Boot)
		var boots []time.Time // when each must end, if the newest are cancelled first
		ready := 0
		for _, s := range result.Timeline {
			for len(boots) > 0 && !boots[0].After(s.Time) {
				boots, ready = boots[1:], ready+1
			}
			require.True(t, s.Busy+s.Idle <= ready || opts.Boot == 0, "more is ready at %v than has booted", s.Time)
			boots, ready = boots[:min(len(boots), s.Booting)], s.Busy+s.Idle
			for len(boots) < s.Booting {
				boots = append(boots, s.Time.Add(opts.Boot))
			}
			require.GreaterOrEqual(t, s.Booting, s.Waiting)
			require.Zero(t, s.Idle*s.Waiting)
		}
		if opts.SingleUse && policy == (scaling.Buffer{}) {
			require.Equal(t, len(jobs), result.Launches)
		}
	})
}
