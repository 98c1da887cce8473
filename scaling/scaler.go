package scaling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/scaling/internal/series"
)

// Config configures a [Scaler].
type Config struct {
	// Resources finds what a spec names. It is required. A fleet.Manager is
	// one, and so is [Resources]. A replica leaves a spec to the others for as
	// long as it cannot find the resource.
	Resources backend.Resources
	// Store keeps specs, cooldowns and history. It is required.
	Store backend.Store
	// Metrics supplies the metrics that are not a resource's own. Without it, a spec
	// that reads one is refused. A spec's metrics are read concurrently. [Gauges] is
	// the simplest. A metric may keep arriving up to 12 minutes late. Policies keep
	// their windows in memory, and fill them again after a restart or a break of
	// over 3 minutes; an alarm refills its own from here.
	Metrics backend.Metrics
	// Policies holds a zero value of each of the host's own policy types.
	Policies []Policy
	// SaveInterval is the longest that what a policy has learned goes unstored,
	// and so the most that a crash can lose. It defaults to an hour.
	SaveInterval time.Duration
	// Retention bounds each resource's history.
	Retention Retention

	// Clock defaults to the real one.
	Clock clock.Clock
	// Logger defaults to slog.Default, for warnings and errors only.
	Logger *slog.Logger
	// OnEvent, if set, receives each fleetkit.ScalingActivity,
	// fleetkit.AlarmChanged and fleetkit.Stalled.
	OnEvent func(fleetkit.Event)
	// OnTiming, if set, receives how long each step and commit took.
	OnTiming func(fleetkit.Timing)
	// Seed makes jitter and IDs repeatable, for tests. Zero means random.
	Seed uint64
}

// Retention bounds a history.
type Retention struct {
	// Age is how long an activity is kept. It defaults to six weeks.
	Age time.Duration
	// Activities is how many are kept. It defaults to 100,000.
	Activities int
}

// Scaler applies stored specs to their resources. Its methods are safe for
// concurrent use, and any replica on the same store serves any of them.
type Scaler struct {
	runner       *control.Runner[model]
	resources    backend.Resources
	metrics      backend.Metrics
	kinds        []Policy
	saveInterval time.Duration

	missing missingResources
	// lookedForMissing is used only by lookForMissing.
	lookedForMissing time.Time
	stagger          stagger
}

// New returns a scaler. It starts nothing: call [Scaler.Run].
func New(c Config) (*Scaler, error) {
	if err := cmp.Or(
		check.That(c.Resources != nil, "Resources", "is required"),
		check.That(c.SaveInterval >= 0, "SaveInterval", "must not be negative"),
		check.That(c.Retention.Age >= 0, "Retention.Age", "must not be negative"),
		check.That(c.Retention.Activities >= 0, "Retention.Activities", "must not be negative"),
	); err != nil {
		return nil, err
	}
	keep := Retention{Age: cmp.Or(c.Retention.Age, 6*7*24*time.Hour), Activities: cmp.Or(c.Retention.Activities, 100_000)}
	s := &Scaler{resources: c.Resources, metrics: c.Metrics, kinds: builtinPolicies(), saveInterval: cmp.Or(c.SaveInterval, time.Hour)}
	for i, p := range c.Policies {
		if p == nil || p.Info().Kind == "" || s.knows(p.Info().Kind) {
			return nil, fleetkit.Invalid(fmt.Sprintf("Policies[%d]", i), "must be a policy whose kind is not empty, built in or listed twice")
		}
		s.kinds = append(s.kinds, p)
	}
	var err error
	s.runner, err = control.New(control.Config[model]{
		Options: control.Options{Store: c.Store, Clock: c.Clock, Logger: c.Logger, OnEvent: c.OnEvent, OnTiming: c.OnTiming, Seed: c.Seed},
		Kind:    "scaling", Check: s.checkStored, Shared: s.lookForMissing,
		NewModel:  func(name string, schema *state.Schema) *model { return newModel(name, schema, keep) },
		NewWorker: func(owner *control.Owner[model]) control.Worker { return &worker{Scaler: s, owner: owner} },
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Run scales until ctx ends. It then stores what policies have learned, hands
// its resources to other replicas, and returns nil.
func (s *Scaler) Run(ctx context.Context) error { return s.runner.Run(ctx) }

// Reconcile makes the decisions that are due and returns when the next will be,
// or zero. It lets a test, or a host with its own loop, do without Run.
func (s *Scaler) Reconcile(ctx context.Context) (next time.Time, err error) {
	return s.runner.Reconcile(ctx)
}

// Put stores a spec, replacing the resource's earlier one whole. It does
// nothing if the spec is unchanged or of an older generation, so call it at
// every start. Cooldowns, alarm states, learning and the effect of schedules
// carry over. New bounds are applied by the next step, which Put wakes.
//
// The resource must exist, and the spec must need nothing that it or the
// scaler's Config lacks; otherwise the error is a *fleetkit.FieldError.
func (s *Scaler) Put(ctx context.Context, spec Spec) error {
	if err := spec.Validate(); err != nil {
		return err
	}
	stored, err := state.Clone(spec)
	if err != nil {
		return fleetkit.Invalid("Policies", "cannot be stored: %w", err)
	}
	if err := s.checkRunnable(stored); err != nil {
		return err
	}
	// What will run is what comes back from the store.
	if spec, err = stored.resolved(s.kinds); err != nil {
		return fleetkit.Invalid("Policies", "cannot be read back: %w", err)
	}
	if err := cmp.Or(spec.Validate(), s.checkConfig(spec), s.checkResource(ctx, spec)); err != nil {
		return err
	}
	return s.runner.Update(ctx, spec.Resource, func(m *model, tx *state.Tx) error {
		return m.put(stored, fleetkit.ActorOf(ctx), tx.Now)
	})
}

// Delete forgets a resource's spec, policies, schedules and history, and leaves
// its capacity as it is. If there is no such spec, the error wraps
// fleetkit.ErrNotFound.
//
// A resource that follows its demand is told to stop. If that fails, Delete
// returns the error and the scaler keeps trying. Until it succeeds the spec can
// be read, and Put fails with fleetkit.ErrConflict. A replica that cannot
// find the resource waits for the one that scales it, if any, to tell it.
func (s *Scaler) Delete(ctx context.Context, resource string) error {
	var following bool
	if err := s.runner.Update(ctx, resource, func(m *model, tx *state.Tx) error {
		_, rec, err := m.current()
		if errors.Is(err, fleetkit.ErrNotFound) {
			return err
		}
		following = err == nil && rec.Progress.Following
		if !following {
			m.drop(tx)
			return nil
		}
		marked := *rec
		marked.Deleting = true
		m.record.Put(marked)
		return nil
	}); err != nil || !following {
		return err
	}
	if _, _, err := s.read(ctx, resource); errors.Is(err, fleetkit.ErrNotFound) {
		if elsewhere, err := s.runner.OwnedElsewhere(ctx, resource); err != nil {
			return err
		} else if elsewhere {
			return s.awaitDeletion(ctx, resource)
		}
	}
	return s.finishDeleting(ctx, resource)
}

// awaitDeletion waits for another replica to finish a deletion.
func (s *Scaler) awaitDeletion(ctx context.Context, resource string) error {
	err := control.Do(ctx, s.runner.Env, callTimeout, func(ctx context.Context) error {
		return s.runner.Wait(ctx, resource, func(m *model) (bool, error) {
			rec := m.record.Ref()
			return rec == nil || !rec.Deleting, nil
		})
	})
	if err != nil {
		return fmt.Errorf("waiting for another replica to withdraw the rule of %q: %w", resource, err)
	}
	return nil
}

func (s *Scaler) finishDeleting(ctx context.Context, resource string) error {
	if err := s.withdrawRule(ctx, resource); err != nil {
		return err
	}
	return s.runner.Update(ctx, resource, func(m *model, tx *state.Tx) error {
		if rec := m.record.Ref(); rec != nil && rec.Deleting {
			m.drop(tx)
		}
		return nil
	})
}

// List returns the names of the resources that have a spec, sorted.
func (s *Scaler) List(ctx context.Context) ([]string, error) { return s.runner.List(ctx) }

func (s *Scaler) knows(kind string) bool {
	return slices.ContainsFunc(s.kinds, func(p Policy) bool { return p.Info().Kind == kind })
}

// checkStored says why this replica must leave a stored spec to others.
func (s *Scaler) checkStored(m *model) error {
	spec, _, err := m.changeable()
	if err != nil {
		return nil //nolint:nilerr // The worker finishes a deletion, or reports what is unreadable.
	}
	return cmp.Or(s.missing.err(m.name), s.checkRunnable(*spec))
}

func (s *Scaler) checkRunnable(stored Spec) error {
	for i, p := range stored.Policies {
		if encoded, ok := p.(encodedPolicy); ok && !s.knows(encoded.Kind) {
			return check.Under(fmt.Sprintf("Policies[%d]", i), unknownKind(encoded.Kind))
		}
	}
	return s.checkConfig(stored)
}

func (s *Scaler) checkConfig(spec Spec) error {
	gauges, fixed := s.metrics.(Gauges)
	lacking := func(m backend.Metric) bool {
		return series.OwnOf(m) == series.External && (s.metrics == nil || fixed && gauges[m.Name] == nil)
	}
	if field, ok := spec.findMetric(lacking); ok {
		return fleetkit.Invalid(field, "reads a metric that is neither the resource's own nor in Config.Metrics")
	}
	return nil
}

// checkResource refuses a spec that cannot work on its resource. A resource
// that merely cannot be read now is no reason to refuse.
func (s *Scaler) checkResource(ctx context.Context, spec Spec) error {
	_, capacity, err := s.read(ctx, spec.Resource)
	if errors.Is(err, fleetkit.ErrNotFound) || errors.Is(err, fleetkit.ErrInvalid) {
		return &fleetkit.FieldError{Field: "Resource", Err: err}
	}
	s.missing.set(spec.Resource, nil)
	if field, ok := spec.needsSessions(); ok && err == nil && !capacity.Sessions {
		return fleetkit.Invalid(field, "needs a resource that measures sessions, such as a pool, and %q does not", spec.Resource)
	}
	return nil
}
