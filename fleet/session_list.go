package fleet

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// SessionRecord describes a session that is waiting, active or ended.
type SessionRecord struct {
	// Session has only its ID until it is given a slot, and no Address once it
	// has ended.
	Session
	State    SessionState
	Priority int
	Labels   map[string]string
	// Asked is when it first asked for a slot. Ended is zero until it ends.
	Asked, Ended time.Time
}

// SessionState is where a session stands.
type SessionState = plan.SessionState

// The states of a session. All but the first two are final.
const (
	SessionWaiting  SessionState = plan.SessionWaiting
	SessionActive   SessionState = plan.SessionActive
	SessionReleased SessionState = plan.SessionReleased
	// SessionExpired was not renewed in time.
	SessionExpired SessionState = plan.SessionExpired
	// SessionLost ended with its instance.
	SessionLost SessionState = plan.SessionLost
	// SessionAbandoned stopped waiting, or was withdrawn, before it had a slot.
	SessionAbandoned SessionState = plan.SessionAbandoned
)

// Sessions returns every session, by ID. An ID can have two, if an instance that
// was taken for lost has turned up with the earlier.
func (p *Pool) Sessions(ctx context.Context) ([]Session, error) {
	return read(ctx, p.Group, func(m *model) (sessions []Session, _ error) {
		sessions = slices.Grow(sessions, m.sessions.Len())
		for _, stored := range m.sessions.Sorted() {
			if !stored.Suspended {
				sessions = append(sessions, sessionOf(m.index, stored))
			}
		}
		return sessions, nil
	})
}

// SessionPage returns a page of [Pool.Sessions].
func (p *Pool) SessionPage(ctx context.Context, cursor fleetkit.Cursor) (fleetkit.Page[SessionRecord], error) {
	return read(ctx, p.Group, func(m *model) (fleetkit.Page[SessionRecord], error) {
		active := func(yield func(string, *plan.Session) bool) {
			for key, s := range m.sessions.All() {
				if !s.Suspended && !yield(key, s) {
					return
				}
			}
		}
		return pageByKey(active, cursor, func(s *plan.Session) SessionRecord { return recordOf(m.index, s, SessionActive) }), nil
	})
}

// Line returns a page of the sessions that are waiting, the next to be served
// first.
func (p *Pool) Line(ctx context.Context, cursor fleetkit.Cursor) (fleetkit.Page[SessionRecord], error) {
	return read(ctx, p.Group, func(m *model) (fleetkit.Page[SessionRecord], error) {
		places := func(yield func(string, *plan.Want) bool) {
			for w := range m.index.Waiters() {
				// The first number falls as the priority rises.
				if !yield(fmt.Sprintf("%016x%016x", math.MaxInt64-uint64(w.Priority), w.Ticket), w) {
					return
				}
			}
		}
		return pageByKey(places, cursor, func(w *plan.Want) SessionRecord {
			return recordOf(m.index, &plan.Session{Claim: w.Claim}, SessionWaiting)
		}), nil
	})
}

// SessionHistory returns a page of the sessions that have ended, latest first:
// those with an ID or, if that is empty, all. [Retention] says how many are kept.
func (p *Pool) SessionHistory(ctx context.Context, id string, cursor fleetkit.Cursor) (fleetkit.Page[SessionRecord], error) {
	history, err := read(ctx, p.Group, func(m *model) (state.Reader[plan.EndedSession], error) {
		return m.ended.Reader(p.m.runner.Now()), nil
	})
	if err != nil {
		return fleetkit.Page[SessionRecord]{}, err
	}
	stored, err := history.Page(ctx, cursor, func(e *plan.EndedSession) bool { return id == "" || e.ID == id })
	page := fleetkit.Page[SessionRecord]{Next: stored.Next, Pruned: stored.Pruned}
	for _, e := range stored.Items {
		record := recordOf(new(plan.Index), &e.Session, e.State)
		record.Ended = e.Ended
		page.Items = append(page.Items, record)
	}
	return page, err
}

func recordOf(x *plan.Index, s *plan.Session, state SessionState) SessionRecord {
	return SessionRecord{Session: sessionOf(x, s), State: state, Priority: s.Priority, Labels: maps.Clone(s.Labels), Asked: cmp.Or(s.Asked, s.Started)}
}

// pageByKey returns the values whose keys come first after the cursor, without
// sorting the rest.
func pageByKey[V, T any](all iter.Seq2[string, V], cursor fleetkit.Cursor, convert func(V) T) (page fleetkit.Page[T]) {
	type entry struct {
		key   string
		value V
	}
	var first []entry // sorted, with one more than a page
	for key, value := range all {
		if key <= string(cursor) || len(first) > state.PageSize && key > first[state.PageSize].key {
			continue
		}
		i, _ := slices.BinarySearchFunc(first, key, func(e entry, key string) int { return strings.Compare(e.key, key) })
		first = slices.Insert(first[:min(len(first), state.PageSize)], i, entry{key, value})
	}
	if len(first) > state.PageSize {
		first = first[:state.PageSize]
		page.Next = fleetkit.Cursor(first[state.PageSize-1].key)
	}
	for _, e := range first {
		page.Items = append(page.Items, convert(e.value))
	}
	return page
}
