//go:build unix

package integration_test

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

func (c *cluster) kill() {
	victims := c.victims()
	c.takeOver("a kill", victims, func() {
		c.signal(syscall.SIGKILL, victims...)
		for _, i := range victims {
			require.EqualError(c.t, c.replicas[i].Load().Wait(), "signal: killed")
		}
		c.start(victims...)
	})
}

// pause wakes its victims only once their work has been taken from them.
func (c *cluster) pause() {
	victims := c.victims()
	c.takeOver("a pause", victims, func() { c.signal(syscall.SIGSTOP, victims...) })
	c.witness.allowed.Add(3 * rolloutCap)
	time.Sleep(rand.N(time.Second))
	c.signal(syscall.SIGCONT, victims...)
}

func (c *cluster) shutDown() {
	victims := c.victims()[:1]
	c.takeOver("a clean shutdown", victims, func() { c.stop(victims[0]) })
	c.start(victims...)
}

func (c *cluster) crashDatabase() {
	require.NoError(c.t, c.database.Crash(c.t.Context()))
	c.witness.allowed.Add(3 * rolloutCap)
	time.Sleep(time.Second + rand.N(2*time.Second))
	require.NoError(c.t, c.database.Start(c.t.Context()))
	began, before := time.Now(), c.witness.started.Load()
	c.await("the rollout to go on", func() bool { return c.witness.started.Load() > before })
	c.t.Logf("%s resumed %.1f s after the database came back", rolloutWork, time.Since(began).Seconds())
}

// victims returns two places: that of the rollout's owner, and that of the
// pool's or, if that is the same, another at random.
func (c *cluster) victims() []int {
	places := slices.Concat(c.placeOf(rolloutWork), c.placeOf(poolWork))
	for _, i := range rand.Perm(len(c.replicas)) {
		if !slices.Contains(places, i) {
			places = append(places, i)
		}
	}
	return slices.Compact(places)[:2]
}

// placeOf returns the place of the replica that last did some work, if it lives.
func (c *cluster) placeOf(work string) []int {
	for i := range c.replicas {
		if c.replicas[i].Load().Process.Pid == c.witness.owner(work) {
			return []int{i}
		}
	}
	return nil
}

// takeOver calls strike, waits until other processes do the victims' work, and
// logs how long that took. An idle pool may have changed hands unseen, which
// shows as a very short time.
func (c *cluster) takeOver(fault string, victims []int, strike func()) {
	orphaned := map[string]int{}
	for _, work := range []string{rolloutWork, poolWork} {
		for _, i := range victims {
			if pid := c.replicas[i].Load().Process.Pid; pid == c.witness.owner(work) {
				orphaned[work] = pid
			}
		}
	}
	began := time.Now()
	strike()
	c.await("a takeover after "+fault, func() bool {
		for work, pid := range orphaned {
			if c.witness.owner(work) != pid {
				c.t.Logf("%s resumed %.1f s after %s", work, time.Since(began).Seconds(), fault)
				delete(orphaned, work)
			}
		}
		return len(orphaned) == 0
	})
}
