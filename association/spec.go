package association

import (
	"cmp"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

// DefaultTimeout is how long a command may run when its spec does not say.
const DefaultTimeout = time.Hour

// Spec declares an association: a document, the nodes that it applies to, and
// when and how fast to apply it. Name, Target, and either Document or Steps
// are required.
type Spec struct {
	// Name is 1 to 255 bytes of printable text.
	Name string
	// Generation lets a rolling deploy ignore an older binary: a spec with a
	// lower generation than the stored one is not applied. A change to it
	// alone runs nothing.
	Generation int64 `json:",omitzero"`
	// Document is the one thing to run. For more than one, use Steps.
	Document backend.Document `json:",omitzero"`
	// Steps, up to 100, are done in order on each node.
	Steps []Step `json:",omitempty"`
	// User is whom commands run as, such as "root", through non-interactive
	// sudo. The default is the executor's own user.
	User string `json:",omitzero"`
	// Secrets maps the names of environment variables to the names of secrets,
	// which [Config.Secrets] resolves for each node. Their values are never
	// stored, and are masked in output.
	Secrets map[string]string `json:",omitempty"`
	// Target selects the nodes, and follows the inventory as it changes.
	Target target.Selector

	// Schedule is "cron(0 2 ? * SUN *)", "rate(30 minutes)",
	// "at(2030-01-02T03:04:05)" or a five-field crontab line. Without one the
	// document runs once on each node, for each version of the spec.
	Schedule string `json:",omitzero"`
	// TimeZone is the IANA zone of Schedule. The default is UTC.
	TimeZone string `json:",omitzero"`
	// StartTime and EndTime, if set, bound the scheduled times. A rate counts
	// from StartTime, or else from the association's creation. They are
	// stored in UTC.
	StartTime time.Time `json:",omitzero"`
	EndTime   time.Time `json:",omitzero"`
	// OnlyOnSchedule runs the document at scheduled times alone: not when the
	// spec is put, nor when a node joins. A node that was unreachable, or a run
	// that was missed, is made up only within Window (by default an hour) of
	// the scheduled time. It needs a Schedule that is not a rate.
	OnlyOnSchedule bool `json:",omitzero"`
	// OffsetDays, up to 6, delays each run by whole days after a cron match,
	// as in "three days after the second Tuesday". It needs OnlyOnSchedule.
	OffsetDays int `json:",omitzero"`
	// Window ends an execution this long after its scheduled time, or after its
	// start if it was started by hand. Unstarted nodes are cancelled and running
	// commands are stopped. The next execution runs the waves that have a Value,
	// then carries on from where this one was cut off, and comes to the nodes before
	// that place last. A node that took half the window without ending, or was
	// stopped twice, goes after all others. It needs OnlyOnSchedule. Zero is no
	// limit. If the waves that have a Value fill the window by themselves, the rest
	// never run.
	Window time.Duration `json:",omitzero"`
	// FinishAfterWindow lets nodes that are running when Window ends finish their
	// steps. A command that a crash kept from being sent can then start after the
	// window, up to its Timeout. Otherwise the window's end is each command's
	// deadline, so it holds even if the manager is down.
	FinishAfterWindow bool `json:",omitzero"`
	// Gates must all be open for a node to start.
	Gates []GateRef `json:",omitempty"`

	// MaxConcurrency is how many nodes may run at once. The default is 50.
	MaxConcurrency ratecontrol.Limit `json:",omitzero"`
	// MaxErrors is how many nodes may fail: after one more, nothing starts
	// until the next execution over all targets. The default, 100%, never stops.
	MaxErrors ratecontrol.Limit `json:",omitzero"`
	// Ramp starts with one node, and doubles the concurrency with each round
	// of successes, up to MaxConcurrency.
	Ramp bool `json:",omitzero"`
	// Pause is the least time between a node's start or end and the start of
	// the next node.
	Pause time.Duration `json:",omitzero"`
	// WaveTag rolls out to one value of a tag, such as a zone, at a time: every
	// node of one value ends before any of the next starts. Nodes without the
	// tag go last. Within a wave, and without WaveTag, nodes go in order of ID.
	// A Window that ran out changes where that order starts.
	// If no target has the tag, the execution fails and runs nothing.
	WaveTag string `json:",omitzero"`
	// Waves go first, each under its own rules. The other values of WaveTag
	// follow in alphabetical order.
	Waves []Wave `json:",omitempty"`
	// WaveOrder is short for Waves that have only a Value.
	WaveOrder []string `json:",omitempty"`
	// Timeout is how long each step may take. The default is [DefaultTimeout].
	Timeout time.Duration `json:",omitzero"`

	// Severity labels non-compliant nodes in reports. A change to it alone
	// runs nothing.
	Severity Severity `json:",omitzero"`
}

// GateRef names a [Gate] in [Config.Gates].
type GateRef struct {
	Name string
	// IgnoreErrors treats a gate that cannot be read as open. By default it is
	// closed.
	IgnoreErrors bool `json:",omitzero"`
}

// Severity says how much it matters that a node is not compliant. The zero
// value leaves that unspecified.
type Severity string

// The severities.
const (
	SeverityLow      Severity = "low"
	SeverityMedium   Severity = "medium"
	SeverityHigh     Severity = "high"
	SeverityCritical Severity = "critical"
)

// NextRuns returns the first n scheduled times after from, for an association
// created at from. It returns fewer if the schedule ends, and none if there is
// no schedule. The run at creation is not among them.
func (s Spec) NextRuns(from time.Time, n int) ([]time.Time, error) {
	t, err := s.timetable(from)
	if err := cmp.Or(s.validateTiming(), err); err != nil {
		return nil, err
	}
	var runs []time.Time
	for at := t.Next(from); !at.IsZero() && len(runs) < n; at = t.Next(at) {
		runs = append(runs, at)
	}
	return runs, nil
}
