package scaling_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/scaling"
)

// follower is a resource that keeps the rule that it is given.
type follower struct {
	*memory.Counter
	mu     sync.Mutex
	actors []string
	// before, if set, is called first, and may refuse the rule.
	before func(backend.DemandRule) error
}

func (f *follower) FollowDemand(ctx context.Context, rule backend.DemandRule) error {
	if f.before != nil {
		if err := f.before(rule); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.actors = append(f.actors, fleetkit.ActorOf(ctx))
	f.Update(func(c *backend.Capacity) { c.Rule = rule })
	return nil
}

func (f *follower) rule() (rule backend.DemandRule) {
	f.Update(func(c *backend.Capacity) { rule = c.Rule })
	return rule
}

func newFollowing(t *testing.T, policies ...scaling.Policy) (*live, *follower) {
	l := newLive(t, 5)
	l.counter.Update(func(c *backend.Capacity) { c.Sessions, c.Demand = true, 3 })
	f := &follower{Counter: l.counter}
	l.config.Resources = scaling.Resources{"r": f}
	l.restart()
	l.put(specOf(policies...))
	return l, f
}

func TestARuleIsSetOnceAndRevisedByPut(t *testing.T) {
	l, f := newFollowing(t, scaling.Buffer{Spare: 2})
	assert.Equal(t, backend.DemandRule{Max: 1000, Spare: 2, IdleTime: time.Minute}, f.rule())
	commits := l.store.commits.Load()
	for demand := range 20 {
		f.Update(func(c *backend.Capacity) { c.Demand, c.Desired = demand, demand+2 })
		l.advance(time.Minute)
	}
	assert.Equal(t, commits, l.store.commits.Load(), "demand alone commits nothing")
	assert.Equal(t, []string{`scaler (policy "buffer")`}, f.actors)
	assert.Equal(t, "demand 19 plus 2 spare: the resource follows its demand", l.get().Latest.Reason)

	l.advance(10 * time.Second)
	l.put(specOf(scaling.Buffer{Percent: 10, IdleTime: time.Hour}))
	assert.Equal(t, backend.DemandRule{Max: 1000, Percent: 10, IdleTime: time.Hour}, f.rule())
	assert.Equal(t, []scaling.ActivityState{scaling.RuleSet, scaling.RuleSet}, l.outcomes())
}

func TestTheRuleIsWithdrawnWhenTheSpecNoLongerHasIt(t *testing.T) {
	dryRun := specOf(scaling.Buffer{Spare: 2})
	dryRun.DryRun = true
	for name, spec := range map[string]scaling.Spec{"no policy": specOf(), "tracking": specOf(scaling.Tracking{Target: 75}), "dry run": dryRun} {
		for _, restart := range []bool{false, true} {
			l, f := newFollowing(t, scaling.Buffer{Spare: 2})
			l.advance(10 * time.Second)
			if restart {
				l.restart()
			}
			l.put(spec)
			assert.Zero(t, f.rule(), name)
			assert.Equal(t, 5, f.Desired(), name)
		}
	}
}

func TestAHostsOwnRuleIsLeftAlone(t *testing.T) {
	l, f := newFollowing(t)
	own := backend.DemandRule{Max: 9}
	require.NoError(t, f.FollowDemand(t.Context(), own))
	l.advance(5 * time.Minute)
	require.NoError(t, l.Delete(t.Context(), "r"))
	assert.Equal(t, own, f.rule())
}

func TestDeleteWithdrawsTheRuleEvenIfItFailsAtFirst(t *testing.T) {
	l, f := newFollowing(t, scaling.Buffer{})
	f.before = func(backend.DemandRule) error { return backend.ErrUnreachable }
	require.ErrorIs(t, l.Delete(t.Context(), "r"), backend.ErrUnreachable)
	assert.True(t, l.get().Deleting)
	require.ErrorIs(t, l.Put(t.Context(), specOf()), fleetkit.ErrConflict)

	f.before = nil
	l.restart()
	l.advance(time.Minute)
	assert.Zero(t, f.rule())
	_, err := l.Get(t.Context(), "r")
	assert.ErrorIs(t, err, fleetkit.ErrNotFound)
}

func TestDeleteOnAReplicaThatCannotFindTheResourceWithdrawsItsRule(t *testing.T) {
	ctx, w, store := t.Context(), memory.New(memory.Config{}), memory.NewSharedStore()
	f := &follower{Counter: w.Resources.Put("r", 5)}
	f.Update(func(c *backend.Capacity) { c.Sessions = true })
	able, err := scaling.New(scaling.Config{Resources: scaling.Resources{"r": f}, Store: store, Clock: w.Clock, Seed: 1})
	require.NoError(t, err)
	unable, err := scaling.New(scaling.Config{Resources: scaling.Resources{}, Store: store, Clock: w.Clock, Seed: 2})
	require.NoError(t, err)
	require.NoError(t, able.Put(ctx, specOf(scaling.Buffer{Spare: 2})))
	require.NoError(t, w.Advance(ctx, 10*time.Second, able))
	require.Equal(t, 2, f.rule().Spare)

	deleted := errors.New("it has not returned")
	w.Go(ctx, func(ctx context.Context) { deleted = unable.Delete(ctx, "r") })
	require.NoError(t, w.Advance(ctx, 5*time.Second, able, unable))
	require.NoError(t, deleted)
	assert.Zero(t, f.rule())
	_, err = able.Get(ctx, "r")
	assert.ErrorIs(t, err, fleetkit.ErrNotFound)
}

func TestARuleThatArrivesAfterADeleteIsWithdrawn(t *testing.T) {
	l, f := newFollowing(t, scaling.Buffer{})
	f.before = func(backend.DemandRule) error {
		f.before = nil
		return l.Delete(t.Context(), "r")
	}
	l.put(specOf(scaling.Buffer{Spare: 3}))
	assert.Zero(t, f.rule())
}

func TestARefusedRuleIsReportedAndTriedAgain(t *testing.T) {
	l, f := newFollowing(t)
	f.before = func(backend.DemandRule) error { return errors.New("busy") }
	l.put(specOf(scaling.Buffer{Spare: 3}))
	require.Len(t, l.get().Problems, 1)
	f.before = nil
	l.advance(time.Minute)
	assert.Equal(t, 3, f.rule().Spare)
	assert.Empty(t, l.get().Problems)
}

func TestStoppingWhileARuleIsSetIsNoStall(t *testing.T) {
	l, f := newFollowing(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	f.before = func(backend.DemandRule) error {
		stop()
		return ctx.Err()
	}
	require.NoError(t, l.Put(ctx, specOf(scaling.Buffer{Spare: 3})))
	_, _ = l.Reconcile(ctx)
	require.Error(t, ctx.Err())
	f.before = nil
	l.advance(time.Minute)
	assert.Equal(t, 3, f.rule().Spare)
	assert.Empty(t, details[fleetkit.Stalled](l))
}

var mornings = scaling.During{Policy: scaling.Buffer{Spare: 5}, From: "30 8 * * MON-FRI", Until: "0 12 * * *", TimeZone: "Europe/Paris"}

func TestSparesAreKeptOnlyDuringTheirHours(t *testing.T) {
	l, f := newFollowing(t, mornings) // at 11:00 in Paris
	assert.Equal(t, 5, f.rule().Spare)
	l.sleep(59*time.Minute + 30*time.Second)
	l.restart()
	l.advance(29 * time.Second)
	assert.Equal(t, 5, f.rule().Spare)
	l.advance(time.Second)
	assert.Equal(t, backend.DemandRule{Max: 1000, IdleTime: time.Minute}, f.rule(), "whoever comes is still served")
	assert.True(t, l.get().Policies[0].OffHours)
	assert.Equal(t, []scaling.Policy{mornings}, l.get().Spec.Policies)
}

func TestOtherAdviceIsIgnoredOutsideItsHours(t *testing.T) {
	r := onCounter(t, specOf(scaling.During{Policy: scaling.Tracking{Metric: load, Total: true, Target: 10}, From: "10 10 * * *", Until: "0 11 * * *"}), 1)
	assert.Equal(t, 1, r.minutes(10, 90).To)
	assert.Contains(t, r.reason, "outside its hours")
	assert.Equal(t, 9, r.minute(90).To, "it has observed all along")
}

func TestBadHoursNameTheField(t *testing.T) {
	for field, change := range map[string]func(*scaling.During){
		"Policies[0].From":         func(d *scaling.During) { d.From = "rate(1 hour)" },
		"Policies[0].Until":        func(d *scaling.During) { d.Until = "" },
		"Policies[0].TimeZone":     func(d *scaling.During) { d.TimeZone = "Paris" },
		"Policies[0].Policy":       func(d *scaling.During) { d.Policy = mornings },
		"Policies[0].Policy.Spare": func(d *scaling.During) { d.Policy = scaling.Buffer{Spare: -1} },
	} {
		during := mornings
		change(&during)
		invalid, ok := errors.AsType[*fleetkit.FieldError](specOf(during).Validate())
		require.True(t, ok, field)
		assert.Equal(t, field, invalid.Field)
	}
}

func TestHoursSurviveJSONAroundAPolicyOfAnUnknownKind(t *testing.T) {
	during := mornings
	during.Policy = eager{}
	data, err := json.Marshal(specOf(during))
	require.NoError(t, err)
	var spec scaling.Spec
	require.NoError(t, json.Unmarshal(data, &spec))

	l := newLive(t, 1, eager{})
	l.put(spec)
	assert.Equal(t, []scaling.Policy{during}, l.get().Spec.Policies)
}
