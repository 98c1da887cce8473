package memory

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// Executor is a [backend.Executor] that pretends to run commands. It runs
// whatever it is sent, so a key that is sent twice is in the record twice. A
// node that [World.Inventory] lists as offline is unreachable.
type Executor struct {
	w       *World
	script  func(backend.Command) Outcome
	record  []*execution
	running int
	peak    int
}

var _ backend.Executor = (*Executor)(nil)

// Outcome is how a scripted command goes.
type Outcome struct {
	// Duration is how long it runs. It times out if that passes its deadline.
	Duration time.Duration
	Result   backend.Result
	// Survives is how long part of it goes on after a [Resumer] has stopped it.
	// Until then it counts as running, and its result says StillRunning.
	Survives time.Duration
}

// Run is the truth about a command that started.
type Run struct {
	backend.Command
	// End is zero while the command is running.
	Start, End time.Time
	// Result is set once it has ended. A command that stopped because the
	// caller of Execute went away counts as interrupted.
	Result backend.Result
	// Content is what was read from the source of the command's File.
	Content []byte
}

type execution struct {
	Run
	due       time.Time // when it will end if left alone; zero for never
	over      bool
	ended     signal
	forgotten bool
	lost      bool // with its machine
	survives  time.Duration
	// printed is what Print has added, and changed fires at each addition and at the end.
	printed string
	changed *signal
}

// Script decides the outcome of each command from now on, as it starts. The
// function must not call the world. Nil restores the default: success after
// [Config.CommandTime]. [FailCommand] and [HangCommand] override it.
func (e *Executor) Script(outcome func(backend.Command) Outcome) {
	defer e.w.lock()()
	e.script = outcome
}

// Execute implements [backend.Executor].
func (e *Executor) Execute(ctx context.Context, cmd backend.Command) (backend.Result, error) {
	content, err := readFile(ctx, cmd.File)
	if err != nil {
		return backend.Result{}, err
	}
	call := commandCall(OpExecute, cmd)
	x, err := serve(ctx, e.w, call, func() (*execution, error) {
		if err := e.reach(cmd); err != nil {
			return nil, err
		}
		x := e.start(call, cmd, content)
		x.survives = 0
		return x, nil
	})
	if err != nil {
		return backend.Result{}, err
	}
	defer e.w.lock()()
	result, err := e.await(ctx, x)
	if err != nil {
		e.end(x, backend.Result{Interrupted: true})
	}
	return result, err
}

// Finish ends with the given result any running command that has the name as
// its key or as its node's ID.
func (e *Executor) Finish(name string, result backend.Result) {
	defer e.w.lock()()
	for _, x := range e.record {
		if x.Key == name || x.Node.ID == name {
			e.end(x, result)
		}
	}
}

// Runs returns every command that started, in the order that they did.
func (e *Executor) Runs() []Run {
	defer e.w.lock()()
	runs := make([]Run, len(e.record))
	for i, x := range e.record {
		runs[i] = x.Run
	}
	return runs
}

// Running returns how many commands are running now.
func (e *Executor) Running() int {
	defer e.w.lock()()
	return e.running
}

// Peak returns the most commands that ran at once. Those that take no time
// never overlap, so set [Config.CommandTime] before asserting on it.
func (e *Executor) Peak() int {
	defer e.w.lock()()
	return e.peak
}

func (e *Executor) clearRecord() {
	e.record = slices.Clone(slices.DeleteFunc(e.record, func(x *execution) bool { return !x.End.IsZero() }))
	e.peak = e.running
}

func commandCall(op Op, cmd backend.Command) *Call {
	return &Call{Op: op, Subjects: []string{cmd.Node.ID}}
}

func (e *Executor) reach(cmd backend.Command) error {
	if e.w.Inventory.nodes[cmd.Node.ID].Offline {
		return fmt.Errorf("memory: node %q is offline: %w", cmd.Node.ID, backend.ErrUnreachable)
	}
	return nil
}

// unstarted returns a command that ended without running.
func unstarted(result backend.Result) *execution {
	return &execution{Run: Run{Result: result}, over: true}
}

// start starts a command, unless its deadline has passed.
func (e *Executor) start(call *Call, cmd backend.Command, content []byte) *execution {
	w := e.w
	limited := !cmd.Deadline.IsZero()
	if limited && !w.now.Before(cmd.Deadline) {
		return unstarted(backend.Result{TimedOut: true})
	}
	outcome := Outcome{Duration: w.cfg.CommandTime}
	if e.script != nil {
		outcome = e.script(cmd)
	}
	if f := w.strike(failCommand, call); f != nil {
		outcome.Result.ExitCode = f.n
	}
	cmd.Bind = nil // It would keep its caller in memory.
	x := &execution{
		Run: Run{Command: cmd, Start: w.now, Content: content},
		due: w.now.Add(outcome.Duration), survives: outcome.Survives, ended: newSignal(),
	}
	e.record = append(e.record, x)
	e.running++
	e.peak = max(e.peak, e.running)

	if w.strike(hangCommand, call) != nil || limited && x.due.After(cmd.Deadline) {
		x.due, outcome.Result = cmd.Deadline, backend.Result{TimedOut: true}
	}
	if !x.due.IsZero() {
		w.at(x.due, func() { e.end(x, outcome.Result) })
	}
	return x
}

func (e *Executor) end(x *execution, result backend.Result) {
	if x.over {
		return
	}
	x.over, x.Result = true, result
	finish := func() {
		x.End, x.Result.StillRunning = e.w.now, false
		e.running--
	}
	if x.survives > 0 && (result.TimedOut || result.Interrupted) {
		x.Result.StillRunning = true
		e.w.at(e.w.now.Add(x.survives), finish)
	} else {
		finish()
	}
	x.ended.fire()
	x.wakeFollowers()
}

// await waits, with the world locked before and after, for a command to end.
func (e *Executor) await(ctx context.Context, x *execution) (backend.Result, error) {
	for !x.over {
		if err := ctx.Err(); err != nil {
			return backend.Result{}, err
		}
		e.w.waitUnlocked(ctx, x.due, x.ended)
	}
	return x.Result, nil
}
