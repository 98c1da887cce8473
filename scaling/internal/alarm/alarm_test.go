package alarm_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/alarm"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Each character is a minute: X breaches, 0 does not, and - has no sample. The
// alarm fires when two of three breach.
func TestTheStateAfterEachMinute(t *testing.T) {
	for _, c := range []struct {
		missing         alarm.Missing
		minutes, states string
	}{
		{alarm.MissingUnknown, "0X0XX00", "ooofffo"},
		{alarm.MissingUnknown, "XX-----", "nfffffn"},
		{alarm.MissingIgnored, "XX-----", "nffffff"},
		{alarm.MissingGood, "XX-----", "offffoo"},
		{alarm.MissingBreaching, "000----", "fooooof"},
	} {
		s := series.New(backend.Metric{Name: "load"})
		a := alarm.New(alarm.Config{Period: time.Minute, Comparison: alarm.Above, Threshold: 50, Periods: 3, Breaches: 2, Missing: c.missing}, alarm.NoData, s)
		var states []byte
		for i, char := range c.minutes {
			now := units.Instant(time.Duration(100+i) * time.Minute)
			if value, ok := map[rune]float64{'X': 90, '0': 10}[char]; ok {
				s.Add(now, value)
			}
			s.Tick(now, now)
			a.Evaluate(now)
			states = append(states, a.State()[0])
		}
		assert.Equal(t, c.states, string(states), "%s with %s", c.minutes, c.missing)
	}
}
