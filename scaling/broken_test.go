package scaling_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

// brittle is a host's policy that wants no capacity. It fails in the named
// method, which for Validate and decoding only a later release of it does.
type brittle struct{ In string }

func (brittle) Info() scaling.PolicyInfo { return scaling.PolicyInfo{Kind: "brittle"} }
func (brittle) Validate() error          { return nil }

func (p brittle) breakIn(method string) {
	if p.In == method {
		panic("bug")
	}
}

func (p brittle) Start([]byte) (scaling.Decider, error) {
	switch p.breakIn("Start"); p.In {
	case "Start's result":
		return nil, errors.New("bug")
	case "Start's decider":
		return nil, nil
	}
	return p, nil
}

func (p brittle) Decide(*scaling.Observation) scaling.Advice {
	p.breakIn("Decide")
	return scaling.Want(0)
}

func (p brittle) Explain(*scaling.Observation) string {
	p.breakIn("Explain")
	return "nothing is needed"
}

type stricterBrittle struct{ brittle }

func (stricterBrittle) Validate() error { panic("bug") }

type retypedBrittle struct {
	brittle
	In int
}

func TestBrokenPolicyStopsOnlyScaleIn(t *testing.T) {
	for in, c := range map[string]struct {
		release scaling.Policy
		why     string
	}{
		"Decide":          {brittle{}, "panic: bug"},
		"Start":           {brittle{}, "panic: bug"},
		"Start's result":  {brittle{}, "bug"},
		"Start's decider": {brittle{}, "nil pointer"},
		"Validate":        {stricterBrittle{}, "panic: bug"},
		"decoding":        {retypedBrittle{}, "cannot unmarshal"},
	} {
		t.Run(in, func(t *testing.T) {
			l, spec := newLive(t, 1, brittle{}), withSchedules(outAndIn(), minAt("20 10", 30))
			spec.Min, spec.Policies = 5, append(spec.Policies, brittle{In: in})
			assert.NoError(t, l.Put(t.Context(), spec))
			l.config.Policies = []scaling.Policy{c.release}
			l.restart()
			l.Metrics.Set(load, 10)
			l.advance(0)
			assert.Equal(t, 5, l.counter.Desired(), "the bounds apply")

			l.Metrics.Set(load, 90)
			l.advance(time.Minute)
			assert.Equal(t, 7, l.counter.Desired(), "another policy scales out")

			l.Metrics.Set(load, 10)
			l.advance(15 * time.Minute)
			latest := l.get().Latest
			assert.Equal(t, scaling.Decision{From: 7, To: 7, Hold: scaling.HoldNoData, Policy: "in"}, latest.Decision)
			assert.Regexp(t, `policy "brittle" failed: .*`+c.why, latest.Reason)

			l.advance(4 * time.Minute)
			assert.Equal(t, 30, l.counter.Desired(), "schedules fire")
			if stalls := details[fleetkit.Stalled](l); assert.Len(t, stalls, 1) {
				assert.Regexp(t, `policy "brittle": .*`+c.why, stalls[0].Err)
			}
		})
	}
}

func TestAdviceStandsWhenOnlyItsExplanationPanics(t *testing.T) {
	l := newLive(t, 3, brittle{})
	l.put(specOf(brittle{In: "Explain"}))
	assert.Equal(t, `policy "brittle" failed to give its reason: panic: bug: 3 → 0`, l.get().Latest.Reason)
	l.advance(5 * time.Minute)
	assert.Len(t, details[fleetkit.Stalled](l), 1)
}

func TestPanickingPolicyKeepsWhatItLearnedAndCanBeReplaced(t *testing.T) {
	l := newLive(t, 0, ramp{})
	l.put(specOf(ramp{Every: 1, PanicAt: 4}))
	l.advance(10 * time.Minute)
	assert.Equal(t, `policy "ramp" failed: panic: bug: stays at 3`, l.get().Latest.Reason)
	l.put(specOf(ramp{Every: 1}))
	l.advance(time.Minute)
	assert.Equal(t, 4, l.counter.Desired())
}

// fussy is a policy that wants what the load says, and panics on 13.
type fussy struct{ elapsed time.Duration }

func (fussy) Info() scaling.PolicyInfo {
	return scaling.PolicyInfo{Kind: "fussy", Metrics: []backend.Metric{load}}
}
func (fussy) Validate() error                        { return nil }
func (fussy) Start([]byte) (scaling.Decider, error)  { return new(fussy), nil }
func (d *fussy) Explain(*scaling.Observation) string { return "after " + d.elapsed.String() }
func (d *fussy) Decide(o *scaling.Observation) scaling.Advice {
	if d.elapsed = o.Elapsed; o.Values[0] == 13 {
		panic("bug")
	}
	return scaling.Want(int(o.Values[0]))
}

func TestPolicyThatPanickedOnceStartsAgain(t *testing.T) {
	l := newLive(t, 20, fussy{})
	l.Metrics.Set(load, 13)
	l.put(specOf(fussy{}))
	l.Metrics.Set(load, 8)
	l.advance(time.Minute)
	assert.Equal(t, "after 0s: 20 → 8", l.get().Latest.Reason)
	l.advance(time.Minute)
	assert.Equal(t, "after 1m0s: stays at 8", l.get().Latest.Reason)
}
