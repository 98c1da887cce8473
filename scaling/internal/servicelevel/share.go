package servicelevel

import (
	"fmt"
	"math"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/forecast"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Share holds the least capacity that serves a share of session-minutes. Its
// lead is the minutes from a decision to the first reading in which that
// decision's instances serve.
type Share struct {
	// last is the time of the last reading, in Unix seconds.
	last   int64
	budget budget
	plan   capacityPlan
	boots  bootTimer
	model  forecast.Model

	turnover turnover
	advice   adviceLog
	// minute counts from the start, and initial is the desired capacity then.
	minute, initial int
	// asked is the last advice, reserve the part of it for replacements, and
	// demand what the demand was.
	asked, reserve, demand int
	missing                bool
}

// NewShare starts from a saved state, which may be nil.
func NewShare(settings Settings, saved []byte) (*Share, error) {
	s := &Share{boots: bootTimer{bins: bootMinutes, hint: int((settings.Boot+time.Minute-1)/time.Minute) + 1}}
	s.plan.launchCost = int(settings.LaunchCost / time.Minute)
	if err := unmarshal(saved, shareFormat, s.stored()); err != nil {
		return nil, err
	}
	s.budget.setGoal(settings.Allowed)
	return s, nil
}

func (s *Share) stored() []any {
	return []any{&s.last, &s.budget, &s.plan.peak, &s.boots.weights, &s.model.Learned}
}

// MarshalBinary returns what has been learned.
func (s *Share) MarshalBinary() ([]byte, error) { return marshal(shareFormat, s.stored()) }

// Decide takes a reading once a minute. elapsed is the time since the last, or
// zero if that is not known.
func (s *Share) Decide(now time.Time, elapsed time.Duration, c *backend.Capacity) backend.DemandRule {
	// The model counts minutes and knows no dates, so a clock that went back
	// is the next minute to it.
	minutes := int64(elapsed / time.Minute)
	if minutes == 0 || s.advice.empty() {
		minutes = max(1, (now.Unix()-s.last+30)/60)
	}
	s.last = now.Unix()
	if minutes > int64(units.MaxGap/time.Minute) || s.advice.empty() {
		s.advice.reset()
		s.boots.restart(c)
		s.initial = c.Desired
	}
	previous, wasReady := s.minute, s.boots.ready
	s.minute += int(min(minutes, bootBins))
	s.turnover.observe(c, wasReady+s.boots.observe(c, previous, s.minute))
	lead := s.boots.estimate(s.minute)
	if !s.advice.empty() {
		s.judge(c, lead)
	}

	s.learn(minutes, c.Demand, lead)
	want := s.plan.capacity(c.Desired-s.reserve, c.InUse)
	s.reserve = int(s.turnover.rate()*float64(lead)*(float64(c.InUse)+s.plan.arrival.Mean)/2 + 0.5)
	want += s.reserve
	if s.model.Seen <= int64(warmUp/time.Minute) {
		want = max(want, s.initial)
	}
	if want != c.Desired {
		want = units.WholeInstances(want, c.SlotsPerInstance)
	}
	s.asked, s.demand = want, c.Demand
	s.advice.add(max(want-s.reserve, c.Demand))
	if c.SingleUse { // A minimum would replace each instance as its session ends.
		return backend.DemandRule{Spare: max(0, want-c.Demand), IdleTime: time.Minute}
	}
	return backend.DemandRule{Min: want, IdleTime: time.Minute}
}

// judge charges the last minute's unserved demand to the budget. The price
// answers only for the policy's own mistakes: while something else decides the
// capacity, it is charged with what the advice would have left unserved.
func (s *Share) judge(c *backend.Capacity, lead int) {
	least := s.asked
	if c.SingleUse {
		least = c.Demand + max(0, s.asked-s.demand)
	}
	most := max(s.asked, least, units.WholeInstances(max(s.demand, c.Demand), c.SlotsPerInstance))
	if c.Desired < least || c.Desired > most || c.Ready+c.Pending < c.Desired || s.boots.overdue(s.minute, lead) {
		s.advice.lastIgnored = s.advice.n
	}
	unserved := c.Demand - c.InUse
	if !s.advice.followedFor(lead) {
		unserved = s.advice.shortfall(c.Demand, lead)
	}
	s.spend(c.Demand, unserved, lead)
	s.budget.count(c.Demand, c.InUse)
	s.missing = s.budget.missing(s.missing)
}

func (s *Share) spend(demand, unserved, lead int) {
	s.budget.spend(demand, unserved, float64(lead)*(1+0.5*s.budget.Spread), s.impliedPrice())
}

// impliedPrice returns the logarithm of the price that the forecast's errors call
// for. The expected loss is in proportion to the spread, and falls as the price rises.
func (s *Share) impliedPrice() float64 {
	const idle = 0.05 // stands in for no demand
	return 1 + math.Log(s.budget.Spread/((s.budget.Demand+idle)*s.budget.Allowed))
}

// learn takes a minute's demand, and makes the plan anew.
func (s *Share) learn(minutes int64, demand, lead int) {
	outlook := s.model.Observe(minutes, demand)
	s.budget.observe(demand, outlook.At(lead).Spread)
	s.plan.peak.observe(int64(demand))
	s.plan.update(outlook, lead, s.budget.price(s.impliedPrice()))
}

// Prime plays the demand in each minute from start against a pool that follows
// the advice, so that the price is learned along with the forecast.
func (s *Share) Prime(start time.Time, demand []int) {
	want, lead := 0, s.boots.hint
	for _, d := range demand {
		unserved := 0
		if !s.advice.empty() {
			unserved = s.advice.shortfall(d, lead)
			s.spend(d, unserved, lead)
		}
		s.learn(1, d, lead)
		want = max(d, s.plan.capacity(want, d-unserved))
		s.advice.add(want)
	}
	s.advice.reset()
	s.budget.relearn()
	s.last = start.Unix() + 60*int64(len(demand)-1)
}

// Served returns the share served lately, and whether that clearly misses the goal.
func (s *Share) Served() (share float64, missing bool) { return s.budget.served(), s.missing }

// Explain gives the reason for the last rule.
func (s *Share) Explain(c *backend.Capacity) string {
	if s.advice.empty() {
		return "no demand has been read yet"
	}
	expected := int(math.Round(s.plan.arrival.Mean))
	reason := fmt.Sprintf("demand %d, forecast %d after a boot of %d min (%s), margin %+d",
		c.Demand, expected, s.plan.lead-1, s.boots.source(), s.advice.last()-expected)
	if s.reserve > 0 {
		reason += fmt.Sprintf(", %d for replacements", s.reserve)
	}
	return fmt.Sprintf("%s; served %.3f%% lately, goal %.6g%%", reason, 100*s.budget.served(), 100*(1-s.budget.Allowed))
}
