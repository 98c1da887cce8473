package association

import (
	"fmt"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/schedule"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9_.-]{3,128}$`)

// Validate returns a [fleetkit.FieldError] for the first thing wrong with the
// spec. [Manager.Put] also checks it against the manager's gates and limits.
func (s Spec) Validate() error {
	kinds := []backend.DocumentKind{"", backend.KindCommand, backend.KindPolicy, backend.KindAutomation}
	severities := []Severity{"", SeverityLow, SeverityMedium, SeverityHigh, SeverityCritical}
	switch {
	case !validName.MatchString(s.Name):
		return fleetkit.Invalid("Name", "%q is not 3 to 128 letters, digits, underscores, dots and hyphens", s.Name)
	case s.Generation < 0:
		return fleetkit.Invalid("Generation", "must not be negative")
	case s.Document.Name == "":
		return fleetkit.Invalid("Document.Name", "is required")
	case !slices.Contains(kinds, s.Document.Kind):
		return fleetkit.Invalid("Document.Kind", "%q is not one of %q", s.Document.Kind, kinds[1:])
	case !slices.Contains(severities, s.Severity):
		return fleetkit.Invalid("Severity", "%q is not one of %q", s.Severity, severities[1:])
	case s.Timeout != 0 && s.Timeout < time.Second:
		return fleetkit.Invalid("Timeout", "is %v, but must be at least a second", s.Timeout)
	case s.Pause < 0:
		return fleetkit.Invalid("Pause", "must not be negative")
	case len(s.WaveOrder) > 0 && s.WaveTag == "":
		return fleetkit.Invalid("WaveOrder", "needs WaveTag")
	}
	for i, g := range s.Gates {
		if g.Name == "" {
			return fleetkit.Invalid(fmt.Sprintf("Gates[%d].Name", i), "is required")
		}
	}
	if err := s.Target.Validate(); err != nil {
		return err
	}
	if err := s.validateText(); err != nil {
		return err
	}
	if err := s.limits().Validate(); err != nil {
		return err
	}
	return s.validateTiming()
}

// validateText refuses text that storing it would change.
func (s Spec) validateText() error {
	for name, values := range s.Document.Parameters {
		if slices.ContainsFunc(values, func(v string) bool { return !utf8.ValidString(v) }) {
			return fleetkit.Invalid("Document.Parameters", "%q is not valid UTF-8", name)
		}
	}
	for _, term := range s.Target {
		if term.Kind != target.KindID {
			continue
		}
		for _, id := range term.Values {
			if err := control.CheckName("an ID", id); err != nil {
				return fleetkit.Invalid("Target", "%w: %s", fleetkit.ErrInvalidTarget, err.Error())
			}
		}
	}
	return nil
}

func (s Spec) validateTiming() error {
	t, err := newTimetable(s, time.Time{})
	if err != nil {
		return err
	}
	for _, rule := range []struct {
		broken         bool
		field, problem string
	}{
		{s.Schedule == "" && s.TimeZone != "", "TimeZone", "needs a Schedule"},
		{s.Schedule == "" && !s.StartTime.IsZero(), "StartTime", "needs a Schedule"},
		{s.Schedule == "" && !s.EndTime.IsZero(), "EndTime", "needs a Schedule"},
		{s.Schedule == "" && s.OnlyOnSchedule, "OnlyOnSchedule", "needs a Schedule"},
		{t.is(schedule.Rate) && s.OnlyOnSchedule, "OnlyOnSchedule", "needs a cron or at schedule, not a rate"},
		{s.OffsetDays < 0 || s.OffsetDays > 6, "OffsetDays", "must be from 0 to 6"},
		{s.OffsetDays > 0 && !s.OnlyOnSchedule, "OffsetDays", "needs OnlyOnSchedule"},
		{s.OffsetDays > 0 && !t.is(schedule.Cron), "OffsetDays", "needs a cron schedule"},
		{s.Window != 0 && s.Window < time.Second, "Window", "must be at least a second"},
		{s.Window > 0 && !s.OnlyOnSchedule, "Window", "needs OnlyOnSchedule"},
		{s.FinishAfterWindow && s.Window == 0, "FinishAfterWindow", "needs a Window"},
	} {
		if rule.broken {
			return fleetkit.Invalid(rule.field, "%w: %s", fleetkit.ErrInvalidSchedule, rule.problem)
		}
	}
	return nil
}

func (s Spec) limits() ratecontrol.Limits {
	return ratecontrol.Limits{MaxConcurrency: s.MaxConcurrency, MaxErrors: s.MaxErrors, Ramp: s.Ramp}
}
