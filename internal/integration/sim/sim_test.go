package sim_test

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/internal/testenv"
)

var (
	seedCount   = flag.Int("sim.seeds", 0, "how many seeds to run, in place of the quick set")
	firstSeed   = flag.Uint64("sim.from", 1, "the first of those seeds")
	oneSeed     = flag.Uint64("sim.seed", 0, "run only this seed, and log its whole trace")
	exhaustive  = flag.Bool("sim.exhaustive", false, "crash at every point on a shared store too")
	onlyLasting = flag.String("sim.lasting", "", "give every seed the lasting fault of this name")
	onlyPromise = flag.Int("sim.promise", 0, "check only this promise")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // A run makes much garbage, and keeps little.
	m.Run()
}

// size picks a size for the long tests, or for the quick set.
func size(long, quick int) int {
	if testenv.IsLong() {
		return long
	}
	return quick
}

// spread calls try with 0 to n-1, on all processors.
func spread(t *testing.T, n int, try func(t *testing.T, i int)) {
	t.Run("on", func(t *testing.T) {
		workers := runtime.GOMAXPROCS(0)
		for w := range workers {
			t.Run(fmt.Sprint("processor", w), func(t *testing.T) {
				t.Parallel()
				for i := w; i < n; i += workers {
					try(t, i)
				}
			})
		}
	})
}

// verdict fails the test if the run broke a promise. A failed test cannot
// start another simulation, so each gets a subtest.
func verdict(t *testing.T, name string, s *sim) {
	if s.failure == "" {
		return
	}
	t.Run(name, func(t *testing.T) {
		lines := s.trace()
		t.Errorf("%s: %s\n%+v\n%s", name, s.failure, s.plan, strings.Join(lines[max(0, len(lines)-60):], "\n"))
	})
}

func TestSeedsKeepThePromises(t *testing.T) {
	if *oneSeed != 0 {
		s := simulate(t, randomPlan(*oneSeed))
		t.Log("\n" + strings.Join(s.trace(), "\n"))
		verdict(t, fmt.Sprint("seed ", *oneSeed), s)
		return
	}
	n := *seedCount
	if n == 0 {
		n = size(200, 20)
	}
	spread(t, n, func(t *testing.T, i int) {
		seed := *firstSeed + uint64(i)
		verdict(t, fmt.Sprint("seed ", seed), simulate(t, randomPlan(seed)))
	})
}

func TestASeedRepeatsExactly(t *testing.T) {
	spread(t, max(*seedCount, size(8, 2)), func(t *testing.T, i int) {
		p := randomPlan(*firstSeed + uint64(i))
		first, second := simulate(t, p).trace(), simulate(t, p).trace()
		for line := range min(len(first), len(second)) {
			require.Equal(t, first[line], second[line], "seed %d, line %d", p.seed, line)
		}
		require.Len(t, second, len(first), "seed %d", p.seed)
	})
}

// A point is the moment before or after a write to the store or a call to a
// backend. Each run repeats one faultless scenario, and crashes at one point.
func TestCrashAtEveryPoint(t *testing.T) {
	for _, replicas := range []int{1, 2} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			scenario := fixedPlan(replicas)
			whole := simulate(t, scenario)
			verdict(t, "no crash", whole)
			for _, kind := range []string{"write", "launch", "list", "terminate", "execute", "resume", "call", "forget", "inventory", "samples", "set-capacity"} {
				require.Positive(t, whole.stormPoints[kind], "the scenario has no %s", kind)
			}

			points, stride := 0, size(1, 29)
			for _, n := range whole.stormPoints {
				points += n
			}
			if *exhaustive {
				stride = 1
			} else if replicas > 1 {
				stride = size(23, 251)
			}
			t.Logf("crashing at 1 in %d of %d points: %v", stride, points, whole.stormPoints)
			spread(t, (points+stride-1)/stride, func(t *testing.T, i int) {
				p := scenario
				p.crashAt = 1 + i*stride
				s := simulate(t, p)
				verdict(t, fmt.Sprint("point ", p.crashAt), s)
				require.Equal(t, 1, s.crashes, "point %d", p.crashAt)
			})
		})
	}
}
