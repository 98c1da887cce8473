package forecast

import "math"

const (
	// minSpread is an error too small to matter, in sessions. It keeps ratios finite.
	minSpread = 0.1
	// memory is the time constant of the regressions' evidence, in minutes.
	memory = 10 * day
)

// learner forecasts one horizon.
type learner struct {
	Change, Spread ridge
	// Missed averages the size of the error over an hour and over half a day,
	// scaled to one minute.
	Missed [2]float64
	// Bias averages the error with its sign, over five minutes and two hours.
	Bias [2]float64
	// Lately and Usual average the predicted spread, over minutes and over days.
	Lately, Usual float64
}

// prediction is a forecast, kept with its inputs until the outcome is known.
type prediction struct {
	due    int64
	change [changeInputs]float64
	spread [spreadInputs]float64
	// from is the demand at the time, and walk the spread of a random walk.
	from, walk float64
	Estimate
}

// predict fills in p, and returns the estimate to act on.
func (l *learner) predict(p *prediction, in *inputs, ahead int, seen int64) Estimate {
	p.due, p.from, p.walk = in.minute+int64(ahead), in.Demand, in.noise*math.Sqrt(float64(ahead))
	p.change = in.forChange(ahead, l.Bias)
	p.Mean = max(0, p.from+l.Change.predict(p.change[:]))
	p.spread = in.forSpread(ahead, p.Mean, l.Missed)
	p.Spread = max(minSpread/2, p.walk*math.Exp(clip(l.Spread.predict(p.spread[:]), 4)))

	// The spread to act on is steadier. Part is that of the last minutes, because
	// each flicker launches instances and cancels them. Part is the usual one,
	// because bursts also come out of calm.
	smooth(&l.Lately, p.Spread, 10, seen)
	smooth(&l.Usual, p.Spread, 3*day, seen)
	spread := 0.51*p.Spread + 0.34*l.Lately + 0.15*l.Usual
	return Estimate{p.Mean, whole(spread, in.Levels[4])}
}

// whole widens a spread for errors that come in whole sessions. Where they are
// rare, a tenth of the mean error makes one more session about a tenth as likely,
// which is a far longer tail than a continuous error of that size has. The
// formula is that of the two-sided geometric distribution, and leaves a spread of
// several sessions as it is. So does a level near zero, so that a pool which has
// long been empty can be let go.
func whole(spread, level float64) float64 {
	grain := 0.6 * min(1, math.Sqrt(10*level)+1e-6)
	return grain / math.Asinh(grain/spread)
}

// learn takes the outcome of a prediction.
func (l *learner) learn(p *prediction, demand float64, ahead int, seen int64) {
	const (
		outlier = 4    // in spreads: larger errors count as if this size (Huber's loss)
		extreme = 12   // the same, for the spread
		skew    = 0.35 // how much more an error above the forecast counts, and one below less
	)
	miss, root := math.Abs(demand-p.Mean), math.Sqrt(float64(ahead))
	z := miss / p.Spread
	// Forecasts made in successive minutes overlap, so far ones count for less.
	scale := p.walk + 0.2*(p.Spread-p.walk)
	l.Change.add(p.change[:], demand-p.from, outlier/max(z, outlier)/(scale*scale*float64(ahead)))

	// One step of iteratively reweighted least squares, for a gamma model.
	z *= 1 + math.Copysign(skew, demand-p.Mean)
	l.Spread.add(p.spread[:], math.Log(p.Spread/p.walk)+min(z, extreme)-1, 1/root)

	smooth(&l.Missed[0], miss/root, hour, seen)
	smooth(&l.Missed[1], miss/root, day/2, seen)
	smooth(&l.Bias[0], demand-p.Mean, 5, seen)
	smooth(&l.Bias[1], demand-p.Mean, 2*hour, seen)
}

// refit solves the regressions, which was last done the given minutes ago.
func (l *learner) refit(minutes int64) {
	keep := 1 - float64(minutes)/memory
	l.Change.solve(changePrior[:], 3, keep)
	l.Spread.solve(spreadPrior[:], 10, keep)
}
