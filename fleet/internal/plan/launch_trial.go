package plan

import (
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// The longest times between trials that nothing is waiting for. A trial of spot
// capacity that keeps being reclaimed may cost a session, so it always waits so long.
const longestTrialPause, reclaimedTrialPause = 20 * time.Minute, 30 * time.Minute

// trialPause returns the pause after the offering's latest trial began.
func (s *Step) trialPause(b *Backoff) Timer {
	if b.reclaimed() {
		return s.after(reclaimedTrialPause)
	}
	return s.after(min(urgentBackoff<<min(2*max(b.Trials-1, 0), 8), longestTrialPause))
}

// markets returns those that the group launches in. Fallback adds on-demand for a
// group that uses it only when there is no spot.
func (s *Step) markets(fallback bool) (markets []backend.Market) {
	r := s.Rules
	if r.SpotPercent < 100 || r.OnDemandBase > 0 || fallback && r.SpotFallback {
		markets = append(markets, backend.OnDemand)
	}
	if r.SpotPercent > 0 {
		markets = append(markets, backend.Spot)
	}
	return markets
}

// dueTrials returns the failing offerings in which to launch one instance now,
// at most one in a zone. Launching means that the group wants capacity, and
// blocked that it has nowhere else to get it.
func (s *Step) dueTrials(l *layout, launching, blocked bool) (trials []Offering) {
	if len(s.backoffs) == 0 {
		return nil
	}
	for _, zone := range s.zones() {
		if !s.mayStartTrial(zone.Name, blocked) {
			continue
		}
		var best *Backoff
		for _, market := range s.markets(blocked) {
			for _, c := range s.rank(s.recipe(), zone.Name, market) {
				b := s.backoff(Offering{zone.Name, market, c.Type})
				if !blocked && s.standing(b.Offering) == trusted {
					break // The types that follow are worse than one that works.
				}
				wanted := launching || s.wouldMoveTo(l, b.Offering)
				if wanted && s.failing(b.Offering) && !b.Waiting && (best == nil || b.Trials < best.Trials) {
					best = &b
				}
			}
		}
		if best != nil {
			trials = append(trials, best.Offering)
		}
	}
	return trials
}

// mayStartTrial reports whether a zone's last trial is out of the way. A blocked
// group does not wait for a late one, nor for any while sessions wait.
func (s *Step) mayStartTrial(zone string, blocked bool) bool {
	urgent := blocked && s.Wanted()
	for _, b := range s.backoffs {
		if b.Zone == zone && b.Failing && (b.Waiting || b.Candidate != "" && !urgent) {
			return false
		}
	}
	for _, open := range s.open {
		if open.Trial && open.Zone == zone {
			return false
		}
	}
	for _, m := range s.trials {
		if m.Zone == zone && !urgent && (!blocked || !m.Late) {
			return false
		}
	}
	return true
}

// wouldMoveTo reports whether rebalancing would use an offering if it worked.
func (s *Step) wouldMoveTo(l *layout, o Offering) bool {
	if len(s.classes) == 0 || s.available(o) {
		return false
	}
	if l.markets[o.Market] < s.marketShare(o.Market) {
		return s.enabled(forMarket)
	}
	least, _ := s.recipe().weights()
	for zone, units := range l.zones {
		if units > 0 && s.crowding(l, zone)-l.zones[o.Zone] > least {
			return s.enabled(forZone)
		}
	}
	return false
}

// openTrial launches one instance of a failing offering, and starts its pause.
func (s *Step) openTrial(o Offering, warm bool, recipe Recipe) {
	b := s.backoff(o)
	if !b.Failing {
		b.Reason, b.Updated = "other types are failing in this zone", b.Since
	}
	b.Trials++
	b.Failing, b.Waiting, b.Timer = true, true, s.trialPause(&b)
	s.putBackoff(b)
	zone, _ := s.Rules.zone(o.Zone)
	s.openLaunch(Launch{Warm: warm, Trial: true, Cause: "a trial, because " + b.Reason}, zone, o.Market, recipe, recipe[0].Weight)
}

// uncounted returns the kept or launching capacity that is on trial.
func (x *Index) uncounted() int {
	units := x.trialUnits
	for _, l := range x.open {
		if l.Trial && !l.Warm {
			units += l.outstanding()
		}
	}
	return units
}
