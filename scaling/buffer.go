package scaling

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/internal/demand"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Buffer holds a pool at its demand plus some spare capacity. The pool applies
// it as each session comes and goes, so a session that waits gets a launch at
// once. Demand includes those who were refused, so a buffer meets a burst in one
// step, where utilization stops at 100% and takes several.
type Buffer struct {
	// Name defaults to "buffer".
	Name string `json:",omitzero"`
	// The spare capacity is the larger of Spare, and Percent of demand rounded
	// up. With neither, the pool holds exactly its demand.
	Spare   int     `json:",omitzero"`
	Percent float64 `json:",omitzero"`
	// IdleTime is how long a reusable instance is kept after demand has left it,
	// up to a year. It defaults to a minute.
	IdleTime time.Duration `json:",omitzero"`
}

// Info implements [Policy].
func (p Buffer) Info() PolicyInfo { return PolicyInfo{Kind: "buffer", Name: p.Name, Sessions: true} }

// Validate implements [Policy].
func (p Buffer) Validate() error {
	return cmp.Or(
		check.Range("Spare", p.Spare, 0, units.Max),
		check.That(units.Finite(p.Percent) && p.Percent >= 0, "Percent", "must be finite and not negative"),
		check.Range("IdleTime", p.IdleTime, 0, year),
	)
}

// Start implements [Policy].
func (p Buffer) Start([]byte) (Decider, error) {
	return &bufferDecider{Follow(backend.DemandRule{Spare: p.Spare, Percent: p.Percent, IdleTime: cmp.Or(p.IdleTime, time.Minute)})}, nil
}

type bufferDecider struct{ advice Advice }

func (b *bufferDecider) Decide(o *Observation) Advice {
	if !o.Sessions {
		return NoData()
	}
	return b.advice
}

func (b *bufferDecider) Explain(o *Observation) string {
	if !o.Sessions {
		return "the resource does not measure demand"
	}
	rule, _ := b.advice.Rule()
	rule.Max = 2 * units.Max
	return fmt.Sprintf("demand %d plus %d spare", o.Demand, demand.Target(rule, o.Demand)-o.Demand)
}
