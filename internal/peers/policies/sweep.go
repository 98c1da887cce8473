package main

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

// baseline is one variant of an algorithm with one minimum capacity,
// at every setting that is tried.
type baseline struct {
	name     string
	minimum  int
	settings []scaling.Policy
}

// baselines returns the sweeps, those of one algorithm together. Minimums and
// fixed buffers grow with the scale of the traces.
func baselines(scale float64) (all []baseline) {
	var tracking, hpa, kpaShort, kpaLong, share, fixed []scaling.Policy
	for percent := 2; percent <= 120; percent++ {
		if percent < 50 && percent%2 == 1 {
			continue
		}
		target := float64(percent) / 100
		hpa = append(hpa, HPA{target})
		kpaShort, kpaLong = append(kpaShort, Knative{target, 1}), append(kpaLong, Knative{target, 6})
		if percent < 100 {
			tracking = append(tracking, scaling.Tracking{Target: float64(percent), OutCooldown: scaling.NoCooldown})
			share = append(share, Agones{Share: 1 - target})
		}
	}
	const sizes = 60
	for i := range sizes {
		size := math.Pow(max(2000*scale, sizes), float64(i)/(sizes-1))
		fixed = append(fixed, Agones{Size: int(math.Round(size))})
	}
	variants := []baseline{
		{name: "tracking", settings: tracking}, {name: "hpa", settings: hpa},
		{name: "kpa", settings: kpaShort}, {name: "kpa", settings: kpaLong},
		{name: "buffer", settings: share}, {name: "buffer", settings: slices.Compact(fixed)},
	}
	for _, b := range variants {
		for _, b.minimum = range slices.Compact([]int{1, ceil(25 * scale), ceil(100 * scale)}) {
			all = append(all, b)
		}
	}
	return all
}

// point is the outcome of one replay.
type point struct{ unserved, waste, launches float64 }

func play(policy scaling.Policy, minimum int, trace replay.Trace, boot time.Duration) (point, error) {
	spec := scaling.Spec{Min: minimum, Max: 1e7, Policies: []scaling.Policy{policy}}
	result, err := replay.Run(spec, trace, replay.Options{Boot: boot})
	if err != nil {
		return point{}, err
	}
	return point{result.Unserved, result.Waste, result.LaunchesPerDay}, nil
}

// frontier holds the outcomes that no other beats on both unserved demand and
// waste, by rising unserved demand.
type frontier []point

// sweep plays every setting.
func (b baseline) sweep(trace replay.Trace, boot time.Duration) (frontier, error) {
	points := make([]point, len(b.settings))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range points {
		group.Go(func() (err error) {
			points[i], err = play(b.settings[i], b.minimum, trace, boot)
			return err
		})
	}
	err := group.Wait()
	return frontierOf(points), err
}

func frontierOf(points []point) (f frontier) {
	slices.SortFunc(points, func(a, b point) int {
		return cmp.Or(cmp.Compare(a.unserved, b.unserved), cmp.Compare(a.waste, b.waste))
	})
	for _, p := range points {
		if len(f) == 0 || p.waste < f[len(f)-1].waste {
			f = append(f, p)
		}
	}
	return f
}

// at interpolates against the logarithm of the unserved share. Waste is
// infinite if no setting serves so much.
func (f frontier) at(unserved float64) point {
	const none = 1e-4 // stands in for zero
	i := slices.IndexFunc(f, func(p point) bool { return p.unserved > unserved })
	switch i {
	case -1:
		return f[len(f)-1]
	case 0:
		return point{unserved, math.Inf(1), math.NaN()}
	}
	a, b := f[i-1], f[i]
	part := math.Log((unserved+none)/(a.unserved+none)) / math.Log((b.unserved+none)/(a.unserved+none))
	return point{unserved, a.waste + part*(b.waste-a.waste), a.launches + part*(b.launches-a.launches)}
}
