package plan

import (
	"time"

	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

// Definition is what decisions need of a spec, with its defaults filled in.
type Definition struct {
	Version  int64
	Deleting bool
	Target   target.Selector

	Timetable         Timetable
	OnlyOnSchedule    bool
	Window            time.Duration
	FinishAfterWindow bool
	// JoinersWait keeps a node out of a round that has not seen it.
	JoinersWait bool

	Gated   bool
	Limits  ratecontrol.Limits
	Pause   time.Duration
	WaveTag string
	Waves   []Wave

	// Timeout is how long a request waits for its node.
	Timeout time.Duration
	Steps   []Step
	// PreviousSteps are those of the older version whose nodes are still running.
	PreviousSteps []Step
}

// Wave has the fields of association.Wave, which describes them.
type Wave struct {
	Value     string
	Size      ratecontrol.Limit
	MaxErrors ratecontrol.Limit
	Bake      time.Duration
	Approve   bool
}

// Step is what decisions need of a step. What it runs is known to the shell.
type Step struct {
	// Name is empty if the spec is a single document.
	Name              string
	Kind              StepKind
	User              string
	Timeout, Interval time.Duration
	// Always and AfterFailure each make it a clean-up step.
	Always, AfterFailure bool
	OnSuccess, OnFailure Then
	OnExit               map[int]Then
}

// StepKind is what a step does.
type StepKind int

// The kinds of step.
const (
	Script StepKind = iota
	Check
	File
	Reboot
	Call
)

// Then says how a step counts, and whether the ordinary steps after it run.
type Then struct{ Fail, SkipRest bool }

func (s *Step) cleansUp() bool { return s.Always || s.AfterFailure }

// repeatable reports whether it is safe to start the step again when its
// outcome has been lost.
func (k StepKind) repeatable() bool { return k == Check || k == File || k == Call }

// step returns the step that a running node is at.
func (d *Definition) step(n *Node) *Step { return &d.stepsOf(n)[n.Command.Progress.Index] }

func (d *Definition) stepsOf(n *Node) []Step {
	if n.Version != d.Version && d.PreviousSteps != nil {
		return d.PreviousSteps
	}
	return d.Steps
}
