package sim_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing/fstest"
	"time"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

// The steps that an edition may have, in their order.
const (
	drain    = "drain"    // calls the host
	prepare  = "prepare"  // is a script
	copyFile = "copy"     // puts a file on the node
	install  = "install"  // is a script, which may ask for a reboot
	reboot   = "reboot"   // is also what a reboot that install asked for is called
	verify   = "verify"   // is a check
	rollBack = "rollback" // is a script that runs after a failure
	tidy     = "tidy"     // is a script that always runs
	undrain  = "undrain"  // always calls the host
)

var (
	cleanUpSteps = map[string]association.When{rollBack: association.AfterFailure, tidy: association.Always, undrain: association.Always}
	files        = fstest.MapFS{"settings": {Data: []byte("port = 80")}}
)

func isCall(step string) bool { return step == drain || step == undrain }

func isScript(step string) bool {
	return slices.Contains([]string{prepare, install, rollBack, tidy}, step)
}

// stepOf returns a command's step. A single document counts as install.
func stepOf(cmd backend.Command) string {
	if step := cmd.Document.Parameters["step"]; step != nil {
		return step[0]
	}
	return install
}

func stepDocument(version, step string) backend.Document {
	return backend.Document{Name: patch, Version: version, Parameters: map[string][]string{"step": {step}}}
}

// chooseSteps leaves some out, so that nodes get through many editions in one storm.
func (c *caller) chooseSteps() []string {
	drains := !c.oneIn(3)
	return slices.DeleteFunc([]string{drain, prepare, copyFile, install, reboot, verify, rollBack, tidy, undrain}, func(step string) bool {
		if c.allSteps {
			return false
		}
		if isCall(step) {
			return !drains
		}
		return step != prepare && step != install && step != tidy && c.oneIn(2)
	})
}

// lastStep returns the step whose success completes an edition's work on a node.
func (e *edition) lastStep() string {
	for _, step := range slices.Backward(e.steps) {
		if cleanUpSteps[step] == "" {
			return step
		}
	}
	return install
}

// addSteps replaces a spec's document. A file and a reboot have none, so the
// user tells the executor which edition they are of.
func (e *edition) addSteps(spec *association.Spec) {
	spec.Document, spec.User = backend.Document{}, e.version
	for _, name := range e.steps {
		step := association.Step{Name: name + " " + e.version, When: cleanUpSteps[name]}
		switch name {
		case drain, undrain:
			step.Call = "balancer"
		case copyFile:
			step.File = &association.File{Source: "settings", Path: "/etc/settings"}
		case reboot:
			step.Reboot = true
		case verify:
			step.Check = stepDocument(e.version, name)
		default:
			step.Run = stepDocument(e.version, name)
		}
		spec.Steps = append(spec.Steps, step)
	}
}

func versionOf(spec association.Spec) string {
	if len(spec.Steps) > 0 {
		return spec.User
	}
	return spec.Document.Version
}

// labelled gives a file or a reboot a document that names its edition and step.
func labelled(cmd backend.Command) backend.Command {
	if cmd.File != nil {
		cmd.Document = stepDocument(cmd.User, copyFile)
	}
	if cmd.Reboot {
		cmd.Document = stepDocument(cmd.User, reboot)
	}
	return cmd
}

// outcomeOf decides how a command goes, as it starts.
func (s *sim) outcomeOf(cmd backend.Command) memory.Outcome {
	e, step := s.editions[cmd.Document.Version], stepOf(cmd)
	outcome := memory.Outcome{Duration: s.seconds(2, 14)}
	if step != install {
		outcome.Duration = s.seconds(1, 6)
	}
	if s.stormy && len(s.faults) > 0 && s.oneIn(10+2*len(e.steps)) {
		outcome.Duration = s.seconds(70, 110)
	}
	switch {
	case step == install && e.bad:
		outcome.Result.ExitCode = e.exitCode
	case !s.stormy || e.steps == nil:
	case step == install && s.oneIn(4):
		outcome.Result.ExitCode = association.ExitReboot
	case step == verify && s.oneIn(2), step == reboot && s.oneIn(10):
		outcome.Result.ExitCode = 1
	}
	s.onNodes = append(s.onNodes, &memory.Run{})
	s.started = append(s.started, s.onNodes[len(s.onNodes)-1])
	return outcome
}

// balance drains or undrains a node. The load balancer acts at once, and
// answers a little later.
func (p *process) balance(ctx context.Context, call association.Call) error {
	s, called := p.sim, time.Now()
	step, version, _ := strings.Cut(call.Step, " ")
	return p.do(ctx, "call", func() error {
		s.note("%s: call %s %s for %s", p.name, version, step, call.Node.ID)
		s.stirs("call for", call.Node.ID)
		r := &memory.Run{Start: time.Now(), End: time.Now()}
		r.Key, r.Node, r.Document = fmt.Sprint("call-", len(s.started)), call.Node, stepDocument(version, step)
		s.keys[r.Key] = p.newSending()
		s.keys[r.Key].called = called
		s.started = append(s.started, r)
		if step == drain && s.stormy && s.oneIn(10) {
			r.Result.ExitCode = 1
			return errProvider
		}
		if s.stormy { // In the calm, one step of the simulation can outlast the call's time.
			s.sleep(ctx, s.seconds(0, 3))
		}
		return ctx.Err()
	})
}
