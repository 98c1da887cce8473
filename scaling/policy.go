package scaling

import (
	"encoding"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// Policy is a rule for choosing capacity. Its value holds only settings, which
// must survive a round trip through encoding/json, because they are stored with
// the spec. A host's own policy is listed in [Config.Policies], so that it can
// be decoded again after a restart.
type Policy interface {
	// Info describes the policy. It must work on the zero value.
	Info() PolicyInfo
	// Validate reports a bad setting as a *fleetkit.FieldError.
	Validate() error
	// Start returns a decider for one resource. saved is what an earlier
	// decider of the same kind and name marshalled, perhaps under other
	// settings, or nil. If Start refuses it, Start is called again with nil.
	Start(saved []byte) (Decider, error)
}

// PolicyInfo describes a [Policy].
type PolicyInfo struct {
	// Kind names the policy's type in stored specs. It must never change.
	Kind string
	// Name is unique within a spec, and is what learned state and cooldowns
	// are kept under. It defaults to Kind.
	Name string
	// Metrics lists the series that the policy reads from [Observation.Values].
	Metrics []backend.Metric
	// Sessions says that the policy needs a resource which measures sessions.
	Sessions bool

	stepped bool // driven by alarms
	paced   bool // waits for a scale-out to finish before it scales in
	out, in time.Duration
}

// Decider is a [Policy] at work on one resource. Its advice must depend only on
// the observations that it has seen: no I/O, clock or randomness. It is never
// called concurrently, and must not modify or keep an observation.
//
// A decider lives in memory between decisions. If it also implements
// encoding.BinaryMarshaler, its state is stored at least every
// [Config.SaveInterval] and at shutdown, and may take up to [MaxStateSize].
// State of up to 4 KiB is stored with each change of capacity as well.
//
// Under a [Scaler], a policy that panics or cannot start counts as [NoData], and
// is reported as fleetkit.Stalled. At the next decision it is started again,
// from the state that it last marshalled.
type Decider interface {
	// Decide is called once a minute, even while scaling is suspended.
	Decide(o *Observation) Advice
	// Explain gives the reason for the last advice, as a phrase for an
	// operator such as "demand 40 plus 5 spare". It is called only when
	// someone will read it.
	Explain(o *Observation) string
}

// MaxStateSize is the most that a [Decider] may marshal, in bytes.
const MaxStateSize = 256 << 10

// Primer is a [Decider] that can learn from recorded demand.
type Primer interface {
	Decider
	encoding.BinaryMarshaler
	// Prime is called on a new decider, before any decision, with the demand
	// in each minute from start.
	Prime(start time.Time, demand []int)
}

// Observation is what a [Decider] knows about the present.
type Observation struct {
	// Time is when the resource was read.
	Time time.Time
	// Elapsed is the whole minutes since this decider's previous observation:
	// one minute as a rule, more after a gap. It is zero at the first, even if
	// state was restored, and after the clock went back.
	Elapsed time.Duration
	// Capacity is the resource's state. SlotsPerInstance is at least 1, and a
	// plain counter's Ready equals its Desired. Min and Max are the bounds in
	// force: the spec's, as changed by schedules, within the resource's own.
	backend.Capacity
	// Values holds the newest sample of each of [PolicyInfo.Metrics], or NaN
	// where there is none from the last two minutes.
	Values []float64

	policy *runningPolicy
	now    instant
	// stepBase is what a step adds to, outside a cooldown.
	stepBase int
}

// Advice is a [Decider]'s answer. The zero value is [NoData].
type Advice struct {
	capacity int
	stance   stance
	// hold says why a policy that would like to act does not.
	hold Hold
}

type stance uint8

const (
	uninformed stance = iota
	// indifferent leaves scale-in to others. Steps stop at its capacity.
	indifferent
	// content opposes scale-in, except by steps, which stop at its capacity.
	content
	wanting
)

// Want advises a desired capacity. The largest among a spec's policies wins,
// and is rounded up to whole instances and kept within the bounds. It starts no
// cooldown, and may cancel capacity that is still booting.
func Want(capacity int) Advice {
	return Advice{capacity: min(max(capacity, 0), maxCapacity), stance: wanting}
}

// Abstain leaves the decision to the other policies.
func Abstain() Advice { return Advice{stance: indifferent} }

// NoData says that the policy cannot tell. It keeps every policy from scaling
// in, and none from scaling out.
func NoData() Advice { return Advice{} }

// Wanted returns the capacity given to [Want], and whether there is one.
func (a Advice) Wanted() (capacity int, ok bool) {
	if a.stance != wanting {
		return 0, false
	}
	return a.capacity, true
}

// infoOf returns a policy's description with its default name filled in.
func infoOf(p Policy) PolicyInfo {
	info := p.Info()
	if info.Name == "" {
		info.Name = info.Kind
	}
	return info
}
