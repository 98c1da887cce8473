package scaling

import (
	"cmp"
	"encoding"
	"errors"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/scaling/internal/engine"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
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
	// Triggered says that alarms name the policy, which reads them from
	// [Observation.Triggers]. It is also asked whenever an alarm changes state,
	// and its scale-in overrules [BlockScaleIn].
	Triggered bool

	// Period is how often the policy is asked: whole seconds that divide a
	// minute. It defaults to a minute.
	Period time.Duration
	// OnArrival has it asked when sessions have arrived too, at most once a
	// second, if the resource is a backend.CapacityWatcher.
	OnArrival bool

	// OutCooldown is how long the policy's next scale-out waits, and InCooldown
	// how long every policy's next scale-in waits, after the resource has reached
	// a change that this policy made in that direction. A change in the other
	// direction ends a cooldown. Zero is none.
	OutCooldown, InCooldown time.Duration
	// WaitForScaleOut keeps it from scaling in while a scale-out is under way.
	WaitForScaleOut bool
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
	// Decide is called once in each [PolicyInfo.Period], even while scaling is suspended.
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

// GoalReporter is a [Decider] that aims at a goal, which [Status] shows.
type GoalReporter interface {
	Decider
	// Goal is called after Decide.
	Goal() Goal
}

// Goal is a percentage that a policy aims at, and how it has done lately.
type Goal struct {
	Target, Achieved float64
	// Missed says that an operator should look. Each change of it is stored, so
	// it should not flicker.
	Missed bool `json:",omitzero"`
}

// NoCooldown turns off a cooldown of a built-in policy, whose zero value means
// the default.
const NoCooldown time.Duration = -1

const (
	defaultCooldown = 5 * time.Minute
	year            = 365 * 24 * time.Hour
)

func cooldownOf(setting time.Duration) time.Duration {
	return max(cmp.Or(setting, defaultCooldown), 0)
}

func checkCooldown(field string, setting time.Duration) error {
	return check.That(setting >= NoCooldown && setting <= year, field, "%v is not from zero to a year, or NoCooldown", setting)
}

// infoOf returns a policy's description with its defaults filled in.
func infoOf(p Policy) PolicyInfo {
	info := p.Info()
	info.Name, info.Period = cmp.Or(info.Name, info.Kind), cmp.Or(info.Period, units.Period)
	return info
}

func validatePolicy(p Policy) (name string, err error) {
	if p == nil {
		return "", errors.New("is nil")
	}
	if err := p.Validate(); err != nil {
		return "", err
	}
	info := infoOf(p)
	for _, metric := range info.Metrics {
		err = cmp.Or(err, series.Validate(metric))
	}
	periodFits := info.Period > 0 && info.Period%engine.MinPeriod == 0 && units.Period%info.Period == 0
	return info.Name, cmp.Or(
		err,
		check.Name("Kind", info.Kind),
		check.That(periodFits, "Period", "%v is not whole seconds that divide a minute", info.Period),
		check.Range("OutCooldown", info.OutCooldown, 0, year),
		check.Range("InCooldown", info.InCooldown, 0, year),
	)
}
