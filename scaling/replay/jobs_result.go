package replay

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"
)

// JobResult is what a replay of jobs did. Its figures leave out the learning
// period, and end when the last job starts, but count each job's time in full.
type JobResult struct {
	// Timeline has an entry for each second in which a job or an instance began
	// or ended, until every job has started.
	Timeline []Second
	// Waits has an entry for each job that started, in order of arrival.
	Waits []Wait
	// Learning is how much of the start the figures leave out.
	Learning time.Duration

	// Jobs counts those that arrived, and NeverStarted those of them that were
	// still waiting 8 days after all else had ended.
	Jobs, NeverStarted int
	// Late is the percentage of jobs that waited longer than Within, or never started.
	Late   float64
	Within time.Duration
	// These are of the jobs that started.
	MedianWait, P95Wait, LongestWait time.Duration
	// Waste is idle and booting time, as a percentage of busy time, or zero if
	// there was none of that.
	Waste float64
	// InstanceHours is the time paid for, and Cost its price.
	InstanceHours, Cost float64
	// Launches counts the instances asked for, those cancelled in boot included.
	Launches int
}

// Second is the pool at the end of one second, in sessions.
type Second struct {
	Time                         time.Time
	Busy, Waiting, Idle, Booting int
}

// Wait is how long one job waited.
type Wait struct {
	Asked  time.Time
	Length time.Duration
}

const defaultWithin = 10 * time.Second

func (p *jobPlayer) summarize() *JobResult {
	r := &JobResult{
		Timeline: p.timeline, Learning: time.Duration(p.learning) * time.Second,
		Within:   cmp.Or(p.opts.Within, p.pool.status.Rule.Within, defaultWithin),
		Launches: p.pool.launches - p.launchedBefore,
	}
	var counted []time.Duration
	var busy, wasted float64
	for i, job := range p.pool.jobs {
		if job.arrival >= p.learning {
			r.Jobs++
		}
		if i >= p.pool.started {
			continue
		}
		wait := time.Duration(job.began-job.arrival) * time.Second
		r.Waits = append(r.Waits, Wait{p.pool.time(job.arrival), wait})
		busy += float64(max(0, job.began+job.length-max(job.began, p.learning)))
		if job.arrival >= p.learning {
			counted = append(counted, wait)
		}
	}
	slices.Sort(counted)
	inTime, _ := slices.BinarySearch(counted, r.Within+1)
	r.NeverStarted, r.Late = r.Jobs-len(counted), 100*float64(r.Jobs-inTime)/float64(r.Jobs)
	r.MedianWait, r.P95Wait, r.LongestWait = percentile(counted, 50), percentile(counted, 95), percentile(counted, 100)

	from := p.pool.time(p.learning)
	for i, next := range p.timeline[1:] {
		s := p.timeline[i]
		span := min(next.Time.Sub(s.Time), next.Time.Sub(from))
		wasted += max(span, 0).Seconds() * float64(s.Idle+s.Booting)
	}
	if busy > 0 {
		r.Waste = 100 * wasted / busy
	}
	r.InstanceHours = (busy + wasted) / float64(p.opts.slots()) / 3600
	r.Cost = r.InstanceHours * p.opts.Price
	return r
}

// percentile returns the least wait that the given percentage of waits do not exceed.
func percentile(sorted []time.Duration, percent int) time.Duration {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[(len(sorted)*percent+99)/100-1]
}

// WriteTimeline writes CSV with a header and a row for each entry of Timeline:
// time,busy,waiting,idle,booting.
func (r *JobResult) WriteTimeline(w io.Writer) error {
	out := bufio.NewWriter(w)
	_, _ = out.WriteString("time,busy,waiting,idle,booting\n") // Flush reports any error
	for _, s := range r.Timeline {
		_, _ = fmt.Fprintf(out, "%s,%d,%d,%d,%d\n", s.Time.Format(time.RFC3339), s.Busy, s.Waiting, s.Idle, s.Booting)
	}
	return out.Flush()
}
