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

// sighting is an instance that has our store's tag and no record.
type sighting struct {
	tag      string
	first    time.Time
	reported bool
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
			seen = sighting{tag: groupTag(group), first: at}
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
		return listed && in.State == backend.Terminated || !listed && v.at.Sub(seen.first).Abs() > time.Hour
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
		s.emitUnknown(group, "another store launched under this group's name", sortedSet(foreign[groupTag(group)]))
	}
	return nil
}
