package servicelevel

import "math"

const (
	minutesPerDay = 24 * 60
	// budgetAim is the part of the allowed misses that the policy plans to use.
	// The rest is for bursts.
	budgetAim = 0.78
	// burstDays is the most that one burst counts for, in days of allowance.
	// Twice that much can count in a day.
	burstDays = 1.9
	// The logarithm of the price stays in this range.
	minLogPrice, maxLogPrice = 0.6, 14
)

// budget sets the price of a miss, so that as much is missed as the goal allows.
// The policy supplies the logarithm of the price that its forecast implies, and
// real misses correct it: fast at first and then slowly, because for a given
// share served, a steady price wastes the least.
//
// It is fed once a minute. Demand and misses are session-minutes for [Share],
// and sessions for [Wait]. Its fields are stored, in this order.
type budget struct {
	// Allowed is the share of demand that may be missed.
	Allowed float64
	// Correction is added to the logarithm of the implied price.
	Correction float64
	// Age counts the minutes of evidence behind the correction.
	Age float64
	// These average the last days' demand, and the policy's measure of its spread.
	Demand, Spread float64
	// Burst is the misses counted lately, in days of allowance.
	Burst float64
	// Wanted and Served sum demand, fading over a week.
	Wanted, Served float64
}

func (b *budget) setGoal(allowed float64) {
	if allowed != b.Allowed {
		b.Allowed = allowed
		b.relearn()
	}
}

// relearn lets the price move faster again, when it was learned under other conditions.
func (b *budget) relearn() { b.Age = min(b.Age, 3*minutesPerDay) }

func (b *budget) price(implied float64) float64 {
	return math.Exp(max(minLogPrice, min(maxLogPrice, implied+b.Correction)))
}

// observe takes a minute's demand and spread.
func (b *budget) observe(demand int, spread float64) {
	b.Age++
	span := min(b.Age, 3*minutesPerDay)
	b.Demand += (float64(demand) - b.Demand) / span
	b.Spread += (spread - b.Spread) / span
	b.Burst = max(0, b.Burst-2*burstDays/minutesPerDay)
}

// spend takes a minute's demand, and the part of it that the policy missed by
// its own fault. ordinary is the size of a run of misses that is no outlier.
func (b *budget) spend(demand, missed int, ordinary, implied float64) {
	// In a small pool, or under a strict goal, ordinary misses use many days'
	// allowance. They must count in full, so the unit grows to fit them.
	daily := max(b.Allowed*b.Demand*minutesPerDay, ordinary/burstDays)
	lost := min(float64(missed)/daily, burstDays-b.Burst)
	b.Burst += lost

	// The first hours say little, because the forecast has not yet seen a day.
	days := b.Age / minutesPerDay
	gain := max(0.08, min(0.5*days, 2.1/days))
	step := gain * (lost - budgetAim*b.Allowed*float64(demand)/daily)
	if at := implied + b.Correction; step < 0 && at > minLogPrice || step > 0 && at < maxLogPrice {
		b.Correction += step
	}
}

// count records what was really served in a minute, whatever the cause.
func (b *budget) count(demand, served int) {
	const keep = 1 - 1.0/(7*minutesPerDay)
	b.Wanted, b.Served = keep*b.Wanted+float64(demand), keep*b.Served+float64(served)
}

// served returns the share of demand that was served in about the last week.
func (b *budget) served() float64 {
	if b.Wanted == 0 {
		return 1
	}
	return max(0, min(1, b.Served/b.Wanted))
}

// missing reports whether the goal is clearly missed, given whether it was: from
// twice the allowed misses until 1.5 times, and never in the first day.
func (b *budget) missing(was bool) bool {
	limit := 2 * b.Allowed
	if was {
		limit = 1.5 * b.Allowed
	}
	return b.Age > minutesPerDay && 1-b.served() > limit
}
