package sim_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
)

const bootTimeout = 3 * time.Minute

func (c *caller) putGroup(spec fleet.Spec) error {
	spec.Zones, spec.BootTimeout = zones, bootTimeout
	c.doubt("the spec of " + spec.Name)
	err := c.call(fmt.Sprintf("put %s %d", spec.Name, spec.Generation), func(ctx context.Context, p *process) error {
		_, err := p.fleet.Put(ctx, spec)
		return err
	})
	if err == nil {
		c.know("the spec of "+spec.Name, "fleet/"+spec.Name, func() bool {
			status, err := c.auditor.fleet.Get(c.sim.ctx, spec.Name)
			return err == nil && status.Spec.Generation == spec.Generation
		})
	}
	return err
}

func (c *caller) knowDesired(group string, low, high int) {
	c.know("the desired capacity of "+group, "fleet/"+group, func() bool {
		status, err := c.auditor.fleet.Get(c.sim.ctx, group)
		return err == nil && low <= status.Desired && status.Desired <= high
	})
}

func (c *caller) declareGroups() {
	still := []fleet.Process{fleet.ProcessRebalance}
	specs := []fleet.Spec{{Name: jobs, Max: 100, Suspended: still}, {Name: fixed, Min: fixedSize, Max: fixedSize, Suspended: still}}
	if c.broken {
		specs = slices.Insert(specs, 0, fleet.Spec{Name: doomed, Min: 1, Max: 1})
	}
	for _, spec := range specs {
		if err := c.putGroup(spec); err != nil {
			c.fail(6, "could not put %s: %v", spec.Name, err)
		}
	}
	c.expect(6, func() string { return c.misfit(fixed, fixedSize, fixedSize) })
}

// runJobs launches instances, repeats their tokens, and gives most of them back.
func (c *caller) runJobs() {
	var (
		began = time.Now()
		held  []string
		// launched is the capacity acknowledged. The desired capacity lies from
		// low to high: giving back an instance that is dead may not lower it.
		launched, low, high int
	)
	for n := 0; c.idles(5, 40); n++ {
		c.doubt("the desired capacity of " + jobs)
		if len(held) > 0 && c.oneIn(2) || len(held) > 3 {
			m := c.machine(held[0])
			held, m.asked = held[1:], true
			_ = c.onGroup(jobs, "terminate "+m.id, func(ctx context.Context, g *fleet.Group) error {
				return g.Terminate(ctx, m.id, fleet.TerminateOptions{Shrink: true})
			})
			low--
			if !m.failed && !m.denied.ever() {
				high--
			}
		} else {
			ids := c.launch(fleet.LaunchRequest{Token: fmt.Sprint("job-", n), Capacity: 1 + c.IntN(2), Zone: pick(c.dice, zones...), AllOrNothing: c.oneIn(6)})
			held, launched, low, high = append(held, ids...), launched+len(ids), low+len(ids), high+len(ids)
		}
		c.last.from = began // The sum rests on every call.
		c.knowDesired(jobs, low, high)
	}
	if !c.stands(span{began, time.Now()}) {
		c.expect(6, func() string { return c.misfit(jobs, 0, 100) })
		return
	}
	c.expect(6, func() string { return c.misfit(jobs, low, high) })
	c.expect(1, func() string {
		for _, in := range c.world.Compute.Instances() {
			if m := c.machine(in.ID); m.group == jobs && m.asked {
				return m.id + " was given back, and still runs"
			}
		}
		// Whatever failed, was denied or was late was replaced, and a launch that fell short may have been undone.
		sound := 0
		for _, m := range c.all {
			switch {
			case m.group != jobs:
			case m.trial && m.ran && m.failed: // It took the place of a sound one, and was then replaced.
				sound--
			case m.trial:
			case m.failed && m.denied.ever(): // It may have been replaced when it vanished, and again when it failed.
				sound--
			case !m.failed && !m.denied.ever() && !c.fellShort(m.token):
				sound++
			}
		}
		if sound > launched {
			return fmt.Sprintf("%d instances were launched for jobs that were given %d", sound, launched)
		}
		return ""
	})
}

// launch makes a synchronous launch, and may repeat it, as after a lost reply.
func (c *caller) launch(req fleet.LaunchRequest) (ids []string) {
	var first span
	for i := range 1 + c.IntN(2) {
		var result fleet.LaunchResult
		if err := c.onGroup(jobs, "launch "+req.Token, func(ctx context.Context, g *fleet.Group) (err error) {
			result, err = g.Launch(ctx, req)
			return err
		}); err != nil {
			c.fail(6, "could not launch %s: %v", req.Token, err)
		}
		if len(result.Instances) > req.Capacity {
			c.fail(1, "token %s asked for %d and launched %v", req.Token, req.Capacity, result.IDs())
		}
		if i > 0 {
			if c.stands(span{first.from, c.last.to}) && !slices.Equal(ids, result.IDs()) {
				c.fail(5, "token %s gave %v and then %v", req.Token, ids, result.IDs())
			}
			break
		}
		ids, first = result.IDs(), c.last
		for _, id := range ids {
			c.machine(id).protected = c.last
		}
		c.idles(0, 10)
	}
	return ids
}

// operateWeb changes a group in every way that it can, without waiting for one
// change to finish before the next.
func (c *caller) operateWeb() {
	const desiredFact = "the desired capacity of " + web
	spec := fleet.Spec{Name: web, Max: 6, Hooks: []fleet.Hook{{Name: "drain", On: fleet.OnTerminate, Func: "drain", Timeout: time.Minute}}}
	spec.Budget = c.joinBudget()
	if c.warmPool {
		spec.WarmPool = &fleet.WarmPool{Min: 1, MaxPrepared: 1}
	} else if c.oneIn(2) {
		spec.Markets.SpotPercent, spec.ReplaceOnNotice = 50, true
	}
	put := func() error {
		spec.Generation++
		spec.Template = backend.Template{ID: "image", Version: fmt.Sprint(spec.Generation)}
		return c.putGroup(spec)
	}
	resize := func(n int) error {
		c.doubt(desiredFact)
		err := c.onGroup(web, fmt.Sprint("set the desired capacity to ", n), func(ctx context.Context, g *fleet.Group) error { return g.SetDesired(ctx, n) })
		if err == nil {
			c.knowDesired(web, n, n)
		}
		return err
	}
	_, _ = put(), resize(2)

	for c.idles(5, 30) {
		var err error
		switch c.IntN(10) {
		case 0, 1, 2:
			err = resize(c.IntN(5))
		case 3, 4:
			if err = put(); err == nil {
				refresh := fleet.Refresh{Rollback: c.oneIn(2)}
				err = c.onGroup(web, "start a refresh", func(ctx context.Context, g *fleet.Group) error { return g.StartRefresh(ctx, refresh) })
			}
		case 5:
			_ = c.onGroup(web, "cancel the refresh", func(ctx context.Context, g *fleet.Group) error { return g.CancelRefresh(ctx) })
		case 6:
			c.doubt(desiredFact, "the spec of "+web)
			c.deleteWeb(c.oneIn(2))
		default:
			c.touchAnInstance()
		}
		if errors.Is(err, fleetkit.ErrNotFound) && put() == nil {
			_ = resize(2)
		}
	}

	for (put() != nil || resize(2) != nil) && c.sleep(c.ctx, 20*time.Second) {
	}
	for _, m := range c.all {
		if m.group == web && !m.foreign && (!m.condemned || !c.restored.IsZero() && !c.down(m)) { // A restore can undo a removal.
			c.protect(m, false)
		}
	}
	c.expect(6, func() string { return c.misfit(web, 2, 2) })
}

func (c *caller) deleteWeb(force bool) {
	for _, m := range c.all {
		if m.group == web && force {
			m.protected = span{}
		}
	}
	_ = c.call(fmt.Sprint("delete web, force ", force), func(ctx context.Context, p *process) error {
		return p.fleet.Delete(ctx, web, fleet.DeleteOptions{Force: force})
	})
}

func (c *caller) touchAnInstance() {
	running := slices.DeleteFunc(c.world.Compute.Instances(backend.Running), func(in backend.Instance) bool { return in.Tags[fleet.TagGroup] != web })
	if len(running) == 0 {
		return
	}
	m := c.machine(pick(c.dice, running...).ID)
	if !c.oneIn(4) {
		c.protect(m, !c.oneIn(4))
		return
	}
	m.asked = true
	_ = c.onGroup(web, "terminate "+m.id, func(ctx context.Context, g *fleet.Group) error {
		return g.Terminate(ctx, m.id, fleet.TerminateOptions{})
	})
}

func (c *caller) protect(m *machine, on bool) {
	m.protected = span{}
	if !on {
		_ = c.onGroup(web, "unprotect "+m.id, func(ctx context.Context, g *fleet.Group) error { return g.Unprotect(ctx, m.id) })
	} else if c.onGroup(web, "protect "+m.id, func(ctx context.Context, g *fleet.Group) error {
		if in, err := g.Instance(ctx, m.id); err != nil || in.Warm { // It is about to be stopped, and serves nobody.
			return cmp.Or(err, fleetkit.ErrConflict)
		}
		return g.Protect(ctx, m.id)
	}) == nil {
		m.protected = c.last
	}
}
