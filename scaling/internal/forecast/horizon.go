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
	// Usual averages the predicted spread.
	Usual float64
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
	p.change = in.forChange(ahead)
	p.Mean = max(0, p.from+l.Change.predict(p.change[:]))
	p.spread = in.forSpread(ahead, p.Mean, l.Missed)
	p.Spread = max(minSpread/2, p.walk*math.Exp(clip(l.Spread.predict(p.spread[:]), 4)))

	// Bursts also come out of calm, so part of the spread is always the usual
	// one. That part is large where errors are rare single sessions, because
	// the last one says little about the next.
	smooth(&l.Usual, p.Spread, 3*day, seen)
	steady := 0.15 + 0.6/(1+16*l.Usual*l.Usual)
	// However calm a small pool has been, a whole session may arrive. That is
	// ruled out only when the pool has long been empty.
	grain := 0.22 * min(1, math.Sqrt(in.Levels[4]))
	return Estimate{p.Mean, max(grain, p.Spread+steady*(l.Usual-p.Spread))}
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
}

// refit solves the regressions, which was last done the given minutes ago.
func (l *learner) refit(minutes int64) {
	keep := 1 - float64(minutes)/memory
	l.Change.solve(changePrior[:], 3, keep)
	l.Spread.solve(spreadPrior[:], 10, keep)
}
