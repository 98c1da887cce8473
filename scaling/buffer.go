package scaling

import (
	"fmt"

	"github.com/fleetkit/fleetkit"
)

// Buffer holds a pool at its demand plus some spare capacity, and acts at once
// in both directions. Demand includes those who were refused, so a buffer meets
// a burst in one step, where utilization stops at 100% and takes several.
type Buffer struct {
	// Name defaults to "buffer".
	Name string `json:",omitzero"`
	// The spare capacity is the larger of Spare, and Percent of demand rounded
	// up. With neither, the pool holds exactly its demand.
	Spare   int     `json:",omitzero"`
	Percent float64 `json:",omitzero"`
}

// Info implements [Policy].
func (p Buffer) Info() PolicyInfo { return PolicyInfo{Kind: "buffer", Name: p.Name, Sessions: true} }

// Validate implements [Policy].
func (p Buffer) Validate() error {
	switch {
	case p.Spare < 0 || p.Spare > maxCapacity:
		return fleetkit.Invalid("Spare", "%d is not from 0 to %d", p.Spare, maxCapacity)
	case !finite(p.Percent) || p.Percent < 0:
		return fleetkit.Invalid("Percent", "must be finite and not negative")
	}
	return nil
}

// Start implements [Policy].
func (p Buffer) Start([]byte) (Decider, error) { return bufferer(p), nil }

type bufferer Buffer

func (b bufferer) spare(demand int) int {
	return max(b.Spare, ceilCapacity(float64(demand)*b.Percent/100))
}

func (b bufferer) Decide(o *Observation) Advice {
	if !o.Sessions {
		return NoData()
	}
	return Want(o.Demand + b.spare(o.Demand))
}

func (b bufferer) Explain(o *Observation) string {
	if !o.Sessions {
		return "the resource does not measure demand"
	}
	return fmt.Sprintf("demand %d plus %d spare", o.Demand, b.spare(o.Demand))
}
