package forecast

import "math"

// The number of inputs to each regression.
const (
	changeInputs = 29
	spreadInputs = 20
)

// The weights before there is evidence: demand stays where it is, and the error
// follows that of the last hours.
var (
	changePrior = [changeInputs]float64{}
	spreadPrior = [spreadInputs]float64{2: 0.3, 3: 0.3}
)

// inputs turns the present into what the regressions read. Inputs to the change
// are in sessions, and those to the spread are logarithms of ratios, so that
// the weights suit a pool of any size.
type inputs struct {
	*recent
	like   *similar
	minute int64
	// noise is the usual error of the one-minute forecast.
	noise float64
	// change and spread begin with the inputs that all horizons share.
	change [changeInputs]float64
	spread [spreadInputs]float64
}

const (
	sharedChange = 17
	sharedSpread = 11
)

func (in *inputs) read(r *recent, like *similar, minute int64) {
	in.recent, in.like, in.minute, in.noise = r, like, minute, r.Errors[3]+minSpread
	x, step, gap := r.Demand, r.Changes, r.Levels
	for i := range gap {
		gap[i] -= x
	}
	*(*[sharedChange]float64)(in.change[:]) = [...]float64{
		step[0], step[1], step[2], step[3], step[4], step[5],
		gap[0], gap[1], gap[2], gap[3], gap[4], gap[5],
		// Small moves may be noise that reverts where large ones are trends.
		in.saturate(step[0], 2), in.saturate(gap[1], 4), in.saturate(gap[3], 8),
		r.hourlyRise(minute, 10), r.hourlyRise(minute, 30),
	}
	*(*[sharedSpread]float64)(in.spread[:]) = [...]float64{
		1, in.size(r.Errors[0]), in.size(r.Errors[1]), in.size(r.Errors[2]),
		in.growth(r.Levels[5], x), in.growth(r.Levels[3], x),
		in.excess(step[0]), in.excess(-step[0]), in.excess(-gap[1] / 2),
		in.excess((r.Peaks[0] - x) / 3), in.excess((r.Peaks[1] - x) / 6),
	}
}

// forChange returns the inputs that predict the change over the minutes ahead.
// bias averages the signed errors at this horizon.
func (in *inputs) forChange(ahead int, bias [2]float64) [changeInputs]float64 {
	x := in.change
	own := x[sharedChange:]
	own[0], own[1], _ = in.hourly(in.minute, ahead)
	own[2], own[3] = bias[0], bias[1]
	if p := &in.like.demand; in.like.known {
		now, smoothed := p.around(0, 0), p.around(0, 15)
		copy(own[4:], []float64{
			p.around(ahead, 0) - now, p.around(ahead, 15) - smoothed,
			now - in.Demand, smoothed - in.Demand, p.around(ahead, 30) - in.Demand,
			p.mean(-15, 0) - now, p.mean(1-hour, 0) - now,
			(p.around(ahead, 15) - smoothed) * clip(in.growth(p.mean(-40, 0), in.Levels[2]), 1),
		})
	}
	return x
}

// forSpread returns the inputs that predict the error of a forecast of mean.
// missed averages the errors at this horizon, scaled to one minute.
func (in *inputs) forSpread(ahead int, mean float64, missed [2]float64) [spreadInputs]float64 {
	x := in.spread
	own := x[sharedSpread:]
	_, _, own[0] = in.hourly(in.minute, ahead)
	own[1], own[2] = in.size(missed[0]), in.size(missed[1])
	own[3] = in.excess((mean - in.Demand) / math.Sqrt(float64(ahead)))
	own[4] = in.growth(in.Demand, mean)
	if in.like.known {
		own[5] = in.size(in.like.errors.mean(-20, ahead+20))
		own[6] = in.growth(in.Levels[5], in.like.demand.around(ahead, 15))
		own[7], own[8] = in.size(in.like.rises.mean(0, ahead)), in.size(in.like.rises.mean(-10, ahead+10))
	}
	return x
}

// saturate is x while that is small, and levels off at some multiple of the noise.
func (in *inputs) saturate(x, multiple float64) float64 {
	return x / (1 + math.Abs(x)/(multiple*in.noise))
}

// size compares an error with the usual one.
func (in *inputs) size(miss float64) float64 { return math.Log((miss+minSpread)/in.noise + 0.05) }

// excess measures a rise against the usual error, and is zero for a fall.
func (in *inputs) excess(rise float64) float64 { return math.Log(1 + max(rise, 0)/in.noise) }

// growth compares two levels of demand, and stays finite when either is zero.
func (in *inputs) growth(from, to float64) float64 {
	floor := 1 + 0.15*in.Levels[5]
	return math.Log((to + floor) / (from + floor))
}
