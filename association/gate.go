package association

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/target"
)

// gateTimeout is how long a gate may take to answer.
const gateTimeout = 10 * time.Second

// Gate says whether nodes may start now. A change calendar and an alarm are
// both gates. A closed gate ends the execution: running nodes finish, the rest
// are skipped, and nothing is replayed when it opens.
type Gate interface {
	// Open is asked just before nodes start, once for those that start
	// together, and has ten seconds to answer.
	Open(ctx context.Context) (bool, error)
}

// GateFunc makes a function a [Gate].
type GateFunc func(ctx context.Context) (bool, error)

// Open calls f.
func (f GateFunc) Open(ctx context.Context) (bool, error) { return f(ctx) }

// Next is what starts if the gates are open.
type Next struct {
	Association string
	// Execution is zero for [Manager.Apply].
	Execution ExecutionID
	// Wave is as in [Execution].
	Wave  string
	Nodes []target.Node
}

// NodeGateFunc makes a [Gate] of a function that is told what is about to start.
type NodeGateFunc func(ctx context.Context, next Next) (bool, error)

// Open calls f with a zero [Next]. A manager calls f itself, with the real one.
func (f NodeGateFunc) Open(ctx context.Context) (bool, error) { return f(ctx, Next{}) }

// answer reads the gates for each question.
func (m *Manager) answer(ctx context.Context, d *definition, questions []plan.GateQuestion) plan.GateAnswers {
	answers := plan.GateAnswers{Version: d.Version, Closed: map[string]string{}}
	for _, q := range questions {
		next := Next{Association: d.Spec.Name, Execution: q.Execution, Wave: q.Wave}
		for _, id := range q.Nodes {
			n, _ := m.inventory.Locate(id, "")
			next.Nodes = append(next.Nodes, n)
		}
		closed := m.readGates(ctx, d.Spec.Gates, next)
		for _, id := range q.Nodes {
			answers.Closed[id] = closed
		}
	}
	return answers
}

// readGates says which gate is closed and why, or nothing if all are open.
func (m *Manager) readGates(ctx context.Context, gates []GateRef, next Next) string {
	for _, ref := range gates {
		open, err := control.Call(ctx, m.runner.Env, gateTimeout, func(ctx context.Context) (bool, error) {
			if gate, ok := m.config.Gates[ref.Name].(NodeGateFunc); ok {
				return gate(ctx, next)
			}
			return m.config.Gates[ref.Name].Open(ctx)
		})
		switch {
		case err != nil && ref.IgnoreErrors:
			m.runner.Log.Warn("a gate that cannot be read is taken to be open", "name", next.Association, "gate", ref.Name, "error", err)
		case err != nil:
			return fmt.Sprintf("gate %q cannot be read: %v", ref.Name, err)
		case !open:
			return fmt.Sprintf("gate %q is closed", ref.Name)
		}
	}
	return ""
}
