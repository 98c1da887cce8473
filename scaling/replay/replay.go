package replay

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/scaling"
)

// Trace is recorded demand.
type Trace struct {
	// Start is when the first minute begins.
	Start time.Time
	// Demand is the number of sessions wanted in each minute, or the total load.
	Demand []int
	// Jobs is set if the trace was read from a job log, for [RunJobs]. Demand is
	// then the most that ran at once in each minute.
	Jobs []Job
}

// Options describes the simulated pool.
type Options struct {
	// Boot is the time from asking for an instance until it serves, up to a
	// day. It is rounded up to whole minutes, or for jobs to whole seconds.
	Boot time.Duration
	// SessionsPerInstance defaults to 1.
	SessionsPerInstance int
	// Price is what one instance costs for an hour, booting or ready.
	Price float64
	// Learning is how much of the start of the trace is left out of the
	// figures. It defaults to 7 days, or a third of the trace if that is less.
	// A negative value counts the whole trace.
	Learning time.Duration
	// Prime is earlier demand, for the policies that can learn from it.
	Prime Trace
	// OnChange, if set, is told of each change of desired capacity that a
	// decision makes, and why.
	OnChange func(at time.Time, decision scaling.Decision, reason string)

	// FullLoad is for [Run]. It is the load that fills one unit of capacity, and
	// turns the trace into demand. It defaults to 1 if the spec reads no outside
	// metric, to 100 if all are percentages, and otherwise to the tracking policy's
	// target. A percentage beside another metric reads 100 at this load.
	FullLoad float64

	// SingleUse is for jobs. It says that an instance ends with its job.
	SingleUse bool
	// Within is for jobs. It is the longest wait that is not reported as late, and
	// defaults to the policy's, or else to 10 seconds.
	Within time.Duration
}

const (
	day         = 24 * time.Hour
	maxSessions = 1_000_000_000
)

func (o Options) validate() error {
	return cmp.Or(
		check.Range("Boot", o.Boot, 0, day),
		check.Range("SessionsPerInstance", o.slots(), 1, maxSessions),
		check.That(o.Price >= 0 && o.Price <= math.MaxFloat64, "Price", "must be finite and not negative"),
		check.Range("FullLoad", o.FullLoad, 0, math.MaxFloat64),
		check.Range("Within", o.Within, 0, day),
	)
}

func (o Options) slots() int { return cmp.Or(o.SessionsPerInstance, 1) }

// learning returns how much of a trace of the given length is left out of the figures.
func (o Options) learning(length time.Duration) time.Duration {
	return max(0, cmp.Or(o.Learning, min(7*day, length/3)))
}

func validateTrace(trace Trace, opts Options) error {
	if len(trace.Demand) == 0 {
		return fleetkit.Invalid("Demand", "the trace is empty")
	}
	return cmp.Or(
		check.Range("Demand", slices.Min(trace.Demand), 0, maxSessions),
		check.Range("Demand", slices.Max(trace.Demand), 0, maxSessions),
		opts.validate(),
		check.That(int(opts.Learning/time.Minute) < len(trace.Demand), "Learning", "%v leaves nothing of the trace", opts.Learning),
		check.That(!opts.SingleUse, "SingleUse", "needs a job log, because a curve of demand does not show when sessions end"),
	)
}

// Run plays the trace's Demand against the spec, which needs no Resource. DryRun
// is ignored. The same input gives the same result.
//
// If the spec reads a metric that is not the pool's own, such as CPU, the trace
// is the total load in that metric's units: 400 is eight instances at 50%. The
// metric is the load divided by the ready capacity, and stops at 100 if its name
// says that it is a percentage. With scaling.Tracking.Total it is the load itself.
func Run(spec scaling.Spec, trace Trace, opts Options) (*Result, error) {
	if err := validateTrace(trace, opts); err != nil {
		return nil, err
	}
	if trace.Start.IsZero() {
		trace.Start = time.Unix(0, 0).UTC()
	}
	engine, err := newEngine(spec, trace.Start, opts.Prime)
	if err != nil {
		return nil, err
	}
	load, err := newLoad(spec, engine.Metrics(), opts.FullLoad)
	if err != nil {
		return nil, err
	}

	slots := opts.slots()
	status := backend.Capacity{SlotsPerInstance: slots, Sessions: true}
	status.Desired = min(max(load.demand(trace.Demand[0]), 1, spec.Min), spec.Max)
	// An instance serves from the minute after its boot.
	pool := pool{slots: slots, boot: wholeUnits(opts.Boot, time.Minute) + 1}
	pool.ready = pool.instances(status.Desired)
	result := &Result{
		Start: trace.Start, Minutes: make([]Minute, len(trace.Demand)), Metrics: engine.Metrics(), FullLoad: load.full,
		Learning: int(opts.learning(time.Duration(len(trace.Demand))*time.Minute) / time.Minute),
	}

	for t, total := range trace.Demand {
		pool.finishBoots(t)
		status.Ready, status.Pending, status.Demand = pool.ready*slots, pool.booting*slots, load.demand(total)
		status.InUse = min(status.Demand, status.Ready)
		status.Refusals += int64(status.Demand - status.InUse)

		now := trace.Start.Add(time.Duration(t+1) * time.Minute)
		load.record(engine, now, total, status.Ready)
		decision := engine.Decide(now, status)
		if decision.To != decision.From {
			if opts.OnChange != nil {
				opts.OnChange(now, decision, engine.Reason())
			}
			status.Desired = decision.To
			engine.Applied(nil)
		}
		result.Minutes[t] = Minute{
			Demand: status.Demand, Ready: status.Ready, Booting: status.Pending, Desired: status.Desired,
			Launched: pool.resize(t, max(status.Desired, status.InUse)),
		}
	}
	result.total(slots, opts.Price)
	return result, nil
}

func newEngine(spec scaling.Spec, start time.Time, prime Trace) (*scaling.Engine, error) {
	spec.DryRun = false
	engine, err := scaling.NewEngine(spec, start)
	if err == nil && len(prime.Demand) > 0 {
		err = engine.Prime(prime.Start, prime.Demand)
	}
	return engine, err
}
