package plan

import (
	"time"

	"github.com/fleetkit/fleetkit/internal/demand"
)

// Log is append-only history.
type Log[T any] interface {
	Append(now time.Time, entries ...T) int64
}

// SessionRecords holds the records about sessions and demand. Sizings holds one
// record, under the empty key.
type SessionRecords struct {
	Sessions     Table[Session]
	Wants        Table[Want]
	Callers      Table[Caller]
	Expectations Table[Expectation]
	Sizings      Table[Sizing]
	Ended        Log[EndedSession]
}

// SessionHistory is the part of the [Head] that is about sessions.
type SessionHistory struct {
	// Serial is the last session generation or waiting ticket handed out.
	Serial   int64 `json:",omitzero"`
	Refusals int64 `json:",omitzero"`
	Arrivals int64 `json:",omitzero"`
	Late     int64 `json:",omitzero"`

	// Following means that a demand rule is being applied, and Recent is what it remembers.
	Following bool           `json:",omitzero"`
	Recent    demand.History `json:",omitzero"`
	// BootTime is how long recent instances took to enter service.
	BootTime time.Duration `json:",omitzero"`

	// Sampled is when the last [Sample] was taken, and LongestWait is among the
	// sessions that have started since.
	Sampled     time.Time     `json:",omitzero"`
	LongestWait time.Duration `json:",omitzero"`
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

// sessionIndex is the part of the [Index] that follows the [SessionRecords].
type sessionIndex struct {
	lineIndex
	slots map[string]map[int]string // instance, slot, session's key

	// Sizing is the stored record, or the zero value.
	Sizing       Sizing
	declared     *Rules // before any override
	expectations map[string]*Expectation
	expected     int // sessions that are announced and count as demand now
}

func newSessionIndex() sessionIndex {
	return sessionIndex{lineIndex: newLineIndex(), slots: map[string]map[int]string{}, expectations: map[string]*Expectation{}}
}

// Serve offers free slots to those waiting, and applies the demand rule. It
// follows every change to the group.
func (s *Step) Serve() {
	s.yieldBudget()
	s.dropAbsentWaiters()
	s.offerSlots()
	s.followDemand()
}

// forgetDemand drops the demand records of a group that is gone.
func (s *Step) forgetDemand() {
	deleteAll(s.Wants, s.wants)
	deleteAll(s.Callers, s.callers)
	deleteAll(s.Expectations, s.expectations)
	s.Sizings.Delete("")
}

func deleteAll[T any](table Table[T], records map[string]*T) {
	for _, key := range sortedKeys(records) {
		table.Delete(key)
	}
}
