package fleet

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
)

// Backoff is one type in one zone and market that launches are avoiding.
//
// It is paused after a refusal, or an instance that fails to become ready. Once
// three instances have failed, and a quarter of those there, it gets only
// trials: one extra instance every 2 to 30 minutes, until one succeeds.
//
// An instance that dies within 5 minutes of entering service, or 30 for spot,
// has failed, and a trial must outlive it. Spot that lasts 2 minutes is still
// used if nothing else is left. A single-use instance may power itself off when
// its work is done, so going during its session is a failure only if it had an
// interruption notice, or the pool's other zones or types outlive their
// sessions.
type Backoff struct {
	Zone   string
	Market backend.Market
	Type   string
	// Until is the end of its pause, or zero if a trial may be launched now.
	Until  time.Time
	Reason string
	// Failing reports that its instances keep failing, so that it gets one trial
	// at a time. Otherwise it is only paused.
	Failing bool
}

// RetryLaunches forgets the group's failed launches, so that it launches whatever
// it lacks now. Call it when their cause has been put right.
func (g *Group) RetryLaunches(ctx context.Context) error {
	return g.updateLive(ctx, func(s *plan.Step) error {
		s.RetryLaunches()
		return nil
	})
}

// launchStatus fills the fields of a status that are about launching.
func (g *model) launchStatus(status *Status) {
	x := g.index
	status.Obstacle, status.Problems = g.obstacle(), g.problems()
	status.Probing = g.step(g.manager.runner.Now(), nil).Probing()
	_, status.NextAttempt = x.Obstacle()
	for _, b := range x.Avoided() {
		backoff := Backoff{Zone: b.Zone, Market: b.Market, Type: b.Type, Reason: b.Reason, Failing: b.Failing}
		if b.Waiting {
			backoff.Until = b.Timer.At
		}
		status.Backoffs = append(status.Backoffs, backoff)
	}
	for _, d := range x.Head.Drains {
		status.DrainedZones = append(status.DrainedZones, DrainedZone(d))
	}
}

func (g *model) problems() []fleetkit.Problem { return g.manager.runner.Problems(g.name) }

// obstacle says why the group may not be growing, or is empty.
func (g *model) obstacle() string {
	var causes []string
	for _, p := range g.problems() {
		if !strings.HasPrefix(p.Source, backoffSource) {
			causes = append(causes, p.Message)
		}
	}
	x := g.index
	if reason, next := x.Obstacle(); reason != "" {
		causes = append(causes, "launches are failing: "+reason)
		if !next.IsZero() {
			causes = append(causes, "the next attempt is at "+next.Format(time.RFC3339))
		}
	}
	if x.Rules == nil {
		return strings.Join(causes, "; ")
	}
	if entitled, limited := x.BudgetLimit(); limited {
		causes = append(causes, fmt.Sprintf("budget %q is used up, and the group's part of it is %d", x.Rules.Budget.Name, entitled))
	}
	if x.FullWithCordoned() {
		causes = append(causes, "the pool is at its maximum, and cordoned instances take up part of it")
	}
	if x.AllDrained() {
		causes = append(causes, "every zone is drained")
	}
	if !x.Head.Allows(plan.ProcessLaunch) {
		causes = append(causes, "launching is suspended")
	}
	return strings.Join(causes, "; ")
}
