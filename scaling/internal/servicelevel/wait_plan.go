package servicelevel

import "math"

// sparePlan turns a [spareTable] and a price into the spares for each class.
type sparePlan struct {
	// Learned is stored.
	Learned struct {
		// Implied averages the logarithm of the price at which the table meets the
		// goal, over the Minutes for which it has been known.
		Implied, Minutes float64
		// Lead and SingleUse are what the table was counted under.
		Lead      int64
		SingleUse bool
	}
	curves spareCurves
	// launch is the spares to launch up to, and keep the most to hold on to.
	launch, keep [classes]int
}

// keepPrice returns the price at which a spare is kept, given that at which it
// is launched. It is higher, because the launch is already paid for.
func keepPrice(price, launchCost float64) float64 { return 1.5*price + 3*launchCost }

// update makes the plan anew, some minutes after the last time. launchCost is in
// seconds of a slot, and includes the boot.
func (p *sparePlan) update(t *spareTable, b *budget, minutes, observedDays, launchCost float64) {
	if !p.curves.estimate(t) {
		return
	}
	// The table has seen few of the rare bursts that decide a strict goal, and
	// so flatters it.
	goal := b.Allowed * max(0.25, min(1, b.Allowed/0.05))
	low, high := 0.0, float64(maxLogPrice)
	for range 9 {
		middle := (low + high) / 2
		if p.curves.late(keepPrice(math.Exp(middle), launchCost)) > goal {
			low = middle
		} else {
			high = middle
		}
	}
	// One large burst moves the table a long way, and a steady price wastes less.
	const steady = 14 * minutesPerDay
	l := &p.Learned
	l.Minutes += minutes
	l.Implied += (high - l.Implied) * min(1, minutes/min(l.Minutes/2, steady))

	// At first a spare is launched only if it would have been used several times
	// so far. Otherwise one burst would fill the pool for hours.
	const uses = 5
	price := min(b.price(l.Implied), observedDays*(1+observedDays)*24*3600/uses)
	for class := range classes {
		p.launch[class] = ranks[p.curves.best(class, price)]
		p.keep[class] = ranks[p.curves.best(class, keepPrice(price, launchCost))]
	}
}
