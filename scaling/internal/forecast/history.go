package forecast

import "math"

const (
	hour = 60
	day  = 24 * hour
	week = 7 * day

	// pastDays is how many days are searched for ones like today.
	pastDays = 14
	// kept is how many minutes of history that takes, with room for shifts.
	kept = pastDays*day + 4*hour
	// block is the grain of past errors, and how often similar days are chosen.
	block = 10
)

// shifts are the offsets at which a past day is compared with today.
var shifts = [...]int64{0, -hour, hour}

// history is the last two weeks. Its rings are indexed by minute.
type history struct {
	// First is the earliest minute that was recorded.
	First  int64
	Demand [kept]float32
	Errors [kept / block]float32
	// Distance averages how far demand has been from that of each past day in
	// the last hours. Drift does so over a day, at each shift.
	Distance [pastDays]float64
	Drift    [pastDays][len(shifts)]float64
}

func (h *history) demand(minute int64) float64 { return float64(h.Demand[max(minute, h.First)%kept]) }

func (h *history) miss(minute int64) float64 {
	return float64(h.Errors[max(minute, h.First)%kept/block])
}

// days returns how many past days have been recorded.
func (h *history) days(minute int64) int { return int(min((minute-h.First)/day, pastDays)) }

// lag returns how many minutes ago past day i was at this time of day. Day 0 is
// yesterday. A shift is believed only if it fits much better than none.
func (h *history) lag(i int) int64 {
	const handicap = 0.7
	shift, least := shifts[0], handicap*h.Drift[i][0]
	for j, drift := range h.Drift[i] {
		if drift < least {
			shift, least = shifts[j], drift
		}
	}
	return int64(i+1)*day + shift
}

func (h *history) write(minute int64, demand, miss float64) {
	h.Demand[minute%kept] = float32(demand)
	errs := &h.Errors[minute%kept/block]
	*errs += (float32(miss) - *errs) / float32(minute%block+1)
}

func (h *history) observe(minute int64, demand, miss float64) {
	h.write(minute, demand, miss)
	for i := range h.days(minute) {
		then := minute - int64(i+1)*day
		smooth(&h.Distance[i], math.Abs(demand-h.demand(minute-h.lag(i))), 4*hour, then-h.First)
		for j, shift := range shifts {
			h.Drift[i][j] += (math.Abs(demand-h.demand(then-shift)) - h.Drift[i][j]) / (day / 2)
		}
	}
}

// skip fills the minutes between two observations with those of a week before,
// or failing that of a day or a minute before.
func (h *history) skip(last, next int64) {
	if next-last > pastDays*day {
		*h = history{First: next}
		return
	}
	for minute := last + 1; minute < next; minute++ {
		like := minute - 1
		switch {
		case minute-week >= h.First:
			like = minute - week
		case minute-day >= h.First:
			like = minute - day
		}
		h.write(minute, h.demand(like), h.miss(like))
	}
}
