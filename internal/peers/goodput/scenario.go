package main

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

const (
	slots      = 24
	bootTime   = time.Minute
	faultStart = 30 * time.Minute
	// settling is left out of the waste after a fault starts, and is added to the
	// jobs after it ends.
	settling = 15 * time.Minute
)

var (
	zones = []string{"a", "b", "c"}
	types = []string{"first", "second"}
)

// scenario is what is wrong for a while.
type scenario struct {
	name   string
	faults []memory.Fault
	// hookFails lists the zones in which the launch hook fails.
	hookFails []string
	// quota, unless zero, caps the running instances. The slots are divided among
	// pools, which is 1 by default.
	quota, pools int
	// broken counts the zones and types that are affected. Where there is no
	// capacity at all, each type in each zone and market has to be asked for.
	broken int
	// outage means that no launch works.
	outage bool
}

func (s scenario) faultEnd() time.Duration {
	if s.outage {
		return faultStart + time.Hour
	}
	return faultStart + 2*time.Hour
}

func (s scenario) and(other scenario) scenario {
	return scenario{
		name: s.name + " + " + other.name, faults: slices.Concat(s.faults, other.faults), hookFails: slices.Concat(s.hookFails, other.hookFails),
		quota: cmp.Or(s.quota, other.quota), pools: max(s.pools, other.pools), broken: s.broken + other.broken, outage: s.outage || other.outage,
	}
}

// scenarios returns each fault alone, and then random pairs of those that
// together leave somewhere to launch.
func scenarios(seed uint64, pairs int) []scenario {
	one := func(name string, fault memory.Fault) scenario {
		return scenario{name: name, faults: []memory.Fault{fault}, broken: 1}
	}
	reclaimed := memory.ReclaimAfter(time.Minute, 2*time.Minute).Market(backend.Spot)
	partial := []scenario{
		one("zone has no capacity", memory.NoCapacity().In("a")),
		one("zone never boots", memory.NeverBoot().In("b")),
		one("zone powers off", memory.PowerOffAfter(20*time.Second).In("c")),
		{name: "zone fails its hook", hookFails: zones[:1], broken: 1},
		one("type has no capacity", memory.NoCapacity().On(types[0])),
		one("type never boots", memory.NeverBoot().On(types[0])),
		one("spot type is reclaimed", reclaimed.On(types[0])),
		{name: "all spot is reclaimed", faults: []memory.Fault{reclaimed}, broken: len(types)},
		{name: "quota one short", quota: slots - 1},
		{name: "two pools share a quota", quota: slots * 2 / 3, pools: 2},
	}
	all := append(slices.Clone(partial),
		scenario{name: "no capacity anywhere", faults: []memory.Fault{memory.NoCapacity()}, broken: 2 * len(zones) * len(types), outage: true},
		scenario{name: "nothing boots", faults: []memory.Fault{memory.NeverBoot()}, broken: len(zones), outage: true},
		scenario{name: "every hook fails", hookFails: zones, broken: len(zones), outage: true},
	)
	var both []scenario
	for i, a := range partial {
		for _, b := range partial[i+1:] {
			if a.quota == 0 || b.quota == 0 {
				both = append(both, a.and(b))
			}
		}
	}
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(both), func(i, j int) { both[i], both[j] = both[j], both[i] })
	return append(all, both[:min(max(pairs, 0), len(both))]...)
}

// jobLengths returns the length of each job in turn.
func jobLengths(seed uint64) func() time.Duration {
	random := rand.New(rand.NewPCG(seed, 1))
	return func() time.Duration { return time.Duration(12+random.IntN(37)) * 10 * time.Second }
}

// counts reports whether a job that ends at a time counts towards the goodput.
func (s scenario) counts(end time.Duration) bool {
	return end >= faultStart && end < s.faultEnd()+settling
}

// ideal returns the jobs that a manager which knew the fault would get done.
func (s scenario) ideal(seed uint64) (jobs int) {
	next, free := jobLengths(seed), make([]time.Duration, slots)
	for {
		now := slices.Min(free)
		if now >= s.faultEnd()+settling {
			return jobs
		}
		slot, running := slices.Index(free, now), 0
		for _, at := range free {
			if at > now && at != s.faultEnd() {
				running++
			}
		}
		if now >= faultStart && now < s.faultEnd() && (s.outage || s.quota > 0 && running >= s.quota) {
			free[slot] = s.faultEnd()
			continue
		}
		free[slot] = now + bootTime + next()
		if free[slot] == s.faultEnd() { // That time marks a slot that waits for the fault to end.
			free[slot]++
		}
		if s.counts(free[slot]) {
			jobs++
		}
	}
}
