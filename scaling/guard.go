package scaling

import (
	"bytes"
	"cmp"
	"encoding"
	"fmt"

	"github.com/fleetkit/fleetkit/internal/control"
)

// guard is a policy's decider as a Scaler runs it, so that a policy which
// panics or cannot start affects nothing else. A decider that panicked is
// not trusted again: the next decision starts another, from the last good state.
type guard struct {
	policy Policy
	name   string
	// decider is nil before the first decision, and after a failure.
	decider Decider
	// restarted says that the last decision was the decider's first.
	restarted bool
	// saved is the state that was last marshalled, or that the guard was given.
	saved []byte
	// err is what went wrong in the last decision, or in explaining it.
	err error
}

// guardOf returns the guard of a policy in a Scaler's engine.
func guardOf(p *runningPolicy) *guard { return p.decider.(*guard) }

func (g *guard) Decide(o *Observation) (advice Advice) {
	g.err = control.Recover(func() (err error) {
		g.restarted = g.decider == nil
		if g.restarted {
			if g.decider, err = g.start(); err != nil {
				return err
			}
			o.Elapsed = 0
		}
		advice = g.decider.Decide(o)
		return nil
	})
	if g.err != nil {
		g.decider = nil
		return NoData()
	}
	return advice
}

// start starts the policy from its saved state or, if it refuses that, afresh.
func (g *guard) start() (decider Decider, err error) {
	err = control.Recover(func() error { decider, err = g.policy.Start(bytes.Clone(g.saved)); return err })
	if err != nil && g.saved != nil {
		return g.policy.Start(nil)
	}
	return decider, err
}

func (g *guard) Explain(o *Observation) (reason string) {
	switch {
	case g.decider == nil && g.err == nil:
		return fmt.Sprintf("policy %q has only just been put", g.name)
	case g.decider == nil:
		return fmt.Sprintf("policy %q failed: %v", g.name, g.err)
	}
	if g.restarted {
		o.Elapsed = 0
	}
	if err := control.Recover(func() error { reason = g.decider.Explain(o); return nil }); err != nil {
		g.err = err
		return fmt.Sprintf("policy %q failed to give its reason: %v", g.name, err)
	}
	return reason
}

// Goal implements [GoalReporter], whether or not the decider does.
func (g *guard) Goal() (goal Goal) {
	if reporter, ok := g.decider.(GoalReporter); ok {
		g.err = cmp.Or(g.err, control.Recover(func() error { goal = reporter.Goal(); return nil }))
	}
	return goal
}

// state returns the last good state, and any error in bringing it up to date.
func (g *guard) state() ([]byte, error) {
	data, err := marshalState(g.decider)
	if data != nil {
		g.saved = data
	}
	return g.saved, err
}

// learns reports whether priming may have replaced the policy's state.
func (g *guard) learns() bool {
	_, ok := g.decider.(encoding.BinaryMarshaler)
	return ok || g.decider == nil
}
