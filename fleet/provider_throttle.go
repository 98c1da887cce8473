package fleet

import (
	"context"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/times"
)

var throttleBackoff = times.Backoff{Min: time.Second, Max: time.Minute}

// throttle pauses one kind of call for all groups after the provider has
// throttled any of them.
type throttle struct {
	mu    sync.Mutex
	count int // pauses in a row
	began time.Time
	pause time.Duration
}

func (t *throttle) backOff(env *control.Env) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := env.Now()
	switch since := now.Sub(t.began); {
	case since >= 0 && since < t.pause:
		return // The calls that were already in flight count as one.
	case since > 2*t.pause+30*time.Second:
		t.count = 0
	}
	t.count++
	t.began, t.pause = now, throttleBackoff.Delay(t.count, env)
}

func (t *throttle) paused(now time.Time) bool { return !t.resumeAt("", now).IsZero() }

// resumeAt returns when a group's background work may call again, or zero if it
// may now. Groups are spread over a second pause, so that they do not return
// all at once. The empty name is first.
func (t *throttle) resumeAt(group string, now time.Time) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count == 0 {
		return time.Time{}
	}
	at := t.began.Add(t.pause + t.pause/1024*time.Duration(crc32.ChecksumIEEE([]byte(group))%1024))
	if now.Before(t.began) || !now.Before(at) {
		return time.Time{}
	}
	return at
}

// maxInFlight bounds the calls of one kind to one zone. Zones are counted apart
// so that calls which hang in one leave room for the others.
const maxInFlight = 32

// callLimiter is a semaphore for each zone, first come first served. The zero
// value is ready to use.
type callLimiter struct {
	mu sync.Mutex
	// queues holds each zone's calls. The first maxInFlight are running, and
	// their channels are closed.
	queues map[string][]chan struct{}
}

// acquire waits for a turn, or for ctx to end. Call release in either case.
func (l *callLimiter) acquire(ctx context.Context, zone string) (release func(), err error) {
	turn := make(chan struct{})
	l.mu.Lock()
	if l.queues == nil {
		l.queues = map[string][]chan struct{}{}
	}
	if len(l.queues[zone]) < maxInFlight {
		close(turn)
	}
	l.queues[zone] = append(l.queues[zone], turn)
	l.mu.Unlock()
	return func() { l.release(zone, turn) }, idle.Wait(ctx, nil, turn, time.Time{})
}

func (l *callLimiter) release(zone string, turn chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.queues[zone], turn)
	queue := slices.Delete(l.queues[zone], i, i+1)
	if i < maxInFlight && len(queue) >= maxInFlight {
		close(queue[maxInFlight-1])
	}
	l.queues[zone] = queue
}
