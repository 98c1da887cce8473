package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/times"
)

// The pace of look-ups. It keeps a manager inside the 20 calls a second that EC2
// allows an account, however many groups it has.
const (
	// lookupSpacing is the average time between calls, once lookupBurst are made.
	lookupSpacing = time.Second / 15
	lookupBurst   = 40
	// routineDelay is how long after any call a look-up that is not urgent waits.
	routineDelay = 250 * time.Millisecond
	// slowLookup is how long an unanswered call holds up the next to its zone.
	slowLookup = 5 * time.Second
)

// lookupKey says which requests can share a call. Zones are kept apart because
// a provider may fail every call that names an instance in a broken one.
type lookupKey struct {
	scope
	// only names the group, if its last look-up failed: it may be the cause.
	only string
}

// lookupRequest is one group's question about its instances in one zone.
type lookupRequest struct {
	lookupKey
	group string
	// The batcher's mutex guards these until the request is sent.
	ids    []string
	urgent bool
	sent   bool

	// These are set once done is closed. found holds other groups' instances too.
	done  chan struct{}
	at    time.Time
	found map[string]backend.Instance
	err   error
}

// lookupBatcher merges the look-ups of all groups into few calls.
type lookupBatcher struct {
	m *Manager

	mu      sync.Mutex
	order   []lookupKey // of pending, oldest first
	pending map[lookupKey][]*lookupRequest

	// Only step uses these.
	inFlight  map[string]lookupCall // by task
	calls     int
	lastCall  time.Time
	lastGroup string    // if the last call served only one
	paidUntil time.Time // when the calls so far would end at lookupSpacing
}

type lookupCall struct {
	lookupKey
	began time.Time
}

func newLookupBatcher(m *Manager) *lookupBatcher {
	return &lookupBatcher{m: m, pending: map[lookupKey][]*lookupRequest{}, inFlight: map[string]lookupCall{}}
}

func (b *lookupBatcher) submit(r *lookupRequest) {
	r.done = make(chan struct{})
	b.mu.Lock()
	if b.pending[r.lookupKey] == nil {
		b.order = append(b.order, r.lookupKey)
	}
	b.pending[r.lookupKey] = append(b.pending[r.lookupKey], r)
	b.mu.Unlock()
	b.m.runner.WakeShared()
}

// extend adds IDs to a request, and reports false if it has been sent.
func (b *lookupBatcher) extend(r *lookupRequest, ids []string, urgent bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.sent {
		return false
	}
	r.ids = sortedSet(append(r.ids, ids...))
	if urgent && !r.urgent {
		r.urgent = true
		b.m.runner.WakeShared()
	}
	return true
}

// step starts the calls that are due, and returns when the next will be.
func (b *lookupBatcher) step(ctx context.Context, tasks *control.Tasks) (next time.Time) {
	now := b.m.runner.Now()
	if at := b.m.provider.throttles[reading].resumeAt("", now); !at.IsZero() {
		return at
	}
	if b.lastCall.After(now) { // The clock went back.
		b.lastCall, b.paidUntil = time.Time{}, time.Time{}
	}
	busyUntil := map[lookupKey]time.Time{}
	for task, call := range b.inFlight {
		if !tasks.Running(task) {
			delete(b.inFlight, task)
		} else if now.Sub(call.began).Abs() < slowLookup {
			busyUntil[call.lookupKey] = call.began.Add(slowLookup)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	routineAt := b.lastCall.Add(routineDelay)
	for _, shared := range []bool{true, false} {
		b.order = slices.DeleteFunc(b.order, func(key lookupKey) bool {
			if shared != (key.only == "") || !shared && len(b.inFlight) >= maxInFlight {
				return false
			}
			if at := times.Latest(busyUntil[key], b.earliestCall(key, routineAt)); at.After(now) {
				next = times.Earliest(next, at)
				return false
			}
			b.start(ctx, tasks, key, now)
			return true
		})
	}
	return next
}

// earliestCall returns when the pace allows the requests of a key to be sent.
func (b *lookupBatcher) earliestCall(key lookupKey, routineAt time.Time) time.Time {
	requests := b.pending[key]
	switch {
	case !slices.ContainsFunc(requests, func(r *lookupRequest) bool { return r.urgent }):
		// It leaves half of the burst to urgent ones, and retries leave more.
		reserve := lookupBurst / 2
		if key.only != "" {
			reserve += lookupBurst / 4
		}
		return times.Latest(routineAt, b.paidUntil.Add(-time.Duration(lookupBurst-reserve)*lookupSpacing))
	case b.repeatsGroup(requests):
		return time.Time{}
	default:
		return b.paidUntil.Add(-lookupBurst * lookupSpacing)
	}
}

// repeatsGroup reports whether one group is the only one asking. Waiting would
// then merge nothing, and it has only one call in flight to each zone anyway.
func (b *lookupBatcher) repeatsGroup(requests []*lookupRequest) bool {
	return len(requests) == 1 && requests[0].group == b.lastGroup && requests[0].only == ""
}

func (b *lookupBatcher) start(ctx context.Context, tasks *control.Tasks, key lookupKey, now time.Time) {
	requests := b.pending[key]
	delete(b.pending, key)
	if !b.repeatsGroup(requests) {
		b.paidUntil = times.Latest(b.paidUntil, now).Add(lookupSpacing)
	}
	b.lastCall, b.lastGroup = now, ""
	if len(requests) == 1 {
		b.lastGroup = requests[0].group
	}
	var ids []string
	for _, r := range requests {
		r.sent, ids = true, append(ids, r.ids...)
	}
	b.calls++
	task := fmt.Sprint("look-up/", b.calls)
	b.inFlight[task] = lookupCall{key, now}
	answer := func(found []backend.Instance, err error) {
		byID := make(map[string]backend.Instance, len(found))
		for _, in := range found {
			byID[in.ID] = in
		}
		for _, r := range requests {
			r.at, r.found, r.err = now, byID, err
			close(r.done)
		}
	}
	started := tasks.Go(ctx, task, func(ctx context.Context) {
		answer(b.m.provider.list(ctx, key.scope, backend.Filter{IDs: sortedSet(ids)}))
	})
	if !started {
		answer(nil, errors.New("the manager is stopping"))
	}
}

func sortedSet(ids []string) []string {
	slices.Sort(ids)
	return slices.Compact(ids)
}
