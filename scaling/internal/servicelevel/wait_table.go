package servicelevel

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// A session starts in time if a slot was launched for it one lead before it
// came. Its rank is how many spares it needed at that earlier moment: one more
// than the sessions that came between, less those that gave their slots back.
// Moments are sorted into classes by the forecast rate of arrivals.
const (
	rankBins = 128
	classes  = 64
	// classWidth and lowestClass are logarithms of a rate per second.
	classWidth, lowestClass = 0.25, -13
)

// ranks is exact up to 25, and reaches past 50,000.
var ranks = newBins(0, rankBins, 1.08)

func classOf(logRate float64) int {
	return int(max(0, min(classes-1, (logRate-lowestClass)/classWidth)))
}

type byClass [classes]float64

// spareTable records what each number of spares would have done. It does not
// depend on how many were held. It is stored.
type spareTable struct {
	// Seconds is the time spent in each class.
	Seconds byClass
	// Needed counts the sessions of each rank.
	Needed [rankBins]byClass
	// Taken is the time for which each number of spares was in use a lead later.
	Taken [rankBins]byClass
}

func (t *spareTable) fade(keep float64) {
	floats.Scale(keep, t.Seconds[:])
	for rank := range rankBins {
		floats.Scale(keep, t.Needed[rank][:])
		floats.Scale(keep, t.Taken[rank][:])
	}
}

// spareCurves estimates, for each class and each number of spares, the sessions
// a second that start in time and the slots that are idle.
type spareCurves struct {
	seconds      byClass
	served, idle []byClass
}

// estimate makes the curves from the table, and reports whether it has any sessions.
func (c *spareCurves) estimate(t *spareTable) bool {
	const (
		// unseenRanks is how many bins past the highest rank so far are considered.
		unseenRanks = 8
		// minIdle is the least that a spare is taken to idle.
		minIdle = 0.02
	)
	top := rankBins - 1
	for top >= 0 && t.Needed[top] == (byClass{}) {
		top--
	}
	if top < 0 {
		return false
	}
	c.seconds, c.served, c.idle = t.Seconds, c.served[:0], c.idle[:0]
	seconds := blur(&t.Seconds)
	var served, idle, idleShare, carried byClass
	slope := classWidth
	for rank := range min(rankBins, top+unseenRanks+1) {
		if rank == 1 {
			slope = classWidth // Rank 0 holds the sessions that reused a slot, which say nothing of the rest.
		}
		var rates, taken byClass
		var bursts, spill float64
		width := ranks.width(rank)
		rates, bursts, slope = rankRates(&t.Needed[rank], &t.Seconds, width, slope)
		if rank > 0 {
			// Where few bursts have reached a rank, some of its sessions are put
			// down to higher ranks, for the larger bursts that are still to come.
			reach := float64(ranks[rank]) / math.Sqrt(bursts+1) / width
			taken, spill = blur(&t.Taken[rank-1]), reach/(1+reach)
		}
		for class := range classes {
			rate := rates[class] + carried[class]
			carried[class] = spill * rate
			served[class] += rate - carried[class]
			if rank > 0 {
				idleShare[class] += taken[class] / seconds[class]
				idle[class] += width * max(idleShare[class], minIdle)
			}
		}
		c.served, c.idle = append(c.served, served), append(c.idle, idle)
	}
	return true
}

// rankRates estimates each class's sessions a second in one bin of ranks. Most
// classes have seen few or none, so it fits a trend that is exponential in the
// class, with a slope near that of the rank below, and then corrects the trend
// where a class and its neighbours have evidence. It also returns how many
// bursts reached the rank, and the slope.
func rankRates(needed, seconds *byClass, width, slopeBelow float64) (rates byClass, bursts, slope float64) {
	const (
		slopePull = 800 // the inverse variance of the slope about slopeBelow
		evidence  = 20  // bursts at which a class is believed as much as the trend
	)
	var seen, expected byClass
	var classSum float64
	highest := 0
	for class := range classes {
		seen[class] = needed[class] / width
		bursts += seen[class]
		classSum += seen[class] * float64(class)
		if seconds[class] > 0 {
			highest = class
		}
	}
	if bursts == 0 {
		return rates, 0, slopeBelow
	}

	// Newton's method, for a Poisson regression. The trend is not followed far
	// past the classes that have been seen.
	var total float64
	next := slopeBelow
	for range 4 {
		var mean, square float64
		slope, total = next, 0
		trend, growth := 1.0, math.Exp(slope)
		for class := range classes {
			x := float64(class)
			rates[class], expected[class] = trend, trend*seconds[class]
			total, mean, square = total+expected[class], mean+expected[class]*x, square+expected[class]*x*x
			if class < highest+2 {
				trend *= growth
			}
		}
		mean, square = mean/total, square/total
		step := (classSum - bursts*mean - slopePull*(slope-slopeBelow)) / (bursts*(square-mean*mean) + slopePull)
		next = max(0, slope-0.2, min(2, slope+0.2, slope+step))
	}

	scale := bursts / total
	seen, expected = blur(&seen), blur(&expected)
	for class := range classes {
		rates[class] *= width * scale * (seen[class] + evidence) / (scale*expected[class] + evidence)
	}
	return rates, bursts, slope
}

// blur adds to each class half of its neighbours, a quarter of theirs, and so on.
func blur(x *byClass) (blurred byClass) {
	var below, above float64
	for i := range classes {
		j := classes - 1 - i
		below = below/2 + x[i]
		blurred[i] += below
		blurred[j] += above / 2
		above = above/2 + x[j]
	}
	return blurred
}

// best returns the bin of spares that pays best in a class, when a late session
// costs price seconds of a slot.
func (c *spareCurves) best(class int, price float64) (best int) {
	most := price * c.served[0][class]
	for rank := range c.served {
		if value := price*c.served[rank][class] - c.idle[rank][class]; value > most {
			best, most = rank, value
		}
	}
	return best
}

// late returns the share of sessions that would be late at a price.
func (c *spareCurves) late(price float64) float64 {
	var served, all float64
	for class, seconds := range c.seconds {
		if seconds > 0 {
			served += seconds * c.served[c.best(class, price)][class]
			all += seconds * c.served[len(c.served)-1][class]
		}
	}
	return 1 - served/all
}
