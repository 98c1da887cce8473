package scaling

import (
	"cmp"

	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/scaling/internal/timetable"
)

// During limits a policy to recurring hours. The hours are worked out from the
// present time, so a spec that is first put at 10:00 is inside that morning's.
//
// Outside them the policy goes on observing, and its advice is ignored. One that
// follows demand, such as [Buffer] or [ServiceLevel], still serves whoever comes,
// with nothing spare and an idle time of a minute at most.
type During struct {
	// Policy is required. Its name is the name of the whole.
	Policy Policy
	// From and Until are schedules, as in [ScheduledAction] but not rates, such as
	// "30 8 * * MON-FRI" and "0 19 * * *". The hours run from each firing of From
	// to the next of Until.
	From, Until string
	// TimeZone is their IANA time zone. It defaults to UTC.
	TimeZone string
}

// Info implements [Policy].
func (p During) Info() PolicyInfo {
	if p.Policy == nil {
		return PolicyInfo{}
	}
	return p.Policy.Info()
}

// Validate implements [Policy].
func (p During) Validate() error {
	_, nested := asDuring(p.Policy)
	if err := check.That(p.Policy != nil && !nested, "Policy", "is required, and cannot be another During"); err != nil {
		return err
	}
	_, err := p.hours()
	return cmp.Or(check.Under("Policy", p.Policy.Validate()), err)
}

// Start implements [Policy].
func (p During) Start(saved []byte) (Decider, error) { return p.Policy.Start(saved) }

func (p During) hours() (*timetable.Hours, error) {
	return timetable.ParseHours(p.From, p.Until, p.TimeZone)
}

func asDuring(p Policy) (During, bool) {
	if pointer, ok := p.(*During); ok && pointer != nil {
		return *pointer, true
	}
	during, ok := p.(During)
	return during, ok
}

func withoutHours(p Policy) Policy {
	if during, ok := asDuring(p); ok {
		return during.Policy
	}
	return p
}
