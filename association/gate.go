package association

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/control"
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

// verdict is what the gates of one version of a spec said.
type verdict struct {
	version int64
	// closed says which gate is closed and why. It is empty if all are open.
	closed string
}

func (m *Manager) readGates(ctx context.Context, d *definition) verdict {
	for _, ref := range d.Spec.Gates {
		gate := m.config.Gates[ref.Name]
		if gate == nil { // the spec has just changed, and another replica will take it
			return verdict{}
		}
		switch open, err := control.Call(ctx, m.runner.Env, gateTimeout, gate.Open); {
		case err != nil && ref.IgnoreErrors:
			m.runner.Log.Warn("a gate that cannot be read is taken to be open", "name", d.Spec.Name, "gate", ref.Name, "error", err)
		case err != nil:
			return verdict{d.Version, fmt.Sprintf("gate %q cannot be read: %v", ref.Name, err)}
		case !open:
			return verdict{d.Version, fmt.Sprintf("gate %q is closed", ref.Name)}
		}
	}
	return verdict{version: d.Version}
}

func (m *Manager) checkGates(spec *Spec) error {
	for i, ref := range spec.Gates {
		if m.config.Gates[ref.Name] == nil {
			return fleetkit.Invalid(fmt.Sprintf("Gates[%d].Name", i), "%q is not in Config.Gates", ref.Name)
		}
	}
	return nil
}
