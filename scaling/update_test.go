package scaling_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/scaling"
)

func TestChangedSpecKeepsCooldownsAndAlarmStates(t *testing.T) {
	l, spec := newLive(t, 10), stepOn(specOf(), load, scaling.Stepped{Name: "p"}, 2)
	l.Metrics.Generate(load, time.Minute, func(time.Time) float64 { return 90 })
	l.put(spec)
	l.advance(time.Minute)
	alarms := l.get().Alarms
	spec.Max, spec.Alarms[0].Threshold = 900, 60
	l.put(spec)
	l.advance(3 * time.Minute)
	assert.Equal(t, 12, l.counter.Desired())
	assert.Equal(t, alarms, l.get().Alarms)
	l.advance(2 * time.Minute)
	assert.Equal(t, 14, l.counter.Desired())
}

func TestMovedOrRemovedActionDoesNotFireAtItsOldTime(t *testing.T) {
	l, moved := newLive(t, 0), minAt("5 10", 20)
	l.put(withSchedules(specOf(), moved, minAt("6 10", 30)))
	l.advance(3 * time.Minute)
	moved.Schedule = "cron(2,8 10 * * ? *)"
	l.put(withSchedules(specOf(), moved))
	l.advance(4 * time.Minute)
	assert.Equal(t, 0, l.counter.Desired(), "nor at a new time that has passed")
	l.advance(time.Minute)
	assert.Equal(t, 20, l.counter.Desired())
}
