package association

import (
	"time"

	"github.com/fleetkit/fleetkit/ratecontrol"
)

// Wave is a part of the targets that must end well before the rest start. With
// neither Value nor Size it is all that remain, and must come last.
//
// If no node of a wave succeeds, later nodes are dropped, and nothing starts
// until [Manager.Retry] or the next execution over all targets.
//
// Nodes that join later are outside the waves, unless they are the first to join
// a target that was empty.
type Wave struct {
	// Value takes the nodes whose [Spec.WaveTag] has this value. If the first
	// wave has no nodes, or a value differs only in case from a node's, the
	// execution fails before it starts.
	Value string `json:",omitzero"`
	// Size takes the next nodes that no Value names, reachable ones first. A
	// percentage is of all targets, and is at least one node.
	Size ratecontrol.Limit `json:",omitzero"`
	// MaxErrors is how many of the wave's nodes may fail, as a number or a
	// percentage of the wave. The spec's MaxErrors applies as well.
	MaxErrors ratecontrol.Limit `json:",omitzero"`
	// Bake is how long to wait after the wave, before the next.
	Bake time.Duration `json:",omitzero"`
	// Approve makes the next wave wait for [Manager.Approve].
	Approve bool `json:",omitzero"`
}
