package scaling

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/scaling/internal/forecast"
)

// ServiceLevel holds the least capacity that serves a given share of a pool's
// demand. It forecasts demand one boot ahead, and adds a margin that follows how
// uncertain the forecast is at that moment. It measures the boot time itself.
//
// It works from the first minute, and improves over two weeks as it learns the
// days. What it learned is stored, and is kept when the settings change. It is a
// [Primer], so recorded demand can give it a start.
//
// The goal is a long-run aim, not a guarantee. A burst that comes with no
// warning, faster than instances boot, goes unserved, and the policy does not
// hold idle capacity for weeks to make up for one. Put a [Buffer] or a
// [ScheduledAction] beside it for those.
type ServiceLevel struct {
	// Name defaults to "service-level".
	Name string `json:",omitzero"`
	// Served is the percentage of demand to serve, such as 99.9, counted in
	// session-minutes. It is required, and is from 50 to 99.999.
	Served float64
	// Boot is a hint of the time from asking for an instance until it serves,
	// up to 4 hours. It is used until boots have been seen, and defaults to 10
	// minutes.
	Boot time.Duration `json:",omitzero"`
	// LaunchCost is what a launch costs beyond its boot, as instance time, up
	// to 4 hours: a minimum charge, say, or an image pull. The higher it is, the
	// longer the lulls through which idle instances are kept. By default only
	// the boot is counted.
	LaunchCost time.Duration `json:",omitzero"`
}

// Info implements [Policy].
func (p ServiceLevel) Info() PolicyInfo {
	return PolicyInfo{Kind: "service-level", Name: p.Name, Sessions: true}
}

// Validate implements [Policy].
func (p ServiceLevel) Validate() error {
	switch {
	case !(p.Served >= 50 && p.Served <= 99.999):
		return fleetkit.Invalid("Served", "%v is not a percentage from 50 to 99.999", p.Served)
	case p.Boot < 0 || p.Boot > maxBoot:
		return fleetkit.Invalid("Boot", "%v is not from 0 to %v", p.Boot, maxBoot)
	case p.LaunchCost < 0 || p.LaunchCost > maxBoot:
		return fleetkit.Invalid("LaunchCost", "%v is not from 0 to %v", p.LaunchCost, maxBoot)
	}
	return nil
}

// Start implements [Policy].
func (p ServiceLevel) Start(saved []byte) (Decider, error) {
	boot := cmp.Or(p.Boot, 10*time.Minute)
	l := &leveler{hint: int((boot+time.Minute-1)/time.Minute) + 1}
	l.plan.launchCost = int(p.LaunchCost / time.Minute)
	if saved != nil {
		if err := l.restore(saved); err != nil {
			return nil, err
		}
	}
	l.budget.aim(1 - p.Served/100)
	return l, nil
}

// settling is how many minutes of demand must be seen before a scale-in.
const settling = 15

// leveler is a [ServiceLevel] at work.
type leveler struct {
	model  forecast.Model
	budget budget
	boots  bootTimer
	flow   turnover
	advice adviceLog
	// last is the time of the last observation, in Unix seconds.
	last int64
	// hint is the lead to use until one is measured. A lead is the minutes from
	// a decision to the first observation in which its instances serve.
	hint int
	plan capacityPlan
	// asked is the last advice, and reserve the part of it for replacements.
	asked, reserve int
}

func (l *leveler) Decide(o *Observation) Advice {
	if !o.Sessions {
		return NoData()
	}
	// The model counts minutes and knows no dates, so a clock that went back
	// is the next minute to it.
	elapsed := int64(o.Elapsed / time.Minute)
	if elapsed == 0 || l.advice.empty() {
		elapsed = max(1, (o.Time.Unix()-l.last+30)/60)
	}
	l.last = o.Time.Unix()
	if elapsed > int64(maxGap/time.Minute) || l.advice.empty() {
		l.advice.reset()
		l.boots.reset()
		l.flow.reset(o)
	}
	l.boots.observe(int(min(elapsed, maxLead)), l.flow.observe(o), o.Pending)
	lead := l.boots.lead(l.hint)

	// The margin answers only for its own mistakes. While something else
	// decides the capacity, it is judged by what its advice would have served.
	if !l.advice.empty() {
		unserved := o.Demand - o.InUse
		obeyed := o.Desired == l.asked && o.Ready+o.Pending >= o.Desired && !l.boots.overdue(lead)
		if l.advice.overruled(obeyed, lead) {
			unserved = l.advice.shortfall(o.Demand, lead)
		}
		l.budget.spend(o.Demand, unserved, lead)
		l.budget.count(o.Demand, o.InUse)
	}

	l.learn(elapsed, o.Demand, lead)
	want := l.plan.capacity(o.Desired-l.reserve, o.InUse)
	l.reserve = int(l.flow.rate*float64(lead)*(float64(o.InUse)+l.plan.arrival.Mean)/2 + 0.5)
	want += l.reserve
	if l.model.Seen <= settling {
		want = max(want, o.Desired)
	}
	if want == 0 && o.Demand > 0 {
		want = 1
	}
	if want != o.Desired {
		want = wholeInstances(want, o.SlotsPerInstance)
	}
	l.asked = want
	l.advice.add(want - l.reserve)
	return Want(want)
}

// learn takes a minute's demand, and makes the plan anew.
func (l *leveler) learn(elapsed int64, demand, lead int) {
	outlook := l.model.Observe(elapsed, demand)
	l.budget.observe(demand, outlook.At(lead).Spread)
	l.plan.peak.observe(int64(demand))
	l.plan.update(outlook, lead, l.budget.price())
}

// Prime implements [Primer]. It plays the demand against a pool that does as it
// is told, so that the margin is learned along with the forecast.
func (l *leveler) Prime(start time.Time, demand []int) {
	want := 0
	for _, d := range demand {
		unserved := 0
		if !l.advice.empty() {
			unserved = l.advice.shortfall(d, l.hint)
			l.budget.spend(d, unserved, l.hint)
		}
		l.learn(1, d, l.hint)
		want = l.plan.capacity(want, d-unserved)
		l.advice.add(want)
	}
	l.advice.reset()
	l.budget.doubt()
	l.last = start.Unix() + 60*int64(len(demand)-1)
}

func (l *leveler) Explain(o *Observation) string {
	if !o.Sessions || l.advice.empty() {
		return "the resource does not measure demand"
	}
	boot, source := l.plan.lead-1, "assumed"
	if l.boots.measured() {
		source = "measured"
	}
	expected := int(math.Round(l.plan.arrival.Mean))
	reason := fmt.Sprintf("demand %d, forecast %d after a boot of %d min (%s), margin %+d",
		o.Demand, expected, boot, source, l.advice.last()-expected)
	if l.reserve > 0 {
		reason += fmt.Sprintf(", %d for replacements", l.reserve)
	}
	return fmt.Sprintf("%s; served %.3f%% lately, goal %.6g%%", reason, 100*l.budget.served(), 100*(1-l.budget.Allowed))
}
