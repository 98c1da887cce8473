package association

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association/internal/nodes"
	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/target"
)

// Config configures a [Manager]. Store, Inventory and Executor are required.
type Config struct {
	Store backend.Store
	// Inventory is watched if it is a [backend.InventoryWatcher], and polled
	// otherwise. All associations share one watch or poll. While it cannot be read,
	// a new execution stays queued and [fleetkit.Stalled] is reported. A node whose
	// ID is empty, over 255 bytes or not printable text is left out, with a warning.
	// A [backend.Listing] is a fixed inventory.
	Inventory backend.Inventory
	// Executor runs the documents. If it is a [backend.Resumer], commands
	// survive a restart of the manager. If not, those that a restart catches
	// end as [NodeUnknown].
	Executor backend.Executor
	// Gates holds the gates that specs may name.
	Gates map[string]Gate
	// Funcs holds the functions that steps may call.
	Funcs map[string]Func
	// Files holds the sources of steps' files, such as an [os.DirFS].
	Files fs.FS
	// Secrets returns the value of a secret for a node, each time that a command
	// needs it. An error fails the step, unless it is [backend.ErrThrottled] or
	// [backend.ErrUnreachable], for which it is called again.
	Secrets func(ctx context.Context, name string, node target.Node) (string, error)

	// PollInterval is how often an inventory that is not being watched is
	// listed. It is also listed before each execution over all targets. The
	// default is 30 seconds.
	PollInterval time.Duration
	// Grace is how long after its deadline a command may take to return before
	// it ends as [NodeUnknown]. The default is a minute. If a takeover, a store
	// outage or a clock jump is in the way, the command gets its whole time again
	// once, and Grace again twice more.
	Grace time.Duration
	// MaxPerNode is how many associations apply to one node: the oldest do,
	// and the others report it as skipped. The default is 20.
	MaxPerNode int
	// TargetLimits bounds the size of selectors and resource groups.
	TargetLimits target.Limits
	Retention    Retention

	// Clock defaults to the real one.
	Clock clock.Clock
	// Logger defaults to [slog.Default], for warnings and errors.
	Logger *slog.Logger
	// OnEvent, if set, receives this replica's events: [fleetkit.ExecutionStarted],
	// [fleetkit.NodeFinished], [fleetkit.ExecutionFinished],
	// [fleetkit.AssociationDeleted] and [fleetkit.Stalled].
	OnEvent func(fleetkit.Event)
	// OnTiming, if set, receives the duration of each step and commit.
	OnTiming func(fleetkit.Timing)
	// Seed, if not zero, makes command keys and jitter repeatable, for tests.
	Seed uint64
}

// Retention bounds what is kept for each association. Whatever it says, each
// node in the inventory keeps its last result.
type Retention struct {
	// Age is how long executions, results and actions are kept. The default is 30 days.
	Age time.Duration
	// Executions, Results and Versions are how many of each are kept. The
	// defaults are 1,000, 200,000 and 100.
	Executions, Results, Versions int
	// Bytes bounds the size of the results. The default is 256 MiB.
	Bytes int64
	// Nodes is how long a node must be gone from the inventory before its last
	// result is dropped. If it comes back after that, it runs as a new node.
	// The default is 30 days.
	Nodes time.Duration
}

// Manager keeps associations applied. It is safe for concurrent use, and any
// number of replicas may share a store.
type Manager struct {
	config    Config
	resumer   backend.Resumer // nil unless the executor is one
	runner    *control.Runner[model]
	inventory *nodes.Inventory
	settings  plan.Settings
	forgets   pendingForgets
}

// New returns a manager. It starts nothing: see [Manager.Run].
func New(c Config) (*Manager, error) {
	if err := c.complete(); err != nil {
		return nil, err
	}
	m := &Manager{config: c, forgets: pendingForgets{commands: map[string]backend.Command{}}}
	m.resumer, _ = c.Executor.(backend.Resumer)
	runner, err := control.New(control.Config[model]{
		Options:   control.Options{Store: c.Store, Clock: c.Clock, Logger: c.Logger, OnEvent: c.OnEvent, OnTiming: c.OnTiming, Seed: c.Seed},
		Kind:      "association",
		NewModel:  m.newModel,
		Check:     (*model).check,
		NewWorker: m.newWorker,
		Shared:    (&inventoryReader{Manager: m}).step,
		Finish:    m.forgetAll,
	})
	if err != nil {
		return nil, err
	}
	m.runner, m.inventory = runner, nodes.New(c.TargetLimits, c.MaxPerNode, runner.Now, runner.Wake, runner.Log)
	supporter, _ := c.Executor.(backend.Supporter)
	m.settings = plan.Settings{
		Resumable: m.resumer != nil, CanReboot: supporter != nil && supporter.Supports(backend.FeatureReboot),
		Replicated: !c.Store.Exclusive(), Grace: c.Grace, ForgetAfter: c.Retention.Nodes,
	}
	return m, nil
}

// complete checks the config and fills in its defaults.
func (c *Config) complete() error {
	const month = 30 * 24 * time.Hour
	c.Gates, c.Funcs = maps.Clone(c.Gates), maps.Clone(c.Funcs)
	return cmp.Or(
		check.That(c.Inventory != nil, "Inventory", "is required"),
		check.That(c.Executor != nil, "Executor", "is required"),
		check.That(c.Retention.Bytes >= 0, "Retention.Bytes", "must not be negative"),
		orDefault("PollInterval", &c.PollInterval, 30*time.Second),
		orDefault("Grace", &c.Grace, time.Minute),
		orDefault("MaxPerNode", &c.MaxPerNode, 20),
		orDefault("Retention.Age", &c.Retention.Age, month),
		orDefault("Retention.Executions", &c.Retention.Executions, 1000),
		orDefault("Retention.Results", &c.Retention.Results, 200_000),
		orDefault("Retention.Versions", &c.Retention.Versions, 100),
		orDefault("Retention.Nodes", &c.Retention.Nodes, month),
	)
}

func orDefault[T int | time.Duration](field string, value *T, fallback T) error {
	if *value < 0 {
		return fleetkit.Invalid(field, "must not be negative")
	}
	*value = cmp.Or(*value, fallback)
	return nil
}

// Run does the background work until ctx ends, and returns nil once its
// goroutines have. Commands of a [backend.Resumer] carry on, to be collected by
// the next manager on the store. Other commands are stopped.
func (m *Manager) Run(ctx context.Context) error { return m.runner.Run(ctx) }

// Reconcile is one step of [Manager.Run], for tests and for hosts with a loop of
// their own. It starts the work that is due, which lives as long as ctx, and
// never waits for a command. It returns when more work is due, or zero.
func (m *Manager) Reconcile(ctx context.Context) (next time.Time, err error) {
	return m.runner.Reconcile(ctx)
}

// update applies a change to an association that exists and is not being deleted.
func (m *Manager) update(ctx context.Context, name string, fn func(*model, *plan.Change) error) error {
	return m.runner.Update(ctx, name, func(a *model, tx *state.Tx) error {
		if _, err := a.findLive(); err != nil {
			return err
		}
		return a.change(tx, func(c *plan.Change) error {
			if err := fn(a, c); err != nil {
				return fmt.Errorf("association %q: %w", name, err)
			}
			return nil
		})
	})
}

// view reads an association that exists.
func (m *Manager) view(ctx context.Context, name string, fn func(*model) error) error {
	return m.runner.View(ctx, name, func(a *model) error {
		if _, err := a.find(); err != nil {
			return err
		}
		return fn(a)
	})
}
