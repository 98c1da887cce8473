package fleet

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Config sets up a [Manager]. Compute and Store are required.
type Config struct {
	// Compute launches and terminates the instances of every group. At most 32 calls
	// of a kind are in flight to a zone.
	//
	// A launch whose outcome is unknown is sent again under its token. After 8
	// sends, or the token's lifetime, the group adopts what carries the launch's
	// tag. Whatever turns up in the next 7 days is terminated, even if the group is
	// gone.
	Compute backend.Compute
	// Store keeps the groups, and can be shared with replicas and other managers.
	Store backend.Store

	// Hooks holds the functions that [Hook.Func] can name.
	Hooks map[string]HookFunc
	// TerminationFuncs holds those that [Spec.TerminationFunc] can name.
	TerminationFuncs map[string]TerminationFunc
	// Probes holds those that [Probe.Func] can name.
	Probes map[string]ProbeFunc

	// Retention bounds each group's history.
	Retention Retention
	// PollInterval is how often the provider is asked for one listing of all groups,
	// to find dead, impaired and interrupted instances. The default is 15 seconds.
	// Instances that are booting or leaving are looked up sooner. Those look-ups go
	// by ID, in calls that groups share, one for each zone and about 15 a second at
	// most. A [backend.InstanceWatcher] prompts one at each change.
	PollInterval time.Duration

	// Clock defaults to the real one.
	Clock clock.Clock
	// Logger defaults to [slog.Default], which is given only warnings and errors.
	Logger *slog.Logger
	// OnEvent, if set, is told of each [fleetkit.Event].
	OnEvent func(fleetkit.Event)
	// OnTiming, if set, is told how long each step and commit took.
	OnTiming func(fleetkit.Timing)
	// Seed makes IDs and jitter repeatable, for tests. Zero is random.
	Seed uint64
}

// Retention bounds a group's history.
type Retention struct {
	// Age is how long an activity or an ended session is kept. The default is
	// six weeks.
	Age time.Duration
	// Activities and Sessions are how many of each are kept. The defaults are
	// 10,000 and 200,000.
	Activities, Sessions int
}

// withDefaults checks the configuration, and returns a copy that shares nothing
// with the caller's and has every default filled in.
func (c Config) withDefaults() (Config, error) {
	err := cmp.Or(
		check.That(c.Compute != nil, "Compute", "is required"),
		check.That(c.PollInterval >= 0, "PollInterval", "must not be negative"),
		check.That(c.Retention.Age == 0 || c.Retention.Age >= time.Second, "Retention.Age", "must be zero or at least 1s"),
		check.Range("Retention.Activities", c.Retention.Activities, 0, math.MaxInt32),
		check.Range("Retention.Sessions", c.Retention.Sessions, 0, math.MaxInt32),
	)
	c.PollInterval = cmp.Or(c.PollInterval, 15*time.Second)
	c.Hooks, c.TerminationFuncs, c.Probes = maps.Clone(c.Hooks), maps.Clone(c.TerminationFuncs), maps.Clone(c.Probes)
	return c, err
}

func (r Retention) age() time.Duration { return cmp.Or(r.Age, 6*7*24*time.Hour) }

func (r Retention) activities() state.Retention {
	return state.Retention{Count: cmp.Or(r.Activities, 10_000), Age: r.age()}
}

func (r Retention) sessions() state.Retention {
	return state.Retention{Count: cmp.Or(r.Sessions, 200_000), Age: r.age(), Bytes: 64 << 20}
}

// HookFunc answers a [Hook] for one instance. Returning nil is [Continue], and
// [ErrAnswerLater] leaves the answer to [Group.CompleteHook].
//
// On launch, any other error or a panic is [Abandon]. On termination, an error
// that wraps [ErrBusy] is [Refuse]. After any other, or if the removal cannot be
// refused, the function is called again, up to a minute apart, until the hook
// times out. The termination's activity then ends as failed.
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

// ProbeFunc returns an error unless an instance can do its work. It is called
// for up to 32 of a group's instances at once.
type ProbeFunc func(ctx context.Context, instance Instance) error
