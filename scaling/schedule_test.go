package scaling_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

func withSchedules(spec scaling.Spec, actions ...scaling.ScheduledAction) scaling.Spec {
	spec.Schedules = actions
	return spec
}

// minAt sets the minimum every day at the given "minute hour".
func minAt(when string, least int) scaling.ScheduledAction {
	return scaling.ScheduledAction{Name: when + " " + itoa(least), Schedule: "cron(" + when + " * * ? *)", Min: scaling.At(least)}
}

func (l *live) bounds() [2]int {
	status := l.get()
	return [2]int{status.Min, status.Max}
}

func TestScheduleIsExactAndLeavesTheOtherBoundAlone(t *testing.T) {
	l := newLive(t, 88)
	l.put(withSchedules(specOf(), minAt("2 10", 89), minAt("4 10", 5)))
	l.advance(2 * time.Minute)
	assert.Equal(t, 89, l.counter.Desired())
	assert.Equal(t, [2]int{89, 1000}, l.bounds())
	assert.Equal(t, []scaling.ActivityState{scaling.Succeeded, scaling.BoundsSet}, l.outcomes())
	assert.Equal(t, `schedule "2 10 89" set the bounds to 89..1000: 88 → 89`, l.history()[0].Reason)

	l.advance(5 * time.Minute)
	assert.Equal(t, [2]int{5, 1000}, l.bounds())
	assert.Equal(t, 89, l.counter.Desired(), "lowering the minimum removes nothing")
}

func TestScheduleFiresOnItsSecondAndBypassesCooldowns(t *testing.T) {
	l := newLive(t, 10)
	l.Metrics.Set(load, 10)
	l.put(withSchedules(outAndIn(), scaling.ScheduledAction{Name: "off", Schedule: "at(2024-03-04T10:00:30)", Max: scaling.At(0)}))
	l.advance(29 * time.Second)
	assert.Equal(t, 9, l.counter.Desired())
	l.advance(time.Second)
	assert.Equal(t, 0, l.counter.Desired())
}

func TestScheduleFiresAtItsStartAndNothingRevertsAtItsEnd(t *testing.T) {
	action := minAt("0 3", 20)
	action.StartTime, action.EndTime = start.Add(5*time.Minute), start.Add(10*time.Minute)
	r := onCounter(t, withSchedules(specOf(scaling.Buffer{}), action), 0)
	r.Sessions = true
	assert.Equal(t, 0, r.minutes(5).To)
	assert.Equal(t, 20, r.minute().To)
	assert.Equal(t, 20, r.minutes(60).To)
}

func TestScheduleFollowsDaylightSaving(t *testing.T) {
	action := minAt("0 9", 5)
	action.TimeZone = "America/New_York"
	r := onCounter(t, withSchedules(specOf(), action), 0)
	var hours []int
	for r.now.Day() < 12 {
		if r.Desired = 0; r.minute().To == 5 {
			hours = append(hours, r.now.Hour())
		}
	}
	assert.Equal(t, []int{14, 14, 14, 14, 14, 14, 13, 13}, hours)
}

func TestSchedulesDueTogetherRunInOrderOfCreation(t *testing.T) {
	l := newLive(t, 0)
	l.put(withSchedules(specOf(), minAt("1 10", 7)))
	l.put(withSchedules(specOf(), minAt("1 10", 3), minAt("1 10", 7)))
	l.advance(time.Minute)
	assert.Equal(t, 3, l.counter.Desired())
}

func TestScheduleThatWouldCrossTheBoundsChangesNothing(t *testing.T) {
	l := newLive(t, 10)
	l.put(withSchedules(specOf(), minAt("1 10", 2000)))
	l.advance(time.Minute)
	assert.Equal(t, [2]int{0, 1000}, l.bounds())
	assert.Equal(t, []scaling.ActivityState{scaling.Failed}, l.outcomes())
}

func TestRedeployKeepsWhatAScheduleSet(t *testing.T) {
	l, spec := newLive(t, 10), withSchedules(specOf(), minAt("1 10", 300))
	l.put(spec)
	l.advance(time.Minute)
	l.restart()
	l.put(spec)
	assert.Equal(t, [2]int{300, 1000}, l.bounds())

	spec.Max, spec.Policies = 900, []scaling.Policy{trackLoad}
	l.put(spec)
	assert.Equal(t, [2]int{300, 900}, l.bounds())
	spec.Max = 200
	l.put(spec)
	assert.Equal(t, [2]int{0, 200}, l.bounds())
	assert.Equal(t, 200, l.counter.Desired())
}

func TestMissedActionsAreFoldedAndAppliedOnce(t *testing.T) {
	l := newLive(t, 10)
	everySecond := scaling.ScheduledAction{Name: "cap", Schedule: "cron(* * * * * ? *)", Max: scaling.At(800)}
	l.put(withSchedules(specOf(), minAt("0 12", 500), minAt("0 19", 40), everySecond))
	l.sleep(400 * 24 * time.Hour)
	l.restart()
	l.advance(0)
	assert.Equal(t, [2]int{40, 800}, l.bounds())
	assert.Equal(t, 40, l.counter.Desired())
	assert.Len(t, l.Calls("set-capacity"), 1)
}

func TestSuspendedSchedulesAreLost(t *testing.T) {
	l, spec := newLive(t, 10), withSchedules(specOf(), minAt("1 10", 20), minAt("3 10", 30), minAt("5 10", 40), minAt("7 10", 15))
	spec.Suspended.Schedules = true
	l.put(spec)
	l.advance(2 * time.Minute)
	l.sleep(2 * time.Minute)
	spec.Suspended.Schedules = false
	l.counter.Update(func(c *backend.Capacity) { c.SchedulesSuspended = true })
	l.put(spec)
	l.advance(2 * time.Minute)
	assert.Equal(t, 10, l.counter.Desired())

	l.counter.Update(func(c *backend.Capacity) { c.SchedulesSuspended = false })
	l.advance(2 * time.Minute)
	assert.Equal(t, 15, l.counter.Desired())
}

func TestRateCountsFromCreationAcrossRestarts(t *testing.T) {
	l, spec := newLive(t, 0), withSchedules(specOf(), scaling.ScheduledAction{Name: "s", Schedule: "rate(10 minutes)", Min: scaling.At(4)})
	l.put(spec)
	l.advance(9 * time.Minute)
	l.restart()
	l.put(spec)
	assert.Equal(t, 0, l.counter.Desired())
	l.advance(time.Minute)
	assert.Equal(t, 4, l.counter.Desired())
}

func TestSchedulesCarryOnAfterAWrongClockIsPutRight(t *testing.T) {
	r := onCounter(t, withSchedules(specOf(), minAt("5 10", 20)), 0)
	r.now = start.AddDate(1, 0, 0)
	r.minute()
	r.now, r.Desired = start, 0
	assert.Equal(t, 0, r.minutes(5).To)
	assert.Equal(t, 20, r.minute().To)
}
