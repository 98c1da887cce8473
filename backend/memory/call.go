package memory

import (
	"context"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// Op names a backend method, for faults and in the record of calls.
type Op string

// The operations. [OpExecute] covers both Execute and Resume.
const (
	OpLaunch         Op = "launch"
	OpList           Op = "list"
	OpTerminate      Op = "terminate"
	OpStop           Op = "stop"
	OpStart          Op = "start"
	OpOffers         Op = "offers"
	OpImpaired       Op = "impaired"
	OpInterruptions  Op = "interruptions"
	OpSubnetZones    Op = "subnet-zones"
	OpIdentity       Op = "identity"
	OpWatchInstances Op = "watch-instances"
	OpRetag          Op = "retag"
	OpInventory      Op = "inventory"
	OpWatch          Op = "watch"
	OpExecute        Op = "execute"
	OpInterrupt      Op = "interrupt"
	OpForget         Op = "forget"
	OpSamples        Op = "samples"
	OpCapacity       Op = "capacity"
	OpSetCapacity    Op = "set-capacity"
)

// Call is one call to a backend of a [World]. The store's are not recorded.
type Call struct {
	Time time.Time
	Op   Op
	// Subjects is what the call named: the types of a launch, instance IDs,
	// subnets, a command's node, a metric or a resource.
	Subjects []string
	// Zone and Market are set for [OpLaunch] and [OpOffers].
	Zone   string
	Market backend.Market
	// Launch is the request of an [OpLaunch].
	Launch *backend.LaunchRequest
	// Err is the error that the call met. For [OpExecute] it covers starting
	// the command, and not the wait for its end.
	Err error
}

// Calls returns the calls made to the given operations, or to all if none is
// given, oldest first.
func (w *World) Calls(ops ...Op) []Call {
	defer w.lock()()
	var calls []Call
	for _, c := range w.calls {
		if len(ops) == 0 || slices.Contains(ops, c.Op) {
			calls = append(calls, *c)
		}
	}
	return calls
}

// ClearRecord forgets the calls and the commands that have ended, and measures
// peaks afresh. A long simulation calls it now and then to bound its memory.
func (w *World) ClearRecord() {
	defer w.lock()()
	w.calls = nil
	w.Compute.peak = w.Compute.live
	w.Executor.clearRecord()
}

// serve records a call and runs its effect under the world's lock, subject to
// the faults that can strike any call.
func serve[T any](ctx context.Context, w *World, c *Call, effect func() (T, error)) (result T, err error) {
	defer w.lock()()
	c.Time = w.now
	w.calls = append(w.calls, c)
	defer func() { c.Err = err }()

	if f := w.strike(delayCall, c); f != nil {
		w.waitUnlocked(ctx, w.now.Add(f.span), nil)
	}
	if f := w.strike(hangCall, c); f != nil {
		w.waitUnlocked(ctx, f.ends, f.lifted)
	}
	if err := ctx.Err(); err != nil {
		return result, err
	}
	if f := w.strike(failCall, c); f != nil {
		return result, f.err
	}
	if f := w.strike(landLate, c); f != nil {
		w.at(w.now.Add(f.span), func() { _, _ = effect() })
		return result, ErrNoReply
	}
	if w.strike(loseReply, c) != nil {
		_, _ = effect()
		return result, ErrNoReply
	}
	return effect()
}

// perform is serve for a call that returns only an error.
func perform(ctx context.Context, w *World, c *Call, effect func() error) error {
	_, err := serve(ctx, w, c, func() (struct{}, error) { return struct{}{}, effect() })
	return err
}

// truncate applies any [PartialListing] to an answer.
func truncate[T any](w *World, c *Call, all []T) []T {
	if f := w.strike(partialListing, c); f != nil && f.n < len(all) {
		return all[:f.n:f.n]
	}
	return all
}
