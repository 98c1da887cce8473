package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Sample is a group's capacity and demand as they were up to a time, in the
// units of [Status].
type Sample struct {
	Time                                   time.Time
	Desired, Ready, Pending, InUse, Demand int
	// LongestWait is among the sessions that started since the sample before.
	LongestWait time.Duration
}

// Samples returns the samples since a time, oldest first, ending with the
// present. One is taken when something changes, at most every 10 seconds, and
// kept for a day.
func (g *Group) Samples(ctx context.Context, since time.Time) ([]Sample, error) {
	var present plan.Sample
	history, err := readDemand(ctx, g, func(m *model) (state.Reader[plan.Sample], error) {
		present = plan.Sample{Time: g.m.runner.Now(), Levels: m.index.Levels(), LongestWait: m.index.Head.LongestWait}
		return m.samples.Reader(present.Time), nil
	})
	if err != nil {
		return nil, err
	}
	samples := []Sample{sampleOf(&present)}
	err = history.Scan(ctx, func(_ int64, s *plan.Sample) bool {
		if s.Time.Before(since) {
			return false
		}
		samples = append(samples, sampleOf(s))
		return true
	})
	slices.Reverse(samples)
	return samples, err
}

func sampleOf(s *plan.Sample) Sample {
	return Sample{s.Time, s.Desired, s.Ready, s.Pending, s.InUse, s.Demand, s.LongestWait}
}
