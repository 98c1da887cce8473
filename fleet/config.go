package fleet

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// Config sets up a [Manager]. Compute and Store are required.
type Config struct {
	// Compute launches and terminates the instances of every group.
	Compute backend.Compute
	// Store keeps the groups, and can be shared with replicas and other managers.
	Store backend.Store

	// Hooks holds the functions that [Hook.Func] can name.
	Hooks map[string]HookFunc
	// TerminationFuncs holds those that [Spec.TerminationFunc] can name.
	TerminationFuncs map[string]TerminationFunc

	// PollInterval is how often the provider is asked for one listing of all
	// groups, to find dead, impaired and interrupted instances. The default is
	// 15 seconds. Instances that are booting or leaving are looked up sooner.
	PollInterval time.Duration

	// Clock defaults to the real one.
	Clock clock.Clock
	// Logger defaults to one that discards everything.
	Logger *slog.Logger
	// OnEvent, if set, is told of each [fleetkit.Event].
	OnEvent func(fleetkit.Event)
	// OnTiming, if set, is told how long each step and commit took.
	OnTiming func(fleetkit.Timing)
	// Seed makes IDs and jitter repeatable, for tests. Zero is random.
	Seed uint64
}

// HookFunc answers a [Hook] for one instance. Returning nil is [Continue],
// [ErrAnswerLater] leaves the answer to [Group.CompleteHook], and any other
// error or a panic is [Abandon].
//
// It runs at least once, on its own goroutine: again after a restart, if its
// answer was not stored. Its context ends when the wait does, or the manager
// stops. To run past [Hook.Timeout], it calls [Group.Heartbeat].
type HookFunc func(ctx context.Context, instance Instance, hook Hook) error

// ErrAnswerLater is returned by a [HookFunc] that has set something going which
// will call [Group.CompleteHook].
var ErrAnswerLater = errors.New("the hook will be answered later")

// TerminationFunc chooses which instances scale-in may remove. Candidates holds
// those that are neither busy nor protected, oldest first, and excess is the
// capacity to be removed. No more than that is taken, and an instance that has
// become busy or protected meanwhile is spared. If the function fails or names
// nobody, nothing is removed and it is asked again in 30 seconds.
type TerminationFunc func(ctx context.Context, candidates []Instance, excess int) (ids []string, err error)
