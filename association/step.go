package association

import (
	"context"
	"io/fs"
	"time"

	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

// ExitReboot is the exit code with which a script asks for a reboot, after which
// it runs again. The reboot has the step's Timeout, but no less than ten minutes
// or the spec's Timeout, whichever is shorter. A step that asks more than five
// times fails.
const ExitReboot = plan.ExitReboot

const (
	maxSteps             = 100
	defaultCheckInterval = 5 * time.Second
)

// Step is one thing to do for a node. It has exactly one of Run, Check, File,
// Reboot and Call.
//
// Each step is stored before it starts, and after a crash the node carries on
// at that step. The node keeps its slot from its first step to its last. Once
// any step has begun, a node that cannot be reached for two minutes fails.
type Step struct {
	// Name labels the step's result. It is required, and unique in the spec.
	Name string

	// Run is a script, or another document of the executor. It runs at most
	// once, unless it exits with [ExitReboot].
	Run backend.Document `json:",omitzero"`
	// Check is a document that is repeated until it succeeds or Timeout passes.
	Check backend.Document `json:",omitzero"`
	// File puts a file on the node.
	File *File `json:",omitzero"`
	// Reboot restarts the node, and waits until it answers with a new boot ID.
	// A cancel or the window's end does not cut that wait short.
	Reboot bool `json:",omitzero"`
	// Call names a function in [Config.Funcs], which runs in this process.
	Call string `json:",omitzero"`

	// When says whether the step runs. By default it does unless the node's run
	// has been ended by a failure, a cancel, the window or [Finish].
	When When `json:",omitzero"`
	// Timeout is how long the step may take. The default is the spec's.
	Timeout time.Duration `json:",omitzero"`
	// Interval is the time between the tries of Check. The default is 5 seconds.
	Interval time.Duration `json:",omitzero"`
	// User replaces the spec's User for this step.
	User string `json:",omitzero"`
	// Secrets adds to the spec's Secrets, for this step's Run or Check.
	Secrets map[string]string `json:",omitempty"`

	// OnSuccess is what follows the step's success. The default is [Continue].
	OnSuccess Then `json:",omitzero"`
	// OnFailure is what follows its failure or timeout. The default is [Abort].
	// An unknown outcome always aborts.
	OnFailure Then `json:",omitzero"`
	// OnExit replaces those two for the given exit codes of Run.
	OnExit map[int]Then `json:",omitempty"`
}

// When says under what condition a [Step] runs.
type When string

// Steps with these conditions clean up. They run only on a node where some step
// has begun, and neither a cancel nor the window's end stops them.
const (
	// Always runs the step whatever came before it.
	Always When = "always"
	// AfterFailure runs the step only if an earlier one failed, timed out or
	// has an unknown outcome.
	AfterFailure When = "after-failure"
)

// Then says how a [Step] counts, and whether the ordinary steps after it run.
type Then string

const (
	// Continue counts the step as a success, and goes on.
	Continue Then = "continue"
	// Finish counts the step as a success, and skips the rest.
	Finish Then = "finish"
	// FailAndContinue fails the node, and goes on.
	FailAndContinue Then = "fail-and-continue"
	// Abort fails the node, and skips the rest.
	Abort Then = "abort"
)

// Func is a step that runs in this process, such as taking a node out of a load
// balancer. An error fails the step. It is called again if a crash loses its
// outcome, so it must be safe to repeat. ctx ends at the step's deadline.
type Func func(ctx context.Context, call Call) error

// Call says what a [Func] is called for.
type Call struct {
	Association string
	// Execution is zero for a run of [Manager.Apply] outside any execution.
	Execution ExecutionID
	Step      string
	Node      target.Node
}

// File is a file to put on a node. It is streamed from its source, never
// stored, put in place atomically, and left alone if it is already right.
type File struct {
	// Source names the content in [Config.Files]. It is at most 1 GiB.
	Source string
	// Path is the file's absolute path on the node. Missing directories are made.
	Path string
	// Mode holds its permission bits. The default is those of the file that it
	// replaces, or 0o644.
	Mode fs.FileMode `json:",omitzero"`
	// Owner and Group default to those of the file that it replaces, or of the
	// step's user.
	Owner string `json:",omitzero"`
	Group string `json:",omitzero"`
	// SHA256, if set, is the checksum in hexadecimal that the content must have.
	// Without it, a change of content makes no new version of the spec.
	SHA256 string `json:",omitzero"`
}
