package main

import (
	"context"
	"time"
)

// figures sums up a run. The package comment defines them.
type figures struct {
	jobs                     int
	goodput, wasted, atQuota float64
	recovery                 time.Duration
}

func (f figures) meetsTargets() bool {
	return f.goodput >= leastGoodput && f.wasted <= mostWasted && f.recovery <= slowestRecovery
}

func measure(ctx context.Context, s scenario, seed uint64) (f figures, err error) {
	r, err := play(ctx, s, seed)
	if err != nil {
		return f, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, end := range r.finished {
		if s.counts(end) {
			f.jobs++
		}
	}
	wasted := r.refused
	for _, m := range r.machines {
		if !m.finishedJob {
			wasted = append(wasted, m.launched)
		}
	}
	f.goodput = 100 * float64(f.jobs) / float64(s.ideal(seed))
	f.wasted, f.atQuota = s.perHour(wasted)/float64(max(s.broken, 1)), s.perHour(r.atQuota)
	f.recovery = r.recovery(s.faultEnd())
	return f, nil
}

// perHour returns the rate of some events once the fault has settled.
func (s scenario) perHour(events []time.Duration) float64 {
	from, count := faultStart+settling, 0
	for _, at := range events {
		if at >= from && at < s.faultEnd() {
			count++
		}
	}
	return float64(count) / (s.faultEnd() - from).Hours()
}

// recovery returns how long after a time every slot first held a machine that
// went on to finish a job, with the boot of the last one.
func (r *record) recovery(from time.Duration) time.Duration {
	for after := time.Duration(0); after < settling; after += time.Second {
		at, working := from+after, 0
		for _, m := range r.machines {
			if m.finishedJob && m.launched <= at && (m.ended == 0 || m.ended > at) {
				working++
			}
		}
		if working >= slots && after == 0 {
			return 0
		} else if working >= slots {
			return after + bootTime
		}
	}
	return settling
}
