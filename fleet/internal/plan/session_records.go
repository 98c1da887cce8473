package plan

import (
	"slices"
	"time"
)

// SessionRecords holds the records about sessions.
type SessionRecords struct {
	Sessions Table[Session]
	Wants    Table[Want]
}

// SessionHistory is the part of the [Head] that is about sessions.
type SessionHistory struct {
	// Serial is the last session generation or waiting ticket handed out.
	Serial   int64 `json:",omitzero"`
	Refusals int64 `json:",omitzero"`
}

// Use is the part of a [Member] that is about sessions.
type Use struct {
	Cordoned bool `json:",omitzero"`
	Sessions int  `json:",omitzero"`
	// Served counts the sessions that it was ever given, against Quota.
	Served int `json:",omitzero"`
	Quota  int `json:",omitzero"`
	// Discarded means that a session asked for it not to be used again.
	Discarded bool `json:",omitzero"`
}

// PoolRules is the part of the [Rules] that is about sessions.
type PoolRules struct {
	Slots        int // sessions per instance, or zero for a plain group
	ReplaceAfter int
	Overshoot    bool
}

// Session is a claim on one slot of a member.
type Session struct {
	ID         string
	Generation int64
	Instance   string
	Slot       int `json:",omitzero"`
	Started    time.Time
	Expiry     Timer `json:",omitzero"`
}

// Want is a session that found no slot.
type Want struct {
	ID string
	// Ticket is its place in line, or zero if it is not waiting.
	Ticket int64 `json:",omitzero"`
	Expiry Timer
}

// sessionIndex is the part of the [Index] that follows the [SessionRecords].
type sessionIndex struct {
	slots map[string]map[int]string // instance, slot, session
	wants int
	line  []int64 // the tickets of those waiting, ascending
}

func newSessionIndex() sessionIndex { return sessionIndex{slots: map[string]map[int]string{}} }

var (
	sessionTimer = &timerKind{2, dueAfterWholePeriod, func(s *Step, k timerKey) { s.expireSession(k.id) }}
	wantTimer    = &timerKind{8, dueAfterWholePeriod, func(s *Step, k timerKey) { s.Wants.Delete(k.id) }}
)

// armSessionTimers follows the timers in the [SessionHistory].
func (x *Index) armSessionTimers() {}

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

// Demand counts the sessions in use, waiting or lately refused.
func (x *Index) Demand() int { return x.InUse + x.wants }

// Waiting counts the sessions in line for a slot.
func (x *Index) Waiting() int { return len(x.line) }
