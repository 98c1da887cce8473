package plan

import (
	"time"

	"github.com/fleetkit/fleetkit/internal/times"
	"github.com/fleetkit/fleetkit/target"
)

// Facts is what the shell has learned of the world outside the store.
type Facts struct {
	Now time.Time
	// Since is the last takeover, store outage or clock jump.
	Since time.Time

	Inventory Inventory
	// Listed means that the inventory has been read, and ListedFor is the queued
	// execution for which it has been read since that was asked for.
	Listed    bool
	ListedFor ExecutionID
	// Changed holds nodes that may have become due. With AllChanged, any may.
	Changed    []string
	AllChanged bool
	// Gates holds the answers to the last decision's questions.
	Gates GateAnswers

	// Outcomes holds how this worker's commands ended.
	Outcomes []Outcome
	// Sent is the last command that this worker sent, and Awaits reports whether
	// it is waiting for one.
	Sent   CommandID
	Awaits func(CommandID) bool
	// Review holds the nodes whose commands have changed since the last decision.
	// ReviewAll is needed for a new worker, a new Since or termination, and at
	// [Decision.ReviewAt].
	Review    []string
	ReviewAll bool
	// Forgotten holds the keys of receipts that are no longer needed.
	Forgotten []string

	Settings
}

// Settings are the facts that never change.
type Settings struct {
	// Resumable and CanReboot describe the executor.
	Resumable, CanReboot bool
	// Replicated means that another replica's clock may have set a deadline.
	Replicated bool
	// Quiet means that nobody receives events about nodes.
	Quiet bool
	// Grace is how long after its deadline a command may return, and ForgetAfter
	// how long a node may be gone before its record is dropped.
	Grace, ForgetAfter time.Duration
}

// Decision is a change that the background work makes, with what the shell must
// remember for the next one. The shell acts on it once it is stored.
type Decision struct {
	*Change
	*Facts

	// Next is when to decide again, and ReviewAt the first deadline among the
	// commands that were issued or reviewed. Either may be zero.
	Next, ReviewAt time.Time
	// Postponed holds changed nodes to look at again once the association takes
	// joiners, from PostponedUntil on.
	Postponed      []string
	PostponedUntil time.Time
	// Awaited is when Apply last asked for a node that is not online yet.
	Awaited time.Time
	// Admitted holds the nodes that it admitted, as the inventory had them.
	Admitted map[string]target.Node
	// QueueBlocked means that the queued execution waits for earlier work to end.
	QueueBlocked bool
	// Questions are for the gates.
	Questions []GateQuestion
}

// Decide does all that is due for an association that exists.
func Decide(r *Records, f *Facts) *Decision {
	d := begin(r, f)
	defer d.Save()
	d.review()
	d.advance(false)
	if d.def.Deleting {
		d.deleteIfIdle()
		return d
	}
	d.followSchedule()
	d.startQueued()
	d.admitJoiners()
	d.serveRequests()
	d.advance(true)
	d.sweep()
	return d
}

// Collect is the last decision of a worker. It only records what has ended, and
// leaves the steps that follow waiting for the next worker.
func Collect(r *Records, f *Facts) *Decision {
	f.Sent.Worker = ""
	d := begin(r, f)
	d.advance(false)
	d.Save()
	return d
}

func begin(r *Records, f *Facts) *Decision {
	d := &Decision{Change: NewChange(r, f.Now), Facts: f}
	d.Admitted = make(map[string]target.Node, len(f.Outcomes))
	d.quiet, d.results = f.Quiet, make([]Result, 0, len(f.Outcomes))
	for _, key := range f.Forgotten {
		r.Receipts.Delete(key)
	}
	d.enforceWindow()
	for i := range f.Outcomes {
		d.collect(&f.Outcomes[i])
	}
	return d
}

func (d *Decision) wakeAt(t time.Time) { d.Next = times.Earliest(d.Next, t) }

// reached reports whether t has come. If not, the next decision is due by then.
func (d *Decision) reached(t time.Time) bool {
	if t.After(d.now) {
		d.wakeAt(t)
		return false
	}
	return true
}

// draining reports whether an older version still runs anywhere. The present
// one waits for it.
func (d *Decision) draining() bool {
	return d.records.RunsOther(d.def.Version) || d.Live.ID != 0 && d.Live.Version != d.def.Version
}

// sweeps is how many in a row must miss a node before it is forgotten. They
// are counted, not timed, so that a clock jump or one bad listing loses nothing.
const sweeps = 8

// sweep forgets nodes that have long been gone from the inventory.
func (d *Decision) sweep() {
	period := d.ForgetAfter / sweeps
	if !d.Listed || d.records.Nodes.Len() == 0 || !d.reached(d.Swept.Add(period)) {
		return
	}
	d.Swept = d.now
	d.wakeAt(d.Swept.Add(period))
	if !d.Inventory.Credible() {
		return
	}
	for id, stored := range d.records.Nodes.Sorted() {
		n := *stored
		n.Absent = 0
		if _, s := d.Inventory.LookUp(id); s == Absent {
			n.Absent = stored.Absent + 1
		}
		switch {
		case n.Absent == stored.Absent, n.holdsSlot(), d.records.queued[id] > 0:
		case n.Absent > sweeps:
			d.records.Nodes.Delete(id)
		default:
			d.records.Nodes.Put(id, n)
		}
	}
}
