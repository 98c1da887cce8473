package fleet

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
)

// Summary is the gist of a group's [Status].
type Summary struct {
	Name string
	Pool bool
	// Min and Max are the bounds in force.
	Min, Max                                int
	Desired, Ready, Pending, InUse, Waiting int
	Steady, Deleting                        bool
	// LaunchFailure is the latest reason that launches are failing, if they are.
	LaunchFailure string
	NextAttempt   time.Time
	// Refresh is the state of the latest refresh, if there was one.
	Refresh  RefreshState
	Problems []fleetkit.Problem
}

// Summaries describes every group and pool, sorted by name. While the manager
// runs it does not call the store, and may be a second out of date. A group that
// cannot be read has only its name and that problem.
func (m *Manager) Summaries(ctx context.Context) (summaries []Summary, err error) {
	err = m.runner.Each(ctx, func(name string, g *model, err error) {
		if len(summaries) == cap(summaries) { // append grows a long list in small steps.
			summaries = slices.Grow(summaries, 3*len(summaries))
		}
		switch {
		case strings.HasPrefix(name, budgetPrefix):
		case err != nil:
			summaries = append(summaries, Summary{Name: name, Problems: []fleetkit.Problem{{Source: "store", Message: err.Error()}}})
		case g.checkExists() == nil:
			summaries = append(summaries, g.summary())
		}
	})
	return summaries, err
}

func (g *model) summary() Summary {
	x, levels := g.index, g.index.Levels()
	s := Summary{
		Name: g.name, Pool: x.Rules.Slots > 0, Min: x.Rules.Min, Max: x.Rules.Max,
		Desired: levels.Desired, Ready: levels.Ready, Pending: levels.Pending, InUse: levels.InUse, Waiting: x.Waiting(),
		Steady: x.Steady(), Deleting: x.Head.Deletion != "", Refresh: x.Head.Refresh.State, Problems: g.problems(),
	}
	s.LaunchFailure, s.NextAttempt = x.Obstacle()
	return s
}
