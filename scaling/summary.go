package scaling

import (
	"context"
	"errors"

	"github.com/fleetkit/fleetkit"
)

// Summary is the part of a [Status] that a list of resources shows.
type Summary struct {
	Resource string
	// Min and Max are the spec's bounds as scheduled actions have left them.
	Min, Max int
	// Reason is that of [Status.Latest].
	Reason string
	// Missed holds the policies that are missing their goals.
	Missed []PolicyStatus
	// Problems lists what is stalled. A spec that cannot be read has only these.
	Problems []fleetkit.Problem
}

// Summaries returns a summary of each resource that has a spec, sorted by name.
// While [Scaler.Run] runs it reads only this replica's cache, which may be a
// moment behind the store.
func (s *Scaler) Summaries(ctx context.Context) ([]Summary, error) {
	var all []Summary
	err := s.runner.Each(ctx, func(name string, m *model, err error) {
		summary := Summary{Resource: name, Problems: s.runner.Problems(name)}
		if err == nil {
			err = m.summarize(&summary)
		}
		if errors.Is(err, fleetkit.ErrNotFound) {
			return
		}
		if err != nil && len(summary.Problems) == 0 {
			summary.Problems = []fleetkit.Problem{{Source: "store", Message: err.Error(), Since: s.runner.Now()}}
		}
		all = append(all, summary)
	})
	return all, err
}

func (m *model) summarize(summary *Summary) error {
	spec, rec, err := m.current()
	if err != nil {
		return err
	}
	latest := m.newest(rec)
	summary.Min, summary.Max, summary.Reason = rec.Progress.Min, rec.Progress.Max, latest.Latest.Reason
	for _, p := range latest.Policies {
		if p.Goal.Missed && spec.hasPolicy(p.Kind, p.Name) {
			summary.Missed = append(summary.Missed, p)
		}
	}
	return nil
}
