package sim_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
)

// callers is the state of the host's own code.
type callers struct {
	callerLife  context.Context
	stopCallers context.CancelFunc
	// busy counts the callers that have not finished, and undeclared those that
	// have yet to declare what they need.
	busy, undeclared int
	// goals say what the world must come to, once their callers have finished.
	goals []goal
}

// caller is one goroutine of the host. It has dice of its own, so that what it
// wants does not depend on what befalls the others.
type caller struct {
	*sim
	dice
	ctx  context.Context
	name string
	// last is the span of its last call.
	last span
}

func (s *sim) startCallers() {
	s.callerLife, s.stopCallers = context.WithCancel(context.Background())
	for i, script := range []struct {
		name         string
		declare, act func(*caller)
	}{
		{"pool's operator", (*caller).declarePool, (*caller).editSetup},
		{"user1", nil, (*caller).useSessions},
		{"user2", nil, (*caller).useSessions},
		{"user3", nil, (*caller).useSessions},
		{"job runner", (*caller).declareGroups, (*caller).runJobs},
		{"web's operator", nil, (*caller).operateWeb},
		{"patcher", (*caller).declareNightly, (*caller).operatePatch},
		{"scaler's operator", (*caller).declareCounters, (*caller).operateWorkers},
		{"keeper", nil, (*caller).keepMachines},
	} {
		s.busy, s.undeclared = s.busy+1, s.undeclared+1
		s.world.Go(s.ctx, func(ctx context.Context) {
			c := &caller{sim: s, dice: dice{rand.New(rand.NewPCG(s.seed, uint64(2+i)))}, ctx: within(s.callerLife, ctx), name: script.name}
			if script.declare != nil {
				script.declare(c)
			}
			s.undeclared--
			script.act(c)
			s.busy--
		})
	}
}

// idles waits from low to high seconds, and reports whether the storm goes on.
func (c *caller) idles(low, high int) bool {
	d := c.seconds(low, high) / c.haste
	if c.besieged {
		d *= siegeSlowness
	}
	return c.sleep(c.ctx, d) && c.stormy
}

// call repeats a call, on any replica, until it has a definite answer. One that
// a process gave as it crashed never arrives.
func (c *caller) call(what string, try func(context.Context, *process) error) error {
	for c.last = (span{from: time.Now()}); c.ctx.Err() == nil; c.sleep(c.ctx, 2*time.Second) {
		p := pick(c.sim.dice, c.hosts...).process
		if p == nil || p.resumed != nil || p.work.Err() != nil {
			continue
		}
		err := try(within(p.work, c.ctx), p)
		c.note("%s asks %s to %s: %v", c.name, p.name, what, err)
		if err != nil && strings.Contains(err.Error(), "panic") {
			c.fail(6, "%v", err)
		}
		if !p.dead() && definite(err) {
			c.last.to = time.Now()
			return err
		}
	}
	return c.ctx.Err()
}

// must is call for one that has no reason to be refused.
func (c *caller) must(what string, try func(context.Context, *process) error) {
	if err := c.call(what, try); err != nil && c.ctx.Err() == nil {
		c.fail(6, "%s could not %s: %v", c.name, what, err)
	}
}

func definite(err error) bool {
	if launch, ok := errors.AsType[*fleet.LaunchError](err); ok {
		return !slices.Contains([]fleet.LaunchCode{fleet.CodeInProgress, fleet.CodeContention, fleet.CodeOutcomeUnknown}, launch.Code)
	}
	refusals := []error{fleetkit.ErrNotFound, fleetkit.ErrConflict, fleetkit.ErrInvalid, fleet.ErrBusy, fleet.ErrWithdrawn, backend.ErrNoCapacity}
	return err == nil || slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// onGroup is call for a method of a group.
func (c *caller) onGroup(name, what string, try func(context.Context, *fleet.Group) error) error {
	return c.call(fmt.Sprintf("%s in %s", what, name), func(ctx context.Context, p *process) error {
		g, err := p.fleet.Group(ctx, name)
		if err != nil {
			return err
		}
		return try(ctx, g)
	})
}

// know enters in the ledger what the last call acknowledged.
func (c *caller) know(name, partition string, holds func() bool) {
	c.facts[name] = fact{span: c.last, holds: holds, partition: partition, checked: -1}
}

// doubt strikes out what the next call may change.
func (c *caller) doubt(names ...string) {
	for _, name := range names {
		delete(c.facts, name)
	}
}

// expect adds a goal. Its function says what is amiss, if anything.
func (c *caller) expect(promise int, amiss func() string) {
	c.goals = append(c.goals, goal{promise, amiss})
}
