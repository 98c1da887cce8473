package sim_test

import (
	"math/rand/v2"
	"time"
)

// plan is everything that is chosen before a run.
type plan struct {
	seed     uint64
	replicas int
	shared   bool
	// swapped gives the pool's association the plain executor and the others
	// the resumable one, in place of the reverse.
	swapped bool
	// watched has the store, the provider and the fixed nodes watched, in place of polled.
	watched  bool
	warmPool bool
	// budgeted has the pool and the web group share a budget.
	budgeted  bool
	staleness time.Duration
	// broken adds a group that can never launch, and a node that is never online.
	broken bool
	// allSteps gives every edition of the patch a step of each kind.
	allSteps bool

	storm time.Duration
	// haste divides the callers' pauses.
	haste time.Duration
	// faults names those that may strike, and chance is that of one in each step.
	faults []string
	chance float64
	// siege is for how long two faults last after the storm, if at all.
	siege time.Duration
	// running has each manager's Run do the work, in place of Reconcile.
	running bool
	// crashAt, if not zero, is the point at which a replica crashes.
	crashAt int
}

// randomPlan allows each seed only some of the faults, so that the rarer
// meetings of two or three are not drowned by all the others.
func randomPlan(seed uint64) plan {
	r := dice{rand.New(rand.NewPCG(seed, 0))}
	p := plan{
		seed: seed, replicas: 1, shared: r.oneIn(2), swapped: r.oneIn(2), watched: r.oneIn(2),
		warmPool: r.oneIn(4), budgeted: r.oneIn(3), broken: r.oneIn(3), staleness: pick(r, 0, 0, 10*time.Second),
		storm: 5 * time.Minute, haste: 1, chance: pick(r, 0.15, 0.3, 0.6),
	}
	if p.shared {
		p.replicas = pick(r, 1, 2, 2, 3)
	}
	switch r.IntN(60) {
	case 0, 1:
		p.siege = pick(r, time.Hour, time.Hour, 3*time.Hour)
	case 2:
		p.running = true
	}
	if *onlyLasting != "" {
		p.siege, p.running = time.Hour, false
	}
	share := pick(r, 2, 3, 6)
	for _, f := range faults {
		if r.oneIn(share) || f.name == "crash" && r.oneIn(2) {
			p.faults = append(p.faults, f.name)
		}
	}
	return p
}

// fixedPlan is a short, busy scenario without faults.
func fixedPlan(replicas int) plan {
	return plan{seed: 1, replicas: replicas, shared: replicas > 1, watched: true, allSteps: true, storm: 70 * time.Second, haste: 2}
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// seconds returns from low to high seconds.
func (d dice) seconds(low, high int) time.Duration {
	return time.Duration(low+d.IntN(high-low+1)) * time.Second
}

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }
