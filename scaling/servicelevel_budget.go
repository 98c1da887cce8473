package scaling

import "math"

const (
	minutesPerDay = 24 * 60
	// budgetAim is the part of the allowed loss that the policy plans to use.
	// The rest is for bursts.
	budgetAim = 0.85
	// burstDays is the most that one burst counts for, in days of allowance.
	// Twice that much can count in a day.
	burstDays = 1.5
	// The logarithm of the price stays in this range.
	minLogPrice, maxLogPrice = 0.4, 12
)

// budget steers the price of unserved demand, until as much goes unserved as
// the goal allows. It moves fast at first and then slowly, because for a given
// share served, a steady price wastes the least.
type budget struct {
	// Allowed is the share of demand that may go unserved.
	Allowed  float64
	LogPrice float64
	// Age counts the minutes of evidence behind the price.
	Age float64
	// Demand averages the last days' demand.
	Demand float64
	// Burst is the loss counted lately, in days of allowance.
	Burst float64
	// Wanted and Served sum session-minutes, fading over a week.
	Wanted, Served float64
}

// aim sets the goal, and moves the price by as much as such a change usually needs.
func (b *budget) aim(allowed float64) {
	if allowed == b.Allowed {
		return
	}
	usual := func(allowed float64) float64 { return -0.7 * math.Log(allowed) }
	if b.Allowed > 0 {
		b.LogPrice -= usual(b.Allowed)
	}
	b.Allowed = allowed
	b.move(usual(allowed))
	b.doubt()
}

// doubt lets the price move faster again, when it was learned under other conditions.
func (b *budget) doubt() { b.Age = min(b.Age, 2*minutesPerDay) }

func (b *budget) move(by float64) { b.LogPrice = max(minLogPrice, min(maxLogPrice, b.LogPrice+by)) }

func (b *budget) price() float64 { return math.Exp(b.LogPrice) }

// spend takes one minute's demand, and the part of it that the margin missed.
func (b *budget) spend(demand, unserved int) {
	b.Age++
	b.Demand += (float64(demand) - b.Demand) / min(b.Age, 3*minutesPerDay)
	b.Burst = max(0, b.Burst-2*burstDays/minutesPerDay)
	if demand == 0 {
		return
	}
	daily := b.Allowed * b.Demand * minutesPerDay
	lost := min(float64(unserved)/daily, burstDays-b.Burst)
	b.Burst += lost
	gain := 0.06 + 2/(1+2*b.Age/minutesPerDay)
	b.move(gain * (lost - budgetAim*b.Allowed*float64(demand)/daily))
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
