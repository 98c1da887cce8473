package association

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/internal/schedule"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

var (
	validVariable = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	validChecksum = regexp.MustCompile(`^([0-9a-fA-F]{64})?$`)
)

// Validate returns a [fleetkit.FieldError] for the first thing wrong with the
// spec. [Manager.Put] also checks it against the manager's Config and executor.
func (s Spec) Validate() error {
	return cmp.Or(
		check.Name("Name", s.Name),
		check.That(s.Generation >= 0, "Generation", "must not be negative"),
		s.validateWork(),
		check.OneOf("Severity", s.Severity, "", SeverityLow, SeverityMedium, SeverityHigh, SeverityCritical),
		validateTimeout(s.Timeout),
		check.That(s.Pause >= 0, "Pause", "must not be negative"),
		s.validateWaves(),
		check.Each("Gates", s.Gates, func(_ int, g GateRef) error { return check.Name("Name", g.Name) }),
		s.Target.Validate(),
		validateIDs(s.Target),
		s.limits().Validate(),
		s.validateTiming(),
	)
}

func (s Spec) validateWork() error {
	if err := cmp.Or(check.Text("User", s.User, 255), validateSecrets(s.Secrets)); err != nil {
		return err
	}
	if len(s.Steps) == 0 {
		return check.Under("Document", validateDocument(s.Document))
	}
	return cmp.Or(
		check.That(!isSet(s.Document), "Steps", "cannot be used with Document"),
		check.That(len(s.Steps) <= maxSteps, "Steps", "%w: there are %d, and at most %d are allowed", fleetkit.ErrLimit, len(s.Steps), maxSteps),
		check.Each("Steps", s.Steps, func(i int, step Step) error {
			repeated := slices.ContainsFunc(s.Steps[:i], func(other Step) bool { return other.Name == step.Name })
			return cmp.Or(step.validate(), check.That(!repeated, "Name", "%q is the name of an earlier step", step.Name))
		}),
		check.That(s.Steps[0].When != AfterFailure, "Steps[0].When", "no step can have failed before the first"),
	)
}

func (s Step) validate() error {
	var actions []error
	if isSet(s.Run) {
		actions = append(actions, check.Under("Run", validateDocument(s.Run)))
	}
	if isSet(s.Check) {
		actions = append(actions, check.Under("Check", validateDocument(s.Check)))
	}
	if s.File != nil {
		actions = append(actions, check.Under("File", s.File.validate()))
	}
	if s.Reboot {
		actions = append(actions, nil)
	}
	if s.Call != "" {
		actions = append(actions, cmp.Or(check.Name("Call", s.Call), check.That(s.User == "", "User", "cannot be used with Call")))
	}
	if len(actions) != 1 {
		return fmt.Errorf("has %d of Run, Check, File, Reboot and Call, and needs exactly one", len(actions))
	}
	for _, code := range slices.Sorted(maps.Keys(s.OnExit)) {
		if err := validateThen(fmt.Sprintf("OnExit[%d]", code), s.OnExit[code]); err != nil {
			return err
		}
	}
	return cmp.Or(
		check.Name("Name", s.Name),
		actions[0],
		check.OneOf("When", s.When, "", Always, AfterFailure),
		validateTimeout(s.Timeout),
		check.That(s.Interval >= 0, "Interval", "must not be negative"),
		check.That(s.Interval == 0 || isSet(s.Check), "Interval", "needs Check"),
		check.Text("User", s.User, 255),
		validateSecrets(s.Secrets),
		check.That(len(s.Secrets) == 0 || isSet(s.Run) || isSet(s.Check), "Secrets", "needs Run or Check"),
		validateThen("OnSuccess", s.OnSuccess),
		validateThen("OnFailure", s.OnFailure),
		check.That(len(s.OnExit) == 0 || isSet(s.Run), "OnExit", "needs Run"),
	)
}

func (f *File) validate() error {
	return cmp.Or(
		check.Name("Source", f.Source),
		check.Text("Path", f.Path, 4096),
		check.That(path.IsAbs(f.Path) && !strings.HasSuffix(f.Path, "/"), "Path", "%q is not the absolute path of a file", f.Path),
		check.That(f.Mode == f.Mode.Perm(), "Mode", "%#o is more than permission bits", uint32(f.Mode)),
		check.Text("Owner", f.Owner, 255),
		check.Text("Group", f.Group, 255),
		check.That(validChecksum.MatchString(f.SHA256), "SHA256", "%q is not 64 hexadecimal digits", f.SHA256),
	)
}

func isSet(d backend.Document) bool {
	return d.Name != "" || d.Version != "" || d.Kind != "" || len(d.Parameters) > 0
}

func validateDocument(d backend.Document) error {
	for name, values := range d.Parameters {
		// Storing such text would change it.
		if slices.ContainsFunc(values, func(v string) bool { return !utf8.ValidString(v) }) {
			return fleetkit.Invalid("Parameters", "%q is not valid UTF-8", name)
		}
	}
	return cmp.Or(
		check.That(d.Name != "", "Name", "is required"),
		check.OneOf("Kind", d.Kind, "", backend.KindCommand, backend.KindPolicy, backend.KindAutomation),
	)
}

func validateSecrets(secrets map[string]string) error {
	for _, variable := range slices.Sorted(maps.Keys(secrets)) {
		if err := cmp.Or(
			check.That(validVariable.MatchString(variable), "Secrets", "%q is not the name of an environment variable", variable),
			check.Name("Secrets["+variable+"]", secrets[variable]),
		); err != nil {
			return err
		}
	}
	return nil
}

func validateThen(field string, then Then) error {
	return check.OneOf(field, then, "", Continue, Finish, FailAndContinue, Abort)
}

func validateTimeout(d time.Duration) error {
	return check.That(d == 0 || d >= time.Second, "Timeout", "is %v, but must be at least a second", d)
}

func (s Spec) validateWaves() error {
	return cmp.Or(
		check.That(len(s.WaveOrder) == 0 || s.WaveTag != "", "WaveOrder", "needs WaveTag"),
		check.That(len(s.WaveOrder) == 0 || len(s.Waves) == 0, "WaveOrder", "cannot be used with Waves"),
		check.Each("Waves", s.Waves, func(i int, w Wave) error {
			repeated := slices.ContainsFunc(s.Waves[:i], func(other Wave) bool { return other.Value == w.Value })
			return cmp.Or(
				check.That(w.Value == "" || s.WaveTag != "", "Value", "needs WaveTag"),
				check.That(w.Value == "" || !repeated, "Value", "%q is that of an earlier wave", w.Value),
				check.That(w.Value == "" || w.Size.IsZero(), "Size", "cannot be used with Value"),
				check.That(w.Value != "" || !w.Size.IsZero() || i == len(s.Waves)-1, "Size", "or Value is required in all waves but the last"),
				check.That(ratecontrol.Limits{MaxConcurrency: w.Size}.Validate() == nil, "Size", "is %v, and must be at least 1 or from 1%% to 100%%", w.Size),
				ratecontrol.Limits{MaxErrors: w.MaxErrors}.Validate(),
				check.That(w.Bake >= 0, "Bake", "must not be negative"),
			)
		}),
	)
}

// validateIDs refuses node IDs that cannot be stored.
func validateIDs(s target.Selector) error {
	for _, term := range s {
		if err := validateIDs(term.Except); err != nil {
			return err
		}
		if term.Kind != target.KindID {
			continue
		}
		for _, id := range term.Values {
			if err := check.Name("an ID", id); err != nil {
				return fleetkit.Invalid("Target", "%w: %s", fleetkit.ErrInvalidTarget, err.Error())
			}
		}
	}
	return nil
}

func (s Spec) validateTiming() error {
	t, err := s.timetable(time.Time{})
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
		{t.Is(schedule.Rate) && s.OnlyOnSchedule, "OnlyOnSchedule", "needs a cron or at schedule, not a rate"},
		{s.OffsetDays < 0 || s.OffsetDays > 6, "OffsetDays", "must be from 0 to 6"},
		{s.OffsetDays > 0 && !s.OnlyOnSchedule, "OffsetDays", "needs OnlyOnSchedule"},
		{s.OffsetDays > 0 && !t.Is(schedule.Cron), "OffsetDays", "needs a cron schedule"},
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
