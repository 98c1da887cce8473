package replay

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

// Trace is recorded demand.
type Trace struct {
	// Start is when the first minute begins.
	Start time.Time
	// Demand is the number of sessions wanted in each minute.
	Demand []int
}

// Options describes the simulated pool.
type Options struct {
	// Boot is the time from asking for an instance until it serves, up to a
	// day. It is rounded up to whole minutes.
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
	// OnChange, if set, is told of each change of desired capacity, and why.
	OnChange func(at time.Time, decision scaling.Decision, reason string)
}

const (
	day         = 24 * time.Hour
	maxSessions = 1_000_000_000
)

func (o Options) validate(trace Trace) error {
	switch {
	case len(trace.Demand) == 0:
		return fleetkit.Invalid("Demand", "the trace is empty")
	case slices.Min(trace.Demand) < 0 || slices.Max(trace.Demand) > maxSessions:
		return fleetkit.Invalid("Demand", "must be from 0 to %d", maxSessions)
	case o.Boot < 0 || o.Boot > day:
		return fleetkit.Invalid("Boot", "%v is not from zero to a day", o.Boot)
	case o.SessionsPerInstance < 0 || o.SessionsPerInstance > maxSessions:
		return fleetkit.Invalid("SessionsPerInstance", "%d is not from 1 to %d", o.SessionsPerInstance, maxSessions)
	case !(o.Price >= 0) || math.IsInf(o.Price, 0):
		return fleetkit.Invalid("Price", "must be finite and not negative")
	case o.Learning/time.Minute >= time.Duration(len(trace.Demand)):
		return fleetkit.Invalid("Learning", "%v leaves nothing of the trace", o.Learning)
	}
	return nil
}

// learning returns how many minutes of the trace are left out of the figures.
func (o Options) learning(trace Trace) int {
	if o.Learning == 0 {
		return min(int(7*day/time.Minute), len(trace.Demand)/3)
	}
	return int(max(o.Learning, 0) / time.Minute)
}

// Run plays the trace against the spec, which needs no Resource. Its policies
// and alarms may read only the pool's own metrics, such as
// scaling.Utilization. DryRun is ignored. The same input gives the same result.
func Run(spec scaling.Spec, trace Trace, opts Options) (*Result, error) {
	if err := opts.validate(trace); err != nil {
		return nil, err
	}
	if trace.Start.IsZero() {
		trace.Start = time.Unix(0, 0).UTC()
	}
	engine, err := newEngine(spec, trace.Start, opts.Prime)
	if err != nil {
		return nil, err
	}

	slots := cmp.Or(opts.SessionsPerInstance, 1)
	status := backend.Capacity{SlotsPerInstance: slots, Sessions: true}
	status.Desired = min(max(trace.Demand[0], 1, spec.Min), spec.Max)
	pool := newPool(slots, int((opts.Boot+time.Minute-1)/time.Minute), status.Desired)
	result := &Result{Start: trace.Start, Minutes: make([]Minute, len(trace.Demand)), Learning: opts.learning(trace)}

	for t, demand := range trace.Demand {
		pool.begin(t)
		status.Ready, status.Pending = pool.ready*slots, pool.booting*slots
		status.Demand, status.InUse = demand, min(demand, status.Ready)
		status.Refusals += int64(demand - status.InUse)

		now := trace.Start.Add(time.Duration(t+1) * time.Minute)
		if decision := engine.Decide(now, status); decision.To != decision.From {
			if opts.OnChange != nil {
				opts.OnChange(now, decision, engine.Reason())
			}
			status.Desired = decision.To
			engine.Applied(nil)
		}
		result.Minutes[t] = Minute{
			Demand: demand, Ready: status.Ready, Booting: status.Pending, Desired: status.Desired,
			Launched: pool.resize(t, max(status.Desired, status.InUse)),
		}
	}
	result.total(slots, opts.Price)
	return result, nil
}

func newEngine(spec scaling.Spec, start time.Time, prime Trace) (*scaling.Engine, error) {
	spec.DryRun = false
	engine, err := scaling.NewEngine(spec, start)
	if err != nil {
		return nil, err
	}
	if metrics := engine.Metrics(); len(metrics) > 0 {
		return nil, fleetkit.Invalid("Metric", "%q cannot be worked out from demand; a replay has only the pool's own metrics, such as utilization", metrics[0].Name)
	}
	if len(prime.Demand) > 0 {
		err = engine.Prime(prime.Start, prime.Demand)
	}
	return engine, err
}
