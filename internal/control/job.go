package control

import (
	"container/list"
	"context"
	"sync/atomic"
	"time"
)

// phase orders the jobs of one Reconcile.
type phase int

const (
	heartbeats phase = iota
	polls
	refreshes
	shared
	partitions
	phases
)

// priority names the queue in which a job waits under Run. Each queue has its
// own limit, so a long one does not delay another.
type priority int

const (
	asleep priority = iota
	// bulk is for work that comes for many partitions at once: loading them,
	// and settling who owns them.
	bulk
	// prompt is for a partition that was just changed, or that this replica owns.
	prompt
	// immediate is for the jobs of the manager itself.
	immediate
	priorities
)

// job is a step that runs when woken or due, never overlapping itself.
type job struct {
	name  string
	phase phase
	// step returns when it is next due, or zero.
	step func(context.Context) (time.Time, error)
	// report is told each outcome, and whether the one before was a failure.
	report func(err error, failedBefore bool)
	// owned is set on a partition's step while this replica has the claim.
	owned atomic.Bool

	// Guarded by the loop's mutex.
	pending  priority      // of the wake-up that it has yet to act on
	place    *list.Element // in a queue, if it is pending and not running
	running  bool
	ranAs    priority
	began    time.Time
	due      time.Time
	timer    int // its index in the timers, if due is set
	failures int
}

// timerPriority is the priority with which the job runs when it is due.
func (j *job) timerPriority() priority {
	if j.owned.Load() {
		return prompt
	}
	return j.ranAs
}

// timers is a heap of jobs, by when they are due.
type timers []*job

func (t timers) Len() int           { return len(t) }
func (t timers) Less(i, j int) bool { return t[i].due.Before(t[j].due) }

func (t timers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].timer, t[j].timer = i, j
}

func (t *timers) Push(value any) {
	j := value.(*job)
	j.timer, *t = len(*t), append(*t, j)
}

func (t *timers) Pop() any {
	last := len(*t) - 1
	j := (*t)[last]
	(*t)[last], *t = nil, (*t)[:last]
	return j
}
