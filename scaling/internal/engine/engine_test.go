package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/engine"
	"github.com/fleetkit/fleetkit/scaling/internal/timetable"
)

var start = time.Date(2030, 1, 7, 10, 0, 0, 0, time.UTC)

// scripted is a policy that gives whatever advice the test sets.
type scripted struct {
	engine.Policy
	advice engine.Advice
	rule   backend.DemandRule
	// elapsed has an entry for each question.
	elapsed []time.Duration
}

func (s *scripted) Decide(rule *backend.DemandRule) engine.Advice {
	*rule, s.elapsed = s.rule, append(s.elapsed, s.Elapsed())
	return s.advice
}

func (s *scripted) Explain() string { return s.Name }

func advising(name string, kind engine.AdviceKind, capacity int) *scripted {
	s := &scripted{advice: engine.Advice{Kind: kind, Capacity: capacity}}
	s.Policy = engine.Policy{Name: name, Period: time.Minute, Decider: s}
	return s
}

func following(name string, rule backend.DemandRule) *scripted {
	s := advising(name, engine.Follow, 0)
	s.rule = rule
	return s
}

// scene is an engine and a pool of 10, in which 4 are in use.
type scene struct {
	engine.Engine
	pool backend.Capacity
	now  time.Time
}

func newScene(t *testing.T, spec engine.Spec, policies ...*scripted) *scene {
	t.Helper()
	for _, p := range policies {
		spec.Policies = append(spec.Policies, &p.Policy)
	}
	s := &scene{now: start, pool: backend.Capacity{Desired: 10, Ready: 10, SlotsPerInstance: 1, Sessions: true, InUse: 4, Demand: 4}}
	require.NoError(t, s.Configure(spec, engine.Progress{}.Adopt(nil, spec, start)))
	return s
}

type decision struct {
	From, To int
	Hold     engine.Hold
	Policy   string
}

// after lets time pass, decides, and does as the engine says. Ready is the test's to set.
func (s *scene) after(d time.Duration) decision {
	s.now = s.now.Add(d)
	made := decision{From: s.pool.Desired}
	made.To, made.Hold, made.Policy = s.Decide(s.now, new(s.pool))
	s.pool.Desired, s.pool.Rule = made.To, s.Rule()
	s.Applied(nil)
	return made
}

func TestTheRuleLeavesRoomForWhatOthersNeed(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for name, c := range map[string]struct {
		spec  engine.Spec
		other *scripted
		rule  backend.DemandRule
		to    int
	}{
		"alone":                  {other: advising("b", engine.Abstain, 0), rule: backend.DemandRule{Min: 1, Spare: 2}, to: 10},
		"the larger of rules":    {other: following("b", backend.DemandRule{Min: 3, Percent: 10, Keep: 5}), rule: backend.DemandRule{Min: 3, Spare: 2, Percent: 10, Keep: 5}, to: 10},
		"a smaller request":      {other: advising("b", engine.Request, 5), rule: backend.DemandRule{Min: 5, Spare: 2}, to: 10},
		"a larger request":       {other: advising("b", engine.Request, 30), rule: backend.DemandRule{Min: 30, Spare: 2}, to: 30},
		"a request over the max": {other: advising("b", engine.Request, 99), rule: backend.DemandRule{Min: 50, Spare: 2}, to: 50},
		"a block":                {other: advising("b", engine.BlockScaleIn, 0), rule: backend.DemandRule{Min: 10, Spare: 2}, to: 10},
		"no data":                {other: advising("b", engine.NoData, 0), rule: backend.DemandRule{Min: 10, Spare: 2, IdleTime: year}, to: 10},
		"scale-in suspended": {
			spec: engine.Spec{SuspendIn: true}, other: advising("b", engine.Abstain, 0), rule: backend.DemandRule{Min: 10, Spare: 2, IdleTime: year}, to: 10,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.spec.Min, c.spec.Max, c.rule.Max = 1, 50, 50
			s := newScene(t, c.spec, following("a", backend.DemandRule{Spare: 2}), c.other)
			s.UseRule, s.pool.Rule = true, backend.DemandRule{Max: 50}
			assert.Equal(t, c.to, s.after(0).To)
			assert.Equal(t, c.rule, s.Rule())
		})
	}
}

func TestThereIsNoRuleWhereItCouldBreakTheSpec(t *testing.T) {
	for name, c := range map[string]struct {
		spec      engine.Spec
		suspended bool
	}{
		"dry run":                {spec: engine.Spec{Max: 50, DryRun: true}},
		"scale-out suspended":    {spec: engine.Spec{Max: 50, SuspendOut: true}},
		"a maximum of zero":      {},
		"the resource suspended": {spec: engine.Spec{Max: 50}, suspended: true},
	} {
		s := newScene(t, c.spec, following("a", backend.DemandRule{Spare: 2}))
		s.UseRule, s.pool.PoliciesSuspended = true, c.suspended
		s.after(0)
		assert.Zero(t, s.Rule(), name)
		assert.False(t, s.Following(), name)
	}
}

func TestIdleCapacityAboveARequestIsNoChange(t *testing.T) {
	s := newScene(t, engine.Spec{Max: 50}, following("a", backend.DemandRule{IdleTime: time.Hour}), advising("b", engine.Request, 7))
	s.UseRule = true
	assert.Equal(t, 7, s.after(0).To)
	s.pool.Desired = 20 // A burst has come and gone.
	assert.Equal(t, decision{From: 20, To: 20, Hold: engine.Following, Policy: "b"}, s.after(time.Minute))
	assert.Equal(t, 7, s.Rule().Min)
}

func TestWithoutAFollowerTheEngineAppliesTheRule(t *testing.T) {
	s := newScene(t, engine.Spec{Max: 50}, following("a", backend.DemandRule{Spare: 2, IdleTime: 5 * time.Minute}))
	s.pool.Demand = 8
	assert.Equal(t, engine.Steady, s.after(0).Hold)
	s.pool.Demand = 4
	for minute := 1; minute <= 5; minute++ {
		assert.Equal(t, 10, s.after(time.Minute).To, "idle for %d min", minute)
	}
	assert.Equal(t, 6, s.after(time.Minute).To)
	assert.Zero(t, s.Rule())
}

func TestEachPolicyIsAskedAtItsOwnPeriod(t *testing.T) {
	fast, other, slow := advising("fast", engine.Request, 0), advising("other", engine.Abstain, 0), advising("slow", engine.Request, 8)
	fast.Period, other.Period = 4*time.Second, 6*time.Second
	s := newScene(t, engine.Spec{Max: 50}, fast, other, slow)
	for s.after(0); s.now.Before(start.Add(time.Minute)); {
		assert.Equal(t, 8, s.after(s.Next().Sub(s.now)).To, "the slow policy's request stands")
	}
	assert.Len(t, fast.elapsed, 16)
	assert.Len(t, other.elapsed, 11)
	assert.Equal(t, []time.Duration{0, time.Minute}, slow.elapsed)
}

func TestArrivalsAskAPolicyAtMostOnceASecond(t *testing.T) {
	p := advising("a", engine.Abstain, 0)
	p.OnArrival = true
	s := newScene(t, engine.Spec{Max: 50}, p)
	s.after(0)
	assert.Equal(t, engine.NotDue, s.after(5*time.Second).Hold)
	s.pool.Arrivals++
	assert.Equal(t, engine.Steady, s.after(2*time.Second).Hold)
	s.pool.Arrivals++
	assert.Equal(t, engine.NotDue, s.after(100*time.Millisecond).Hold)
	assert.Equal(t, start.Add(8*time.Second), s.Next())
	s.after(900 * time.Millisecond)
	assert.Equal(t, []time.Duration{0, 7 * time.Second, time.Second}, p.elapsed)
	assert.Equal(t, start.Add(time.Minute), s.Next())
}

func TestARequestWaitsForItsPolicysCooldown(t *testing.T) {
	p := advising("a", engine.Request, 12)
	p.OutCooldown = 2 * time.Minute
	s := newScene(t, engine.Spec{Max: 50}, p)
	assert.Equal(t, 12, s.after(0).To)
	p.advice.Capacity = 14
	assert.Equal(t, engine.Cooldown, s.after(time.Minute).Hold, "still booting")
	s.pool.Ready = 12
	assert.Equal(t, engine.Cooldown, s.after(time.Minute).Hold)
	assert.Equal(t, engine.Cooldown, s.after(time.Minute).Hold)
	assert.Equal(t, 14, s.after(time.Minute).To)
}

func TestAScaleOutStaysUnderWayWhileItBoots(t *testing.T) {
	s := newScene(t, engine.Spec{Max: 50}, advising("a", engine.Request, 20))
	s.after(0)
	s.pool.Pending = 10
	for range 120 {
		s.after(time.Minute)
	}
	assert.True(t, new(s.Progress()).Changing())
	s.pool.Pending = 0 // The launches have failed.
	s.after(time.Minute)
	assert.False(t, new(s.Progress()).Changing())
}

func TestAnOperatorsBoundsReplaceTheSpecsUntilTheyEnd(t *testing.T) {
	s := newScene(t, engine.Spec{Max: 20}, advising("a", engine.Request, 35))
	s.pool.Bounded, s.pool.Overridden, s.pool.Max = true, true, 30
	assert.Equal(t, 30, s.after(0).To)
	s.pool.Overridden, s.pool.Max = false, 100
	assert.Equal(t, 20, s.after(time.Minute).To)
}

func TestAnActionRevisesTheRuleBetweenTicks(t *testing.T) {
	action := timetable.Action{Name: "up", Schedule: "at(2030-01-07T10:00:20)", Min: 5, Max: 15, Desired: 12}
	s := newScene(t, engine.Spec{Max: 50, Actions: []timetable.Action{action}}, following("a", backend.DemandRule{Spare: 2}))
	s.UseRule = true
	s.after(0)
	assert.Equal(t, start.Add(20*time.Second), s.Next())
	assert.Equal(t, 12, s.after(20*time.Second).To)
	assert.Equal(t, backend.DemandRule{Min: 12, Max: 15, Spare: 2}, s.Rule())
	s.after(40 * time.Second)
	assert.Equal(t, 5, s.Rule().Min, "the capacity is set only once")
}

func TestPostponedTicksKeepTheirPeriod(t *testing.T) {
	p := advising("a", engine.Abstain, 0)
	s := newScene(t, engine.Spec{Max: 50}, p)
	s.after(0)
	s.Postpone(10*time.Minute + 50*time.Second)
	assert.False(t, s.Due(start.Add(time.Second)))
	assert.Equal(t, start.Add(110*time.Second), s.Next())
	s.after(110 * time.Second)
	s.after(time.Minute)
	assert.Equal(t, []time.Duration{0, 2 * time.Minute, time.Minute}, p.elapsed)
}
