package fleet_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
)

var seeds = flag.Int("seeds", 10, "how many random runs to make")

// chaos makes random calls and faults on one pool.
type chaos struct {
	*host
	*rand.Rand
	spec     fleet.PoolSpec
	sessions map[string]fleet.Session
	// doomed holds the instances that the test itself destroyed.
	doomed map[string]bool
}

func pick[T any](c *chaos, from ...T) T { return from[c.IntN(len(from))] }

func (c *chaos) handle() *fleet.Pool { return must(c.manager.Pool(c.ctx, "g")) }

func (c *chaos) redeclare() {
	c.spec.Zones = abc[c.IntN(2):]
	c.spec.Template.Version = strconv.Itoa(c.IntN(3))
	c.spec.Markets, c.spec.WarmPool = fleet.Markets{}, pick(c, nil, &fleet.WarmPool{Min: c.IntN(2), MaxPrepared: 8})
	if c.spec.WarmPool == nil {
		spot := pick(c, 0, 0, 50, 100)
		c.spec.Markets = fleet.Markets{SpotPercent: spot, SpotFallback: c.IntN(2) == 0 && spot > 0}
	}
	c.spec.Maintenance = pick(c, nil, &fleet.HealthyRange{MinPercent: 50}, &fleet.HealthyRange{MinPercent: 100, MaxPercent: 150})
	c.spec.Hooks = []fleet.Hook{
		{Name: "in", Func: "f"}, {Name: "slow", Timeout: time.Minute, OnTimeout: fleet.Continue}, {Name: "out", On: fleet.OnTerminate, Timeout: time.Minute},
	}[c.IntN(2) : 1+c.IntN(3)]
	c.spec.ReplaceOnNotice = c.IntN(2) == 0
	must(c.manager.PutPool(c.ctx, c.spec))
}

// act does one random thing. Refusals are expected, so errors are dropped.
func (c *chaos) act() {
	p, id := c.handle(), pick(c, append(c.alive(), "unknown")...)
	switch user := strconv.Itoa(c.IntN(12)); c.IntN(17) {
	case 0, 1, 2, 3:
		if s, err := p.Acquire(c.ctx, user); err == nil {
			c.sessions[user] = s
		}
	case 4, 5:
		_ = pick(c, p.Release, p.Release, p.Discard)(c.ctx, c.sessions[user])
		delete(c.sessions, user)
	case 6, 7:
		c.ok(p.SetDesired(c.ctx, c.IntN(c.spec.Max+1)))
	case 8:
		_ = pick(c, p.Protect, p.Unprotect, p.Cordon)(c.ctx, id)
	case 9:
		_ = p.Terminate(c.ctx, id, fleet.TerminateOptions{Shrink: c.IntN(2) == 0})
	case 10:
		c.redeclare()
		_ = p.StartRefresh(c.ctx, fleet.Refresh{
			Rollback: c.IntN(2) == 0, SkipMatching: c.IntN(2) == 0, Protected: pick(c, "", fleet.SkipProtected, fleet.ReplaceProtected),
		})
	case 11:
		c.doomed[id] = true
		pick(c, c.Compute.Kill, c.Compute.PowerOff, func(ids ...string) { c.Compute.Reclaim(2*time.Minute, ids...) })(id)
	case 12:
		c.Compute.Impair(id)
	case 13:
		c.restart()
	case 14:
		_ = p.CancelRefresh(c.ctx)
	default:
		op := pick(c, memory.OpLaunch, memory.OpLaunch, memory.OpList, memory.OpTerminate, memory.OpStop, memory.OpStart)
		c.Inject(pick(c,
			memory.NoCapacity().In(pick(c, abc...)), memory.NoCapacity().Market(backend.Spot), memory.PartialLaunch(1), memory.NeverBoot(),
			memory.LoseReply(op), memory.Throttle(op), memory.Fail(op, backend.ErrUnreachable), memory.Hang(op),
			memory.LandLate(memory.OpLaunch, 90*time.Second), memory.EmptyListing(memory.OpList).Times(2),
		).For(time.Duration(1+c.IntN(240)) * time.Second))
	}
}

// check compares the sessions that callers hold with the provider's truth.
func (c *chaos) check() {
	for _, ended := range eventsOf[fleetkit.SessionEnded](c.host) {
		require.True(c.t, c.doomed[ended.Instance], "%+v", ended)
		if c.sessions[ended.ID].Generation == ended.Generation {
			delete(c.sessions, ended.ID)
		}
	}
	slots := map[string]bool{}
	for _, s := range c.sessions {
		in, _ := c.Compute.Instance(s.Instance)
		require.True(c.t, in.State == backend.Running || c.doomed[s.Instance], "%+v is on %+v", s, in)
		slot := fmt.Sprint(s.Instance, " ", s.Slot)
		require.False(c.t, slots[slot], "%s is shared", slot)
		slots[slot] = true
	}
}

func TestRandomCallsAndFaultsSpareSessionsAndThenConverge(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			simulate(t, memory.Config{Staleness: time.Duration(seed%3) * 20 * time.Second}, func(t *testing.T, h *host) {
				h.restart(withHook("f", func(context.Context, fleet.Instance, fleet.Hook) error { return nil }),
					func(c *fleet.Config) { c.PollInterval = time.Minute })
				c := &chaos{host: h, Rand: rand.New(rand.NewPCG(seed, 0)), sessions: map[string]fleet.Session{}, doomed: map[string]bool{}}
				slots := pick(c, 1, 1, 3)
				c.spec = fleet.PoolSpec{
					Spec:     fleet.Spec{Name: "g", Max: 12, Types: types("x", "y")},
					Sessions: fleet.Sessions{SessionsPerInstance: slots, ReplaceAfter: pick(c, 0, 0, 2), AllowOvershoot: c.IntN(3) == 0},
				}
				c.redeclare()
				for range 120 {
					c.act()
					h.advance(time.Duration(c.IntN(40)) * time.Second)
					c.check()
				}
				h.Heal()
				p := c.handle()
				for _, s := range c.sessions {
					h.ok(p.Release(h.ctx, s))
				}
				for _, in := range h.instances() {
					h.ok(errors.Join(p.Unprotect(h.ctx, in.ID), p.Uncordon(h.ctx, in.ID)))
				}
				h.advance(3 * time.Hour)

				status := h.status()
				require.True(t, status.Steady, "%+v\n%+v", status, h.instances())
				assert.Equal(t, (status.Desired+slots-1)/slots, h.count(byState)["running"])
				assert.Len(t, h.alive(), status.Instances, "nothing leaked")
				var sizes []int
				for _, zone := range c.spec.Zones {
					sizes = append(sizes, status.Zones[zone]/slots)
				}
				assert.LessOrEqual(t, slices.Max(sizes)-slices.Min(sizes), 1, "%v", status.Zones)
				if !c.spec.AllowOvershoot {
					assert.LessOrEqual(t, h.Compute.Peak(), 12/slots)
				}
				stored := must(h.Store.Partitions(h.ctx, "fleet/"))
				h.advance(time.Hour)
				assert.Equal(t, stored, must(h.Store.Partitions(h.ctx, "fleet/")), "it went quiet")
			})
		})
	}
}

func TestConcurrentSessionsDuringScaleInNeverShareASlotOrLoseAnInstance(t *testing.T) {
	simulate(t, memory.Config{BootTime: time.Second}, func(t *testing.T, h *host) {
		go func() { assert.NoError(t, h.manager.Run(h.ctx)) }()
		p := must(h.manager.PutPool(h.ctx, fleet.PoolSpec{
			Spec: fleet.Spec{Name: "g", Desired: 64, Max: 64, Zones: abc}, Sessions: fleet.Sessions{SessionsPerInstance: 2},
		}))
		h.ok(p.WaitSteady(h.ctx))
		var (
			users sync.WaitGroup
			slots sync.Map
		)
		for user := range 64 {
			users.Go(func() {
				for round := range 15 {
					s, err := p.AcquireWith(h.ctx, strconv.Itoa(user), fleet.AcquireOptions{Wait: true})
					if !assert.NoError(t, err) {
						return
					}
					slot := fmt.Sprint(s.Instance, " ", s.Slot)
					_, shared := slots.LoadOrStore(slot, user)
					assert.False(t, shared, slot)
					time.Sleep(time.Duration((user+round)%3) * time.Second)
					in, _ := h.Compute.Instance(s.Instance)
					assert.Equal(t, backend.Running, in.State)
					assert.Equal(t, s, must(p.Session(h.ctx, s.ID)))
					slots.Delete(slot)
					assert.NoError(t, p.Release(h.ctx, s))
				}
			})
		}
		for desired := 60; desired >= 12; desired -= 4 {
			time.Sleep(time.Second)
			h.ok(p.SetDesired(h.ctx, desired))
		}
		users.Wait()
		h.ok(p.WaitSteady(h.ctx))
		assert.Len(t, h.alive(), 6)
	})
}
