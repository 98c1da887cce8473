package memory

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/idle"
)

// Config describes a [World]. The zero value is a provider with endless
// capacity in any zone, where instances boot and commands succeed at once.
type Config struct {
	// Clock defaults to a mock clock that reads 2026-01-01 00:00 UTC.
	Clock clock.Clock

	// Zones lists the zones that exist. Empty accepts any.
	Zones []string
	// Subnets maps each subnet to its zone.
	Subnets map[string]string
	// Types lists the instance types that exist. Empty accepts any.
	Types []Type
	// Quota caps the instances that are booting or running. Zero is no cap.
	Quota int
	// BootTime is how long an instance takes to run, after a launch or a start.
	BootTime time.Duration
	// BootTimeFunc, if set, replaces BootTime. It must not call the world.
	BootTimeFunc func(backend.Instance) time.Duration
	// Staleness is how far listings of instances lag, up to an hour.
	Staleness time.Duration
	// TokenLifetime is how long launch tokens are remembered. The default is a day.
	TokenLifetime time.Duration

	// CommandTime is how long a command runs, unless [Executor.Script] says
	// otherwise.
	CommandTime time.Duration
}

// World is a set of simulated backends that share a clock, a script of faults
// and a record of calls. It is safe for concurrent use, and needs no closing.
type World struct {
	Clock     clock.Clock
	Store     *Store
	Compute   *Compute
	Inventory *Inventory
	// Executor's commands stop when their caller goes.
	Executor *Executor
	// Resumer is Executor in the form whose commands carry on. The two share a
	// script and a record.
	Resumer   *Resumer
	Metrics   *Metrics
	Resources *Resources

	cfg       Config
	scheduler idle.Scheduler

	mu       sync.Mutex
	unlock   func() // mu.Unlock, bound once
	now      time.Time
	timeline timeline
	events   uint64
	faults   []*activeFault
	calls    []*Call
}

// New returns an empty world.
func New(cfg Config) *World {
	if cfg.Clock == nil {
		mock := clock.NewMock()
		mock.Set(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))
		cfg.Clock = mock
	}
	cfg.TokenLifetime = cmp.Or(cfg.TokenLifetime, 24*time.Hour)
	cfg.Zones, cfg.Subnets = slices.Clone(cfg.Zones), maps.Clone(cfg.Subnets)

	w := &World{Clock: cfg.Clock, Store: NewStore(), cfg: cfg}
	w.unlock = w.mu.Unlock
	w.Compute = newCompute(w)
	w.Inventory = newInventory(w)
	w.Executor = &Executor{w: w}
	w.Resumer = &Resumer{Executor: w.Executor, keys: map[string]*execution{}}
	w.Metrics = &Metrics{w: w, byName: map[metricName][]*series{}}
	w.Resources = &Resources{w: w, counters: map[string]*Counter{}}
	return w
}
