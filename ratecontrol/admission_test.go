package ratecontrol_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetkit/fleetkit/ratecontrol"
)

func begin(limits ratecontrol.Limits, total int) *ratecontrol.Admission {
	var a ratecontrol.Admission
	a.Begin(limits, total)
	return &a
}

func admitAll(a *ratecontrol.Admission) (admitted int) {
	for a.Admit() {
		admitted++
	}
	return admitted
}

func TestConcurrencyIsFixedAtTheStart(t *testing.T) {
	assert.Equal(t, 50, admitAll(begin(ratecontrol.Limits{}, 1000)))
	assert.Equal(t, 5, admitAll(begin(ratecontrol.Limits{MaxConcurrency: percent(10)}, 59)))
	assert.Equal(t, 1, admitAll(begin(ratecontrol.Limits{MaxConcurrency: percent(10)}, 0)))
	assert.Zero(t, admitAll(new(ratecontrol.Admission)))
}

func TestStopsWhenFailuresExceedTheBudget(t *testing.T) {
	for limit, want := range map[ratecontrol.Limit]int{
		count(0): 1, count(3): 4, percent(0): 1, percent(10): 6, percent(99): 50,
		percent(100): 200, {}: 200, // not even when more tasks join
	} {
		a := begin(ratecontrol.Limits{MaxErrors: limit}, 50)
		for a.Errors < 200 && a.Admit() {
			a.Finish(ratecontrol.Failed)
		}
		assert.Equal(t, want, a.Errors, "limit %v", limit)
	}
}

func TestRampDoublesEachRoundOfSuccesses(t *testing.T) {
	a := begin(ratecontrol.Limits{MaxConcurrency: count(10), Ramp: true}, 100)
	round := func(outcome ratecontrol.Outcome) int {
		n := admitAll(a)
		for range n {
			a.Finish(outcome)
		}
		return n
	}
	assert.Equal(t, 1, round(ratecontrol.Failed))
	assert.Equal(t, 1, round(ratecontrol.NotRun))
	for _, want := range []int{1, 2, 4, 8, 10, 10} {
		assert.Equal(t, want, round(ratecontrol.Succeeded))
	}
}

func TestExemptTasksShareOnlyTheCap(t *testing.T) {
	a := begin(ratecontrol.Limits{MaxConcurrency: count(2), MaxErrors: count(0), Ramp: true}, 10)
	require.True(t, a.AdmitExempt())
	require.True(t, a.Admit(), "the ramp does not count an exempt task")
	require.False(t, a.AdmitExempt())
	a.Finish(ratecontrol.Failed)
	assert.False(t, a.Admit())
	assert.True(t, a.AdmitExempt(), "the budget does not bind an exempt task")
}

func TestANewIntervalWaitsForOlderWork(t *testing.T) {
	a := begin(ratecontrol.Limits{MaxConcurrency: count(4), MaxErrors: count(0)}, 10)
	admitAll(a)
	a.Finish(ratecontrol.Failed)

	a.Begin(ratecontrol.Limits{MaxConcurrency: count(2), MaxErrors: count(0)}, 10)
	assert.False(t, a.Tripped())
	for _, want := range []int{0, 1, 2} {
		a.FinishExempt()
		assert.Equal(t, want, a.Free())
	}
}

func TestAnAbandonedTaskFailsAndKeepsItsSlot(t *testing.T) {
	a := begin(ratecontrol.Limits{MaxConcurrency: count(1)}, 10)
	require.True(t, a.Admit())
	a.Abandon()
	assert.Equal(t, 1, a.Errors)
	assert.False(t, a.Admit())
	a.FinishExempt()
	assert.True(t, a.Admit())
}

func TestLimitsHoldAcrossIntervalsAndRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var a ratecontrol.Admission
		var limit, budget, running, exempt, failed int // what the caller sees
		t.Repeat(map[string]func(*rapid.T){
			"begin": func(t *rapid.T) {
				limit, budget = rapid.IntRange(1, 4).Draw(t, "limit"), rapid.IntRange(0, 2).Draw(t, "budget")
				a.Begin(ratecontrol.Limits{MaxConcurrency: count(limit), MaxErrors: count(budget)}, 100)
				running, exempt, failed = 0, exempt+running, 0
			},
			"admit": func(t *rapid.T) {
				ok := running+exempt < limit && failed <= budget
				if require.Equal(t, ok, a.Admit()); ok {
					running++
				}
			},
			"admit exempt": func(t *rapid.T) {
				ok := running+exempt < limit
				if require.Equal(t, ok, a.AdmitExempt()); ok {
					exempt++
				}
			},
			"finish": func(t *rapid.T) {
				if running == 0 {
					t.Skip()
				}
				outcomes := []ratecontrol.Outcome{ratecontrol.Succeeded, ratecontrol.Failed, ratecontrol.NotRun}
				outcome := rapid.SampledFrom(outcomes).Draw(t, "outcome")
				a.Finish(outcome)
				if running--; outcome == ratecontrol.Failed {
					failed++
				}
			},
			"finish exempt": func(t *rapid.T) {
				if exempt == 0 {
					t.Skip()
				}
				a.FinishExempt()
				exempt--
			},
			"restart": func(t *rapid.T) {
				data, err := json.Marshal(a)
				require.NoError(t, err)
				a = ratecontrol.Admission{}
				require.NoError(t, json.Unmarshal(data, &a))
			},
		})
	})
}
