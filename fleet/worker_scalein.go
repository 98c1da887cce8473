package fleet

import (
	"context"
	"time"

	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/times"
)

// victimRetry is the pause before a termination function is asked again.
const victimRetry = 30 * time.Second

// victimPause remembers the last question put to a termination function.
type victimPause struct {
	asked  time.Time
	excess int
}

// askForVictims scales in among the instances that the host's function names.
func (w *worker) askForVictims(ctx context.Context, g *model) {
	const key = "victims"
	now := w.m.runner.Now()
	excess := g.step(now, nil).Excess()
	choose := w.m.config.TerminationFuncs[g.spec().TerminationFunc]
	if w.Running(key) || choose == nil {
		return
	}
	if excess == w.victims.excess && now.Sub(w.victims.asked).Abs() < victimRetry {
		w.until = times.Earliest(w.until, w.victims.asked.Add(victimRetry))
		return
	}
	w.victims = victimPause{now, excess}
	candidates := g.spec().instances(g.index.Reclaimable())
	w.task(ctx, key, func(ctx context.Context) {
		ids, err := control.Call(ctx, w.m.runner.Env, plan.CallTimeout, func(ctx context.Context) ([]string, error) {
			return choose(ctx, candidates, excess)
		})
		if w.succeeded(ctx, "choose instances to terminate", err) {
			w.commit(ctx, func(s *plan.Step) { s.ScaleInNamed(ids) })
		}
	})
}
