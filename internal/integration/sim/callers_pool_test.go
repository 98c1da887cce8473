package sim_test

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/target"
)

const (
	slots      = 2
	sessionTTL = 40 * time.Second
)

func (c *caller) putSetup() {
	_ = c.putAssociation(c.newEdition(setup, 2, 100), target.Tag(fleet.TagGroup, pool), "")
}

// declarePool declares a pool that is scaled on its demand, and whose
// instances are configured before they serve.
func (c *caller) declarePool() {
	c.putSetup()
	spec := fleet.PoolSpec{
		Spec: fleet.Spec{
			Name: pool, Min: slots, Max: 6 * slots, Desired: 2 * slots, Zones: zones, BootTimeout: bootTimeout, Budget: c.joinBudget(),
			Hooks: []fleet.Hook{{Name: "configure", Func: "configure", Args: []string{setup}, Timeout: 10 * time.Minute}},
		},
		Sessions: fleet.Sessions{SessionsPerInstance: slots, ReplaceAfter: pick(c.dice, 0, 0, 3)},
	}
	c.must("put the pool", func(ctx context.Context, p *process) error {
		_, err := p.fleet.PutPool(ctx, spec)
		return err
	})
	c.putScaling(scaling.Spec{Resource: pool, Min: slots, Max: 6 * slots, Policies: []scaling.Policy{scaling.Buffer{Spare: pick(c.dice, 0, slots)}}})
}

func (c *caller) editSetup() {
	for n := 0; c.idles(30, 100); n++ {
		if c.oneIn(2) {
			c.putSetup()
		} else {
			c.steerPool(n)
		}
	}
	if !c.restored.IsZero() { // That brought back sessions which nobody holds.
		c.sleep(c.ctx, 2*time.Minute)
		_ = c.onPool("release what is left", func(ctx context.Context, p *fleet.Pool) error {
			sessions, err := p.Sessions(ctx)
			for i := 0; err == nil && i < len(sessions); i++ {
				delete(c.sessions, sessions[i].ID)
				err = p.Release(ctx, sessions[i])
			}
			return err
		})
	}
	c.expect(6, func() string { return c.misfit(pool, 1, 1) })
}

// steerPool does one of the things that end by themselves, or withdraws a wait.
func (c *caller) steerPool(n int) {
	choice, size := c.IntN(3), 1+c.IntN(3)
	_ = c.onPool(fmt.Sprint("steer, way ", choice), func(ctx context.Context, p *fleet.Pool) error {
		switch choice {
		case 0:
			return p.Expect(ctx, fleet.Expectation{Name: fmt.Sprint(n), Sessions: size, For: time.Minute})
		case 1:
			return p.OverrideBounds(ctx, fleet.Override{Min: size * slots, Max: 3 * slots, Until: time.Now().Add(2 * time.Minute)})
		}
		line, err := p.Line(ctx, "")
		if err != nil || len(line.Items) == 0 {
			return err
		}
		return p.WithdrawWait(ctx, line.Items[0].ID)
	})
}

func (c *caller) onPool(what string, try func(context.Context, *fleet.Pool) error) error {
	return c.call(what, func(ctx context.Context, p *process) error {
		handle, err := p.fleet.Pool(ctx, pool)
		if err != nil {
			return err
		}
		return try(ctx, handle)
	})
}

// useSessions takes one session after another.
func (c *caller) useSessions() {
	for n := 0; c.idles(5, 30); n++ {
		h := &holding{ttl: pick(c.dice, 0, sessionTTL)}
		priority, before := c.IntN(3), c.disruptions
		id, wait := fmt.Sprint(c.name, "-", n), c.oneIn(3)
		if c.onPool("acquire "+id, func(ctx context.Context, p *fleet.Pool) (err error) {
			h.Session, err = p.AcquireWith(ctx, id, fleet.AcquireOptions{TTL: h.ttl, Wait: wait, Priority: priority})
			return err
		}) != nil {
			continue
		}
		h.span, h.fresh, h.disruptions = c.last, c.last.from, before
		c.checkSlotIsFree(h)
		c.sessions[id] = h
		c.note("%s is on %s", id, h.Instance)
		if !c.succeeded(setup, h.Instance) && !c.machine(h.Instance).attached {
			c.fail(5, "Apply acknowledged %s, where no command has succeeded", h.Instance)
		}
		c.hold(h)
	}
}

// hold renews a session for a while, and then ends it or leaves it to expire.
func (c *caller) hold(h *holding) {
	for range pick(c.dice, 1+c.IntN(8), 1+c.IntN(8), 30) {
		if !c.idles(8, 16) {
			break
		}
		if h.ttl == 0 {
			continue
		}
		var (
			tried  time.Time
			before int
		)
		if c.onPool("renew "+h.ID, func(ctx context.Context, p *fleet.Pool) error {
			tried, before = time.Now(), c.disruptions
			_, err := p.Renew(ctx, h.Session)
			return err
		}) != nil {
			break // It is lost or has expired. A release settles which.
		}
		h.disruptions = before
		if tried.After(h.fresh) {
			h.fresh = tried
		}
	}
	if h.ttl > 0 && c.oneIn(3) {
		return
	}
	delete(c.sessions, h.ID)
	end := pick(c.dice, (*fleet.Pool).Release, (*fleet.Pool).Release, (*fleet.Pool).Discard)
	_ = c.onPool("end "+h.ID, func(ctx context.Context, p *fleet.Pool) error { return end(p, ctx, h.Session) })
}
