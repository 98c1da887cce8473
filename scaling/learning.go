package scaling

import (
	"bytes"
	"context"
	"encoding"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/state"
)

const (
	// firstSave is how soon a worker first stores learned state. The wait then
	// doubles up to Config.SaveInterval, so a host that often crashes still learns.
	firstSave = 5 * time.Minute
	// smallState is the most that is stored with each change of capacity.
	smallState = 4 << 10
)

// saves tracks what a worker has stored of its deciders' state.
type saves struct {
	// last is what was last stored for each policy.
	last  map[string]learned
	since time.Time
	wait  time.Duration
}

// unsaved returns the learned state that is due to be stored.
func (w *worker) unsaved(now time.Time, acting bool) map[string]learned {
	m := &w.saves
	switch {
	case m.wait == 0 || now.Before(m.since):
		m.since, m.wait = now, min(firstSave, w.saveInterval)
	case now.Sub(m.since) >= m.wait:
		m.since, m.wait = now, min(2*m.wait, w.saveInterval)
		return w.changedStates(MaxStateSize)
	}
	if acting {
		return w.changedStates(smallState)
	}
	return nil
}

// changedStates marshals the deciders whose state has changed and fits the limit.
func (w *worker) changedStates(limit int) map[string]learned {
	states := map[string]learned{}
	for _, p := range w.engine.policies {
		last := w.saves.last[p.info.Name]
		if len(last.State) > limit {
			continue
		}
		data, err := guardOf(p).state()
		w.report(fmt.Sprintf("saving what policy %q learned", p.info.Name), err)
		if data != nil && len(data) <= limit && !bytes.Equal(data, last.State) {
			states[p.info.Name] = learned{Kind: p.info.Kind, State: data}
		}
	}
	return states
}

// marshalState returns a decider's state, or nil if it has none.
func marshalState(decider Decider) (data []byte, err error) {
	marshaler, ok := decider.(encoding.BinaryMarshaler)
	if !ok {
		return nil, nil
	}
	if err := control.Recover(func() error { data, err = marshaler.MarshalBinary(); return err }); err != nil {
		return nil, err
	}
	if len(data) > MaxStateSize {
		return nil, fmt.Errorf("%w: the state takes %d bytes, where the most is %d", fleetkit.ErrLimit, len(data), MaxStateSize)
	}
	return bytes.Clone(data), nil
}

// guarding returns a function that starts each policy behind a guard. The policy
// carries on from the one that it replaces, or else from what is stored.
func guarding(running []*runningPolicy, stored map[string]learned) func(Policy) (Decider, error) {
	return func(policy Policy) (Decider, error) {
		info := infoOf(policy)
		g := &guard{policy: policy, name: info.Name}
		if i := slices.IndexFunc(running, func(p *runningPolicy) bool { return p.info.Kind == info.Kind && p.info.Name == info.Name }); i >= 0 {
			g.saved, _ = guardOf(running[i]).state()
		} else if l := stored[info.Name]; l.Kind == info.Kind {
			g.saved = l.State
		}
		return g, nil
	}
}

func (m *model) learn(states map[string]learned) {
	for _, name := range slices.Sorted(maps.Keys(states)) {
		m.learned.Put(name, states[name])
	}
}

// Prime replaces what the resource's policies have learned with what they make
// of recorded demand, given for each minute from start. It applies to each
// policy whose decider is a [Primer], and is an error if there is none. Call it
// once, not at every start: it discards what was learned live. For a job log, or
// a goal that is stated as a wait, see Prime in package replay.
func (s *Scaler) Prime(ctx context.Context, resource string, start time.Time, demand []int) error {
	status, err := s.Get(ctx, resource)
	if err != nil {
		return err
	}
	var trained *Engine
	if err := control.Recover(func() (err error) {
		if trained, err = NewEngine(status.Spec, s.runner.Now()); err != nil {
			return err
		}
		return trained.Prime(start, demand)
	}); err != nil {
		return err
	}
	primers := slices.DeleteFunc(trained.policies, func(p *runningPolicy) bool {
		_, ok := p.decider.(Primer)
		return !ok
	})
	return s.replaceLearned(ctx, resource, primers)
}

// PrimeFrom replaces what the resource's policies have learned with what the
// same policies have learned in an engine, such as one that replayed a job log.
// It is an error if none of them has state to marshal.
func (s *Scaler) PrimeFrom(ctx context.Context, resource string, trained *Engine) error {
	return s.replaceLearned(ctx, resource, trained.policies)
}

func (s *Scaler) replaceLearned(ctx context.Context, resource string, trained []*runningPolicy) error {
	states := map[string]learned{}
	for _, p := range trained {
		data, err := marshalState(p.decider)
		if err != nil {
			return fmt.Errorf("policy %q: %w", p.info.Name, err)
		}
		if data != nil {
			states[p.info.Name] = learned{Kind: p.info.Kind, State: data}
		}
	}
	if len(states) == 0 {
		return fleetkit.Invalid("Policies", "none of them has learned anything")
	}
	return s.runner.Update(ctx, resource, func(m *model, _ *state.Tx) error {
		spec, rec, err := m.changeable()
		if err != nil {
			return err
		}
		for name, l := range states {
			if !spec.hasPolicy(l.Kind, name) {
				return fmt.Errorf("policy %q is not in the stored spec: %w", name, fleetkit.ErrConflict)
			}
		}
		primed := *rec
		primed.Primes++
		m.record.Put(primed)
		m.learn(states)
		return nil
	})
}
