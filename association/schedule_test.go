package association_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/association"
)

func every(schedule string) func(*association.Spec) {
	return func(s *association.Spec) { s.Schedule = schedule }
}

func onlyAt(schedule string) func(*association.Spec) {
	return func(s *association.Spec) { s.Schedule, s.OnlyOnSchedule = schedule, true }
}

func window(d time.Duration) func(*association.Spec) {
	return func(s *association.Spec) { s.Window = d }
}

const daily = "cron(0 2 * * ? *)"

// sleep lets time pass with no manager running.
func (r *rig) sleep(d time.Duration) {
	r.restart()
	require.NoError(r, r.Advance(r.ctx, d))
}

func TestRunsAtCreationAndThenOnSchedule(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.advance(7 * time.Minute)
		r.put(every("rate(30 minutes)"))
		r.advance(time.Hour)
		require.Equal(r, []time.Duration{7 * time.Minute, 37 * time.Minute, 67 * time.Minute}, r.starts())
		require.Equal(r, start.Add(97*time.Minute), r.status().NextRun.UTC())
	})
}

func TestAScheduledTimeThatWouldOverlapIsSkippedAndRecorded(t *testing.T) {
	simulate(t, 8, func(r *rig) {
		r.put(concurrency(1), every("rate(5 minutes)"))
		r.advance(9 * time.Minute)
		past := all(r, r.manager.Executions)
		require.Len(r, past, 2)
		require.Equal(r, association.ExecutionSkipped, past[1].State)
		require.Equal(r, association.CauseOverlap, past[1].Stop)
		require.Equal(r, start.Add(5*time.Minute), past[1].Scheduled)
		require.Len(r, r.ran(), 8)
	})
}

func TestCatchesUpOnceAfterDowntime(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(every("rate(1 hour)"))
		r.advance(10 * time.Minute)
		r.sleep(10 * time.Hour)
		r.advance(time.Hour)
		require.Equal(r, []time.Duration{0, 10*time.Hour + 10*time.Minute, 11 * time.Hour}, r.starts())
	})
}

func TestOnlyOnScheduleIgnoresPutsAndJoins(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(onlyAt(daily))
		require.Nil(r, r.status().Latest)
		r.advance(2*time.Hour + 5*time.Minute)
		r.Inventory.Put(prod("new"))
		r.advance(5 * time.Minute)
		r.put(onlyAt(daily), document("changed"))
		r.advance(day)
		require.Equal(r, []time.Duration{2 * time.Hour, 26 * time.Hour, 26 * time.Hour}, r.starts())
	})
}

func TestOnlyOnScheduleMakesUpOnlyWithinTheHour(t *testing.T) {
	for back, runs := range map[time.Duration]int{2*time.Hour + 59*time.Minute: 1, 3 * time.Hour: 0} {
		t.Run("returning node", func(t *testing.T) {
			simulate(t, 0, func(r *rig) {
				r.Inventory.Put(offline("a"))
				r.put(onlyAt(daily))
				r.advance(back)
				r.Inventory.Put(prod("a"))
				r.advance(time.Hour)
				require.Len(r, r.ran(), runs)
			})
		})
		t.Run("missed run", func(t *testing.T) {
			simulate(t, 1, func(r *rig) {
				r.put(onlyAt(daily))
				r.sleep(back)
				r.advance(time.Hour)
				require.Len(r, r.ran(), runs)
				require.Equal(r, runs == 0, r.execution(association.Latest).State == association.ExecutionSkipped)
			})
		})
	}
}

func TestOffsetCountsOnlyMatchesAfterCreation(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.advance(13 * day) // Friday the 14th, a day after the second Thursday
		r.put(onlyAt("cron(0 0 ? * THU#2 *)"), func(s *association.Spec) { s.OffsetDays = 3 })
		r.advance(40 * day)
		require.Equal(r, []time.Duration{time.Date(2000, 2, 13, 0, 0, 0, 0, time.UTC).Sub(start)}, r.starts())
	})
}

func TestASingleTimeFiresOnce(t *testing.T) {
	for schedule, want := range map[string]time.Duration{"at(2000-01-01T3:00:00)": 3 * time.Hour, "at(1999-06-01T00:00:00)": 0} {
		simulate(t, 1, func(r *rig) {
			r.put(onlyAt(schedule))
			r.advance(day)
			r.restart()
			r.put(onlyAt(schedule), document("changed"))
			r.advance(day)
			require.Equal(r, []time.Duration{want}, r.starts())
		})
	}
}

func TestNextRuns(t *testing.T) {
	from := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		spec association.Spec
		want []string
	}{
		{association.Spec{}, nil},
		{association.Spec{Schedule: "cron(0 2 ? * 1 *)"}, []string{"03-07 02:00Z", "03-14 02:00Z"}},
		{association.Spec{Schedule: "0 2 * * 1"}, []string{"03-01 02:00Z", "03-08 02:00Z"}},
		{association.Spec{Schedule: "rate(2 days)", EndTime: from.Add(3 * day)}, []string{"03-03 00:00Z"}},
		{association.Spec{Schedule: daily, StartTime: from.Add(9 * day)}, []string{"03-10 02:00Z", "03-11 02:00Z"}},
		{
			association.Spec{Schedule: "cron(0 9 ? * THU#2 *)", TimeZone: "America/New_York", OnlyOnSchedule: true, OffsetDays: 3},
			[]string{"03-14 09:00-04", "04-11 09:00-04"},
		},
		{
			association.Spec{Schedule: "cron(30 2 ? * THU#2 *)", TimeZone: "America/New_York", OnlyOnSchedule: true, OffsetDays: 3},
			[]string{"03-14 03:00-04", "04-11 02:30-04"},
		},
	} {
		runs, err := c.spec.NextRuns(from, 2)
		require.NoError(t, err)
		var got []string
		for _, run := range runs {
			got = append(got, run.Format("01-02 15:04Z07"))
		}
		require.Equal(t, c.want, got, c.spec.Schedule)
	}
}

func TestReturningNodesThatQueueDoNotStartAfterTheHour(t *testing.T) {
	simulate(t, 0, func(r *rig) {
		r.Inventory.Put(offline("a"), offline("b"), offline("c"))
		r.put(onlyAt(daily), concurrency(1))
		r.advance(3*time.Hour - 30*time.Second)
		r.Inventory.Put(prod("a"), prod("b"), prod("c"))
		r.advance(time.Hour)
		require.Equal(r, []string{"a"}, r.ran())
		require.Equal(r, association.NodeSucceeded, r.last("a").State)
		require.Equal(r, association.CauseWindow, r.last("b").Cause)
	})
}

func TestTheEndTimeBoundsTheRunAndNotItsMatch(t *testing.T) {
	runs, err := spec(onlyAt(daily), func(s *association.Spec) { s.OffsetDays, s.EndTime = 2, start.Add(3*day) }).NextRuns(start, 5)
	require.NoError(t, err)
	require.Equal(t, []time.Time{start.Add(2*day + 2*time.Hour)}, runs)
}

func TestAQueuedManualRunOutlivesAnUpdateThatRunsOnlyOnSchedule(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(onlyAt(daily), document("v1"))
		r.startByHand()
		queued := r.startByHand()
		r.put(onlyAt(daily), document("v2"))
		r.advance(time.Hour)
		require.Equal(r, association.ExecutionSucceeded, r.execution(queued).State)
		require.Equal(r, []string{"v1 n000", "v2 n000"}, r.lines())
	})
}
