package plan

import (
	"cmp"
	"maps"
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

	open      map[string]*Launch
	openCalls map[string]*Call
	backoffs  map[Offering]*Backoff
	slots     map[string]map[int]string // instance, slot, session
	wants     int
	rearmed   time.Time // the last takeover, outage or clock jump
	line      []int64   // the tickets of those waiting, ascending
}

// NewIndex returns the index of no records. It calls now to learn when a timer
// was first seen.
func NewIndex(now func() time.Time) *Index {
	return &Index{
		now:       now,
		alarms:    newQueue[timerKey](earliest),
		fired:     map[timerKey]alarm{},
		members:   map[string]*Member{},
		sets:      map[set][]lane{},
		classes:   classes{},
		cohorts:   map[cohort]headcount{},
		keptBy:    map[Offering]int{},
		open:      map[string]*Launch{},
		openCalls: map[string]*Call{},
		backoffs:  map[Offering]*Backoff{},
		slots:     map[string]map[int]string{},
	}
}

// OnHead follows the head.
func (x *Index) OnHead(_ string, _, now *Head) {
	x.Head = orZero(now)
	x.arm(timerKey{kind: probeTimer}, x.Head.NextProbe)
	x.arm(timerKey{kind: holdTimer}, x.Head.Hold.Timer)
}

// OnPrevious follows the recipe that a refresh can roll back to.
func (x *Index) OnPrevious(_ string, _, now *Recipe) { x.previous = orZero(now) }

// OnLaunch follows a launch.
func (x *Index) OnLaunch(token string, _, now *Launch) {
	var retry, forget Timer
	delete(x.open, token)
	if now != nil && now.Settled {
		forget = now.Timer
	} else if now != nil {
		x.open[token], retry = now, now.Timer
	}
	x.arm(timerKey{kind: launchTimer, id: token}, retry)
	x.arm(timerKey{kind: settledTimer, id: token}, forget)
}

// OnCall follows a synchronous launch.
func (x *Index) OnCall(token string, _, now *Call) {
	var forget Timer
	delete(x.openCalls, token)
	if now != nil && now.Done() {
		forget = now.Expiry
	} else if now != nil {
		x.openCalls[token] = now
	}
	x.arm(timerKey{kind: callTimer, id: token}, forget)
}

// OnBackoff follows a backoff.
func (x *Index) OnBackoff(key string, was, now *Backoff) {
	if was != nil {
		delete(x.backoffs, was.Offering)
	}
	if now != nil {
		x.backoffs[now.Offering] = now
	}
	x.arm(timerKey{kind: backoffTimer, id: key}, orZero(now).Timer)
}

// OnSession follows a session.
func (x *Index) OnSession(id string, was, now *Session) {
	// Changes may arrive in any order, so the slot may have a new holder.
	if was != nil && x.slots[was.Instance][was.Slot] == id {
		delete(x.slots[was.Instance], was.Slot)
		if len(x.slots[was.Instance]) == 0 {
			delete(x.slots, was.Instance)
		}
	}
	if now != nil {
		if x.slots[now.Instance] == nil {
			x.slots[now.Instance] = map[int]string{}
		}
		x.slots[now.Instance][now.Slot] = id
	}
	x.arm(timerKey{kind: sessionTimer, id: id}, orZero(now).Expiry)
}

// OnWant follows a session that found no slot.
func (x *Index) OnWant(id string, was, now *Want) {
	if was != nil {
		x.wants--
		if i, ok := slices.BinarySearch(x.line, was.Ticket); ok {
			x.line = slices.Delete(x.line, i, i+1)
		}
	}
	if now != nil {
		x.wants++
		if i, _ := slices.BinarySearch(x.line, now.Ticket); now.Ticket != 0 {
			x.line = slices.Insert(x.line, i, now.Ticket)
		}
	}
	x.arm(timerKey{kind: wantTimer, id: id}, orZero(now).Expiry)
}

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

// Demand counts the sessions in use, waiting or lately refused.
func (x *Index) Demand() int { return x.InUse + x.wants }

// Waiting counts the sessions in line for a slot.
func (x *Index) Waiting() int { return len(x.line) }

// Avoided returns the offerings that launches are avoiding.
func (x *Index) Avoided() []*Backoff {
	all := slices.SortedFunc(maps.Values(x.backoffs), func(a, b *Backoff) int { return cmp.Compare(a.key(), b.key()) })
	return slices.DeleteFunc(all, func(b *Backoff) bool { return !b.Waiting })
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
