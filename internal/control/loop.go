package control

import (
	"cmp"
	"container/heap"
	"container/list"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/times"
)

var stepBackoff = times.Backoff{Min: time.Second, Max: 10 * time.Second}

// loop schedules jobs. Its cost follows the jobs that are woken or due.
type loop struct {
	env        *Env
	goroutines idle.Group
	woken      idle.Signal

	mu     sync.Mutex
	queues [priorities]queue
	timers timers
}

// queue holds the jobs of one priority that can start, oldest first. At most
// limit of them run at once. One that has run for longer than slow no longer
// counts, so that a backend which hangs for some jobs does not stop the others.
type queue struct {
	limit   int
	slow    time.Duration
	waiting list.List
	started []*job // in order
}

// newLoop takes the number of background calls that the store may have at once.
func newLoop(env *Env, storeCalls int) *loop {
	return &loop{env: env, queues: [priorities]queue{
		bulk:      {limit: storeCalls, slow: 2 * time.Second},
		prompt:    {limit: 128, slow: 100 * time.Millisecond},
		immediate: {limit: int(phases)}, // There is at most one in each phase.
	}}
}

func (l *loop) spawn(ctx context.Context, fn func(context.Context)) {
	l.goroutines.Go(inBackground(ctx), fn)
}

// wake makes a job run soon, or again if it is running.
func (l *loop) wake(j *job, p priority) {
	l.mu.Lock()
	queued := l.enqueue(j, p)
	l.mu.Unlock()
	if queued {
		l.woken.Fire()
	}
}

// wakeTimed wakes the jobs that wait to retry or, if all is set, for any time.
func (l *loop) wakeTimed(all bool) {
	l.mu.Lock()
	for _, j := range l.timers {
		if all || j.failures > 0 {
			l.enqueue(j, j.timerPriority())
		}
	}
	l.mu.Unlock()
	l.woken.Fire()
}

// enqueue raises a job's pending priority to p, and reports whether that put it
// in a queue. The caller holds the mutex, as for dequeue, markDue and setDue.
func (l *loop) enqueue(j *job, p priority) bool {
	if p <= j.pending {
		return false
	}
	l.dequeue(j)
	j.pending = p
	if !j.running {
		j.place = l.queues[p].waiting.PushBack(j)
	}
	return !j.running
}

// dequeue cancels a job's wake-up, and returns the priority that it had.
func (l *loop) dequeue(j *job) priority {
	p := j.pending
	if j.place != nil {
		l.queues[p].waiting.Remove(j.place)
	}
	j.pending, j.place = asleep, nil
	return p
}

func (l *loop) markDue(now time.Time) {
	for len(l.timers) > 0 && !now.Before(l.timers[0].due) {
		j := l.timers[0]
		l.setDue(j, time.Time{})
		l.enqueue(j, j.timerPriority())
	}
}

func (l *loop) setDue(j *job, due time.Time) {
	if !j.due.IsZero() {
		heap.Remove(&l.timers, j.timer)
	}
	j.due = due
	if !due.IsZero() {
		heap.Push(&l.timers, j)
	}
}

func (l *loop) forget(j *job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dequeue(j)
	l.setDue(j, time.Time{})
}

// next returns when a job may next be able to start, or zero.
func (l *loop) next() (next time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.timers) > 0 {
		next = l.timers[0].due
	}
	for i := range l.queues {
		switch q := &l.queues[i]; {
		case q.waiting.Len() == 0:
		case len(q.started) < q.limit:
			return l.env.Now()
		default:
			next = times.Earliest(next, q.started[0].began.Add(q.slow))
		}
	}
	return next
}

// start runs the jobs for which their queues have room, without waiting.
func (l *loop) start(ctx context.Context) {
	var jobs []*job
	now := l.env.Now()
	l.mu.Lock()
	l.markDue(now)
	for p := immediate; p > asleep; p-- {
		q := &l.queues[p]
		for len(q.started) > 0 && now.Sub(q.started[0].began).Abs() >= q.slow {
			q.started = q.started[1:]
		}
		for q.waiting.Len() > 0 && len(q.started) < q.limit {
			j := q.waiting.Front().Value.(*job)
			j.running, j.ranAs, j.began = true, l.dequeue(j), now
			q.started, jobs = append(q.started, j), append(jobs, j)
		}
	}
	l.mu.Unlock()
	for _, j := range jobs {
		l.spawn(ctx, func(ctx context.Context) { _ = l.run(ctx, j) }) // run reports the error.
	}
}

// once runs every job that can start, a phase at a time, and waits for them.
func (l *loop) once(ctx context.Context) error {
	var all []error
	for p := range phases {
		all = append(all, idle.Each(inBackground(ctx), l.takeAll(p), l.run)...)
	}
	return errors.Join(all...)
}

// takeAll marks as running, and returns, the jobs up to a phase that can start.
func (l *loop) takeAll(last phase) (jobs []*job) {
	now := l.env.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.markDue(now)
	for i := range l.queues {
		for place := l.queues[i].waiting.Front(); place != nil; place = place.Next() {
			if j := place.Value.(*job); j.phase <= last {
				jobs = append(jobs, j)
			}
		}
	}
	for _, j := range jobs {
		j.running, j.ranAs = true, l.dequeue(j)
	}
	slices.SortFunc(jobs, func(a, b *job) int { return cmp.Or(cmp.Compare(a.phase, b.phase), cmp.Compare(a.name, b.name)) })
	return jobs
}

// run runs a job that is marked as running, and schedules its next run.
func (l *loop) run(ctx context.Context, j *job) error {
	growForStep()
	var due time.Time
	err := Recover(func() (err error) {
		due, err = j.step(ctx)
		return err
	})
	stopping := ctx.Err() != nil
	if !stopping {
		j.report(err, j.failures > 0)
	}

	l.mu.Lock()
	again := l.dequeue(j)
	switch {
	case stopping:
		again, err = max(again, j.ranAs), nil
	case err != nil:
		j.failures++
		due = l.env.Now().Add(stepBackoff.Delay(j.failures, l.env))
	default:
		j.failures = 0
	}
	q := &l.queues[j.ranAs]
	if i := slices.Index(q.started, j); i >= 0 {
		q.started = slices.Delete(q.started, i, i+1)
	}
	j.running = false
	l.enqueue(j, again)
	l.setDue(j, due)
	l.mu.Unlock()

	l.woken.Fire()
	return err
}
