package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
)

// survey is one listing of everything that carries the store's tag.
type survey struct {
	at time.Time
	// groups holds the instances by their group's tag, and then by ID.
	groups            map[string]map[string]*backend.Instance
	impaired, noticed map[string]bool
}

// surveyor takes one survey per poll for all of a manager's groups.
type surveyor struct {
	m      *Manager
	latest atomic.Pointer[survey]
	began  time.Time // only step uses it

	mu      sync.Mutex
	unknown map[string]sighting
}

// sighting is an instance that has no record.
type sighting struct {
	tag      string
	first    time.Time
	reported bool
}

func newSurveyor(m *Manager) *surveyor {
	return &surveyor{m: m, unknown: map[string]sighting{}}
}

// step starts a survey when one is due.
func (s *surveyor) step(ctx context.Context, tasks *control.Tasks) (time.Time, error) {
	const key = "survey"
	now, interval := s.m.runner.Now(), s.m.config.PollInterval
	switch {
	case tasks.Running(key):
		return time.Time{}, nil
	case now.Sub(s.began).Abs() < interval:
		return s.began.Add(interval), nil
	case s.m.runner.StoreID() == "":
		return now.Add(interval), nil
	}
	s.began = now
	tasks.Go(ctx, key, func(ctx context.Context) {
		if err := s.take(ctx); err != nil && ctx.Err() == nil {
			s.m.runner.Log.Warn("could not survey the provider's instances", "error", err)
		}
	})
	return time.Time{}, nil
}

func (s *surveyor) take(ctx context.Context) error {
	v := &survey{at: s.m.runner.Now(), groups: map[string]map[string]*backend.Instance{}}
	instances, err := s.m.provider.list(ctx, backend.Filter{Tags: map[string]string{tagStore: s.m.runner.StoreID()}})
	if err != nil {
		return err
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
	if len(running) > 0 {
		err = s.askAbout(ctx, v, running)
	}
	s.latest.Store(v)
	return errors.Join(err, s.distribute(ctx, v))
}

// askAbout adds what the provider's extras know.
func (s *surveyor) askAbout(ctx context.Context, v *survey, running []string) error {
	var healthErr, noticeErr error
	if checker, ok := s.m.config.Compute.(backend.HealthChecker); ok {
		var ids []string
		if ids, healthErr = ask(ctx, s.m.provider, reading, func(ctx context.Context) ([]string, error) {
			return checker.Impaired(ctx, running)
		}); healthErr == nil {
			v.impaired = map[string]bool{}
			for _, id := range ids {
				v.impaired[id] = true
			}
		}
	}
	if source, ok := s.m.config.Compute.(backend.InterruptionSource); ok {
		var notices []backend.Interruption
		if notices, noticeErr = ask(ctx, s.m.provider, reading, source.Interruptions); noticeErr == nil {
			v.noticed = map[string]bool{}
			for _, n := range notices {
				v.noticed[n.ID] = true
			}
		}
	}
	return errors.Join(healthErr, noticeErr)
}

// distribute wakes each group, and reports the instances of groups that the
// store does not have.
func (s *surveyor) distribute(ctx context.Context, v *survey) error {
	s.forgetSightings(v)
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
		s.report(tag, ids, v.at)
	}
	return nil
}

// report announces instances without a record, once a later survey has shown
// that they are no trace of something that we have just terminated.
func (s *surveyor) report(group string, ids []string, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var confirmed []string
	for _, id := range ids {
		seen, ok := s.unknown[id]
		if !ok {
			seen = sighting{tag: groupTag(group), first: at}
		}
		if !seen.reported && at.Sub(seen.first).Abs() > s.m.provider.traits.Staleness {
			seen.reported, confirmed = true, append(confirmed, id)
		}
		s.unknown[id] = seen
	}
	if len(confirmed) > 0 {
		s.m.runner.Emit(group, fmt.Sprintf("found %d instances that the store has no record of, and left them alone: %.500s",
			len(confirmed), strings.Join(confirmed, ", ")), fleetkit.UnknownInstances{IDs: confirmed})
	}
}

// forgetSightings drops the unknown instances that have gone. A short listing
// is not enough, or they would be reported again.
func (s *surveyor) forgetSightings(v *survey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.unknown, func(id string, seen sighting) bool {
		in, listed := v.groups[seen.tag][id]
		return listed && in.State == backend.Terminated || !listed && v.at.Sub(seen.first).Abs() > time.Hour
	})
}
