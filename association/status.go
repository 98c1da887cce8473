package association

import (
	"context"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/internal/times"
)

// Status is an overview of one association.
type Status struct {
	Spec             Spec
	Version          int64
	Created, Updated time.Time
	State            State
	// Nodes counts the last results of the nodes that have had a turn, or are
	// waiting for one, since the last execution over all targets began. A node
	// that left the target after its turn is still counted, for a few days if it
	// left the inventory too; [Manager.NonCompliant] is exact.
	Nodes Counts
	// Running is the execution in progress, or nil.
	Running *Execution
	// Latest is the execution that [Latest] stands for, or nil if the present
	// version has none yet.
	Latest *Execution
	// NextRun is the next scheduled time, or zero.
	NextRun time.Time
	// Held, if set, says why nodes that join or return do not run: a cancel, a
	// wave that did not pass, or a spent error budget. See [Manager.Retry].
	Held string
	// Stuck lists the nodes whose command could not be stopped, or has an unknown
	// outcome and may still be running, sorted. See [Manager.Clear].
	Stuck []string
	// Problems lists what keeps the background work from being done.
	Problems []fleetkit.Problem
}

// State sums up an association in a word.
type State string

// The states of an association.
const (
	// Pending means that an execution is queued or running, that the present
	// version has not run on any node, that some node has yet to run it, or that
	// the latest execution was skipped.
	Pending State = "pending"
	// Succeeded means that [Status.Nodes] has nodes, and all succeeded.
	Succeeded State = "succeeded"
	// Failed means that a node in [Status.Nodes] failed, or that the target
	// could not be resolved.
	Failed State = "failed"
	// Deleting means that it goes once its running commands have ended.
	Deleting State = "deleting"
)

// Get returns an association's status. It reads only the store, and its cost
// does not grow with the number of nodes.
func (m *Manager) Get(ctx context.Context, name string) (Status, error) {
	var s Status
	now := m.runner.Now()
	if err := m.runner.View(ctx, name, func(a *model) error {
		d, err := a.find()
		if err == nil {
			s = a.status(d, now)
		}
		return err
	}); err != nil {
		return Status{}, err
	}
	s.Problems = m.runner.Problems(name)
	var err error
	s.Spec, err = state.Clone(s.Spec)
	return s, err
}

func (m *model) status(d *definition, now time.Time) Status {
	p, _ := m.Progress.Get()
	s := Status{
		Spec: d.Spec, Version: d.Version, Created: d.Created, Updated: d.Updated,
		Nodes: m.RoundCounts(&p), NextRun: m.Definition.Timetable.Next(times.Latest(now, p.Tick)),
		Held: p.Held(), Stuck: m.StuckNodes(),
	}
	if p.Live.ID != 0 {
		s.Running = new(Execution(p.Live.Execution))
	}
	if e, ok := m.Current(&p, p.Latest); ok {
		s.Latest = new(Execution(e.Execution))
	}
	idle := p.Queued == nil && p.Live.ID == 0
	switch nodes := s.Nodes.Progress(); {
	case d.Deleting:
		s.State = Deleting
	case idle && s.Latest != nil && s.Latest.Stop == CauseInvalidTarget && (nodes.Total == 0 || p.Round.ID != s.Latest.ID || p.Round.Hold == CauseInvalidTarget):
		s.State = Failed
	case !idle || p.Round.Version != d.Version:
		s.State = Pending
	case nodes.Failed > 0:
		s.State = Failed
	case nodes.Total == 0, nodes.Succeeded < nodes.Total, s.Latest != nil && s.Latest.State == ExecutionSkipped:
		s.State = Pending
	default:
		s.State = Succeeded
	}
	return s
}

// WaveStatus is one wave of a running execution: its Name, its Counts, and in
// Nodes the first 1,000 of its nodes, in order.
type WaveStatus = plan.WaveStatus

// NodeStatus is the ID and State of a node in a wave, and the Step that it is at.
type NodeStatus = plan.NodeStatus

// Waves returns the waves of the running execution in order, or none if nothing
// is running. A spec without waves has one, with no name.
func (m *Manager) Waves(ctx context.Context, name string) (waves []WaveStatus, err error) {
	const maxNodes = 1000
	err = m.view(ctx, name, func(a *model) error {
		p, _ := a.Progress.Get()
		waves = a.Waves(&p, maxNodes)
		return nil
	})
	return waves, err
}

// List returns the names of the associations, sorted.
func (m *Manager) List(ctx context.Context) ([]string, error) { return m.runner.List(ctx) }
