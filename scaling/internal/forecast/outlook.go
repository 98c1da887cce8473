package forecast

import "math"

// horizons are the minutes ahead that have regressions of their own: one more
// than the usual boot times.
var horizons = [...]int{1, 3, 6, 11, 16, 21, 31, 41, 61, maxHorizon}

const maxHorizon = 121

// Estimate is the forecast for one minute.
type Estimate struct {
	// Mean is the expected demand, and Spread the typical size of its error.
	Mean, Spread float64
}

// steepness converts spreads to the scale of the logistic distribution.
const steepness = 1.8

// Chance returns the probability that demand is n or more.
func (e Estimate) Chance(n int) float64 {
	return 1 / (1 + math.Exp(steepness*(float64(n)-0.5-e.Mean)/e.Spread))
}

// Reach returns the largest n that demand reaches with at least the given
// chance, which is between 0 and 1.
func (e Estimate) Reach(chance float64) int {
	return int(max(0, e.Mean+0.5+e.Spread*math.Log(1/chance-1)/steepness))
}

// Outlook is the forecast made in one minute for those that follow.
type Outlook [len(horizons)]Estimate

// At returns the estimate for the given number of minutes ahead, at least 1.
// Past the last horizon, demand is taken to be a random walk.
func (o *Outlook) At(ahead int) Estimate {
	for i := 1; i < len(horizons); i++ {
		if ahead <= horizons[i] {
			a, b := o[i-1], o[i]
			part := float64(ahead-horizons[i-1]) / float64(horizons[i]-horizons[i-1])
			return Estimate{a.Mean + part*(b.Mean-a.Mean), a.Spread + part*(b.Spread-a.Spread)}
		}
	}
	last := o[len(o)-1]
	return Estimate{last.Mean, last.Spread * math.Sqrt(float64(ahead)/maxHorizon)}
}
