package timetable_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/scaling/internal/timetable"
)

func at(t *testing.T, text string) time.Time {
	parsed, err := time.Parse("Mon 2006-01-02 15:04", text)
	require.NoError(t, err)
	return parsed
}

func TestHoursRunOvernightAndFollowDaylightSaving(t *testing.T) {
	hours, err := timetable.ParseHours("0 22 * * FRI,SAT", "0 6 * * *", "Europe/Paris")
	require.NoError(t, err)
	for _, c := range []struct {
		now    string
		within bool
		until  string
	}{
		{"Fri 2030-03-29 20:59", false, "Fri 2030-03-29 21:00"},
		{"Fri 2030-03-29 21:00", true, "Sat 2030-03-30 05:00"},
		{"Sun 2030-03-31 02:00", true, "Sun 2030-03-31 04:00"},
		{"Sun 2030-03-31 04:00", false, "Fri 2030-04-05 20:00"},
	} {
		within, until := hours.At(at(t, c.now))
		assert.Equal(t, c.within, within, c.now)
		assert.Equal(t, at(t, c.until), until.Time(), c.now)
	}
}

func TestMissedFiringsComeInOrderAndOnlyOnce(t *testing.T) {
	actions := []timetable.Action{{Name: "evening", Schedule: "0 19 * * *"}, {Name: "morning", Schedule: "0 8 * * *"}}
	table, err := timetable.New(actions, timetable.Adopt(nil, nil, actions, false, at(t, "Mon 2030-01-07 10:00")))
	require.NoError(t, err)
	now := at(t, "Tue 2030-01-08 20:00")
	due, _ := table.TakeDue(now)
	var names []string
	for _, firing := range due {
		names = append(names, firing.Name)
	}
	assert.Equal(t, []string{"evening", "morning", "evening"}, names)

	_, changed := table.TakeDue(now)
	assert.False(t, changed)
	name, next := table.Next()
	assert.Equal(t, "morning", name)
	assert.Equal(t, at(t, "Wed 2030-01-09 08:00"), next.Time())
}
