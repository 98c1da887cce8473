package plan

import (
	"slices"
	"strconv"
)

// Current finds an execution among those that are queued, running or latest.
func (r *Records) Current(p *Progress, id ExecutionID) (e PastExecution, ok bool) {
	switch {
	case id == 0:
	case p.Queued != nil && p.Queued.ID == id:
		e.Execution = *p.Queued
	case p.Live.ID == id:
		e = PastExecution{Execution: p.Live.Execution, First: p.Live.First, Last: r.Results.Last()}
	case p.Outcome != nil && p.Outcome.ID == id:
		e = *p.Outcome
	}
	return e, e.ID != 0
}

// RoundCounts counts the nodes of the present round by their last results.
func (r *Records) RoundCounts(p *Progress) Counts {
	counts := r.tally[p.Round.ID]
	counts.Pending = p.Live.Counts.Pending
	return counts
}

// StuckNodes returns the nodes whose commands may never return, sorted.
func (r *Records) StuckNodes() (ids []string) {
	for id, n := range r.commands {
		if n.Stuck() {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// Held says why nodes that join or return do not run, if they do not.
func (p *Progress) Held() string {
	if p.Round.Hold == "" && p.Admission.Tripped() {
		return p.errorLimitReason()
	}
	return p.Round.HoldReason
}

// Attempt returns a node's last attempt. One that is running has the steps that
// have ended, and then the present one.
func (r *Records) Attempt(id string, n *Node) Result {
	result := n.Result(id)
	if n.State != NodeRunning {
		return result
	}
	p := &n.Command.Progress
	result.Steps = slices.Clone(p.Results)
	if name := r.StepName(n); name != "" {
		result.Steps = append(result.Steps, StepResult{Name: name, State: NodeRunning, Started: stepStarted(n)})
	}
	return result
}

// StepName returns the name of the step that a node is at, if it has one.
func (r *Records) StepName(n *Node) string {
	if n.State == NodeRunning && n.Command.Progress.Index < len(r.Definition.stepsOf(n)) {
		return r.Definition.step(n).Name
	}
	return ""
}

// WaveStatus is one wave of the live execution.
type WaveStatus struct {
	// Name is empty for nodes that are in no wave.
	Name   string
	Counts Counts
	// Nodes holds its first nodes, in the order of their turns.
	Nodes []NodeStatus
}

// NodeStatus is where one node is in the live execution.
type NodeStatus struct {
	ID    string
	State NodeState
	// Step is the name of the step that it is running, if any.
	Step string
}

// Waves returns the waves of the live execution, each with up to limit nodes.
func (r *Records) Waves(p *Progress, limit int) (waves []WaveStatus) {
	for i := range p.Live.Tail {
		b := r.Queue.Ref(strconv.Itoa(i))
		if b == nil || len(b.Nodes) == 0 {
			continue
		}
		if len(waves) == 0 || waves[len(waves)-1].Name != b.Wave {
			waves = append(waves, WaveStatus{Name: b.Wave})
		}
		wave := &waves[len(waves)-1]
		for _, id := range b.Nodes {
			status := NodeStatus{ID: id, State: NodePending}
			if n := r.Nodes.Ref(id); n != nil && n.Turn == p.Live.ID {
				status.State, status.Step = n.State, r.StepName(n)
			}
			wave.Counts.add(status.State, 1)
			if len(wave.Nodes) < limit {
				wave.Nodes = append(wave.Nodes, status)
			}
		}
	}
	return waves
}

// Pending reports whether a node waits for its turn in the live execution, or
// may get one in the queued execution.
func (r *Records) Pending(id string) bool {
	p, _ := r.Progress.Get()
	return p.Queued != nil || r.pending(id, p.Live.ID)
}
