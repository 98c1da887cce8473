package scaling

import (
	"errors"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/scaling/internal/engine"
)

// model is the stored state of one scaled resource.
type model struct {
	name       string
	spec       state.Cell[Spec]
	record     state.Cell[record]
	learned    *state.Table[learned]
	activities *state.Log[Activity]

	// latest is what this replica last decided. It is not stored, because an
	// idle scaler would then write every minute.
	latest lastDecision
}

// record is all that changes as a scaler runs. Every change to the spec or to
// learned state rewrites it too, so a worker that finds it as it left it knows
// that nothing else has changed.
type record struct {
	Progress engine.Progress
	Open     openActivities `json:",omitzero"`
	// lastDecision is as it was when the record was written.
	lastDecision
	// Puts counts the versions of the spec, and Primes the calls to Prime.
	Puts   int
	Primes int `json:",omitzero"`
	// Deleting says that the spec goes as soon as the resource's rule is withdrawn.
	Deleting bool `json:",omitzero"`
}

// lastDecision is the newest decision, and what each policy made of it.
type lastDecision struct {
	Latest   Report         `json:",omitzero"`
	Policies []PolicyStatus `json:",omitempty"`
}

// learned is what a decider marshalled, kept under its policy's name.
type learned struct {
	Kind  string
	State []byte
}

func newModel(name string, s *state.Schema, keep Retention) *model {
	return &model{
		name:       name,
		spec:       state.NewCell[Spec](s, "spec", nil),
		record:     state.NewCell[record](s, "record", nil),
		learned:    state.NewTable[learned](s, "learned", nil),
		activities: state.NewLog[Activity](s, "activity", state.Retention{Count: keep.Activities, Age: keep.Age}),
	}
}

// current returns the stored spec and record, which must not be modified.
func (m *model) current() (*Spec, *record, error) {
	spec, rec := m.spec.Ref(), m.record.Ref()
	switch {
	case spec == nil && rec == nil:
		return nil, nil, fmt.Errorf("scaling spec %q: %w", m.name, fleetkit.ErrNotFound)
	case spec == nil || rec == nil:
		return nil, nil, fmt.Errorf("scaling spec %q lacks a record: %w", m.name, fleetkit.ErrUnreadable)
	}
	return spec, rec, nil
}

// newest returns this replica's last decision or the stored one, whichever is later.
func (m *model) newest(rec *record) lastDecision {
	if m.latest.Latest.Time.Before(rec.Latest.Time) {
		return rec.lastDecision
	}
	return m.latest
}

// changeable is current, for a call that changes something.
func (m *model) changeable() (*Spec, *record, error) {
	spec, rec, err := m.current()
	if err == nil && rec.Deleting {
		err = fmt.Errorf("scaling spec %q is being deleted: %w", m.name, fleetkit.ErrConflict)
	}
	return spec, rec, err
}

// put stores a spec, carrying over the progress and learning that still apply.
func (m *model) put(spec Spec, actor string, now time.Time) error {
	var (
		before *engine.Spec
		rec    record
	)
	switch old, stored, err := m.changeable(); {
	case errors.Is(err, fleetkit.ErrConflict):
		return err
	case err != nil: // There is nothing to carry over.
	case spec.Generation < old.Generation || state.Equal(*old, spec):
		return nil
	default:
		before, rec = new(old.core()), *stored
	}
	rec.Progress = rec.Progress.Adopt(before, spec.core(), now)
	rec.Puts++
	m.spec.Put(spec)
	m.record.Put(rec)
	for name, l := range m.learned.Sorted() {
		if !spec.hasPolicy(l.Kind, name) {
			m.learned.Delete(name)
		}
	}
	if actor != "" {
		m.activities.Append(now, Activity{
			Started: now, Finished: now, State: SpecPut, Actor: actor, Reason: actor + " put the spec",
			Min: rec.Progress.Min, Max: rec.Progress.Max,
		})
	}
	return nil
}

// drop deletes everything.
func (m *model) drop(tx *state.Tx) {
	tx.Drop()
	tx.After(func() { m.latest = lastDecision{} })
}
