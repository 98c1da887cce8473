package idle

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit/internal/times"
)

const (
	// patience is how much real time a host's code gets before it is taken to
	// be blocked, and left running.
	patience = 2 * time.Second
	// strayGrace is how long each Settle waits for such code to come back.
	strayGrace = 20 * time.Millisecond
	// maxPatience bounds our own code, which should block only in Wait.
	maxPatience = 150
	maxRounds   = 1_000_000
)

// ErrUnsettled means that work went on without end, or blocked out of sight.
var ErrUnsettled = errors.New("the managers did not settle")

// Reconciler is a manager. Reconcile returns when more work is due, or zero.
type Reconciler interface {
	Reconcile(ctx context.Context) (next time.Time, err error)
}

// Scheduler runs goroutines one at a time. The zero value is ready to use.
// Only one Settle may run at once.
type Scheduler struct {
	mu      sync.Mutex
	waiting []waiter
	strays  []*task
	spawned atomic.Int64
	mocked  atomic.Bool
}

type waiter struct {
	condition
	resume func() error
}

type task struct {
	scheduler *Scheduler
	root      context.Context // Settle's: once it ends, the task runs free
	yielded   chan struct{}
	foreign   atomic.Int32
}

type taskKey struct{}

func taskOf(ctx context.Context) *task {
	t, _ := ctx.Value(taskKey{}).(*task)
	return t
}

// runs reports whether t goes on only when s gives it a turn.
func (s *Scheduler) runs(t *task) bool { return t != nil && t.scheduler == s && t.root.Err() == nil }

// Go starts fn at the next Settle, which then waits for it as for a manager's
// own goroutines. It lives as long as ctx.
func (s *Scheduler) Go(ctx context.Context, fn func(context.Context)) {
	s.spawn(ctx, ctx, func(ctx context.Context) {
		defer Foreign(ctx)()
		fn(ctx)
	})
}

// Settle reconciles the managers, and runs what they start, until nothing can
// progress without time passing. It returns the earliest time on clk at which
// something can, or zero, and the errors of the managers' steps. What it
// leaves waiting lives as long as ctx, and runs only during a later Settle.
func (s *Scheduler) Settle(ctx context.Context, clk clock.Clock, managers ...Reconciler) (time.Time, error) {
	_, mocked := clk.(*clock.Mock)
	s.mocked.Store(mocked)
	s.awaitStrays()
	var (
		mu   sync.Mutex
		errs []error
		next time.Time
	)
	for range maxRounds {
		if err := ctx.Err(); err != nil {
			return time.Time{}, err
		}
		before := s.spawned.Load()
		for _, m := range managers {
			s.spawn(ctx, ctx, func(ctx context.Context) {
				due, err := m.Reconcile(ctx)
				mu.Lock()
				defer mu.Unlock()
				next, errs = times.Earliest(next, due), append(errs, err)
			})
		}
		resumed, err := s.drain()
		if err != nil {
			return time.Time{}, err
		}
		mu.Lock()
		due, failed := next, errors.Join(errs...)
		next, errs = time.Time{}, []error{failed}
		mu.Unlock()
		if resumed == len(managers) && s.spawned.Load() == before+int64(len(managers)) {
			return times.Earliest(due, s.nextDeadline(clk)), failed
		}
	}
	return time.Time{}, ErrUnsettled
}

// drain resumes waiters, oldest first, until none can go on.
func (s *Scheduler) drain() (resumed int, err error) {
	for {
		var ready []waiter
		s.mu.Lock()
		s.waiting = slices.DeleteFunc(s.waiting, func(w waiter) bool {
			holds := w.holds()
			if holds {
				ready = append(ready, w)
			}
			return holds
		})
		s.mu.Unlock()
		if len(ready) == 0 {
			return resumed, err
		}
		for _, w := range ready {
			err = errors.Join(err, w.resume())
		}
		resumed += len(ready)
	}
}

func (s *Scheduler) nextDeadline(clk clock.Clock) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	var next time.Time
	for _, w := range s.waiting {
		if !w.until.IsZero() {
			next = times.Earliest(next, clk.Now().Add(w.clock.Until(w.until)))
		}
	}
	return next
}

func (s *Scheduler) add(w waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, w)
}

func (s *Scheduler) spawn(ctx, root context.Context, fn func(context.Context)) {
	s.spawned.Add(1)
	t := &task{scheduler: s, root: root, yielded: make(chan struct{}, 1)}
	now := make(chan struct{})
	close(now)
	turn := t.queue(condition{ctx: ctx, wake: now})
	go func() {
		defer t.yield()
		t.await(turn)
		fn(context.WithValue(ctx, taskKey{}, t))
	}()
}

func (s *Scheduler) awaitStrays() {
	if len(s.strays) == 0 {
		return
	}
	grace, cancel := context.WithTimeout(context.Background(), strayGrace)
	defer cancel()
	s.strays = slices.DeleteFunc(s.strays, func(t *task) bool {
		select {
		case <-t.yielded:
			return true
		case <-grace.Done():
			return false
		}
	})
}

func (t *task) park(c condition) {
	turn := t.queue(c)
	t.yield()
	t.await(turn)
}

// queue asks for a turn once c holds.
func (t *task) queue(c condition) <-chan struct{} {
	turn := make(chan struct{})
	t.scheduler.add(waiter{c, func() error { return t.run(turn) }})
	return turn
}

func (t *task) await(turn <-chan struct{}) {
	select {
	case <-turn:
	case <-t.root.Done():
	}
}

func (t *task) yield() {
	select {
	case t.yielded <- struct{}{}:
	default:
	}
}

// run gives the task its turn, and returns when that is over.
func (t *task) run(turn chan struct{}) error {
	select {
	case <-t.yielded:
	default:
	}
	close(turn)
	timer := time.NewTicker(patience)
	defer timer.Stop()
	for range maxPatience {
		select {
		case <-t.yielded:
			return nil
		case <-t.root.Done():
			return nil
		case <-timer.C:
			if t.foreign.Load() > 0 {
				t.scheduler.strays = append(t.scheduler.strays, t)
				return nil
			}
		}
	}
	return ErrUnsettled
}
