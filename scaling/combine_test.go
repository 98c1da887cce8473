package scaling_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

func TestSeveralTrackingPolicies(t *testing.T) {
	nan := math.NaN()
	for name, c := range map[string]struct {
		load, other    float64
		otherOutOnly   bool
		minutes, wants int
	}{
		"any one scales out":                 {10, 60, false, 3, 12},
		"the larger scale-out wins":          {100, 60, false, 3, 20},
		"no data does not stop a scale-out":  {100, nan, false, 3, 20},
		"the smaller scale-in wins":          {10, 30, false, 15, 6},
		"a content policy stops a scale-in":  {10, 45, false, 15, 10},
		"no data stops a scale-in":           {10, nan, false, 15, 10},
		"without scale-in it has no vote":    {10, 45, true, 15, 2},
		"nor does it scale in by itself":     {45, 10, true, 15, 10},
		"but its lack of data still matters": {10, nan, true, 15, 10},
	} {
		spec := specOf(trackLoad, scaling.Tracking{Metric: other, Target: 50, DisableScaleIn: c.otherOutOnly})
		assert.Equal(t, c.wants, onCounter(t, spec, 10).minutes(c.minutes, c.load, c.other).To, name)
	}
}

func TestStepStopsAtWhatOtherPoliciesNeed(t *testing.T) {
	r := onCounter(t, stepOn(specOf(trackLoad), other, scaling.Stepped{Name: "in"}, -50), 100)
	assert.Equal(t, 92, r.minute(46, 0).To)
	assert.Equal(t, `other 0 ≤ 50 for 1 min: 100 → 92, which policy "track load" needs, where 50 was wanted`, r.reason)
	assert.Equal(t, scaling.HoldWouldFlap, r.minutes(10, 50, 0).Hold)

	r = onPool(t, stepOn(specOf(scaling.Buffer{Spare: 5}), load, scaling.Stepped{Name: "in"}, -50), 100, 70)
	assert.Equal(t, 75, r.minute(0).To)
}

func TestUnreadableScaleOutAlarmStopsScaleIn(t *testing.T) {
	spec := stepOn(stepOn(specOf(), load, scaling.Stepped{Name: "in"}, -1), other, scaling.Stepped{Name: "errors"}, 1)
	r := onCounter(t, spec, 10)
	assert.Equal(t, scaling.HoldNoData, r.minute(10).Hold)
	assert.Contains(t, r.reason, `scale-in waits for policy "errors" (no data for other`)

	spec.Alarms[1].Missing = scaling.MissingGood
	assert.Equal(t, 9, onCounter(t, spec, 10).minute(10).To)
}

func TestResourcesOwnBoundsWin(t *testing.T) {
	spec := outAndIn()
	spec.Min = 20
	r := onCounter(t, spec, 5)
	r.Bounded, r.Max = true, 8
	assert.Equal(t, 8, r.minute().To)
	assert.Equal(t, "the bounds are 20..1000: 5 → 8 (the resource's own bounds narrow 20..1000 to 8..8)", r.reason)
	assert.Equal(t, scaling.HoldAtMax, r.minute(90).Hold)
}

func TestResourceCanSuspendPolicies(t *testing.T) {
	r := onCounter(t, outAndIn(), 10)
	r.PoliciesSuspended = true
	assert.Equal(t, scaling.HoldUnscalable, r.minute(90).Hold)
	assert.Equal(t, scaling.HoldUnscalable, r.minute(10).Hold)
}

// readOwn returns one of a pool's own metrics, after it was in each state in turn.
func readOwn(t *testing.T, metric backend.Metric, states ...backend.Capacity) float64 {
	t.Helper()
	var seen float64
	r := onCounter(t, specOf(spy{metric, &seen}), 0)
	for _, state := range states {
		r.Capacity, r.SlotsPerInstance, r.Sessions = state, 1, true
		r.minute()
	}
	return seen
}

// spy is a policy that copies a metric out.
type spy struct {
	metric backend.Metric
	seen   *float64
}

func (s spy) Info() scaling.PolicyInfo {
	return scaling.PolicyInfo{Kind: "spy", Metrics: []backend.Metric{s.metric}}
}
func (s spy) Validate() error                       { return nil }
func (s spy) Start([]byte) (scaling.Decider, error) { return s, nil }
func (s spy) Explain(*scaling.Observation) string   { return "watching" }
func (s spy) Decide(o *scaling.Observation) scaling.Advice {
	*s.seen = o.Values[0]
	return scaling.Abstain()
}

func TestPoolMetrics(t *testing.T) {
	pool := backend.Capacity{Desired: 12, Ready: 8, Pending: 4, InUse: 6, Demand: 7, Refusals: 100}
	later := pool
	later.Refusals = 103
	for want, metric := range map[float64]backend.Metric{
		75: scaling.Utilization(), 2: scaling.Available(), 3: scaling.Refusals(), 6: scaling.InUse(),
		7: scaling.Demand(), 8: scaling.Ready(), 4: scaling.Pending(), 12: scaling.Desired(),
	} {
		assert.Equal(t, want, readOwn(t, metric, pool, later), metric.Name)
	}
	assert.Zero(t, readOwn(t, scaling.Refusals(), pool, pool))
	assert.True(t, math.IsNaN(readOwn(t, scaling.Refusals(), pool)), "refusals from before the first look are not counted")
	assert.Zero(t, readOwn(t, scaling.Pending(), backend.Capacity{Pending: -2}))
	assert.Zero(t, readOwn(t, scaling.Utilization(), backend.Capacity{}))
	assert.Equal(t, 100.0, readOwn(t, scaling.Utilization(), backend.Capacity{Demand: 1}))
}

func TestDecisionsStayInBoundsAndNeverShrinkBlind(t *testing.T) {
	values := rapid.OneOf(rapid.Float64Range(0, 120), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), -1e308, 1e308, 0}))
	rapid.Check(t, func(rt *rapid.T) {
		spec := stepOn(outAndIn(), other, scaling.Stepped{Name: "half", Adjustment: scaling.ByPercent}, -50)
		spec.Policies = append(spec.Policies, trackLoad)
		spec.Min = rapid.IntRange(0, 20).Draw(rt, "min")
		spec.Max = spec.Min + rapid.IntRange(1, 50).Draw(rt, "room")
		r := onPool(t, spec, spec.Max, 0)
		r.SlotsPerInstance = rapid.IntRange(1, 5).Draw(rt, "slots")
		blindFor := 0
		for range 20 {
			a, b := values.Draw(rt, "load"), values.Draw(rt, "other")
			for range rapid.IntRange(1, 20).Draw(rt, "minutes") {
				if blindFor++; !math.IsNaN(a) && !math.IsInf(a, 0) {
					blindFor = 0
				}
				d := r.minute(a, b)
				if d.To < spec.Min || d.To > spec.Max || (d.Hold == "") == (d.To == d.From) || blindFor >= 2 && d.To < d.From || r.reason == "" {
					rt.Fatalf("%+v: %s", d, r.reason)
				}
			}
			r.Ready = rapid.SampledFrom([]int{r.Desired, r.Ready, 0}).Draw(rt, "ready")
		}
	})
}

func TestAdviceFromEarlierInTheMinuteScalesNothingIn(t *testing.T) {
	tracking := scaling.Tracking{Metric: other, Target: 50, OutWindow: time.Minute}
	spec := stepOn(specOf(tracking), load, scaling.Stepped{Name: "p"}, 5)
	spec.Alarms[0].Period = 10 * time.Second
	r := onCounter(t, spec, 10)
	assert.Equal(t, 15, r.minute(90, 55).To, "tracking asks for 11")
	r.now = start.Add(10 * time.Second)
	assert.Equal(t, 15, r.minute(10).To)
}
