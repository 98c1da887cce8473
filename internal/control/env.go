package control

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// Options holds the fields that every manager's Config has.
type Options struct {
	Store    backend.Store
	Clock    clock.Clock
	Logger   *slog.Logger
	OnEvent  func(fleetkit.Event)
	OnTiming func(fleetkit.Timing)
	Seed     uint64
}

// Env is a manager's clock, log, randomness and way out to the host.
type Env struct {
	Clock clock.Clock
	// Log is the host's logger, or else slog's default for warnings and errors only.
	Log *slog.Logger

	kind    string
	events  *outbox[fleetkit.Event]
	timings *outbox[fleetkit.Timing]
	seed    uint64

	mu   sync.Mutex
	rand *rand.Rand
}

func newEnv(kind string, o Options) *Env {
	e := &Env{Clock: o.Clock, Log: o.Logger, kind: kind, seed: o.Seed}
	if e.Clock == nil {
		e.Clock = clock.New()
	}
	if e.Log == nil {
		e.Log = slog.New(warningsOnly{slog.Default().Handler()})
	}
	e.Log = e.Log.With("manager", kind)
	e.events, e.timings = newOutbox(o.OnEvent, e.Log), newOutbox(o.OnTiming, e.Log)
	e.reseed(0)
	return e
}

// reseed keeps a seeded manager from repeating the IDs of an earlier start.
func (e *Env) reseed(start int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.seed == 0 {
		e.rand = rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
		return
	}
	e.rand = rand.New(rand.NewPCG(e.seed^uint64(e.Now().UnixNano()), hash(e.kind, fmt.Sprint(start))))
}

// Now returns the time in UTC.
func (e *Env) Now() time.Time { return e.Clock.Now().UTC() }

// Uint64 returns a random number. Env is a [rand.Source].
func (e *Env) Uint64() uint64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.rand.Uint64()
}

// NewID returns 16 random hexadecimal digits.
func (e *Env) NewID() string { return fmt.Sprintf("%016x", e.Uint64()) }

// Observed reports whether anyone receives events, so that a hot path can skip
// wording them.
func (e *Env) Observed() bool {
	return e.events != nil || e.Log.Enabled(context.Background(), slog.LevelInfo)
}

// Emit logs and reports an event that goes with no commit. For one that does,
// use the transaction's Emit.
func (e *Env) Emit(name, message string, detail fleetkit.Detail) {
	e.emit(fleetkit.Event{Time: e.Now(), Name: name, Message: message, Detail: detail})
}

func (e *Env) emit(event fleetkit.Event) {
	level := slog.LevelInfo
	switch detail := event.Detail.(type) {
	case fleetkit.Stalled:
		detail.Err = withStack(detail.Err)
		level, event.Detail = slog.LevelError, detail
	case fleetkit.UnknownInstances:
		level = slog.LevelWarn
	}
	e.Log.LogAttrs(context.Background(), level, event.Message, slog.String("name", event.Name), slog.Any("detail", event.Detail))
	e.events.post(event)
}

func (e *Env) timed(name, operation string, took time.Duration, err error) {
	e.timings.post(fleetkit.Timing{Manager: e.kind, Name: name, Operation: operation, Duration: took, Failed: err != nil})
}

func (e *Env) flush() {
	e.events.flush()
	e.timings.flush()
}

// warningsOnly drops records below [slog.LevelWarn].
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}

func (h warningsOnly) WithGroup(name string) slog.Handler {
	return warningsOnly{h.Handler.WithGroup(name)}
}
