package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
)

// fallbackInterval is how often every instance is looked up by ID while listings
// fail. A provider with a broken zone may still answer about the others.
const fallbackInterval = time.Minute

// survey is one listing of everything that carries the store's tag.
type survey struct {
	at time.Time
	// groups holds the instances by their group's tag, and then by ID.
	groups map[string]map[string]*backend.Instance
	// impaired and noticed are nil if the provider did not say.
	impaired, noticed map[string]bool
}

// surveyor takes one survey per poll for all of a manager's groups.
type surveyor struct {
	m      *Manager
	latest atomic.Pointer[survey]
	// foreignChecked is when other stores' instances were last looked up.
	foreignChecked atomic.Pointer[time.Time]

	began, searched time.Time // only step uses them
	published       time.Time // only take uses it

	mu         sync.Mutex
	unknown    map[string]sighting
	unsearched map[string]struct{}
}

func newSurveyor(m *Manager) *surveyor {
	return &surveyor{m: m, unknown: map[string]sighting{}, unsearched: map[string]struct{}{}}
}

// step starts a survey when one is due, and returns when the next will be.
func (s *surveyor) step(ctx context.Context, tasks *control.Tasks) time.Time {
	const key = "survey"
	s.stepForeign(ctx, tasks)
	now, interval := s.m.runner.Now(), s.m.config.PollInterval
	switch {
	case tasks.Running(key):
		return time.Time{}
	case now.Sub(s.began).Abs() < interval:
		return s.began.Add(interval)
	case s.m.runner.StoreID() == "":
		return now.Add(interval)
	}
	s.began = now
	if _, ok := s.m.config.Compute.(backend.Identifier); ok {
		tasks.Go(ctx, "identity", func(ctx context.Context) {
			_, err := s.m.provider.identify(ctx)
			s.m.report(ctx, "identify the provider", err)
		})
	}
	tasks.Go(ctx, key, func(ctx context.Context) {
		if err := s.take(ctx); err != nil && ctx.Err() == nil {
			s.m.runner.Log.Warn("could not pass the provider's listing to the groups", "error", err)
		}
	})
	return time.Time{}
}

func (s *surveyor) take(ctx context.Context) error {
	v := &survey{at: s.m.runner.Now(), groups: map[string]map[string]*backend.Instance{}}
	instances, err := s.m.provider.list(ctx, scope{}, backend.Filter{Tags: map[string]string{tagStore: s.m.runner.StoreID()}})
	s.m.report(ctx, "list instances", err)
	if err != nil {
		if errors.Is(err, backend.ErrThrottled) || v.at.Sub(s.published).Abs() < fallbackInterval {
			return nil
		}
		return s.publish(ctx, v) // It lacks every instance, so each is looked up.
	}
	var running []string
	for i := range instances {
		in := &instances[i]
		tag := in.Tags[TagGroup]
		if v.groups[tag] == nil {
			v.groups[tag] = map[string]*backend.Instance{}
		}
		v.groups[tag][in.ID] = in
		if in.State == backend.Running {
			running = append(running, in.ID)
		}
	}
	if checker, ok := s.m.config.Compute.(backend.HealthChecker); ok {
		v.impaired = s.askAbout(ctx, "check health", running, checker.Impaired)
	}
	if source, ok := s.m.config.Compute.(backend.InterruptionSource); ok {
		v.noticed = s.askAbout(ctx, "read interruption notices", running, func(ctx context.Context, _ []string) (ids []string, _ error) {
			notices, err := source.Interruptions(ctx)
			for _, n := range notices {
				ids = append(ids, n.ID)
			}
			return ids, err
		})
	}
	s.forgetSightings(v)
	return s.publish(ctx, v)
}

// askAbout returns the instances that one of the provider's extras names, or nil
// if it was not asked or did not answer.
func (s *surveyor) askAbout(ctx context.Context, source string, running []string, fn func(context.Context, []string) ([]string, error)) map[string]bool {
	if len(running) == 0 {
		s.m.report(ctx, source, nil)
		return nil
	}
	ids, err := ask(ctx, s.m.provider, reading, func(ctx context.Context) ([]string, error) { return fn(ctx, running) })
	s.m.report(ctx, source, err)
	if err != nil {
		return nil
	}
	return setOf(ids)
}

// publish wakes each group to read a survey, and reports the instances of groups
// that the store does not have.
func (s *surveyor) publish(ctx context.Context, v *survey) error {
	s.published = v.at
	s.latest.Store(v)
	names, err := s.m.runner.List(ctx)
	if err != nil {
		return err
	}
	orphans := maps.Clone(v.groups)
	for _, name := range names {
		s.m.runner.Wake(name)
		delete(orphans, groupTag(name))
	}
	for _, tag := range slices.Sorted(maps.Keys(orphans)) {
		ids := slices.DeleteFunc(slices.Sorted(maps.Keys(orphans[tag])), func(id string) bool {
			return orphans[tag][id].State == backend.Terminated
		})
		s.reportUnknown(tag, ids, v.at)
	}
	return nil
}
