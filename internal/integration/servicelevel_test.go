package integration_test

import (
	"errors"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/scaling"
)

// A live scaler, given no hint and no history, holds its goal on a real pool.
// Users arrive at random and retry when refused, boots take 4 to 10 minutes,
// and the scaler is replaced each day by one that has only the store.
func TestServiceLevelHoldsItsGoalOnALivePool(t *testing.T) {
	testenv.Long(t)
	days, cases := 3, []struct {
		name     string
		served   float64
		sessions fleet.Sessions
	}{
		{"instances are reused", 99.9, fleet.Sessions{}},
		{"instances end with their session", 99.9, fleet.Sessions{ReplaceAfter: 1}},
		{"instances are shared", 99, fleet.Sessions{SessionsPerInstance: 4}},
	}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		days, cases = 2, cases[2:]
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				office := newLevelOffice(t, c.sessions)
				for day := range days {
					if day == 1 {
						office.wanted, office.served, office.paid = 0, 0, 0 // the first day is for learning
					}
					office.day(t, scaling.ServiceLevel{Served: c.served})
				}
				unserved, waste := 100*(1-office.served/office.wanted), 100*(office.paid-office.served)/office.wanted
				t.Logf("unserved %.3f%%, waste %.0f%%, %d launches a day; last decision: %s",
					unserved, waste, office.world.Compute.Launched()/days, office.reason)
				assert.Less(t, unserved, 1.5*(100-c.served))
				assert.Less(t, waste, 50.0, "holding the peak all day would waste over 100%")
				assert.Regexp(t, `a boot of ([6-9]|10) min \(measured\)`, office.reason)
				assert.Equal(t, c.sessions.ReplaceAfter > 0, strings.Contains(office.reason, "for replacements"))
			})
		})
	}
}

// levelOffice is a pool and its users. Each user wants a session for a random
// time, and asks at every step until one is granted or that time is up.
type levelOffice struct {
	world  *memory.World
	groups *fleet.Manager
	pool   *fleet.Pool
	slots  int
	random *rand.Rand
	users  []*levelUser
	next   int
	// These sum sessions over the steps.
	wanted, served, paid float64
	reason               string
}

type levelUser struct {
	id      string
	leaves  time.Time
	session *fleet.Session
}

func newLevelOffice(t *testing.T, sessions fleet.Sessions) *levelOffice {
	t.Helper()
	boots := rand.New(rand.NewPCG(3, 4))
	world := memory.New(memory.Config{Clock: clock.New(), BootTimeFunc: func(backend.Instance) time.Duration {
		return 4*time.Minute + time.Duration(boots.Int64N(int64(6*time.Minute)))
	}})
	groups, err := fleet.New(fleet.Config{
		Compute: world.Compute, Store: world.Store, Clock: world.Clock, PollInterval: time.Minute, Seed: 1,
	})
	require.NoError(t, err)
	pool, err := groups.PutPool(t.Context(), fleet.PoolSpec{
		Spec:     fleet.Spec{Name: "desktops", Max: 400, Zones: []string{"a"}, Types: []fleet.InstanceType{{Name: "small"}}},
		Sessions: sessions,
	})
	require.NoError(t, err)
	return &levelOffice{
		world: world, groups: groups, pool: pool,
		slots: max(1, sessions.SessionsPerInstance), random: rand.New(rand.NewPCG(1, 2)),
	}
}

// day runs a new scaler for a day.
func (o *levelOffice) day(t *testing.T, policy scaling.Policy) {
	t.Helper()
	const (
		step = 30 * time.Second
		stay = time.Hour
	)
	ctx := t.Context()
	scaler, err := scaling.New(scaling.Config{Resources: o.groups, Store: o.world.Store, Clock: o.world.Clock, Seed: 1})
	require.NoError(t, err)
	require.NoError(t, scaler.Put(ctx, scaling.Spec{Resource: "desktops", Min: 1, Max: 400, Policies: []scaling.Policy{policy}}))

	for elapsed := time.Duration(0); elapsed < 24*time.Hour; elapsed += step {
		require.NoError(t, o.world.Advance(ctx, step, o.groups, scaler))
		// Arrivals are Poisson, and would sustain 10 sessions by night and 70 by day.
		level := 10 + 60*max(0, min(1, elapsed.Hours()-8, (19-elapsed.Hours())/2))
		for wait := o.random.ExpFloat64(); wait < level*float64(step)/float64(stay); wait += o.random.ExpFloat64() {
			o.next++
			leaves := time.Now().Add(time.Duration(o.random.ExpFloat64() * float64(stay)))
			o.users = append(o.users, &levelUser{id: strconv.Itoa(o.next), leaves: leaves})
		}
		o.serve(t)
	}
	status, err := scaler.Get(ctx, "desktops")
	require.NoError(t, err)
	o.reason = status.Latest.Reason
}

func (o *levelOffice) serve(t *testing.T) {
	t.Helper()
	o.users = slices.DeleteFunc(o.users, func(u *levelUser) bool {
		gone := time.Now().After(u.leaves)
		if gone && u.session != nil {
			require.NoError(t, o.pool.Release(t.Context(), *u.session))
		}
		return gone
	})
	for _, u := range o.users {
		o.wanted++
		if u.session == nil {
			session, err := o.pool.Acquire(t.Context(), u.id)
			if errors.Is(err, backend.ErrNoCapacity) {
				continue
			}
			require.NoError(t, err)
			u.session = &session
		}
		o.served++
	}
	o.paid += float64(o.slots * len(o.world.Compute.Instances()))
}
