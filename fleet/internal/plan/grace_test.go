package plan

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGraceIsBoundedHoweverOftenTheOwnerRestarts(t *testing.T) {
	const limit = 10 * time.Minute
	timers := map[string]func(*testing.T) (r *rig, pending func() bool){
		"a session": func(t *testing.T) (*rig, func() bool) {
			r := newRig(t, poolRules(1, 1))
			r.acquire("s", limit)
			return r, func() bool { return r.InUse > 0 }
		},
		"a hook": func(t *testing.T) (*rig, func() bool) {
			rules := groupRules(1, 1)
			rules.Hooks = []Hook{{Name: "h", Timeout: limit, ContinueOnTimeout: true}}
			r := newRig(t, rules)
			return r, func() bool { return r.Serving == 0 }
		},
		"a boot": func(t *testing.T) (*rig, func() bool) {
			rules := groupRules(0, 1)
			rules.BootTimeout = limit
			r := newRig(t, rules)
			r.bootTime = 99 * time.Hour
			r.must(func(s *Step) error { return s.SetDesired(1) })
			r.settle()
			return r, func() bool { return r.Member("i-001") != nil }
		},
		"a warm-up": func(t *testing.T) (*rig, func() bool) {
			rules := groupRules(0, 1)
			rules.Warmup = limit
			r := newRig(t, rules)
			r.must(func(s *Step) error { return s.SetDesired(1) })
			r.pass(time.Minute)
			return r, func() bool { return r.Warming > 0 }
		},
	}
	for name, start := range timers {
		for _, every := range []time.Duration{10 * time.Second, time.Minute, 4 * time.Minute, 9 * time.Minute} {
			t.Run(fmt.Sprint(name, " every ", every), func(t *testing.T) {
				r, pending := start(t)
				began := r.now
				var lasted time.Duration
				for pending() && lasted < 10*limit {
					r.pass(every, func() {
						if pending() {
							lasted = r.now.Sub(began)
						}
					})
					r.restart(0)
				}
				assert.GreaterOrEqual(t, lasted, limit)
				assert.LessOrEqual(t, lasted, 2*limit+maxExtensions*(time.Minute+recoverySpan))
			})
		}
	}
}

func TestADeadlineInsideAnOutageGetsAWholePeriodAFewTimes(t *testing.T) {
	r := newRig(t, poolRules(1, 1))
	session := r.acquire("s", time.Minute)
	outlast := func() {
		for range maxExtensions {
			for _, down := range []time.Duration{time.Hour, 3 * time.Second, 7 * time.Second} { // One outage, seen to end three times.
				r.restart(down)
			}
			r.pass(55 * time.Second)
			require.Equal(t, 1, r.InUse)
		}
	}
	outlast()
	r.must(func(s *Step) error { _, err := s.Renew(session.ID, session.Generation); return err })
	outlast()
	r.restart(time.Hour)
	assert.Zero(t, r.InUse)
}

func TestManyRestartsLeaveGraceForALaterOutage(t *testing.T) {
	r := newRig(t, poolRules(1, 1))
	r.acquire("s", time.Hour)
	for range 3 * maxDisturbances {
		r.restart(time.Minute)
	}
	r.restart(5 * time.Hour)
	r.pass(59 * time.Minute)
	assert.Equal(t, 1, r.InUse)
	r.pass(time.Minute)
	assert.Zero(t, r.InUse)
}

func TestRestartsDoNotKeepARecordForEver(t *testing.T) {
	r := newRig(t, groupRules(0, 1))
	r.must(func(s *Step) error { return s.SetDesired(1) })
	r.pass(time.Minute)
	r.must(func(s *Step) error { return s.Detach(Detachment{ID: "i-001", Shrink: true}) })
	r.restart(detachedRetention + time.Hour)
	assert.NotEmpty(t, r.members, "there has been no time to look for it")
	for range 8 {
		r.pass(20 * time.Minute)
		r.restart(0)
	}
	assert.Empty(t, r.members)
}

func TestARestartOfAGroupWithoutDeadlinesWritesNothing(t *testing.T) {
	r := newRig(t, poolRules(2, 2))
	r.acquire("s", 0)
	r.restart(time.Hour)
	assert.Empty(t, r.stored["disturbances"])
}
