//go:build !race

// These tests do days of arithmetic with no shared state, which the race
// detector would only slow down.

package forecast_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/scaling/internal/forecast"
)

const day = 24 * 60

// nineToFive steps from 100 to 400 for eight hours a day.
func nineToFive(minute int) int {
	if hour := minute % day / 60; hour >= 9 && hour < 17 {
		return 400
	}
	return 100
}

// watch shows a new model the given number of minutes.
func watch(minutes int, demand func(minute int) int) (outlook *forecast.Outlook) {
	model := new(forecast.Model)
	for minute := range minutes {
		outlook = model.Observe(1, demand(minute))
	}
	return outlook
}

func TestForeseesADailyStep(t *testing.T) {
	outlook := watch(5*day+8*60+50, nineToFive)
	assert.InDelta(t, 100, outlook.At(3).Mean, 20)
	assert.InDelta(t, 400, outlook.At(21).Mean, 40)
}

func TestFollowsAClockChangeByTheNextDay(t *testing.T) {
	outlook := watch(9*day+7*60+50, func(minute int) int {
		if minute > 8*day {
			minute += 60
		}
		return nineToFive(minute)
	})
	assert.Greater(t, outlook.At(21).Mean, 300.0)
}

func TestSpreadIsTheSizeOfTheNoise(t *testing.T) {
	for _, deviation := range []float64{3, 3000} {
		random := rand.New(rand.NewPCG(1, 2))
		estimate := watch(3*day, func(int) int { return int(deviation * (20 + random.NormFloat64())) }).At(11)
		assert.InEpsilon(t, 20*deviation, estimate.Mean, 0.03)
		assert.InEpsilon(t, deviation*math.Sqrt(2/math.Pi), estimate.Spread, 0.3)
	}
}

func TestStaysFiniteOnWildDemandAndGaps(t *testing.T) {
	random, model := rand.New(rand.NewPCG(3, 4)), new(forecast.Model)
	demand := 0
	for range 6 * day {
		elapsed := int64(1)
		if random.IntN(300) == 0 {
			elapsed += random.Int64N(1 << random.IntN(24))
		}
		if random.IntN(1+demand%200) == 0 {
			demand = random.IntN(1 << random.IntN(31))
		}
		outlook := model.Observe(elapsed, demand)
		for _, ahead := range []int{1, 30, 500} {
			e := outlook.At(ahead)
			require.True(t, e.Mean >= 0 && e.Spread > 0 && !math.IsInf(e.Mean+e.Spread, 0), "%+v", e)
		}
	}
}

func TestReachInvertsChance(t *testing.T) {
	estimate := forecast.Estimate{Mean: 100, Spread: 7}
	for _, chance := range []float64{0.9, 0.5, 0.01, 1e-6} {
		n := estimate.Reach(chance)
		assert.GreaterOrEqual(t, estimate.Chance(n), chance)
		assert.Less(t, estimate.Chance(n+1), chance)
	}
}
