package forecast

import "math"

// The minutes before and after the present that a profile covers.
const (
	before = hour
	after  = maxHorizon + block + hour/2
)

// profile is a series around the present minute, held as running sums.
type profile struct {
	sums [before + after + 1]float64
	now  int
}

// mean averages the minutes from first to last, counted from the present.
func (p *profile) mean(first, last int) float64 {
	return (p.sums[p.now+last+1] - p.sums[p.now+first]) / float64(last-first+1)
}

// around averages the minutes within radius of the one that is ahead of the present.
func (p *profile) around(ahead, radius int) float64 { return p.mean(ahead-radius, ahead+radius) }

// similar is what happened at this time on days like today.
type similar struct {
	known  bool
	chosen int64
	// rises are the steps up in demand, with those down as zero.
	demand, errors, rises profile
}

// advance moves to a minute, and chooses the days afresh once a block. noise is
// the usual error of the one-minute forecast.
func (s *similar) advance(h *history, minute int64, noise float64) {
	if minute-s.chosen >= block {
		*s = similar{chosen: minute, known: h.days(minute) > 0}
		for i, weight := range h.weights(minute, noise) {
			var demand, errors, rises float64
			from := minute - h.lag(i) - before
			last := h.demand(from - 1)
			for j := range int64(before + after) {
				x := h.demand(from + j)
				demand, errors, rises, last = demand+x, errors+h.miss(from+j), rises+max(0, x-last), x
				s.demand.sums[j+1] += weight * demand
				s.errors.sums[j+1] += weight * errors
				s.rises.sums[j+1] += weight * rises
			}
		}
	}
	s.demand.now = before + int(minute-s.chosen)
	s.errors.now, s.rises.now = s.demand.now, s.demand.now
}

// weights says how much each recorded day counts. They sum to one.
func (h *history) weights(minute int64, noise float64) []float64 {
	const (
		sharpness = 1.4  // how strongly a close day is preferred
		aging     = 0.95 // the weight left after a day
		lastWeek  = 6
		stride    = 5
	)
	weights := make([]float64, h.days(minute))
	unlike, closest := make([]float64, len(weights)), math.Inf(1)
	if len(weights) > lastWeek {
		for i := range unlike {
			if i != lastWeek {
				unlike[i] = h.difference(minute-h.lag(i), minute-h.lag(lastWeek), 4*hour, stride)
				closest = min(closest, unlike[i])
			}
		}
		unlike[lastWeek] = closest
	}
	var total float64
	for i := range weights {
		// A day that is about to be rough, as with a spike, is a poor guide.
		then := minute - h.lag(i)
		rough := h.difference(then, then+stride, 2*hour, stride) + noise + minSpread
		weights[i] = math.Pow((h.Distance[i]+1)*(unlike[i]+1), -sharpness) * math.Pow(aging, float64(i)) / rough
		total += weights[i]
	}
	for i := range weights {
		weights[i] /= total
	}
	return weights
}

// difference returns the mean distance between the spans that begin at two minutes.
func (h *history) difference(a, b, span, stride int64) (sum float64) {
	for i := int64(0); i < span; i += stride {
		sum += math.Abs(h.demand(a+i) - h.demand(b+i))
	}
	return sum / float64(span/stride)
}
