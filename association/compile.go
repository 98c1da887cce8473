package association

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/schedule"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

// compile returns what the core needs of a definition. If this replica cannot
// read the schedule, it returns an error too.
func (d *definition) compile() (*plan.Definition, error) {
	s := &d.Spec
	timetable, err := s.timetable(d.Created)
	byTag := func(t target.Term) bool { return t.Kind == target.KindTag || t.Kind == target.KindTagKey }
	def := &plan.Definition{
		Version: d.Version, Deleting: d.Deleting, Target: s.Target,
		Timetable: timetable, OnlyOnSchedule: s.OnlyOnSchedule, Window: s.Window, FinishAfterWindow: s.FinishAfterWindow,
		JoinersWait: s.OnlyOnSchedule || s.Document.Kind == backend.KindAutomation && s.Schedule != "" && slices.ContainsFunc(s.Target, byTag),
		Gated:       len(s.Gates) > 0, Limits: s.limits(), Pause: s.Pause, WaveTag: s.WaveTag,
		Timeout: cmp.Or(s.Timeout, DefaultTimeout), Steps: s.compileSteps(),
	}
	for _, value := range s.WaveOrder {
		if w := (plan.Wave{Value: value}); value != "" && !slices.Contains(def.Waves, w) {
			def.Waves = append(def.Waves, w)
		}
	}
	for _, w := range s.Waves {
		def.Waves = append(def.Waves, plan.Wave(w))
	}
	if previous := d.previous(); previous != nil {
		def.PreviousSteps = previous.compileSteps()
	}
	return def, err
}

func (s *Spec) compileSteps() []plan.Step {
	steps := make([]plan.Step, max(1, len(s.Steps)))
	for i := range steps {
		step := s.step(i)
		steps[i] = plan.Step{
			Name: step.Name, Kind: step.kind(), User: step.User,
			Timeout: cmp.Or(step.Timeout, s.Timeout, DefaultTimeout), Interval: cmp.Or(step.Interval, defaultCheckInterval),
			Always: step.When == Always, AfterFailure: step.When == AfterFailure,
			OnSuccess: cmp.Or(step.OnSuccess, Continue).compile(), OnFailure: cmp.Or(step.OnFailure, Abort).compile(),
			OnExit: map[int]plan.Then{},
		}
		for code, then := range step.OnExit {
			if then != "" {
				steps[i].OnExit[code] = then.compile()
			}
		}
	}
	return steps
}

// step returns a step with the spec's user. A Document is one step without a
// name, and a step that does not exist is empty.
func (s *Spec) step(i int) Step {
	step := Step{Run: s.Document}
	if i < len(s.Steps) {
		step = s.Steps[i]
	}
	step.User = cmp.Or(step.User, s.User)
	return step
}

func (s *Step) kind() plan.StepKind {
	switch {
	case isSet(s.Check):
		return plan.Check
	case s.File != nil:
		return plan.File
	case s.Reboot:
		return plan.Reboot
	case s.Call != "":
		return plan.Call
	}
	return plan.Script
}

func (t Then) compile() plan.Then {
	return plan.Then{Fail: t == Abort || t == FailAndContinue, SkipRest: t == Abort || t == Finish}
}

func (s Spec) limits() ratecontrol.Limits {
	return ratecontrol.Limits{MaxConcurrency: s.MaxConcurrency, MaxErrors: s.MaxErrors, Ramp: s.Ramp}
}

func (s Spec) timetable(created time.Time) (plan.Timetable, error) {
	return plan.NewTimetable(s.Schedule, schedule.Options{Zone: s.TimeZone, Anchor: created, Start: s.StartTime, End: s.EndTime}, s.OffsetDays)
}
