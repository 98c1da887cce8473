package main

import (
	"fmt"
	"io"
	"math"
	"text/tabwriter"

	"github.com/fleetkit/fleetkit/scaling"
)

// row sets our policy beside the baselines, at the share that it left unserved.
type row struct {
	scenario
	ours, best, tracking point
	// winner names the baseline that wasted least.
	winner string
}

func compare(scenarios []scenario, peers []baseline, goal float64) ([]row, error) {
	rows := make([]row, len(scenarios))
	for i, s := range scenarios {
		ours, err := play(scaling.ServiceLevel{Served: goal}, 1, s.trace, s.bootTime())
		if err != nil {
			return nil, err
		}
		r := row{scenario: s, ours: ours}
		r.tracking, _ = s.best(peers, "tracking", ours.unserved)
		r.best, r.winner = s.best(peers, "", ours.unserved)
		rows[i] = r
	}
	return rows, nil
}

// best returns the least wasteful baseline of the given name, or of any if it is empty.
func (s scenario) best(peers []baseline, name string, unserved float64) (best point, winner string) {
	best = point{unserved, math.Inf(1), math.NaN()}
	for i, peer := range peers {
		if p := s.frontiers[i].at(unserved); (name == "" || peer.name == name) && p.waste < best.waste {
			best, winner = p, peer.name
		}
	}
	return best, winner
}

// bill is all capacity paid for, as a percentage of demand.
func (p point) bill() float64 { return 100 - p.unserved + p.waste }

func report(out io.Writer, rows []row, goal float64) error {
	fmt.Fprintf(out, "\nGoal %g%%\n", goal)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "trace\tboot\tunserved%\twaste%\tbest\twaste/best\twaste/tracking\tbill/best\tbill/tracking\tlaunches/day\tbest's\ttracking's\t")
	held, worst := 0, 0.0
	for _, r := range rows {
		fmt.Fprintf(table, "%s\t%gm\t%.3f\t%.1f\t%s\t%.2f\t%.2f\t%.2f\t%.2f\t%.0f\t%.0f\t%.0f\t\n",
			r.name, r.boot, r.ours.unserved, r.ours.waste, r.winner,
			r.ours.waste/r.best.waste, r.ours.waste/r.tracking.waste,
			r.ours.bill()/r.best.bill(), r.ours.bill()/r.tracking.bill(),
			r.ours.launches, r.best.launches, r.tracking.launches)
		if r.ours.unserved <= 1.5*(100-goal) {
			held++
		}
		worst = max(worst, r.ours.waste/r.best.waste)
	}
	fmt.Fprintf(table, "geometric mean\t\t\t\t\t%.3f\t%.3f\t%.3f\t%.3f\t%.0f\t%.0f\t%.0f\t\n",
		mean(rows, func(r row) float64 { return r.ours.waste / r.best.waste }),
		mean(rows, func(r row) float64 { return r.ours.waste / r.tracking.waste }),
		mean(rows, func(r row) float64 { return r.ours.bill() / r.best.bill() }),
		mean(rows, func(r row) float64 { return r.ours.bill() / r.tracking.bill() }),
		mean(rows, func(r row) float64 { return r.ours.launches }),
		mean(rows, func(r row) float64 { return r.best.launches }),
		mean(rows, func(r row) float64 { return r.tracking.launches }))
	fmt.Fprintf(table, "Worst case %.2f. Unserved demand is within 1.5 times the goal's in %d of %d cases.\n", worst, held, len(rows))
	return table.Flush()
}

// mean is geometric. It leaves out cases with no ratio, such as those in which
// a baseline cannot serve as much at any setting.
func mean(rows []row, of func(row) float64) float64 {
	var sum, n float64
	for _, r := range rows {
		if x := of(r); x > 0 && !math.IsInf(x, 0) {
			sum, n = sum+math.Log(x), n+1
		}
	}
	return math.Exp(sum / n)
}
