package servicelevel

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
)

var (
	start    = time.Date(2024, 3, 4, 0, 0, 0, 0, time.UTC)
	settings = Settings{Allowed: 0.05, Within: 10 * time.Second, Boot: time.Minute}
)

func TestARankCountsTheSessionsSinceOneLeadAgo(t *testing.T) {
	const lead, class = 20, 7
	var table spareTable
	var r rankCounter
	r.add(decision{second: 0, class: class, spares: 2})
	assert.Zero(t, r.observe(&table, 10, 10, lead, 2, 0), "no decision is a lead old")
	assert.Equal(t, 2, r.observe(&table, 30, 20, lead, 3, 1), "ranks 3 and 4 are beyond the spares")

	var needed []float64
	for rank := range 6 {
		needed = append(needed, table.Needed[rank][class])
	}
	assert.Equal(t, []float64{0, 0, 1, 1, 1, 0}, needed)
	assert.InDelta(t, 10, table.Taken[2][class], 0)
}

func TestASpareIsHeldWhenThePriceCoversItsIdling(t *testing.T) {
	// In one class, a burst of 5 comes every 1,000 seconds.
	const class = 20
	var table spareTable
	table.Seconds[class], table.Taken[0][class] = 1e7, 1e7
	for rank := 1; rank <= 5; rank++ {
		table.Needed[rank][class] = 1e4
	}
	var curves spareCurves
	require.True(t, curves.estimate(&table))
	assert.Equal(t, 0, curves.best(class, 900))
	assert.Equal(t, 5, curves.best(class, 1100))
	assert.Equal(t, 5, curves.best(class+2, 900), "a higher rate is worth more")
	assert.InDelta(t, 1, curves.late(900), 0)
	assert.Less(t, curves.late(1100), 0.02)
}

func TestBootsAreMatchedInOrderAndTheNewestAreCancelled(t *testing.T) {
	b := bootTimer{bins: bootSeconds, hint: 600}
	b.restart(&backend.Capacity{Pending: 1})
	b.observe(&backend.Capacity{Pending: 3}, 5, 5)
	b.observe(&backend.Capacity{Pending: 4, Ready: 1, Booted: 1}, 15, 15)
	assert.Equal(t, 600, b.estimate(15), "the start of that boot was not seen")
	b.observe(&backend.Capacity{Pending: 2, Ready: 1, Booted: 1}, 20, 20)
	b.observe(&backend.Capacity{Ready: 3, Booted: 3}, 45, 45)
	assert.Equal(t, 40, b.estimate(45))
}

// feed gives a day of readings, with a burst of three each ten minutes.
func feed(w *Wait, c *backend.Capacity, day int) (rules []backend.DemandRule) {
	for tick := range 8640 {
		if tick%60 == 0 {
			c.Arrivals += 3
		}
		rules = append(rules, w.Decide(start.AddDate(0, 0, day).Add(time.Duration(tick)*WaitPeriod), WaitPeriod, c))
	}
	return rules
}

func TestWaitCarriesOnFromItsSavedState(t *testing.T) {
	w, err := NewWait(settings, nil)
	require.NoError(t, err)
	c := &backend.Capacity{SlotsPerInstance: 1, SingleUse: true, Max: 100}
	before := feed(w, c, 0)
	saved, err := w.MarshalBinary()
	require.NoError(t, err)
	assert.Less(t, len(saved), 160<<10)

	restored, err := NewWait(settings, saved)
	require.NoError(t, err)
	again, err := restored.MarshalBinary()
	require.NoError(t, err)
	assert.True(t, string(saved) == string(again))
	require.GreaterOrEqual(t, before[len(before)-1].Spare, 3)
	assert.GreaterOrEqual(t, restored.Decide(start.AddDate(0, 0, 1), 0, c).Spare, 3)

	_, err = NewWait(settings, saved[:len(saved)-1])
	require.Error(t, err)
	_, err = NewShare(settings, saved)
	assert.NoError(t, err, "the other kind of goal starts afresh")
}

func TestWaitLearnsNothingFromAGapOrACounterThatWentBack(t *testing.T) {
	w, err := NewWait(settings, nil)
	require.NoError(t, err)
	c := &backend.Capacity{SlotsPerInstance: 1, SingleUse: true, Max: 100}
	feed(w, c, 0)
	sessions := w.model.Learned.Sessions
	c.Arrivals += 10_000
	w.Decide(start.AddDate(0, 0, 2), 24*time.Hour, c)
	c.Arrivals = 1
	w.Decide(start.AddDate(0, 0, 2).Add(WaitPeriod), WaitPeriod, c)
	assert.InDelta(t, sessions, w.model.Learned.Sessions, 0)
}

func TestAMissedGoalIsReportedWithoutFlicker(t *testing.T) {
	b := budget{Allowed: 0.05, Age: 2 * minutesPerDay, Wanted: 100}
	missing := false
	for i, served := range []float64{92, 89, 92, 93} {
		b.Served = served
		missing = b.missing(missing)
		assert.Equal(t, i == 1 || i == 2, missing, served)
	}
}
