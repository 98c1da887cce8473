package fleet

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
)

// soonestSweep is the shortest pause between look-ups of all watched members.
const soonestSweep = 250 * time.Millisecond

// watch is what a worker knows about which members to look up, and when.
type watch struct {
	survey   *survey
	blank    bool
	suspects []string
	// Members are looked up as soon as they stir, and then in sweeps that slow
	// down as the last stir recedes.
	stirred, swept time.Time
}

// readSurvey compares the group with the manager's listing, if that is new.
func (w *worker) readSurvey(ctx context.Context) (findings plan.Findings, err error) {
	latest := w.m.surveyor.latest.Load()
	if latest == w.watch.survey {
		return findings, nil
	}
	w.watch.survey = latest
	view := plan.Survey{Instances: latest.groups[groupTag(w.Name)], Impaired: latest.impaired, Noticed: latest.noticed}
	if err = w.Peek(ctx, func(g *model) error {
		if g.index.Rules != nil {
			findings = g.step(w.m.runner.Now(), nil).Compare(view)
		}
		return nil
	}); err != nil {
		return findings, err
	}
	w.watch.blank, w.watch.suspects = len(view.Instances) == 0, findings.Suspects
	w.m.surveyor.report(w.Name, findings.Unknown, latest.at)
	return findings, nil
}

// lookUp asks the provider about the members that need it, and returns when to
// do so again.
func (w *worker) lookUp(ctx context.Context, g *model) time.Time {
	const key = "look-up"
	v, now := &w.watch, w.m.runner.Now()
	if w.Running(key) {
		return time.Time{}
	}
	if at := w.m.provider.gates[reading].opening(w.Name, now); !at.IsZero() {
		return at
	}
	stirred := g.stirred.take()
	if stirred.all || len(stirred.ids) > 0 {
		v.stirred = now
	}
	ids := slices.AppendSeq(v.suspects, maps.Keys(stirred.ids))
	v.suspects = nil
	pause := min(max(v.swept.Sub(v.stirred)/8, soonestSweep), w.m.config.PollInterval)
	if stirred.all || now.Sub(v.swept).Abs() >= pause {
		ids, v.swept = append(ids, g.index.Watched()...), now
	}
	if len(ids) == 0 {
		if !g.index.Watching() {
			return time.Time{}
		}
		return v.swept.Add(pause)
	}
	slices.Sort(ids)
	lookup := plan.Lookup{At: now, IDs: slices.Compact(ids), Blank: v.blank}
	rearms := w.rearms
	w.Go(ctx, key, func(ctx context.Context) {
		found, err := w.m.provider.list(ctx, backend.Filter{IDs: lookup.IDs})
		if !w.succeeded(ctx, "look instances up", err) {
			return
		}
		lookup.Found = make(map[string]backend.Instance, len(found))
		for _, in := range found {
			lookup.Found[in.ID] = in
		}
		w.commit(ctx, func(s *plan.Step) {
			if w.rearms == rearms { // After an outage or a clock jump, its age is anyone's guess.
				s.Observe(lookup)
			}
		})
	})
	return time.Time{}
}
