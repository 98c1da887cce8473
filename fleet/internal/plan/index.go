package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Index holds what is derived from a group's records. Its On methods must be
// told of every change, with nil for a record that did not or does not exist.
// The records that they are given must not change afterwards.
type Index struct {
	// Rules is set by whoever follows the spec, and is nil without one.
	Rules *Rules
	Head  Head
	Totals

	previous Recipe
	now      func() time.Time
	alarms   *queue[timerKey, alarm]
	fired    map[timerKey]alarm // by the present step, which may yet be undone
	members  map[string]*Member
	sets     map[set][]lane
	classes  classes
	cohorts  map[cohort]headcount
	keptBy   map[Offering]int

	launchIndex
	sessionIndex
	rearmed time.Time // the last takeover, outage or clock jump
}

// NewIndex returns the index of no records. It calls now to learn when a timer
// was first seen.
func NewIndex(now func() time.Time) *Index {
	return &Index{
		now:          now,
		alarms:       newQueue[timerKey](earliest),
		fired:        map[timerKey]alarm{},
		members:      map[string]*Member{},
		sets:         map[set][]lane{},
		classes:      classes{},
		cohorts:      map[cohort]headcount{},
		keptBy:       map[Offering]int{},
		launchIndex:  newLaunchIndex(),
		sessionIndex: newSessionIndex(),
	}
}

// OnHead follows the head.
func (x *Index) OnHead(_ string, _, now *Head) {
	x.Head = orZero(now)
	x.armLaunchTimers()
	x.armSessionTimers()
}

// OnPrevious follows the recipe that a refresh can roll back to.
func (x *Index) OnPrevious(_ string, _, now *Recipe) { x.previous = orZero(now) }

// Member returns a member, or nil if it is unknown or lost.
func (x *Index) Member(id string) *Member {
	if m := x.members[id]; m != nil && m.State != Lost {
		return m
	}
	return nil
}

// AllMembers returns every member that is not lost, oldest first.
func (x *Index) AllMembers() []*Member {
	return slices.DeleteFunc(x.everyMember(), func(m *Member) bool { return m.State == Lost })
}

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
