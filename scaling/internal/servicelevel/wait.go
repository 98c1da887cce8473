package servicelevel

import (
	"fmt"
	"math"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/forecast"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// WaitPeriod is how often a [Wait] needs a reading, besides one at each arrival.
const WaitPeriod = 10 * time.Second

// Wait holds the fewest spare slots with which a share of sessions starts in
// time. Its lead is the boot time less the wait that is allowed, in seconds.
type Wait struct {
	settings   Settings
	budget     budget
	boots      bootTimer
	model      forecast.Arrivals
	table      spareTable
	departures departures
	plan       sparePlan

	ranks rankCounter
	// second counts the time observed since the start, and planned is its value
	// at the last plan. initial is the desired capacity at the start.
	second, planned, initial int
	// last is the previous reading, and rule the answer to it.
	last backend.Capacity
	rule backend.DemandRule
	// followedFrom is the second from which the pool has done as it was advised.
	followedFrom int
	// minute sums the present minute, for the budget.
	minute struct{ arrived, squares, late, charged int }

	boot, spares int
	missing      bool
}

// NewWait starts from a saved state, which may be nil.
func NewWait(settings Settings, saved []byte) (*Wait, error) {
	w := &Wait{settings: settings, boots: bootTimer{bins: bootSeconds, hint: units.Ceil(settings.Boot.Seconds())}}
	if err := unmarshal(saved, waitFormat, w.stored()); err != nil {
		return nil, err
	}
	if settings.Allowed != w.budget.Allowed {
		w.plan.Learned.Minutes = 0
	}
	w.budget.setGoal(settings.Allowed)
	return w, nil
}

func (w *Wait) stored() []any {
	return []any{&w.budget, &w.boots.weights, &w.model.Learned, &w.table, &w.departures, &w.plan.Learned}
}

// MarshalBinary returns what has been learned.
func (w *Wait) MarshalBinary() ([]byte, error) { return marshal(waitFormat, w.stored()) }

// Decide takes a reading. elapsed is the whole seconds since the last, or zero
// if that is not known.
func (w *Wait) Decide(now time.Time, elapsed time.Duration, c *backend.Capacity) backend.DemandRule {
	first, seconds, arrived := w.boot == 0, int(elapsed/time.Second), 0
	if first || seconds <= 0 || elapsed > units.MaxGap || c.Arrivals < w.last.Arrivals {
		seconds = 0
		w.restart(c)
	} else {
		arrived = w.observe(seconds, c)
	}
	w.boot = w.boots.estimate(w.second)
	w.adapt(c.SingleUse)
	logRate := w.model.Observe(now.Unix(), seconds, arrived, w.lead())
	if first || w.second-w.planned >= w.planInterval() {
		w.replan()
	}
	w.advise(classOf(logRate), c)
	w.last = *c
	return w.rule
}

func (w *Wait) lead() int { return max(1, w.boot-int(w.settings.Within/time.Second)) }

// restart follows a break in readings. Nothing is learned from the break.
func (w *Wait) restart(c *backend.Capacity) {
	w.boots.restart(c)
	w.ranks, w.followedFrom, w.initial = rankCounter{}, w.second, c.Desired
}

// observe learns from the seconds since the last reading, and returns how many
// sessions arrived in them.
func (w *Wait) observe(seconds int, c *backend.Capacity) (arrived int) {
	previous := w.second
	w.second += seconds
	// A resource that does not count arrivals shows them as a rise in demand.
	arrived = int(min(c.Arrivals-w.last.Arrivals, units.Max))
	if c.Arrivals == 0 {
		arrived = max(0, c.Demand-w.last.Demand)
	}
	ended := max(0, w.last.Demand+arrived-c.Demand)
	w.departures.Ended += float64(ended)
	w.departures.Held += float64(w.last.Demand * seconds)

	// A launch follows either the last rule at once, or an arrival.
	launched := previous
	if arrived > 0 {
		launched = w.second
	}
	w.boots.observe(c, launched, w.second-seconds/2)

	if c.SingleUse {
		ended = 0
	}
	estimated := w.ranks.observe(&w.table, w.second, seconds, w.lead(), arrived, ended)
	w.judge(c, arrived, estimated)
	for range w.second/60 - previous/60 {
		w.endMinute()
	}
	return arrived
}

// judge counts late sessions. The price answers only for the policy's own
// mistakes: while something else decides the capacity, it is charged with the
// sessions that the advice is estimated to have left late.
func (w *Wait) judge(c *backend.Capacity, arrived, estimated int) {
	late, measured := estimated, c.Arrivals > 0 && c.Rule.Within == w.settings.Within
	if measured {
		late = int(max(0, min(c.Late-w.last.Late, units.Max)))
	}
	// Some sessions may have been let go since the last reading.
	most := units.WholeInstances(max(w.rule.Min, max(c.Demand, w.last.Demand)+w.rule.Keep), c.SlotsPerInstance)
	least := max(w.rule.Min, c.Demand+w.rule.Spare)
	if !measured || c.Desired > most || least > c.Max || c.Rule.Spare < w.rule.Spare ||
		c.Ready+c.Pending+arrived < c.Desired || w.boots.overdue(w.second, w.boot+int(WaitPeriod/time.Second)) {
		w.followedFrom = w.second
	}

	m := &w.minute
	m.arrived, m.squares, m.late = m.arrived+arrived, m.squares+arrived*arrived, m.late+late
	if w.second-w.followedFrom > w.boot {
		m.charged += late
	} else {
		m.charged += estimated
	}
}

func (w *Wait) endMinute() {
	m, b := &w.minute, &w.budget
	b.observe(m.arrived, float64(m.squares))
	// It is ordinary to miss a twenty-fifth of a day's sessions, or the burst that
	// a typical session comes in: the mean of the squares, over the mean.
	ordinary := max(1+b.Spread/(b.Demand+1e-9), 0.04*b.Demand*minutesPerDay)
	b.spend(m.arrived, m.charged, ordinary, w.plan.Learned.Implied)
	b.count(m.arrived, m.arrived-m.late)
	w.missing = b.missing(w.missing)
	m.arrived, m.squares, m.late, m.charged = 0, 0, 0, 0
}

// adapt discounts what was learned under a much different lead, or when
// instances were used differently.
func (w *Wait) adapt(singleUse bool) {
	l, lead := &w.plan.Learned, int64(w.lead())
	const slack = int64(WaitPeriod / time.Second)
	if singleUse != l.SingleUse || lead > 2*l.Lead+slack || l.Lead > 2*lead+slack {
		l.Lead, l.SingleUse, l.Minutes = lead, singleUse, 0
		w.table.fade(0.05)
		w.budget.relearn()
	}
}

// planInterval returns the seconds between plans, which is short while each
// minute adds much to what is known.
func (w *Wait) planInterval() int { return units.Clamp(int(w.budget.Age), 60, 3600) }

func (w *Wait) replan() {
	const tableMemory, departureMemory = 100 * minutesPerDay, 7 * minutesPerDay
	minutes := max(1, float64(w.second-w.planned)/60)
	w.planned = w.second
	w.table.fade(1 - minutes/tableMemory)
	w.departures.Ended *= 1 - minutes/departureMemory
	w.departures.Held *= 1 - minutes/departureMemory

	// Where boots are quick enough, a launch on demand is in time.
	if slow := w.boots.quantile(1 - w.budget.Allowed/2); slow > 0 && time.Duration(slow)*time.Second <= w.settings.Within {
		w.plan.launch, w.plan.keep = [classes]int{}, [classes]int{}
		return
	}
	w.plan.update(&w.table, &w.budget, minutes, w.model.Learned.Seconds/(24*3600), float64(w.boot)+w.settings.LaunchCost.Seconds())
}

// advise makes the rule for a class.
func (w *Wait) advise(class int, c *backend.Capacity) {
	launch, keep := w.plan.launch[class], w.plan.keep[class]
	rule, leaving := backend.DemandRule{Spare: launch, Keep: keep, Within: w.settings.Within}, 0
	if !c.SingleUse {
		// Slots that will be given back within a lead count as spares. The rule
		// must also suit the next arrival or departure, which it meets unrevised.
		share := w.departures.share(w.lead())
		leaving = int(math.Round(share * float64(c.Demand)))
		leavingNext := int(math.Round(share * float64(c.Demand+1)))
		rule.Spare, rule.Keep = max(0, launch-leavingNext), max(0, keep-leaving)
		if leavingNext > 0 {
			rule.Min = min(keep, c.Ready+c.Pending)
		}
		if leavingNext > leaving && launch > leaving {
			rule.Min = max(rule.Min, c.Demand+launch-leaving)
		}
		rule.IdleTime = w.settings.LaunchCost
	}
	if w.budget.Age < warmUp.Minutes() {
		rule.Min = max(rule.Min, min(w.initial, c.Ready+c.Pending))
	}
	w.rule, w.spares = rule, max(0, launch-leaving)
	w.ranks.add(decision{second: w.second, class: class, base: w.ranks.claims - leaving, spares: (launch + keep) / 2})
}

// Served returns the share of sessions that started in time lately, and whether
// that clearly misses the goal.
func (w *Wait) Served() (share float64, missing bool) { return w.budget.served(), w.missing }

// Explain gives the reason for the last rule.
func (w *Wait) Explain(c *backend.Capacity) string {
	return fmt.Sprintf("demand %d plus %d spare, for a boot of %d s (%s); %.2f%% started within %v lately, goal %.6g%%",
		c.Demand, w.spares, w.boot, w.boots.source(), 100*w.budget.served(), w.settings.Within, 100*(1-w.budget.Allowed))
}
