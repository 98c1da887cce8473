// Command goodput measures how much work a pool gets done while part of its
// provider is broken, in simulated time.
//
//	go run ./goodput               # every fault, and 10 random pairs
//	go run ./goodput -seed 2 zone  # other jobs and pairs, for the names that contain "zone"
//
// The pool has 24 single-use instances in three zones, of two spot types with
// on-demand to fall back on, and a queue that never empties. Instances boot in a
// minute, and jobs take 2 to 8. A fault lasts 2 hours, or 1 if it stops every launch.
//
// For each scenario it prints:
//
//   - goodput: the jobs done from the fault's start until 15 minutes after its
//     end, as a share of what a manager that knew the fault would do. That one is a
//     model, not this library: it never launches what would fail, loses no job,
//     and fills every slot the moment that it can.
//   - wasted: the machines that finished no job and the requests that were
//     refused, an hour for each broken zone or type, after the first 15 minutes.
//     Refusals at a quota, which cost only a call, are shown apart.
//   - recovery: how long after the fault's end every slot had a working instance.
//
// The exit status is 1 if a figure misses its target, and 2 for bad arguments.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"
)

// The targets.
const (
	leastGoodput, leastMedian = 90.0, 97.0
	mostWasted                = 30.0
	slowestRecovery           = 5 * time.Minute
)

func main() {
	log.SetFlags(0)
	seed := flag.Uint64("seed", 1, "chooses the jobs' lengths and the pairs")
	pairs := flag.Int("pairs", 10, "how many random pairs of faults to add")
	flag.Parse()
	chosen := slices.DeleteFunc(scenarios(*seed, *pairs), func(s scenario) bool { return !strings.Contains(s.name, flag.Arg(0)) })
	if len(chosen) == 0 {
		log.Printf("no scenario's name contains %q", flag.Arg(0))
		os.Exit(2)
	}
	if err := report(chosen, *seed); err != nil {
		log.Fatal(err)
	}
}

func report(chosen []scenario, seed uint64) error {
	fmt.Printf("%-50s %5s %8s %9s %11s %9s\n", "scenario", "jobs", "goodput", "wasted/h", "at quota/h", "recovery")
	var (
		goodputs []float64
		missed   int
	)
	verdict := func(met bool) string {
		if met {
			return "ok"
		}
		missed++
		return "MISSED"
	}
	for _, s := range chosen {
		f, err := measure(context.Background(), s, seed)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		goodputs = append(goodputs, f.goodput)
		fmt.Printf("%-50s %5d %7.1f%% %9.1f %11.0f %9v  %s\n",
			s.name, f.jobs, f.goodput, f.wasted, f.atQuota, f.recovery.Round(time.Second), verdict(f.meetsTargets()))
	}
	slices.Sort(goodputs)
	median := (goodputs[len(goodputs)/2] + goodputs[(len(goodputs)-1)/2]) / 2
	fmt.Printf("%-56s %7.1f%% %31s  %s\n", "median", median, "", verdict(median >= leastMedian))
	if missed == 0 {
		return nil
	}
	return fmt.Errorf("%d rows miss their targets", missed)
}
