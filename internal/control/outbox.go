package control

import (
	"log/slog"
	"sync"
	"time"
)

const (
	// outboxSize is how far a callback may fall behind before it misses values.
	outboxSize = 16384
	// flushPatience is how much real time a flush gives the callback.
	flushPatience = 2 * time.Second
)

// outbox hands values to a host's callback in order, without ever waiting for
// it. A nil outbox drops them.
type outbox[T any] struct {
	deliver func(T)
	log     *slog.Logger

	mu      sync.Mutex
	queue   []T
	dropped int
	done    chan struct{} // not nil while a goroutine is delivering
	stuck   bool          // a flush gave up on that goroutine
}

func newOutbox[T any](deliver func(T), log *slog.Logger) *outbox[T] {
	if deliver == nil {
		return nil
	}
	return &outbox[T]{deliver: deliver, log: log}
}

func (o *outbox[T]) post(value T) {
	if o == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) == outboxSize {
		o.dropped++
		return
	}
	o.queue = append(o.queue, value)
	if o.done == nil {
		o.done = make(chan struct{})
		go o.drain()
	}
}

func (o *outbox[T]) drain() {
	for {
		o.mu.Lock()
		values, dropped := o.queue, o.dropped
		o.queue, o.dropped = nil, 0
		if len(values) == 0 {
			close(o.done)
			o.done, o.stuck = nil, false
			o.mu.Unlock()
			return
		}
		o.mu.Unlock()
		if dropped > 0 {
			o.log.Warn("a callback is too slow and missed some calls", "missed", dropped)
		}
		for _, value := range values {
			if err := Recover(func() error { o.deliver(value); return nil }); err != nil {
				o.log.Error("a callback panicked", "error", withStack(err))
			}
		}
	}
}

// flush waits, briefly, until everything posted has been delivered.
func (o *outbox[T]) flush() {
	if o == nil {
		return
	}
	o.mu.Lock()
	done, stuck := o.done, o.stuck
	o.mu.Unlock()
	if done == nil || stuck {
		return
	}
	select {
	case <-done:
	case <-time.After(flushPatience):
		o.mu.Lock()
		o.stuck = o.done == done
		o.mu.Unlock()
	}
}
