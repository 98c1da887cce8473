package fleetkit

// ExecutionStarted reports that the association Event.Name has resolved its
// targets and begins to run them.
type ExecutionStarted struct {
	// Execution is the execution's ID, and Version that of the spec it runs.
	Execution, Version int64
	// Trigger is an association.Trigger, such as "schedule".
	Trigger  string
	Progress Progress
}

// NodeFinished reports that one node reached its final state, whether or not
// its command ran.
type NodeFinished struct {
	// Execution is zero for a run that a host asked for outside any execution.
	Execution, Version int64
	Node               string
	// State is an association.NodeState, such as "succeeded".
	State string
	// Reason explains any state but success.
	Reason string
	// Progress is that of the execution, this node included.
	Progress Progress
}

// ExecutionFinished reports that an execution reached its final state. One
// that was skipped or cancelled before it began has no [ExecutionStarted].
type ExecutionFinished struct {
	Execution, Version int64
	// Trigger is an association.Trigger, and State an
	// association.ExecutionState.
	Trigger, State string
	// Reason says why it stopped early, if it did.
	Reason   string
	Progress Progress
}

// AssociationDeleted reports that the association Event.Name is gone.
type AssociationDeleted struct{}

// Progress counts the nodes of one execution. The other fields add up to Total.
type Progress struct {
	Total, Pending, Running, Succeeded int
	// Failed counts failures, timeouts and unknown outcomes.
	Failed int
	// NotRun counts nodes that were unreachable, skipped, dropped or cancelled.
	NotRun int
}

// Done returns how many nodes have reached a final state.
func (p Progress) Done() int { return p.Succeeded + p.Failed + p.NotRun }

func (ExecutionStarted) detail()   {}
func (AssociationDeleted) detail() {}
func (NodeFinished) detail()       {}
func (ExecutionFinished) detail()  {}
