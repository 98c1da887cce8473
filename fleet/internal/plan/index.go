package plan

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Index holds what is derived from a group's records. Its On methods must be
// told of every change, with nil for a record that did not or does not exist.
// The records that they are given must not change afterwards.
type Index struct {
	// Rules is set by [Index.SetRules], and is nil without a spec.
	Rules *Rules
	Head  Head
	Totals
	// Inventoried is set once this process has listed the group as an inventory.
	Inventoried bool

	previous     Recipe
	members      map[string]*Member
	sets         map[set][]cohortQueue
	classes      classes
	cohorts      map[cohort]headcount
	keptBy       map[Offering]int
	states       map[ZoneState]int
	terminations *queue[string, *Termination]

	timerIndex
	launchIndex
	sessionIndex
}

// NewIndex returns the index of no records.
func NewIndex() *Index {
	return &Index{
		members:      map[string]*Member{},
		sets:         map[set][]cohortQueue{},
		classes:      classes{},
		cohorts:      map[cohort]headcount{},
		keptBy:       map[Offering]int{},
		states:       map[ZoneState]int{},
		terminations: newQueue[string](firstEnded),
		timerIndex:   timerIndex{alarms: newQueue[timerKey](earliest), fired: map[timerKey]alarm{}},
		launchIndex:  newLaunchIndex(),
		sessionIndex: newSessionIndex(),
	}
}

// OnHead follows the head.
func (x *Index) OnHead(_ string, _, now *Head) {
	x.Head = orZero(now)
	x.arm(timerKey{kind: checkpointTimer}, x.Head.Refresh.Pause)
	x.arm(timerKey{kind: eraseTimer}, x.Head.Erase)
	x.armSessionTimers()
}

// OnPrevious follows the recipe that a refresh can roll back to.
func (x *Index) OnPrevious(_ string, _, now *Recipe) { x.previous = orZero(now) }

// Member returns a member, or nil if it is unknown, lost or detached.
func (x *Index) Member(id string) *Member {
	if m := x.members[id]; m != nil && m.Present() {
		return m
	}
	return nil
}

// AllMembers returns every member that is neither lost nor detached, oldest first.
func (x *Index) AllMembers() []*Member {
	return slices.DeleteFunc(x.everyMember(), func(m *Member) bool { return !m.Present() })
}

// EachMember yields every member in no order, lost and detached ones included.
func (x *Index) EachMember() iter.Seq[*Member] { return maps.Values(x.members) }

// everyMember orders as oldest does, but on copies of the two fields: in a large
// group nearly every look at a member misses the processor's cache.
func (x *Index) everyMember() []*Member {
	type key struct {
		launched int64
		id       string
		member   *Member
	}
	keys := make([]key, 0, len(x.members))
	for id, m := range x.members {
		keys = append(keys, key{m.Launched.UnixNano(), id, m})
	}
	slices.SortFunc(keys, func(a, b key) int {
		if a.launched != b.launched {
			return cmp.Compare(a.launched, b.launched)
		}
		return strings.Compare(a.id, b.id)
	})
	all := make([]*Member, len(keys))
	for i, k := range keys {
		all[i] = k.member
	}
	return all
}

// MembersOfCall returns the members launched under a caller's token.
func (x *Index) MembersOfCall(token string) []*Member { return x.sorted(set{ofCall, token}) }

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
