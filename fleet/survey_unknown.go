package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
)

// sighting is an instance that has a group's tag and no record.
type sighting struct {
	group, tag string
	first      time.Time
	reported   bool
	// foreign means that it has another store's tag, so surveys do not show it.
	foreign bool
}

// UnknownInstances returns, by group, the instances that this replica has
// reported as [fleetkit.UnknownInstances] and that still have no record. Those
// of another store are looked up again to see whether they still exist.
func (m *Manager) UnknownInstances(ctx context.Context) (map[string][]string, error) {
	s := m.surveyor
	s.mu.Lock()
	sightings := maps.Clone(s.unknown)
	s.mu.Unlock()
	var foreign []string
	for id, seen := range sightings {
		if seen.foreign {
			foreign = append(foreign, id)
		}
	}
	exists, err := s.stillExisting(ctx, foreign)
	if err != nil {
		return nil, err
	}
	byGroup := map[string][]string{}
	for _, id := range slices.Sorted(maps.Keys(sightings)) {
		if seen := sightings[id]; seen.reported && (!seen.foreign || exists[id]) && !m.watch.isMember(id) {
			byGroup[seen.group] = append(byGroup[seen.group], id)
		}
	}
	return byGroup, nil
}

// stillExisting looks up another store's instances, at most once a poll, and
// forgets those that are gone.
func (s *surveyor) stillExisting(ctx context.Context, ids []string) (map[string]bool, error) {
	now := s.m.runner.Now()
	last := s.foreignChecked.Load()
	if len(ids) == 0 || last != nil && now.Sub(*last).Abs() < s.m.config.PollInterval {
		return setOf(ids), nil
	}
	found, err := s.m.provider.list(ctx, scope{}, backend.Filter{IDs: ids})
	if err != nil {
		return nil, err
	}
	s.foreignChecked.Store(&now)
	exists := map[string]bool{}
	for _, in := range found {
		exists[in.ID] = in.State != backend.Terminated
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if !exists[id] {
			delete(s.unknown, id)
		}
	}
	return exists, nil
}

func setOf(ids []string) map[string]bool {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// reportUnknown announces instances without a record, once a later survey has
// shown that they are not stale entries for ones that we have just terminated.
func (s *surveyor) reportUnknown(group string, ids []string, at time.Time) {
	if len(ids) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var confirmed []string
	for _, id := range ids {
		seen, ok := s.unknown[id]
		if !ok {
			seen = sighting{group: group, tag: groupTag(group), first: at}
		}
		if !seen.reported && at.Sub(seen.first).Abs() > s.m.provider.traits.Staleness {
			seen.reported, confirmed = true, append(confirmed, id)
		}
		s.unknown[id] = seen
	}
	s.emitUnknown(group, "the store has no record of", confirmed)
}

func (s *surveyor) emitUnknown(group, what string, ids []string) {
	if len(ids) > 0 {
		message := fmt.Sprintf("found %d instances that %s, and left them alone: %.500s", len(ids), what, strings.Join(ids, ", "))
		s.m.runner.Emit(group, message, fleetkit.UnknownInstances{IDs: ids})
	}
}

// forgetSightings drops the unknown instances that have gone. A short listing
// is not enough, or they would be reported again.
func (s *surveyor) forgetSightings(v *survey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.unknown, func(id string, seen sighting) bool {
		in, listed := v.groups[seen.tag][id]
		return listed && in.State == backend.Terminated || !listed && !seen.foreign && v.at.Sub(seen.first).Abs() > time.Hour
	})
}

// searchForeign has the provider searched for instances that carry a new
// group's name and another store's ID, as they do after a store is lost.
func (s *surveyor) searchForeign(group string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsearched[group] = struct{}{}
	s.m.runner.WakeShared()
}

// stepForeign searches for all the groups that are waiting, at most once a poll.
func (s *surveyor) stepForeign(ctx context.Context, tasks *control.Tasks) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.m.runner.Now()
	if len(s.unsearched) == 0 || now.Sub(s.searched).Abs() < s.m.config.PollInterval {
		return
	}
	groups := slices.Sorted(maps.Keys(s.unsearched))
	s.searched = now
	tasks.Go(ctx, "foreign", func(ctx context.Context) {
		s.m.report(ctx, "search for another store's instances", s.reportForeign(ctx, groups))
	})
}

func (s *surveyor) reportForeign(ctx context.Context, groups []string) error {
	var filter backend.Filter // No filter can name several values of a tag.
	if len(groups) == 1 {
		filter.Tags = map[string]string{TagGroup: groupTag(groups[0])}
	}
	found, err := s.m.provider.list(ctx, scope{}, filter)
	if err != nil {
		return err
	}
	foreign := map[string][]string{}
	for _, in := range found {
		if store := in.Tags[tagStore]; store != "" && store != s.m.runner.StoreID() && in.State != backend.Terminated {
			foreign[in.Tags[TagGroup]] = append(foreign[in.Tags[TagGroup]], in.ID)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, group := range groups {
		delete(s.unsearched, group)
		ids := sortedSet(foreign[groupTag(group)])
		for _, id := range ids {
			s.unknown[id] = sighting{group: group, reported: true, foreign: true}
		}
		s.emitUnknown(group, "another store launched under this group's name", ids)
	}
	return nil
}
