package fleet_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

func codeOf(t *testing.T, err error) fleet.LaunchCode {
	t.Helper()
	var refusal *fleet.LaunchError
	require.ErrorAs(t, err, &refusal)
	return refusal.Code
}

func TestALaunchReturnsPendingInstancesAndRaisesTheCapacity(t *testing.T) {
	simulate(t, memory.Config{Subnets: map[string]string{"s1": "a", "s2": "b"}}, func(t *testing.T, h *host) {
		g := h.put(fleet.Spec{Max: 5, Subnets: []string{"s1", "s2"}, Tags: map[string]string{"Team": "CI"}})
		result := must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 2, Subnet: "s2"}))
		require.Len(t, result.Instances, 2)
		assert.Empty(t, result.Failures)
		in := result.Instances[0]
		assert.Equal(t, []any{fleet.Pending, "b", "s2", backend.OnDemand}, []any{in.State, in.Zone, in.Subnet, in.Market})
		assert.Equal(t, 2, h.status().Desired)
		assert.Len(t, must(g.InstancesByToken(h.ctx, result.Token)), 2, "a token was generated")

		sent := h.Calls(memory.OpLaunch)[0].Launch
		assert.NotEqual(t, result.Token, sent.Token, "the provider's token is ours")
		assert.Equal(t, "CI", sent.Tags["Team"])
		assert.Len(t, sent.Tags, 4)

		h.advance(time.Hour)
		assert.Equal(t, result.IDs(), h.alive(), "nothing else was launched")
	})
}

func TestATokenReplaysForEightHoursAcrossRestarts(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		req := fleet.LaunchRequest{Capacity: 2, Token: "job/1"}
		first := must(h.put(fleet.Spec{Max: 9}).Launch(h.ctx, req))
		h.advance(7 * time.Hour)
		h.restart()
		assert.Equal(t, first, must(h.group().Launch(h.ctx, req)))

		_, err := h.group().Launch(h.ctx, fleet.LaunchRequest{Capacity: 3, Token: req.Token})
		assert.Equal(t, fleet.CodeTokenMismatch, codeOf(t, err))
		other := must(h.manager.Put(h.ctx, fleet.Spec{Name: "other", Max: 9}))
		assert.Empty(t, common(first.IDs(), must(other.Launch(h.ctx, req)).IDs()), "tokens are per group")

		h.advance(time.Hour)
		assert.Empty(t, common(first.IDs(), must(h.group().Launch(h.ctx, req)).IDs()))
		assert.Equal(t, 4, h.status().Desired)
	})
}

func TestLaunchRefusalsNameTheirCauseAndLaunchNothing(t *testing.T) {
	one := fleet.LaunchRequest{Capacity: 1}
	for name, c := range map[string]struct {
		spec  fleet.Spec
		req   fleet.LaunchRequest
		code  fleet.LaunchCode
		cause string
	}{
		"no capacity asked":    {req: fleet.LaunchRequest{}, cause: "Capacity: is 0"},
		"bad token":            {req: fleet.LaunchRequest{Capacity: 1, Token: "a b"}, cause: "Token:"},
		"long token":           {req: fleet.LaunchRequest{Capacity: 1, Token: strings.Repeat("x", 65)}, cause: "Token:"},
		"no zone":              {spec: fleet.Spec{Zones: abc}, req: one, cause: "several zones"},
		"foreign zone":         {spec: fleet.Spec{Zones: abc}, req: fleet.LaunchRequest{Capacity: 1, Zone: "d"}, cause: `Zone: "d"`},
		"foreign fallback":     {req: fleet.LaunchRequest{Capacity: 1, FallbackZones: abc}, cause: "FallbackZones[0]"},
		"foreign subnet":       {req: fleet.LaunchRequest{Capacity: 1, Subnet: "s1"}, cause: `Subnet: "s1"`},
		"subnet elsewhere":     {spec: fleet.Spec{Subnets: []string{"s1", "s2"}}, req: fleet.LaunchRequest{Capacity: 1, Zone: "a", Subnet: "s2"}, cause: "not in zone"},
		"mixed markets":        {spec: fleet.Spec{Markets: fleet.Markets{SpotPercent: 50}}, req: one, cause: "all on-demand or all spot"},
		"spot above a base":    {spec: fleet.Spec{Markets: fleet.Markets{SpotPercent: 100, OnDemandBase: 1}}, req: one, cause: "all spot"},
		"launch configuration": {spec: fleet.Spec{LegacyTemplate: true}, req: one, cause: "launch configuration"},
		"suspended":            {spec: fleet.Spec{Suspended: []fleet.Process{fleet.ProcessLaunch}}, req: one, cause: "suspended"},
		"past the maximum":     {spec: fleet.Spec{Desired: 499}, req: fleet.LaunchRequest{Capacity: 2}, cause: "maximum of 500"},
		"all of too many":      {req: fleet.LaunchRequest{Capacity: 101, AllOrNothing: true}, cause: "more than 100"},
		"warm pool":            {spec: fleet.Spec{WarmPool: &fleet.WarmPool{}}, req: one, code: fleet.CodeUnsupported, cause: "warm pool"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{Subnets: map[string]string{"s1": "a", "s2": "b"}}, func(t *testing.T, h *host) {
				c.spec.Max = 500
				_, err := h.put(c.spec).Launch(h.ctx, c.req)
				if c.code == "" {
					c.code = fleet.CodeInvalid
					require.ErrorIs(t, err, fleetkit.ErrInvalid)
				}
				assert.Equal(t, c.code, codeOf(t, err))
				require.ErrorContains(t, err, c.cause)
				assert.Empty(t, h.Calls(memory.OpLaunch))
				assert.Equal(t, c.spec.Desired, h.status().Desired)
			})
		})
	}
}

func TestAShortLaunchAddsToTheCapacityByItsStrategy(t *testing.T) {
	permanent := memory.Fail(memory.OpLaunch, backend.ErrPermanent)
	for name, c := range map[string]struct {
		fault             memory.Fault
		req               fleet.LaunchRequest
		cause             error
		launched, desired int
	}{
		"nothing":              {memory.NoCapacity(), fleet.LaunchRequest{}, backend.ErrNoCapacity, 0, 2},
		"nothing, retried":     {memory.NoCapacity(), fleet.LaunchRequest{RetryInBackground: true}, backend.ErrNoCapacity, 0, 5},
		"invalid, not retried": {permanent, fleet.LaunchRequest{RetryInBackground: true}, backend.ErrPermanent, 0, 2},
		"part":                 {memory.PartialLaunch(1), fleet.LaunchRequest{}, backend.ErrNoCapacity, 1, 3},
		"part, retried":        {memory.PartialLaunch(1), fleet.LaunchRequest{RetryInBackground: true}, backend.ErrNoCapacity, 1, 5},
		"part, all or nothing": {memory.PartialLaunch(1), fleet.LaunchRequest{AllOrNothing: true}, backend.ErrNoCapacity, 0, 2},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, memory.Config{}, func(t *testing.T, h *host) {
				g := h.running(fleet.Spec{Desired: 2, Max: 10})
				lift := h.Inject(c.fault)
				c.req.Capacity, c.req.Token = 3, "t"
				result := must(g.Launch(h.ctx, c.req))
				assert.Len(t, result.Instances, c.launched)
				require.ErrorIs(t, result.Failures[0].Err, c.cause)
				lift()
				assert.Equal(t, result, must(g.Launch(h.ctx, c.req)), "failures are replayed too")
				h.advance(5 * time.Minute)
				assert.Equal(t, c.desired, h.status().Desired)
				assert.Len(t, h.alive(), c.desired)
			})
		})
	}
}

func TestALaunchFallsBackWithANewTokenForTheShortfall(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.put(fleet.Spec{Max: 9, Zones: abc, Markets: fleet.Markets{SpotPercent: 100, SpotFallback: true}})
		h.Inject(memory.PartialLaunch(1).Market(backend.Spot))
		result := must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 4, Zone: "b", FallbackZones: []string{"a"}, AllOrNothing: true}))
		assert.Equal(t, 4, result.Capacity)
		var asked []string
		tokens := map[string]bool{}
		for _, c := range h.Calls(memory.OpLaunch) {
			asked, tokens[c.Launch.Token] = append(asked, fmt.Sprint(c.Zone, " ", c.Market, " ", c.Launch.Capacity)), true
		}
		assert.Equal(t, []string{"b spot 4", "a spot 3", "b on-demand 2"}, asked)
		assert.Len(t, tokens, 3)
	})
}

func TestOneCallLaunchesAHundredInstancesAtMost(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		result := must(h.put(fleet.Spec{Max: 2000}).Launch(h.ctx, fleet.LaunchRequest{Capacity: 130}))
		assert.Len(t, result.Instances, 100)
		require.ErrorIs(t, result.Failures[0].Err, fleetkit.ErrLimit)
		assert.Equal(t, 100, h.status().Desired)

		g := h.put(fleet.Spec{Max: 2000, Types: []fleet.InstanceType{{Name: "big", Weight: 8}, {Name: "small", Weight: 1}}})
		result = must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 401}))
		assert.Len(t, result.Instances, 51, "the limit is on instances, not on capacity")
		assert.Equal(t, 508, h.status().Desired)
		assert.Empty(t, result.Failures)
	})
}

func TestLaunchedInstancesBelongToTheirCaller(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.put(fleet.Spec{Max: 9, Zones: abc})
		owned := must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 2, Zone: "a"})).IDs()
		must(g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 3, Zone: "a", Unprotected: true}))
		h.advance(time.Hour)
		assert.Equal(t, 5, h.Compute.Launched(), "instances placed on purpose are not rebalanced")

		h.ok(g.SetDesired(h.ctx, 0))
		h.boot()
		assert.Equal(t, owned, h.alive())
		h.ok(g.Unprotect(h.ctx, owned...))
		h.settle()
		assert.Empty(t, h.alive())
	})
}

func TestACallInProgressHoldsItsTokenItsRoomAndRebalancing(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g := h.running(fleet.Spec{Desired: 2, Max: 5, Zones: abc[:1]})
		h.Inject(memory.Delay(memory.OpLaunch, time.Minute).Once())
		req := fleet.LaunchRequest{Capacity: 2, Token: "t"}
		h.Go(h.ctx, func(ctx context.Context) { must(g.Launch(ctx, req)) })
		h.settle()
		h.put(fleet.Spec{Desired: 2, Max: 5, Zones: abc[:2]})
		h.advance(30 * time.Second)

		_, err := g.Launch(h.ctx, req)
		assert.Equal(t, fleet.CodeInProgress, codeOf(t, err))
		_, err = g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 1, Token: "t"})
		assert.Equal(t, fleet.CodeTokenMismatch, codeOf(t, err))
		_, err = g.Launch(h.ctx, fleet.LaunchRequest{Capacity: 2, Zone: "a"})
		require.ErrorIs(t, err, fleetkit.ErrLimit)
		require.ErrorIs(t, h.manager.Delete(h.ctx, "g", fleet.DeleteOptions{}), fleet.ErrBusy)
		assert.Equal(t, 2, h.Compute.Launched())

		h.advance(10 * time.Minute)
		assert.Len(t, must(g.Launch(h.ctx, req)).Instances, 2)
		assert.Equal(t, map[string]int{"a": 2, "b": 2}, h.count(byZone))
	})
}

func TestACallInProgressOnAnotherReplicaIsNotSentTwice(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		h.restart(func(c *fleet.Config) { c.Store = memory.NewSharedStore() })
		g, req := h.put(fleet.Spec{Max: 5}), fleet.LaunchRequest{Capacity: 2, Token: "t"}
		h.Inject(memory.Delay(memory.OpLaunch, time.Minute).Once())
		h.Go(h.ctx, func(ctx context.Context) { must(g.Launch(ctx, req)) })
		h.settle()
		there := must(must(fleet.New(h.config)).Group(h.ctx, "g"))
		_, err := there.Launch(h.ctx, req)
		assert.Equal(t, fleet.CodeInProgress, codeOf(t, err))
		h.boot()
		assert.Equal(t, h.alive(), must(there.Launch(h.ctx, req)).IDs())
		assert.Len(t, h.Calls(memory.OpLaunch), 1)
	})
}

func TestAThrottledLaunchLeavesItsTokenUnspent(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g, req := h.put(fleet.Spec{Max: 5}), fleet.LaunchRequest{Capacity: 2, Token: "t"}
		h.Inject(memory.Throttle(memory.OpLaunch).Once())
		for range 2 {
			_, err := g.Launch(h.ctx, req)
			assert.Equal(t, fleet.CodeContention, codeOf(t, err))
			require.ErrorIs(t, err, backend.ErrThrottled)
		}
		assert.Len(t, h.Calls(memory.OpLaunch), 1)
		h.advance(5 * time.Second)
		assert.Len(t, must(g.Launch(h.ctx, req)).Instances, 2)
	})
}

func TestARepeatWaitsForTheResendThatBackgroundWorkIsMaking(t *testing.T) {
	simulate(t, memory.Config{}, func(t *testing.T, h *host) {
		g, req := h.put(fleet.Spec{Max: 5}), fleet.LaunchRequest{Capacity: 2, Token: "t"}
		h.Inject(memory.LoseReply(memory.OpLaunch).Times(3))
		_, err := g.Launch(h.ctx, req)
		assert.Equal(t, fleet.CodeOutcomeUnknown, codeOf(t, err))
		h.Inject(memory.Delay(memory.OpLaunch, time.Minute))
		h.advance(20 * time.Second)

		var result fleet.LaunchResult
		h.Go(h.ctx, func(ctx context.Context) { result = must(g.Launch(ctx, req)) })
		h.boot()
		assert.Equal(t, h.alive(), result.IDs())
		assert.Len(t, h.Calls(memory.OpLaunch), 4)
	})
}
