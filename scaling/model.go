package scaling

import (
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/state"
)

// model is the stored state of one scaled resource.
type model struct {
	name       string
	spec       state.Cell[Spec]
	record     state.Cell[record]
	learned    *state.Table[learned]
	activities *state.Log[Activity]

	// latest is this replica's newest decision. It is not stored, because an
	// idle scaler would then write every minute.
	latest Report
}

// record is all that changes as a scaler runs. Every change to the spec or to
// learned state rewrites it too, so a worker that finds it as it left it knows
// that nothing else has changed.
type record struct {
	Progress progress
	Open     openActivities `json:",omitzero"`
	// Latest is the newest decision when the record was written.
	Latest Report `json:",omitzero"`
	// Puts counts the versions of the spec, and Primes the calls to Prime.
	Puts   int
	Primes int `json:",omitzero"`
}

// learned is what a decider marshalled, kept under its policy's name.
type learned struct {
	Kind  string
	State []byte
}

const (
	historyAge   = 6 * 7 * 24 * time.Hour
	historyCount = 100_000
)

func newModel(name string, s *state.Schema) *model {
	return &model{
		name:       name,
		spec:       state.NewCell[Spec](s, "spec", nil),
		record:     state.NewCell[record](s, "record", nil),
		learned:    state.NewTable[learned](s, "learned", nil),
		activities: state.NewLog[Activity](s, "activity", state.Retention{Count: historyCount, Age: historyAge}),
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

// put stores a spec, carrying over the progress and learning that still apply.
func (m *model) put(spec Spec, now time.Time) {
	old := m.spec.Ref()
	if old != nil && (spec.Generation < old.Generation || state.Equal(*old, spec)) {
		return
	}
	rec, ok := m.record.Get()
	if !ok {
		old = nil
	}
	rec.Progress = rec.Progress.adopt(old, spec, now)
	rec.Puts++
	m.spec.Put(spec)
	m.record.Put(rec)
	for name, l := range m.learned.Sorted() {
		if !spec.hasPolicy(l.Kind, name) {
			m.learned.Delete(name)
		}
	}
}

func (s Spec) hasPolicy(kind, name string) bool {
	for _, p := range s.Policies {
		if info := infoOf(p); info.Kind == kind && info.Name == name {
			return true
		}
	}
	return false
}
