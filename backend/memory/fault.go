package memory

import (
	"errors"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// ErrNoReply is what a call returns under [LoseReply] and [LandLate]. It wraps
// none of package backend's errors, so it says that the outcome is unknown.
var ErrNoReply = errors.New("memory: no reply")

// A Fault is something that goes wrong once it is given to [World.Inject]. It
// strikes every call that it can, for ever, unless its methods narrow it. They
// return a changed copy.
type Fault struct {
	kind   faultKind
	op     Op
	err    error
	span   time.Duration
	notice time.Duration
	n      int
	zone   string
	market backend.Market
	names  []string
	times  int
	lasts  time.Duration
}

type faultKind int

const (
	failCall faultKind = iota + 1
	delayCall
	hangCall
	loseReply
	landLate
	noCapacity
	partialLaunch
	neverBoot
	powerOffEarly
	reclaimEarly
	failCommand
	hangCommand
	lateListing
	partialListing
)

// Fail makes calls return err and have no effect. With [OpSamples] it is a
// metrics outage, and with [OpList] a failing listing.
func Fail(op Op, err error) Fault { return Fault{kind: failCall, op: op, err: err} }

// Throttle makes calls fail with [backend.ErrThrottled].
func Throttle(op Op) Fault { return Fail(op, backend.ErrThrottled) }

// Delay makes calls wait for d before they do anything.
func Delay(op Op, d time.Duration) Fault { return Fault{kind: delayCall, op: op, span: d} }

// Hang makes calls wait until their context ends or the fault is over.
func Hang(op Op) Fault { return Fault{kind: hangCall, op: op} }

// LoseReply makes calls take effect and return [ErrNoReply].
func LoseReply(op Op) Fault { return Fault{kind: loseReply, op: op} }

// LandLate makes calls return [ErrNoReply] at once and take effect d later.
func LandLate(op Op, d time.Duration) Fault { return Fault{kind: landLate, op: op, span: d} }

// NoCapacity leaves no room to launch or start an instance. [Fault.Times]
// counts each type refused.
func NoCapacity() Fault { return Fault{kind: noCapacity} }

// PartialLaunch makes launches run out of capacity after n instances.
func PartialLaunch(n int) Fault { return Fault{kind: partialLaunch, n: n} }

// NeverBoot leaves instances booting for ever. [Fault.Times] counts instances.
func NeverBoot() Fault { return Fault{kind: neverBoot} }

// PowerOffAfter makes instances stop by themselves once they have run for d.
// [Fault.Times] counts instances.
func PowerOffAfter(d time.Duration) Fault { return Fault{kind: powerOffEarly, span: d} }

// ReclaimAfter calls [Compute.Reclaim] on instances once they have run for d.
// [Fault.Times] counts instances.
func ReclaimAfter(d, notice time.Duration) Fault {
	return Fault{kind: reclaimEarly, span: d, notice: notice}
}

// FailCommand makes commands end with the exit code.
func FailCommand(exitCode int) Fault { return Fault{kind: failCommand, n: exitCode} }

// HangCommand makes commands run until they are stopped or reach their deadline.
func HangCommand() Fault { return Fault{kind: hangCommand} }

// LateListing makes [Compute.List] show the world as it was d ago, whatever
// [Config.Staleness] promises. It can look back an hour.
func LateListing(d time.Duration) Fault { return Fault{kind: lateListing, span: d} }

// PartialListing cuts the answers of [OpList] or [OpInventory] to their first
// n instances or nodes, with no error.
func PartialListing(op Op, n int) Fault { return Fault{kind: partialListing, op: op, n: n} }

// EmptyListing makes [OpList] or [OpInventory] find no instances or nodes.
func EmptyListing(op Op) Fault { return PartialListing(op, 0) }

// In limits the fault to launches, boots and offers in a zone.
func (f Fault) In(zone string) Fault { f.zone = zone; return f }

// Market limits the fault to launches, boots and offers in a market.
func (f Fault) Market(m backend.Market) Fault { f.market = m; return f }

// On limits the fault to calls whose [Call.Subjects] hold one of the names.
// For [NoCapacity], [NeverBoot], [PowerOffAfter] and [ReclaimAfter] the names
// are those of instance types.
func (f Fault) On(names ...string) Fault { f.names = slices.Clone(names); return f }

// Times ends the fault once it has struck n times. Zero is no limit.
func (f Fault) Times(n int) Fault { f.times = n; return f }

// Once is Times(1).
func (f Fault) Once() Fault { return f.Times(1) }

// For ends the fault d after it is injected. Zero is no limit.
func (f Fault) For(d time.Duration) Fault { f.lasts = d; return f }

func (f *Fault) covers(c *Call) bool {
	return (f.op == "" || f.op == c.Op) &&
		(f.zone == "" || f.zone == c.Zone) &&
		(f.market == "" || f.market == c.Market) &&
		(len(f.names) == 0 || slices.ContainsFunc(c.Subjects, func(s string) bool { return slices.Contains(f.names, s) }))
}

// activeFault is a fault that has been injected.
type activeFault struct {
	Fault
	struck int
	ends   time.Time // zero for never
	lifted signal
}

func (f *activeFault) spent() bool { return f.times > 0 && f.struck >= f.times }

// Inject puts faults in force, and returns a function that lifts them. Where
// several of one kind cover a call, the first injected strikes.
func (w *World) Inject(faults ...Fault) (lift func()) {
	defer w.lock()()
	injected := make([]*activeFault, len(faults))
	for i, f := range faults {
		injected[i] = w.inject(f)
	}
	return func() {
		defer w.lock()()
		for _, f := range injected {
			w.lift(f)
		}
	}
}

// Heal lifts every fault, the store's too, and makes impaired instances
// healthy. Harm already done stays: a dead instance is still dead, a hung
// command still runs to its deadline, and a late request still lands.
func (w *World) Heal() {
	w.Store.Fail(nil)
	defer w.lock()()
	for _, f := range w.faults {
		f.lifted.fire()
	}
	w.faults = nil
	clear(w.Compute.impaired)
}

func (w *World) inject(f Fault) *activeFault {
	a := &activeFault{Fault: f, lifted: newSignal()}
	if f.lasts > 0 {
		a.ends = w.now.Add(f.lasts)
		w.at(a.ends, func() { w.lift(a) })
	}
	w.faults = append(w.faults, a)
	return a
}

func (w *World) lift(f *activeFault) {
	if i := slices.Index(w.faults, f); i >= 0 {
		w.faults = slices.Delete(w.faults, i, i+1)
		f.lifted.fire()
	}
}

// strike returns the fault of the given kind that hits the call, if any.
func (w *World) strike(kind faultKind, c *Call) *activeFault {
	for _, f := range w.faults {
		if f.kind != kind || f.spent() || !f.covers(c) {
			continue
		}
		f.struck++
		// A spent Hang stays, so that Heal can release the calls that it holds.
		if f.spent() && kind != hangCall {
			w.lift(f)
		}
		return f
	}
	return nil
}
