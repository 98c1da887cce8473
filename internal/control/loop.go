package control

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/internal/idle"
)

var stepBackoff = Backoff{Min: time.Second, Max: 10 * time.Second}

// phase orders the jobs that are due together.
type phase int

const (
	housekeeping phase = iota
	refreshes
	shared
	partitions
	phases
)

// job is a step that runs when woken or due, never overlapping itself.
type job struct {
	name  string
	phase phase
	// step returns when it is next due, or zero.
	step func(context.Context) (time.Time, error)
	// problems is where a failed step is reported, under source.
	problems *problems
	source   string

	// Guarded by the loop's mutex.
	due      time.Time
	running  bool
	failures int
}

// loop schedules jobs. Its cost follows the jobs that are woken or due.
type loop struct {
	env        *Env
	goroutines sync.WaitGroup
	woken      idle.Signal

	mu       sync.Mutex
	ready    map[*job]struct{}
	timed    map[*job]struct{}
	earliest time.Time // no timed job is due before it
}

func newLoop(env *Env) *loop {
	return &loop{env: env, ready: map[*job]struct{}{}, timed: map[*job]struct{}{}}
}

func (l *loop) spawn(ctx context.Context, fn func(context.Context)) {
	l.goroutines.Add(1)
	idle.Go(ctx, func(ctx context.Context) {
		defer l.goroutines.Done()
		fn(ctx)
	})
}

func (l *loop) wake(j *job) {
	l.mu.Lock()
	_, already := l.ready[j]
	l.ready[j] = struct{}{}
	startable := !already && !j.running
	l.mu.Unlock()
	if startable {
		l.woken.Fire()
	}
}

func (l *loop) forget(j *job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.ready, j)
	delete(l.timed, j)
}

// take marks as running, and returns, the jobs up to a phase that can start.
func (l *loop) take(last phase) []*job {
	now := l.env.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.earliest.IsZero() && !now.Before(l.earliest) {
		l.earliest = time.Time{}
		for j := range l.timed {
			if now.Before(j.due) {
				l.earliest = idle.Earliest(l.earliest, j.due)
			} else {
				l.ready[j] = struct{}{}
				delete(l.timed, j)
			}
		}
	}
	var jobs []*job
	for j := range l.ready {
		if !j.running && j.phase <= last {
			j.running, jobs = true, append(jobs, j)
			delete(l.ready, j)
		}
	}
	if len(jobs) > 8 { // a map never shrinks, and each look at it costs its largest size
		l.ready = maps.Collect(maps.All(l.ready))
	}
	slices.SortFunc(jobs, func(a, b *job) int { return cmp.Or(cmp.Compare(a.phase, b.phase), cmp.Compare(a.name, b.name)) })
	return jobs
}

// next returns when take may next find a job, or zero.
func (l *loop) next() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	for j := range l.ready {
		if !j.running {
			return l.env.Now()
		}
	}
	return l.earliest
}

// start runs every job that can start, without waiting.
func (l *loop) start(ctx context.Context) {
	for _, j := range l.take(partitions) {
		l.spawn(ctx, func(ctx context.Context) { _ = l.run(ctx, j) })
	}
}

// once runs every job that can start, a phase at a time, and waits for them.
func (l *loop) once(ctx context.Context) error {
	var all []error
	for p := range phases {
		all = append(all, idle.Each(ctx, l.take(p), l.run)...)
	}
	return errors.Join(all...)
}

// run runs a job that take returned, and schedules its next run.
func (l *loop) run(ctx context.Context, j *job) error {
	var due time.Time
	err := Recover(func() (err error) {
		due, err = j.step(ctx)
		return err
	})
	if ctx.Err() == nil {
		j.problems.report(l.env, j.name, j.source, err, 0)
	}

	l.mu.Lock()
	switch {
	case ctx.Err() != nil:
		l.ready[j], err = struct{}{}, nil
	case err != nil:
		j.failures++
		due = l.env.Now().Add(stepBackoff.Delay(j.failures, l.env))
	default:
		j.failures = 0
	}
	j.running, j.due = false, due
	if due.IsZero() {
		delete(l.timed, j)
	} else {
		l.timed[j], l.earliest = struct{}{}, idle.Earliest(l.earliest, due)
	}
	l.mu.Unlock()

	l.woken.Fire()
	return err
}
