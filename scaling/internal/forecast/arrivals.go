package forecast

import "math"

const (
	hourSeconds, daySeconds = 60 * hour, 60 * day
	// sampleSeconds is the time between the examples that the regression learns from.
	sampleSeconds = 30
	// burstPower makes a burst of n sessions count as n to this power, because a
	// large burst says little more than a small one about when the next comes.
	burstPower = 0.6
	// rateInputs is the number of inputs to the regression.
	rateInputs = 13
)

// rateSpans are the time constants of the moving rates, in seconds.
var rateSpans = [...]float64{20, 90, 400, 1800, 7200, 28800}

// ratePrior holds the weights before there is evidence, in the order of [Arrivals.inputs].
var ratePrior = [rateInputs]float64{0, 0.6, 0.3, 0, 0, 0, 0, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1}

// Arrivals forecasts the rate at which sessions will arrive, seconds to hours
// ahead, by a Poisson regression on moving rates and on the time of the hour,
// day and week. The zero value has seen nothing. To restore one, set Learned in
// a zero value.
type Arrivals struct {
	// Learned has a fixed size, so encoding/binary can write it.
	Learned struct {
		// Seconds is the time observed. The others are fading sums: of that time,
		// of sessions, and of bursts counted as less and as more than their size.
		Seconds, Time, Sessions, Bursts, Large float64
		// Rates are moving rates of bursts, and SessionRate one of sessions.
		Rates       [len(rateSpans)]float64
		SessionRate float64
		// These hold bursts over seconds, but Sizes holds Large over Bursts.
		Minutes     [60]slot
		FiveMinutes [288]slot
		HalfHours   [48]slot
		Sizes       [48]slot
		Week        [168]slot
		Fit         ridge
	}

	season season
	// open holds the examples whose outcome is not yet known, oldest first.
	open []rateExample
	// bursts and seconds sum the time since the last example.
	bursts, seconds float64
}

// season is what the time of day and week say. It changes slowly.
type season struct {
	// at is the five-minute period for which it was worked out.
	at int64
	// daily and weekly are the usual rates at the time forecast, and lately that
	// in the hours just gone. size compares the bursts then with the usual ones.
	daily, weekly, lately, size float64
}

type rateExample struct {
	inputs [rateInputs]float64
	mean   float64
}

// Observe takes the sessions that arrived in the seconds up to now, a Unix time,
// and returns the logarithm of the rate of bursts that it expects lead seconds
// later. After a break in observations, seconds is zero.
func (a *Arrivals) Observe(now int64, seconds, arrived, lead int) (logRate float64) {
	l := &a.Learned
	now = max(now, 0) + 7*daySeconds // so that looking back never gives a negative time
	before := int64(l.Seconds)
	a.count(now, float64(seconds), float64(arrived))
	after := int64(l.Seconds)
	if seconds == 0 {
		a.open, a.season, a.bursts, a.seconds = nil, season{}, 0, 0
	}
	if before == 0 || before/hourSeconds != after/hourSeconds {
		a.refit()
	}

	mean := (l.Bursts + 1) / (l.Time + hourSeconds)
	if a.season.at != now/300 {
		a.season = a.readSeason(now, now+int64(lead), mean)
	}
	example := rateExample{a.inputs(now+int64(lead)+sampleSeconds/2, mean), mean}
	if before/sampleSeconds != after/sampleSeconds {
		a.learn(example, lead)
	}
	// Large bursts often keep to certain hours, which then need spares as if
	// they were busier.
	return math.Log(mean*a.season.size*a.season.size) + l.Fit.predict(example.inputs[:])
}

func (a *Arrivals) minutes() cycle     { return cycle{a.Learned.Minutes[:], 60} }
func (a *Arrivals) fiveMinutes() cycle { return cycle{a.Learned.FiveMinutes[:], 300} }
func (a *Arrivals) halfHours() cycle   { return cycle{a.Learned.HalfHours[:], 1800} }
func (a *Arrivals) sizes() cycle       { return cycle{a.Learned.Sizes[:], 1800} }
func (a *Arrivals) week() cycle        { return cycle{a.Learned.Week[:], hourSeconds} }

func (a *Arrivals) count(now int64, seconds, sessions float64) {
	l := &a.Learned
	bursts, large := math.Pow(sessions, burstPower), sessions*math.Sqrt(sessions)
	l.Seconds, l.Time = l.Seconds+seconds, l.Time+seconds
	l.Sessions, l.Bursts, l.Large = l.Sessions+sessions, l.Bursts+bursts, l.Large+large
	a.bursts, a.seconds = a.bursts+bursts, a.seconds+seconds
	for i, span := range rateSpans {
		l.Rates[i] = decay(l.Rates[i], seconds/span) + bursts/span
	}
	l.SessionRate = decay(l.SessionRate, seconds/1800) + sessions/1800
	for _, c := range [...]cycle{a.minutes(), a.fiveMinutes(), a.halfHours(), a.week()} {
		c.add(now, bursts, seconds)
	}
	a.sizes().add(now, large, bursts)
}

// decay returns x after some time constants. It cuts the tail short, because
// arithmetic on the smallest floats is very slow.
func decay(x, spans float64) float64 {
	if x < 1e-12 {
		return 0
	}
	return x * math.Exp(-spans)
}

func (a *Arrivals) readSeason(now, then int64, mean float64) season {
	l, s := &a.Learned, season{at: now / 300}
	s.daily = a.halfHours().rate(then, 2, mean, 1800)
	s.weekly = a.week().rate(then, 1.5, s.daily, hourSeconds)
	s.lately = a.halfHours().rate(now-hourSeconds, 4, mean, 1800)
	const radius, priorDays = 6, 3
	usual := (l.Large + 1) / (l.Bursts + 1)
	s.size = a.sizes().rate(then, radius, usual, priorDays*radius*1800*mean) / usual
	return s
}

// inputs returns what the regression reads, to forecast the given time. They
// are logarithms of ratios, so that the weights suit a pool of any size.
func (a *Arrivals) inputs(then int64, mean float64) [rateInputs]float64 {
	l, s := &a.Learned, &a.season
	sessions := (l.Sessions + 1) / (l.Time + hourSeconds)
	x := [rateInputs]float64{
		math.E, s.daily / mean, s.weekly / s.daily, s.lately / mean,
		a.fiveMinutes().rate(then, 1.5, s.daily, 1/s.daily) / s.daily,
		a.minutes().rate(then, 1, mean, 10/mean) / mean,
		(l.SessionRate + sessions) / (2 * sessions),
	}
	for i, rate := range l.Rates {
		floor := 0.2*mean + 0.1/rateSpans[i]
		x[rateInputs-len(rateSpans)+i] = (rate + floor) / (mean + floor)
	}
	for i := range x {
		x[i] = math.Log(x[i])
	}
	return x
}

// learn opens an example, and takes the bursts since the last one as the outcome
// of that from a lead ago. It is one step of iteratively reweighted least squares.
func (a *Arrivals) learn(example rateExample, lead int) {
	const outlier = 10
	a.open = append(a.open, example)
	extra := len(a.open) - 1 - (lead+sampleSeconds/2)/sampleSeconds
	if extra > 0 {
		e := &a.open[extra-1]
		a.open = a.open[extra:]
		if a.Learned.Seconds >= daySeconds { // Until then the time of day says nothing.
			predicted := clip(a.Learned.Fit.predict(e.inputs[:]), 6)
			expected := e.mean * a.seconds * math.Exp(predicted)
			seen := min(a.bursts, outlier*(expected+1))
			a.Learned.Fit.add(e.inputs[:], predicted+seen/expected-1, expected)
		}
	}
	a.bursts, a.seconds = 0, 0
}

// refit solves the regression and fades the evidence, once an hour.
func (a *Arrivals) refit() {
	const pull, keepFit, keep = 30, 1 - 1.0/(24*30), 1 - 1.0/(24*60)
	l := &a.Learned
	l.Fit.solve(ratePrior[:], pull, keepFit)
	l.Time, l.Sessions, l.Bursts, l.Large = keep*l.Time, keep*l.Sessions, keep*l.Bursts, keep*l.Large
	for _, c := range [...]cycle{a.minutes(), a.fiveMinutes(), a.halfHours(), a.sizes(), a.week()} {
		for i, s := range c.slots {
			c.slots[i] = slot{keep * s.Events, keep * s.Exposure}
		}
	}
}
