package replay

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/scaling"
)

// Job is one recorded session.
type Job struct {
	// Start is when it asked for a slot.
	Start time.Time
	// Length is how long it held one, up to a year. It is rounded up to whole
	// seconds, and to at least one.
	Length time.Duration
}

const (
	maxJobLength = 366 * day
	// maxStall is how long after the last job arrived or started a replay waits
	// for another to start. It covers a weekly schedule.
	maxStall = 8 * day
)

// RunJobs plays jobs, in any order, against the spec, which needs no Resource.
// Its policies and alarms may read only the pool's own metrics. DryRun is
// ignored. The same input gives the same result.
func RunJobs(spec scaling.Spec, jobs []Job, opts Options) (*JobResult, error) {
	p, err := playJobs(spec, jobs, opts)
	if err != nil {
		return nil, err
	}
	return p.summarize(), nil
}

// Prime replaces what a resource's policies have learned with what they learn
// from playing recorded jobs. Set Boot, SingleUse and SessionsPerInstance in opts
// to match the pool. Call it once, not at every start: it discards what was
// learned live.
func Prime(ctx context.Context, scaler *scaling.Scaler, resource string, jobs []Job, opts Options) error {
	status, err := scaler.Get(ctx, resource)
	if err != nil {
		return err
	}
	p, err := playJobs(status.Spec, jobs, opts)
	if err != nil {
		return err
	}
	return scaler.PrimeFrom(ctx, resource, p.engine)
}

func byStart(a, b Job) int { return a.Start.Compare(b.Start) }

func validateJobs(jobs []Job, opts Options) error {
	if len(jobs) == 0 {
		return fleetkit.Invalid("Jobs", "there are none")
	}
	span := slices.MaxFunc(jobs, byStart).Start.Sub(slices.MinFunc(jobs, byStart).Start)
	return cmp.Or(
		opts.validate(),
		check.Each("Jobs", jobs, func(_ int, job Job) error {
			return cmp.Or(
				check.Range("Start.Year", job.Start.Year(), firstYear, lastYear),
				check.Range("Length", job.Length, 0, maxJobLength),
			)
		}),
		check.That(span <= maxTraceSpan, "Jobs", "%w: they span more than five years", fleetkit.ErrLimit),
		check.That(opts.Learning <= span, "Learning", "%v leaves none of the jobs", opts.Learning),
		check.That(!opts.SingleUse || opts.SessionsPerInstance <= 1, "SessionsPerInstance", "must be 1 with SingleUse"),
	)
}

// jobPlayer joins an engine to a simulated pool. Times are seconds from start.
type jobPlayer struct {
	opts   Options
	start  time.Time
	engine *scaling.Engine
	pool   jobPool
	// learning is when the figures begin, and launchedBefore the launches until then.
	learning, launchedBefore int
	timeline                 []Second
}

func playJobs(spec scaling.Spec, jobs []Job, opts Options) (*jobPlayer, error) {
	if err := validateJobs(jobs, opts); err != nil {
		return nil, err
	}
	jobs = slices.SortedStableFunc(slices.Values(jobs), byStart)
	p := &jobPlayer{opts: opts, start: jobs[0].Start.Truncate(time.Second)}
	var err error
	p.engine, err = newEngine(spec, p.start, opts.Prime)
	if err != nil {
		return nil, err
	}
	if metrics := p.engine.Metrics(); len(metrics) > 0 {
		return nil, fleetkit.Invalid("Metric", "%q cannot be worked out from jobs, which give only the pool's own metrics, such as utilization", metrics[0].Name)
	}
	p.engine.UseRule(true)
	p.pool = jobPool{
		start: p.start, instances: pool{slots: opts.slots(), boot: wholeUnits(opts.Boot, time.Second)},
		status: backend.Capacity{SlotsPerInstance: opts.slots(), Sessions: true, SingleUse: opts.SingleUse},
	}
	for _, job := range jobs {
		p.pool.jobs = append(p.pool.jobs, jobTimes{arrival: int(job.Start.Sub(p.start) / time.Second), length: max(1, wholeUnits(job.Length, time.Second))})
	}
	p.learning = int(opts.learning(jobs[len(jobs)-1].Start.Sub(p.start)) / time.Second)
	p.play()
	return p, nil
}

// play goes from each second in which something happens to the next.
func (p *jobPlayer) play() {
	for now, due := 0, 0; ; now = max(now+1, min(due, p.pool.next())) {
		events, arrivals := p.pool.events, p.pool.status.Arrivals
		p.pool.step(now)
		if now >= due || p.pool.status.Arrivals != arrivals {
			p.decide(now)
			due = wholeUnits(p.engine.Next().Sub(p.start), time.Second)
		}
		p.pool.resize(now)
		if now < p.learning {
			p.launchedBefore = p.pool.launches
		}
		finished := p.pool.started == len(p.pool.jobs) || p.pool.stalled(now, int(maxStall/time.Second))
		if p.pool.events != events || finished {
			p.timeline = append(p.timeline, p.pool.snapshot(now))
		}
		if finished {
			return
		}
	}
}

func (p *jobPlayer) decide(second int) {
	now, status := p.pool.time(second), &p.pool.status
	decision := p.engine.Decide(now, *status)
	rule := p.engine.Rule()
	if decision.To == decision.From && rule == status.Rule {
		return
	}
	var reason string
	if p.opts.OnChange != nil {
		reason = p.engine.Reason()
	}
	if decision.To != decision.From {
		status.Desired = decision.To
		p.engine.Applied(nil)
	}
	status.Rule = rule
	p.pool.follow(second)
	decision.To = status.Desired
	if p.opts.OnChange != nil && decision.To != decision.From {
		decision.Hold = ""
		p.opts.OnChange(now, decision, reason)
	}
}
