package fleet

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// quotaUse follows how much of a provider's quota all groups take together, so
// that a group that was refused can try again as soon as that falls.
type quotaUse struct {
	// level sums [plan.Member.QuotaUse] over every group in the cache.
	level atomic.Int64

	mu sync.Mutex
	// waiting holds, by group, the level below which it wants to be woken.
	waiting map[string]int
}

// add changes the level, and returns the groups to wake.
func (q *quotaUse) add(change int) (wake []string) {
	level := int(q.level.Add(int64(change)))
	if change >= 0 {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	maps.DeleteFunc(q.waiting, func(group string, below int) bool {
		if level < below {
			wake = append(wake, group)
		}
		return level < below
	})
	slices.Sort(wake)
	return wake
}

// await has a group woken once the level is below the given one, and reports
// whether it is already. Zero cancels the wait.
func (q *quotaUse) await(group string, below int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if below == 0 {
		delete(q.waiting, group)
		return false
	}
	q.waiting[group] = below
	return int(q.level.Load()) < below
}
