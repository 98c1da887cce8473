package plan

import "slices"

// standing says whether the evidence allows an offering to be launched.
type standing int

const (
	// trusted has nothing against it.
	trusted standing = iota
	// lastResort is launched only if nothing is trusted: a spot type that keeps
	// being reclaimed, or one that was refused before our terminations made room.
	lastResort
	// avoided is launched only as a trial, if at all.
	avoided
)

func (s *Step) standing(o Offering) standing {
	b := s.backoffs[o]
	switch failing := s.failing(o); {
	case !failing && (b == nil || !b.Waiting):
		return trusted
	case b == nil, failing && !b.reclaimed():
		return avoided
	case !b.Waiting, s.QuotaLevel < b.QuotaLevel, failing && b.Count == 0:
		return lastResort
	default:
		return avoided
	}
}

// failing reports whether an offering needs a trial. One that has not been used
// is judged by its zone, so that a bad image is not launched in full on each type.
func (x *Index) failing(o Offering) bool {
	if b := x.backoffs[o]; b != nil {
		return b.Failing
	}
	return x.zoneFailing(o.Zone) && x.keptBy[o] == 0
}

func (x *Index) zoneFailing(zone string) bool { return x.failingIn[zone] >= 2 }

// availableAs reports whether any type in a zone and market has at least the
// given standing.
func (s *Step) availableAs(o Offering, least standing) bool {
	return len(s.backoffs) == 0 ||
		slices.ContainsFunc(s.recipe(), func(c Choice) bool { return s.standing(Offering{o.Zone, o.Market, c.Type}) <= least })
}

func (s *Step) available(o Offering) bool { return s.availableAs(o, trusted) }

// recentlyFailed reports whether every type has lately failed in a zone and market.
func (s *Step) recentlyFailed(o Offering) bool {
	return !slices.ContainsFunc(s.recipe(), func(c Choice) bool {
		b := s.backoffs[Offering{o.Zone, o.Market, c.Type}]
		return b == nil || b.Count+b.Failures == 0 && !b.Failing
	})
}

// usable returns the types to ask for in a placement, best first: those that are
// trusted, or else those of last resort.
func (s *Step) usable(o Offering) Recipe {
	least := trusted
	if !s.available(o) {
		least = lastResort
	}
	return slices.DeleteFunc(slices.Clone(s.rank(s.recipe(), o.Zone, o.Market)), func(c Choice) bool {
		return s.standing(Offering{o.Zone, o.Market, c.Type}) > least || o.Type != "" && c.Type != o.Type
	})
}

// mayPromote reports whether a warm member may be taken into service. Where
// instances are failing they go one at a time, between pauses.
func (s *Step) mayPromote(m *Member) bool {
	b := s.backoff(s.offeringOf(m))
	return s.usesZone(m.Zone) && !b.Waiting && (!b.Failing || s.Arriving == s.trialUnits)
}

// Probing reports whether every offering that the group can use is failing.
func (s *Step) Probing() bool {
	for _, zone := range s.zones() {
		for _, market := range s.markets(true) {
			if slices.ContainsFunc(s.recipe(), func(c Choice) bool { return !s.failing(Offering{zone.Name, market, c.Type}) }) {
				return false
			}
		}
	}
	return len(s.backoffs) > 0
}

// quotaWait returns the quota level below which a refused offering could be
// tried early, or zero.
func (s *Step) quotaWait() (level int) {
	for _, b := range s.backoffs {
		if b.Waiting && b.QuotaLevel <= s.QuotaLevel && (!b.Failing || b.reclaimed()) {
			level = max(level, b.QuotaLevel)
		}
	}
	return level
}
