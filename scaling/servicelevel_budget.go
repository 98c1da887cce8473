package scaling

import "math"

const (
	minutesPerDay = 24 * 60
	// budgetAim is the part of the allowed loss that the policy plans to use.
	// The rest is for bursts.
	budgetAim = 0.78
	// burstDays is the most that one burst counts for, in days of allowance.
	// Twice that much can count in a day.
	burstDays = 1.9
	// The logarithm of the price stays in this range.
	minLogPrice, maxLogPrice = 0.6, 14
)

// budget sets the price of unserved demand, so that as much goes unserved as
// the goal allows. The price starts from what the size of the forecast's errors
// implies, and the losses correct it: fast at first and then slowly, because
// for a given share served, a steady price wastes the least.
type budget struct {
	// Allowed is the share of demand that may go unserved.
	Allowed float64
	// Correction is added to the logarithm of the implied price.
	Correction float64
	// Age counts the minutes of evidence behind the correction.
	Age float64
	// These average the last days' demand, and the forecast's spread.
	Demand, Spread float64
	// Burst is the loss counted lately, in days of allowance.
	Burst float64
	// Wanted and Served sum session-minutes, fading over a week.
	Wanted, Served float64
}

// aim sets the goal.
func (b *budget) aim(allowed float64) {
	if allowed != b.Allowed {
		b.Allowed = allowed
		b.doubt()
	}
}

// doubt lets the price move faster again, when it was learned under other conditions.
func (b *budget) doubt() { b.Age = min(b.Age, 3*minutesPerDay) }

// implied returns the logarithm of the price that the errors call for. The
// expected loss is in proportion to the spread, and falls as the price rises.
func (b *budget) implied() float64 {
	const idle = 0.05 // stands in for no demand
	return 1 + math.Log(b.Spread/((b.Demand+idle)*b.Allowed))
}

func (b *budget) price() float64 {
	return math.Exp(max(minLogPrice, min(maxLogPrice, b.implied()+b.Correction)))
}

// observe takes a minute's demand, and the spread of the forecast made in it.
func (b *budget) observe(demand int, spread float64) {
	b.Age++
	span := min(b.Age, 3*minutesPerDay)
	b.Demand += (float64(demand) - b.Demand) / span
	b.Spread += (spread - b.Spread) / span
	b.Burst = max(0, b.Burst-2*burstDays/minutesPerDay)
}

// spend takes a minute's demand, and the part of it that the margin missed.
func (b *budget) spend(demand, unserved, lead int) {
	// In a small pool, or under a strict goal, one ordinary miss uses many days'
	// allowance. It must count in full, so the unit grows to fit it.
	ordinary := float64(lead) * (1 + 0.5*b.Spread)
	daily := max(b.Allowed*b.Demand*minutesPerDay, ordinary/burstDays)
	lost := min(float64(unserved)/daily, burstDays-b.Burst)
	b.Burst += lost

	// The first hours say little, because the forecast has not yet seen a day.
	days := b.Age / minutesPerDay
	gain := max(0.08, min(0.5*days, 2.1/days))
	step := gain * (lost - budgetAim*b.Allowed*float64(demand)/daily)
	if at := b.implied() + b.Correction; step < 0 && at > minLogPrice || step > 0 && at < maxLogPrice {
		b.Correction += step
	}
}

// count records what was really served, whatever the cause.
func (b *budget) count(demand, served int) {
	const keep = 1 - 1.0/(7*minutesPerDay)
	b.Wanted, b.Served = keep*b.Wanted+float64(demand), keep*b.Served+float64(served)
}

func (b *budget) served() float64 {
	if b.Wanted == 0 {
		return 1
	}
	return b.Served / b.Wanted
}

// adviceLog remembers recent advice, and whether it was followed.
type adviceLog struct {
	wanted [maxLead]int
	n      int
	// disobeyed is the value of n when advice was last seen not to be followed.
	disobeyed int
}

func (a *adviceLog) reset()      { a.n, a.disobeyed = 0, 0 }
func (a *adviceLog) empty() bool { return a.n == 0 }
func (a *adviceLog) last() int   { return a.wanted[(a.n-1)%maxLead] }

func (a *adviceLog) add(want int) {
	a.wanted[a.n%maxLead] = want
	a.n++
}

// overruled takes whether the last advice was followed, and reports whether the
// capacity now ready owes anything to advice that was not, or to an earlier time.
func (a *adviceLog) overruled(obeyed bool, lead int) bool {
	if !obeyed {
		a.disobeyed = a.n
	}
	return a.n-a.disobeyed < lead
}

// shortfall returns the demand that a pool which followed the advice would not
// serve now. It would have what was wanted throughout the last lead.
func (a *adviceLog) shortfall(demand, lead int) (unserved int) {
	for i := max(0, a.n-lead); i < a.n; i++ {
		unserved = max(unserved, demand-a.wanted[i%maxLead])
	}
	return unserved
}
