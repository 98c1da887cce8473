package fleet

import (
	"cmp"
	"context"
	"time"

	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
)

// Expectation is demand that the host queues elsewhere, or knows is coming.
type Expectation struct {
	// Name tells it from the pool's others, of which there may be 1,000.
	Name string
	// Sessions is how many will ask. Zero withdraws the expectation.
	Sessions int
	// From is when they begin to. The default is now.
	From time.Time
	// For is how long after From the rest are still expected. The default is 10
	// minutes, and the most is a week.
	For time.Duration
}

// Expect adds announced sessions to the pool's demand, in place of any announced
// under the same name. They count from one boot before From, so that a scaler has
// their capacity ready by then. Each session that first asks after From takes one
// off, so none is counted twice: from the expectation named as its ID, if any.
func (p *Pool) Expect(ctx context.Context, e Expectation) error {
	if err := cmp.Or(
		check.Name("Name", e.Name),
		check.Range("Sessions", e.Sessions, 0, maxSize),
		check.Range("For", e.For, 0, 7*24*time.Hour),
	); err != nil {
		return err
	}
	return p.updateLive(ctx, func(s *plan.Step) error {
		from := cmp.Or(e.From.UTC(), s.Now)
		return s.Expect(e.Name, e.Sessions, from, from.Add(cmp.Or(e.For, 10*time.Minute)))
	})
}
