package plan

import (
	"cmp"
	"slices"

	"github.com/fleetkit/fleetkit/backend"
)

const (
	// maxBatch is the most instances that one step asks for.
	maxBatch = 1000
	// maxLaunch is more capacity than any request needs.
	maxLaunch = 1 << 30
)

// openTotals sums the launches that have not been settled.
type openTotals struct {
	service, warm int // units launched in the background
	instances     int // at most, by any launch
	unanswered    int // background launches with no answer of any kind yet
}

func (x *Index) inFlight() (f openTotals) {
	for _, l := range x.open {
		f.instances += ceilDiv(l.outstanding(), l.Request.Types[0].Weight)
		if l.Call != "" {
			continue
		}
		if l.Problem == "" {
			f.unanswered++
		}
		if l.Warm {
			f.warm += l.outstanding()
		} else {
			f.service += l.outstanding()
		}
	}
	return f
}

// Launching returns the capacity for service that has been asked for in the
// background, and has no IDs yet.
func (x *Index) Launching() int { return x.inFlight().service }

// shortfall returns the desired capacity that nothing is supplying.
func (s *Step) shortfall() int { return -s.Excess() - s.inFlight().service }

// fill makes up the shortfall, from the warm pool if it can.
func (s *Step) fill() {
	s.countNotices()
	if !s.Head.Allows(ProcessLaunch) || s.shortfall() <= 0 && len(s.backoffs) == 0 {
		return
	}
	cause := cmp.Or(s.Head.Cause, "the group is below its desired capacity")
	if s.RetiringIdle+s.RetiringBusy+s.Departing > 0 {
		cause = "an instance is being replaced"
	}
	for min(s.shortfall(), s.ceilingRoom()) > 0 && s.promote(cause) {
	}
	// Warm members that are being stopped, or have no IDs yet, are promoted next.
	s.launch(s.shortfall()-s.WarmStopping-s.inFlight().warm, s.layout(), false, cause)
}

// launch opens background launches for some capacity, spread over a layout, and
// any trials that are due.
func (s *Step) launch(want int, l *layout, forWarmPool bool, cause string) {
	recipe := s.recipe()
	least, _ := recipe.weights()
	want = min(max(want, 0), maxBatch*least)
	placeable, tested := s.placeable(want, least, l)
	blocked := placeable < want
	if blocked {
		s.shortenPauses()
		placeable, tested = s.placeable(want, least, l)
		s.work.QuotaWait = s.quotaWait()
	}
	trials := s.dueTrials(l, want > 0, blocked)
	needed := placeable + len(trials)*least
	if needed == 0 {
		return
	}
	s.makeRoom(needed, forWarmPool, blocked)
	needed = min(needed, s.room(forWarmPool))
	if !tested { // Units that it may be unable to use would be taken from other groups.
		needed = min(needed, least)
	}
	before := s.budgetUse().total
	if needed > 0 {
		s.openLaunches(trials, want, l, forWarmPool, cause)
	}
	s.work.budgetWanted += max(s.prices().launchCost(recipe, needed)-(s.budgetUse().total-before), 0)
}

// openLaunches opens as many of the trials, and as much of the capacity, as the
// group's limits and the units that it holds allow.
func (s *Step) openLaunches(trials []Offering, want int, l *layout, forWarmPool bool, cause string) {
	recipe := s.recipe()
	least, most := recipe.weights()
	// Any launch of mixed weights may overshoot, so they go one at a time.
	single := least != most
	if s.Throttled || single && s.inFlight().unanswered > 0 {
		return
	}
	if s.Offers == nil && s.Rules.NeedsOffers() {
		s.work.NeedOffers = true
		return
	}
	for _, o := range trials {
		one := recipe[recipe.position(o.Type):][:1]
		if s.withinBudget(one, min(s.room(forWarmPool), one[0].Weight)) == one[0].Weight {
			s.openTrial(o, forWarmPool, one)
		}
	}
	order, units := s.apportion(s.withinBudget(s.affordableTypes(recipe), min(want, s.room(forWarmPool))), least, l)
	for _, o := range order {
		if !s.availableAs(o, lastResort) || o.Market == backend.Spot && !s.baseLaunched() {
			continue
		}
		zone, _ := s.Rules.zone(o.Zone)
		types := s.affordableTypes(s.usable(o))
		if capacity := s.withinBudget(types, units[o]); capacity > 0 {
			s.openLaunch(Launch{Warm: forWarmPool, Cause: cause}, zone, o.Market, types, capacity)
		}
		if single {
			return
		}
	}
}

// placeable returns how much of some capacity has somewhere to go, and whether
// any of those places has no refusal against it.
func (s *Step) placeable(want, one int, l *layout) (capacity int, tested bool) {
	if len(s.backoffs) == 0 && !s.AllDrained() {
		return want, true
	}
	order, units := s.apportion(want, one, l.clone())
	for _, o := range order {
		if s.availableAs(o, lastResort) {
			capacity += units[o]
			tested = tested || slices.ContainsFunc(s.usable(o), func(c Choice) bool { return s.backoff(Offering{o.Zone, o.Market, c.Type}).Count == 0 })
		}
	}
	return capacity, tested
}

// room returns how much may be launched under the group's own limits. What is on
// trial may take it past Max by a tenth, as rebalancing may.
func (s *Step) room(forWarmPool bool) int {
	room := s.instanceRoom()
	if forWarmPool {
		return room
	}
	if uncounted := s.uncounted(); uncounted > 0 {
		_, most := s.recipe().weights()
		ceiling := max(s.Rules.Max, s.target()-uncounted) + max(tenth(s.Rules.Max), most)
		room = min(room, ceiling-s.Kept-s.RetiringIdle-s.inFlight().service)
	}
	return min(room, s.ceilingRoom())
}

// makeRoom gives up late members if they keep some capacity from being launched.
func (s *Step) makeRoom(capacity int, forWarmPool, blocked bool) {
	if len(s.trials) == 0 {
		return
	}
	// Members that are leaving will free their place in a pool and in a budget.
	room := min(s.room(forWarmPool), s.budgetRoom()) + s.Departing*s.Rules.Slots
	if s.atQuota() {
		room = 0
	}
	s.removeLate(capacity-room, blocked)
}

// apportion places capacity an instance at a time, and returns the total for
// each placement, in order of first use.
func (s *Step) apportion(want, one int, l *layout) (order []Offering, units map[Offering]int) {
	units = map[Offering]int{}
	for ; want > 0; want -= one {
		o, ok := s.place(l, trusted)
		if !ok || !s.available(o) {
			o, ok = s.place(l, lastResort)
		}
		if !ok {
			break
		}
		o = s.spread(l, o)
		if units[o] == 0 {
			order = append(order, o)
		}
		units[o] += min(one, want)
		l.add(o, one)
	}
	return order, units
}

// baseLaunched reports whether the on-demand base exists.
func (s *Step) baseLaunched() bool { return s.onDemand() >= s.Rules.base(s.Head.Desired) }

// onDemand returns the kept capacity that is on-demand.
func (x *Index) onDemand() (units int) {
	for o, n := range x.keptBy {
		if o.Market == backend.OnDemand {
			units += n
		}
	}
	return units
}
