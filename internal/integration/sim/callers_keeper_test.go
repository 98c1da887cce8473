package sim_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
)

// keepMachines takes the pool's instances out of service, and brings it others.
// A restore would undo that behind the caller's back, so it sits those plans out.
func (c *caller) keepMachines() {
	for n := 0; c.idles(30, 90) && !slices.Contains(c.faults, "restore"); n++ {
		running := slices.DeleteFunc(c.world.Compute.Instances(backend.Running), func(in backend.Instance) bool {
			return c.machine(in.ID).group != pool || c.machine(in.ID).foreign
		})
		switch choice := c.IntN(4); {
		case choice == 0 || len(running) == 0:
			c.attach(fmt.Sprint("outsider-", n))
		case choice == 1:
			c.detach(c.machine(pick(c.dice, running...).ID))
		default:
			c.standBy(c.machine(pick(c.dice, running...).ID))
		}
	}
}

// outlastLateCommits waits until a try whose answer was lost cannot land any more.
func (c *caller) outlastLateCommits() { c.sleep(c.ctx, 10*time.Second) }

func (c *caller) standBy(m *machine) {
	if c.onPool("stand "+m.id+" by", func(ctx context.Context, p *fleet.Pool) error { return p.EnterStandby(ctx, "a look", m.id) }) == nil {
		m.standby = c.last
		c.idles(30, 120)
	}
	c.outlastLateCommits()
	m.standby = span{}
	for done := false; !done && c.ctx.Err() == nil; c.outlastLateCommits() {
		_ = c.onPool("return "+m.id, func(ctx context.Context, p *fleet.Pool) error { return p.ExitStandby(ctx, m.id) })
		state := c.recordOf(m).State // One that is lost has none, and may come back to standby.
		done = state != "" && state != fleet.Standby || m.leaving || c.down(m) || m.foreign
	}
}

// attach gives the pool a machine that somebody else launched, with its session.
func (c *caller) attach(name string) {
	result, err := c.world.Compute.Launch(c.ctx, backend.LaunchRequest{
		Token: name, Zone: "b", Market: backend.OnDemand, Types: []backend.TypeChoice{{Weight: 1}}, Capacity: 1,
	})
	if err != nil || len(result.Instances) == 0 {
		return // The provider's faults strike here too.
	}
	m := c.machine(result.Instances[0].ID)
	c.sleep(c.ctx, bootTime+c.staleness)
	m.group, m.foreign, m.attached = pool, false, true
	err = c.onPool("attach "+m.id, func(ctx context.Context, p *fleet.Pool) error {
		_, err := p.Attach(ctx, m.id, fleet.AttachOptions{Sessions: []string{name}, TTL: sessionTTL, KeepDesired: true})
		return err
	})
	if err != nil {
		c.outlastLateCommits()
		c.world.Compute.Kill(m.id) // It may have been attached all the same.
		return
	}
	handle, err := c.auditor.fleet.Pool(c.sim.ctx, pool)
	require.NoError(c.t, err)
	h := &holding{span: c.last, ttl: sessionTTL, fresh: c.last.from}
	if h.Session, err = handle.Session(c.sim.ctx, name); err == nil {
		c.sessions[name] = h
		c.hold(h)
	} else if !h.lapsed() && !c.down(m) && !m.denied.holds(evidenceLife) {
		c.fail(5, "%s was attached without its session", m.id)
	}
}

// detach takes an idle machine from the pool, and uses it for a while.
func (c *caller) detach(m *machine) {
	if c.onPool("detach "+m.id, func(ctx context.Context, p *fleet.Pool) error { return p.Detach(ctx, m.id, fleet.DetachOptions{}) }) == nil {
		m.foreign = true
		c.idles(30, 120)
		c.world.Compute.Kill(m.id)
	}
}
