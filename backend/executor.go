package backend

import (
	"context"
	"time"

	"github.com/fleetkit/fleetkit/target"
)

// Executor runs documents on nodes.
type Executor interface {
	// Execute runs one command and returns once it has really ended, because
	// its concurrency slot is held until then. When ctx ends, which it does at
	// the command's deadline, Execute stops the command and returns ctx's error.
	//
	// A command that ran and failed is a [Result], not an error.
	// [ErrUnreachable] and [ErrThrottled] mean that it was never sent and may
	// be tried again; [ErrPermanent] that it cannot be run. After any other
	// error it may or may not have run, and is not repeated.
	Execute(ctx context.Context, cmd Command) (Result, error)
}

// ExecutorFunc makes a function an [Executor].
type ExecutorFunc func(ctx context.Context, cmd Command) (Result, error)

// Execute calls f.
func (f ExecutorFunc) Execute(ctx context.Context, cmd Command) (Result, error) { return f(ctx, cmd) }

// Resumer is an [Executor] whose commands outlive the caller. A manager uses
// Resume in place of Execute, so a crash or a dropped connection loses no
// result.
type Resumer interface {
	Executor
	// Resume starts the command unless its key was ever started, and waits for
	// its result. A key starts at most once, and never after its deadline: it
	// is then reported as timed out. The node enforces the deadline. When ctx
	// ends, Resume returns and the command carries on.
	//
	// Errors are those of Execute, but describe this call alone, and repeating
	// it is always safe. One that keeps its records on the node must honour
	// [Command.Bind].
	Resume(ctx context.Context, cmd Command) (Result, error)
	// Interrupt stops the command if it is running, and keeps it from starting
	// if it has not. Resume then reports it as interrupted. It is idempotent.
	Interrupt(ctx context.Context, cmd Command) error
	// Forget discards the result of a command that has ended, once the caller
	// has stored it. The key still cannot start again: Resume reports
	// [ErrNotFound] for it until its deadline. It is idempotent.
	Forget(ctx context.Context, cmd Command) error
}

// Command is one run of a document on one node.
type Command struct {
	// Key is required. It names this run and no other, ever, and matches
	// [a-z0-9-]{1,63}.
	Key      string
	Node     target.Node
	Document Document
	// Deadline is required. It is when the command must have ended, by the caller's
	// clock.
	Deadline time.Time

	// Machine is what Bind stored for this key, or empty if it has stored nothing.
	Machine string `json:",omitzero"`
	// Bind ties the key to one machine before it can start. A [Resumer] whose
	// records are on the node needs that, because the machine that answers may
	// have been re-imaged, or have taken over the address. When it finds no
	// record of the key:
	//
	//   - if Machine is empty, it calls Bind, if set, with a name for the
	//     machine, and starts the command only if Bind has stored that;
	//   - if Machine names this machine, the command has not started, so it starts it;
	//   - otherwise it returns [ErrReplaced].
	//
	// A name outlasts Forget and reboots, and may be given to later commands of
	// the same User to keep them to that machine. Other executors ignore both fields.
	Bind func(ctx context.Context, machine string) error `json:"-"`

	// The fields below are set only for an executor that has the [Feature].

	// User is the account to run as. Empty means the executor's own. Every call
	// about a key must give the same one.
	User string `json:",omitzero"`
	// Secrets are added to the script's environment, and masked in its output.
	// They are needed only by the call that starts it.
	Secrets Secrets `json:"-"`
	// File, if set, is put on the node, and Document is ignored. That can be
	// repeated, so it need not outlive the call.
	File *File `json:",omitzero"`
	// Reboot restarts the node, and Document is ignored. The command succeeds
	// once the same machine is back with a new boot ID, and times out if it is
	// not back by the deadline. Once it has begun it cannot be interrupted.
	Reboot bool `json:",omitzero"`
}

// Document says what to do on a node. The executor gives it meaning.
type Document struct {
	Name string
	// Version is passed to the executor. Empty means its default.
	Version string `json:",omitzero"`
	// Kind defaults to [KindCommand].
	Kind       DocumentKind        `json:",omitzero"`
	Parameters map[string][]string `json:",omitempty"`
}

// DocumentKind is a class of [Document].
type DocumentKind string

// The kinds of document.
const (
	// KindCommand does something on the node.
	KindCommand DocumentKind = "command"
	// KindPolicy enforces or collects state on the node.
	KindPolicy DocumentKind = "policy"
	// KindAutomation is a runbook about the node. A node that gains a targeted
	// tag waits for the runbook's schedule rather than running it at once.
	KindAutomation DocumentKind = "automation"
)

// ShellScript is the name of the document that the process and SSH executors
// run. Its parameter "commands" holds the lines of one script, for sh unless
// the first is a #! line. The optional "workingDirectory" says where it starts.
const ShellScript = "shell-script"

// Shell returns a [ShellScript] document of the given lines.
func Shell(lines ...string) Document {
	return Document{Name: ShellScript, Parameters: map[string][]string{"commands": lines}}
}

// Result is how a command ended. The zero value is a silent success.
type Result struct {
	// ExitCode is zero for success.
	ExitCode int `json:",omitzero"`
	// TimedOut means that the command was stopped at its deadline.
	TimedOut bool `json:",omitzero"`
	// Interrupted means that [Resumer.Interrupt] stopped it.
	Interrupted bool `json:",omitzero"`
	// StillRunning means that part of the script could not be stopped, such as
	// a process of another user. The result is not final: the caller holds the
	// slot, and calls Resume now and then until this is false.
	StillRunning bool `json:",omitzero"`
	// Output is what it printed. It is stored, so keep it short.
	Output string `json:",omitzero"`
	// Steps optionally details a document of several steps. A step with an
	// error fails the command, whatever its exit code.
	Steps []Step `json:",omitempty"`
}

// Step is the outcome of one step of a document.
type Step struct {
	Name   string
	Output string `json:",omitzero"`
	// Error is empty if the step succeeded.
	Error string `json:",omitzero"`
}
