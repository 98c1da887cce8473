package scaling_test

import (
	"encoding"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

const dayMinutes = 24 * 60

// officeHours is the share of peak demand in a minute counted from a Monday's
// midnight. Workdays ramp up steeply at eight.
func officeHours(minute int) float64 {
	hour := float64(minute%dayMinutes) / 60
	if minute/dayMinutes%7 >= 5 {
		return 0.1
	}
	return 0.1 + 0.9*max(0, min(1, (hour-8)*2, (18-hour)/2))
}

// officeDemand returns demand that follows shape, with the noise of sessions
// that come and go independently and last half an hour.
func officeDemand(days int, peak float64, shape func(minute int) float64) []int {
	random := rand.New(rand.NewPCG(1, 2))
	demand, noise := make([]int, days*dayMinutes), 0.0
	for minute := range demand {
		noise += random.NormFloat64()*math.Sqrt(2.0/30) - noise/30
		mean := peak * shape(minute)
		demand[minute] = int(max(0, math.Round(mean+noise*math.Sqrt(mean))))
	}
	return demand
}

// wholeSessions returns the demand of users who arrive at random, often enough
// to sustain peak sessions in office hours, and stay for an hour on average.
func wholeSessions(days int, peak float64, seed uint64) []int {
	const stay = 60
	random, demand := rand.New(rand.NewPCG(seed, 2)), make([]int, days*dayMinutes)
	for minute := range demand {
		for wait := random.ExpFloat64(); wait < peak*officeHours(minute)/stay; wait += random.ExpFloat64() {
			leaves := min(minute+1+int(random.ExpFloat64()*stay), len(demand))
			for m := minute; m < leaves; m++ {
				demand[m]++
			}
		}
	}
	return demand
}

// levelPool is a pool that obeys one decider, with mishaps that a replay lacks.
type levelPool struct {
	decider scaling.Decider
	seen    scaling.Observation
	boot    int
	// due holds the minute in which each booting slot serves, oldest first.
	due    []int
	minute int

	// soldOut fails launches, stuck keeps them booting, and blind skips decisions.
	soldOut, stuck, blind bool
}

func newLevelPool(t *testing.T, policy scaling.ServiceLevel, boot, ready int) *levelPool {
	t.Helper()
	decider, err := policy.Start(nil)
	require.NoError(t, err)
	capacity := backend.Capacity{SlotsPerInstance: 1, Sessions: true, Desired: ready, Ready: ready, Max: 1e6}
	return &levelPool{decider: decider, boot: boot, seen: scaling.Observation{Time: start, Capacity: capacity}}
}

func (p *levelPool) save(t *testing.T) []byte {
	t.Helper()
	saved, err := p.decider.(encoding.BinaryMarshaler).MarshalBinary()
	require.NoError(t, err)
	return saved
}

// restarted returns a copy of the pool whose decider has been saved and started again.
func (p *levelPool) restarted(t *testing.T, policy scaling.ServiceLevel) *levelPool {
	t.Helper()
	decider, err := policy.Start(p.save(t))
	require.NoError(t, err)
	clone := *p
	clone.decider, clone.due = decider, slices.Clone(p.due)
	return &clone
}

// levelOutcome holds percentages of demand, and the most that was desired.
type levelOutcome struct {
	unserved, waste float64
	peak            int
}

func (p *levelPool) play(demand []int) (out levelOutcome) {
	o, total := &p.seen, 0.0
	for _, d := range demand {
		p.minute++
		o.Time = o.Time.Add(time.Minute)
		for !p.stuck && len(p.due) > 0 && p.due[0] <= p.minute {
			p.due, o.Ready = p.due[1:], o.Ready+1
		}
		o.Demand, o.InUse, o.Pending = d, min(d, o.Ready), len(p.due)
		total += float64(d)
		out.unserved += float64(d - o.InUse)
		out.waste += float64(o.Ready + o.Pending - o.InUse)

		o.Elapsed += time.Minute
		if !p.blind {
			rule, _ := p.decider.Decide(o).Rule()
			o.Desired, o.Elapsed = max(o.Min, min(max(rule.Min, d), o.Max)), 0
		}
		out.peak = max(out.peak, o.Desired)
		o.Ready = max(o.InUse, min(o.Ready, o.Desired))
		p.due = p.due[:max(0, min(len(p.due), o.Desired-o.Ready))]
		for !p.soldOut && o.Ready+len(p.due) < o.Desired {
			p.due = append(p.due, p.minute+p.boot+1)
		}
	}
	return levelOutcome{100 * out.unserved / total, 100 * out.waste / total, out.peak}
}

func (p *levelPool) reason() string { return p.decider.Explain(&p.seen) }

// daysOf returns the days from first up to but not including last.
func daysOf(demand []int, first, last int) []int { return demand[first*dayMinutes : last*dayMinutes] }
