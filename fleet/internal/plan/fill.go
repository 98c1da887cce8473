package plan

import (
	"cmp"

	"github.com/fleetkit/fleetkit/backend"
)

const (
	// maxBatch is the most instances that one step asks for.
	maxBatch = 1000
	// maxLaunch is more capacity than any request needs.
	maxLaunch = 1 << 30
)

// flight sums the launches that have not been settled.
type flight struct {
	service, warm int // units launched in the background
	instances     int // at most, by any launch
	background    int // launches
	untried       int // of those, the ones with no answer of any kind yet
}

func (x *Index) inFlight() (f flight) {
	for _, l := range x.open {
		f.instances += ceilDiv(l.outstanding(), l.Request.Types[0].Weight)
		if l.Call != "" {
			continue
		}
		f.background++
		if l.Problem == "" {
			f.untried++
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
	if s.shortfall() <= 0 || !s.Head.Allows(ProcessLaunch) {
		return
	}
	cause := cmp.Or(s.Head.Cause, "the group is below its desired capacity")
	if s.RetiringIdle+s.RetiringBusy+s.Departing > 0 {
		cause = "an instance is being replaced"
	}
	want := func() int { return min(s.shortfall(), s.ceilingRoom()) }
	for want() > 0 && s.promote(cause) {
	}
	// Warm members that are being stopped, or have no IDs yet, are promoted next.
	s.launch(want()-s.WarmStopping-s.inFlight().warm, s.layout(), false, cause)
}

// launch opens background launches for some capacity, spread over a layout.
func (s *Step) launch(want int, l *layout, forWarmPool bool, cause string) {
	least, most := s.recipe().weights()
	want = min(want, s.capRoom(), maxBatch*least)
	// Any launch of mixed weights may overshoot, so they go one at a time.
	single := least != most
	if want <= 0 || s.Throttled || single && s.inFlight().untried > 0 {
		return
	}
	if s.probing() {
		if !s.probeDue() {
			return
		}
		want = least
	}
	if s.Offers == nil && s.Rules.NeedsOffers() {
		s.work.NeedOffers = true
		return
	}
	order, units := s.apportion(want, least, l)
	for _, o := range order {
		if !s.available(o) || o.Market == backend.Spot && !s.baseLaunched() {
			continue
		}
		zone, _ := s.Rules.zone(o.Zone)
		s.openLaunch(Launch{Warm: forWarmPool, Cause: cause}, zone, o.Market, s.usable(o), units[o])
		if single {
			return
		}
	}
}

// apportion places capacity an instance at a time, and returns the total for
// each placement, in order of first use.
func (s *Step) apportion(want, one int, l *layout) (order []Offering, units map[Offering]int) {
	units = map[Offering]int{}
	for ; want > 0; want -= one {
		o, ok := s.place(l)
		if !ok {
			break
		}
		if o = s.spread(l, o); units[o] == 0 {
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
