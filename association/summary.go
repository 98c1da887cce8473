package association

import (
	"cmp"
	"context"
	"time"

	"github.com/fleetkit/fleetkit"
)

// Summary is the part of a [Status] that an overview of many associations needs.
type Summary struct {
	Name  string
	State State
	Nodes Counts
	// Latest is the running execution, or else the one that [Latest] stands for.
	Latest  *Execution
	NextRun time.Time
	Held    string
	// Stuck is the number of nodes in [Status.Stuck].
	Stuck    int
	Problems []fleetkit.Problem
}

// Summaries returns a summary of each association, sorted by name. While
// [Manager.Run] runs they come from memory, and may lag behind other replicas. An
// association that cannot be read has only its name and a problem.
func (m *Manager) Summaries(ctx context.Context) ([]Summary, error) {
	var all []Summary
	now := m.runner.Now()
	err := m.runner.Each(ctx, func(name string, a *model, err error) {
		switch {
		case err != nil:
			all = append(all, Summary{Name: name, Problems: []fleetkit.Problem{{Source: "store", Message: err.Error(), Since: now}}})
		case a.Definition != nil:
			s := a.status(a.definition.Ref(), now)
			all = append(all, Summary{
				Name: name, State: s.State, Nodes: s.Nodes, Latest: cmp.Or(s.Running, s.Latest), NextRun: s.NextRun,
				Held: s.Held, Stuck: len(s.Stuck), Problems: m.runner.Problems(name),
			})
		}
	})
	return all, err
}
