package servicelevel

import (
	"sort"

	"github.com/fleetkit/fleetkit/scaling/internal/forecast"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// capacityPlan weighs each slot's chance of being needed against its cost. One
// price holds in every minute: what a minute of unserved demand costs, in
// minutes of a slot. That spends the goal's allowance where it saves the most.
type capacityPlan struct {
	// launchCost is what a launch costs beyond its boot, in minutes.
	launchCost int
	peak       peakDemand

	price float64
	lead  int
	// arrival is the forecast for when an instance launched now would serve.
	arrival forecast.Estimate
	// ahead is the forecast for each stride minutes, as far as a release is weighed.
	ahead  []forecast.Estimate
	stride int
}

// These allow for what the sums leave out: a launch may be cancelled before it
// serves, and a slot that is kept can still be released later.
const (
	launchWorth = 0.6
	keepWorth   = 2.2
	keepCost    = 5 // minutes
)

func (p *capacityPlan) update(outlook *forecast.Outlook, lead int, price float64) {
	p.price, p.lead, p.arrival = price, lead, outlook.At(lead)
	reach := 2 * (lead + p.launchCost)
	p.ahead, p.stride = p.ahead[:0], 1+reach/48
	for minute := p.stride; minute <= reach; minute += p.stride {
		p.ahead = append(p.ahead, outlook.At(minute))
	}
}

// capacity returns what to hold, given what is held and what is busy.
func (p *capacityPlan) capacity(held, busy int) int {
	want := p.forecastCapacity(held, busy)
	// Demand may have a ceiling, such as the size of a team. The chance that it
	// passes its peak within a lead is at most about one in the number of leads
	// that it has spent there.
	if float64(p.peak.Minutes) > launchWorth*p.price*float64(p.lead) {
		return min(want, max(busy, int(p.peak.Demand)))
	}
	return want
}

func (p *capacityPlan) forecastCapacity(held, busy int) int {
	// Launching now, and not a minute later, costs a minute. It pays if the slot
	// is needed in the minute that it arrives.
	least := max(busy, min(p.arrival.Reach(1/(launchWorth*p.price)), units.Max))
	if held <= least || p.keeps(held) {
		return max(held, least)
	}
	return least + sort.Search(held-least, func(i int) bool { return !p.keeps(least + i + 1) })
}

// keeps reports whether the nth slot is worth keeping. To release it and launch
// again after a pause saves the pause, and loses a launch and what the slot
// would have served until it is back. It is kept if no pause pays.
func (p *capacityPlan) keeps(n int) bool {
	loss := float64(p.launchCost)
	for i, estimate := range p.ahead {
		loss += keepWorth * p.price * estimate.Chance(n) * float64(p.stride)
		if pause := (i+1)*p.stride - p.lead; pause > 0 && loss < float64(pause+keepCost) {
			return false
		}
	}
	return true
}

// peakDemand is the highest demand so far, and how long demand has been at it.
type peakDemand struct{ Demand, Minutes int64 }

func (p *peakDemand) observe(demand int64) {
	if demand > p.Demand {
		*p = peakDemand{Demand: demand}
	}
	if demand == p.Demand {
		p.Minutes++
	}
}
