package sim_test

var rolloutBugs = []bug{
	{
		2, "a new owner sends a plain command again", "association/internal/plan/command.go",
		"return id.Worker == sent.Worker && id.Number > sent.Number", "return id.Number > sent.Number",
	},
	{
		2, "an orphaned command frees its slot at once", "association/internal/plan/command.go",
		"{interrupted: Stopping, returned: ended, survived: Surviving, lost: Orphaned,", "{interrupted: Stopping, returned: ended, survived: Surviving, lost: ended,",
	},
	{
		2, "failures are not counted", "association/internal/plan/outcome.go",
		"c.Admission.Finish(ratecontrol.Failed)", "c.Admission.Finish(ratecontrol.NotRun)",
	},
	{
		2, "a command starts again on a re-imaged node", "association/send.go",
		"cmd.Bind = func(", "_ = func(",
	},
	{
		2, "a canary that did not succeed gates nothing", "association/internal/plan/waves.go",
		"case !slices.ContainsFunc(d.waveMembers(), d.succeeded):", "case false && slices.ContainsFunc(d.waveMembers(), d.succeeded):",
	},
	{
		2, "a node that joins after a cancel runs", "association/internal/plan/operate.go",
		`c.hold(CauseCancel, fmt.Sprintf("execution %d was cancelled", id))`, "",
	},
	{
		2, "a failed step does not skip the rest", "association/internal/plan/steps.go",
		"p.SkipRest = p.SkipRest || then.SkipRest", "",
	},
	{
		2, "a node is sent the step before its own", "association/run.go",
		"step := spec.step(stored.Progress.Index)", "step := spec.step(max(0, stored.Progress.Index-1))",
	},
	{
		2, "a node gives up its slot between steps", "association/internal/plan/steps.go",
		"cmd.Issued = nanosOf(c.now)", "cmd.Issued = nanosOf(c.now)\nc.Admission.Running = max(0, c.Admission.Running-1)",
	},
	{
		2, "a script that asks for a reboot runs again without one", "association/internal/plan/steps.go",
		"p.Rebooting = true", "",
	},
	{
		2, "a node goes on after a reboot that failed", "association/internal/plan/steps.go",
		"return d.now, r.State == NodeSucceeded", "return d.now, true",
	},
	{
		2, "a script that a crash cut off is run again", "association/internal/plan/steps.go",
		"step.Kind.repeatable() && (!d.Resumable", "(!d.Resumable",
	},
	{
		5, "a node that is terminated is not undrained", "association/internal/plan/steps.go",
		`r.State != "" && (step.Kind != Call || !step.cleansUp())`, `r.State != ""`,
	},
	{
		5, "a cancel leaves a node drained", "association/internal/plan/steps.go",
		"!n.Command.Requested && !step.cleansUp()", "!n.Command.Requested",
	},
	{
		5, "a step that is always to run is left out after a failure", "association/internal/plan/steps.go",
		"return s.Always || p.failed()", "return !p.SkipRest",
	},
}
