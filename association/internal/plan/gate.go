package plan

// GateQuestion asks whether some nodes may start.
type GateQuestion struct {
	// Execution is zero for nodes that Apply asked for.
	Execution ExecutionID
	Wave      string
	Nodes     []string
}

// GateAnswers holds what the gates of one version said.
type GateAnswers struct {
	Version int64
	// Closed says, for each node that was asked about, which gate is closed and
	// why. It is empty for a node that may start.
	Closed map[string]string
}

// gate says why a node may not start, and whether the gates have been asked.
func (d *Decision) gate(id string) (closed string, known bool) {
	if !d.def.Gated {
		return "", true
	}
	closed, known = d.Gates.Closed[id]
	return closed, known && d.Gates.Version == d.def.Version
}

// ask has the gates read, and another decision made at once.
func (d *Decision) ask(q GateQuestion) {
	d.Questions = append(d.Questions, q)
	d.wakeAt(d.now)
}
