package control

import (
	"context"
	"sync"
)

// Tasks holds the goroutines that a step has started, by key. When one ends the
// step runs again. All are cancelled when the manager stops or loses the claim.
type Tasks struct {
	loop     *loop
	job      *job
	priority priority

	mu      sync.Mutex
	running map[string]context.CancelFunc
	stopped bool
}

func newTasks(l *loop, j *job, p priority) *Tasks {
	return &Tasks{loop: l, job: j, priority: p, running: map[string]context.CancelFunc{}}
}

// Go starts fn, unless a task with that key is running, and reports whether it
// did. ctx is the step's.
func (t *Tasks) Go(ctx context.Context, key string, fn func(context.Context)) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped || t.running[key] != nil {
		return false
	}
	ctx, cancel := context.WithCancel(ctx)
	t.running[key] = cancel
	t.loop.spawn(ctx, func(ctx context.Context) {
		growForTask()
		if err := Recover(func() error { fn(ctx); return nil }); err != nil {
			t.loop.env.Log.Error("a task failed", "name", t.job.name, "task", key, "error", withStack(err))
		}
		cancel()
		t.mu.Lock()
		delete(t.running, key)
		t.mu.Unlock()
		t.Wake()
	})
	return true
}

// Running reports whether the task with that key has yet to return.
func (t *Tasks) Running(key string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.running[key] != nil
}

// Len returns the number of tasks that have yet to return.
func (t *Tasks) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.running)
}

// Cancel ends the context of the task with that key, if there is one.
func (t *Tasks) Cancel(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if cancel := t.running[key]; cancel != nil {
		cancel()
	}
}

// Wake makes the step run again soon. It never blocks.
func (t *Tasks) Wake() { t.loop.wake(t.job, t.priority) }

func (t *Tasks) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = true
	for _, cancel := range t.running {
		cancel()
	}
}

func (t *Tasks) isStopped() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stopped
}
