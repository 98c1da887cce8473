package sim_test

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

var servers = target.Tag("role", "server")

func (p *process) managerOf(name string) *association.Manager {
	if name == setup {
		return p.setup
	}
	return p.rollouts
}

func (c *caller) newEdition(name string, concurrency, maxErrors int) *edition {
	e := &edition{name: name, version: fmt.Sprint(name, "-", len(c.editions)), concurrency: concurrency, maxErrors: maxErrors, rounds: 1}
	c.editions[e.version] = e
	return e
}

func (c *caller) putAssociation(e *edition, on target.Selector, schedule string) error {
	spec := association.Spec{
		Name: e.name, Document: backend.Document{Name: e.name, Version: e.version}, Target: on, Timeout: commandTimeout,
		Schedule: schedule, OnlyOnSchedule: schedule != "", Ramp: c.oneIn(4),
		MaxConcurrency: ratecontrol.Count(e.concurrency), MaxErrors: ratecontrol.Count(e.maxErrors),
	}
	if e.steps != nil {
		e.addSteps(&spec)
	}
	if e.canary {
		spec.WaveTag, spec.Waves = "ring", []association.Wave{{Value: "canary", Bake: c.seconds(0, 5)}, {Size: ratecontrol.Count(2)}}
	}
	c.doubt("the spec of " + e.name)
	err := c.call("put "+e.version, func(ctx context.Context, p *process) error { return p.managerOf(e.name).Put(ctx, spec) })
	if err == nil {
		c.know("the spec of "+e.name, "association/"+e.name, func() bool {
			status, err := c.auditor.managerOf(e.name).Get(c.sim.ctx, e.name)
			return err == nil && versionOf(status.Spec) == e.version
		})
	}
	return err
}

// soon returns a time in mid-storm, and a schedule that fires then.
func (c *caller) soon() (time.Time, string) {
	at := time.Now().Add(c.storm / 2)
	return at, at.UTC().Format("at(2006-01-02T15:04:05)")
}

// inTime reports whether the last call was answered before at, by every clock.
func (c *caller) inTime(at time.Time) bool { return c.last.to.Before(at.Add(-5 * time.Second)) }

func (c *caller) declareNightly() {
	at, schedule := c.soon()
	if c.putAssociation(c.newEdition(nightly, 3, 100), servers, schedule) != nil || !c.inTime(at) {
		return
	}
	c.expect(5, func() string {
		e, err := c.auditor.rollouts.Execution(c.sim.ctx, nightly, association.Latest)
		if err != nil || e.Trigger != association.TriggerSchedule || e.State == association.ExecutionSkipped {
			return fmt.Sprintf("the scheduled run was missed: %+v, %v", e, err)
		}
		return ""
	})
}

// operatePatch edits, starts, retries, cancels and deletes an association as it runs.
// Its last version must then reach every node.
func (c *caller) operatePatch() {
	var all []*edition
	put := func(bad bool, maxErrors int) error {
		e := c.newEdition(patch, 1+c.IntN(3), maxErrors)
		e.bad, e.exitCode, e.canary, all = bad, 1, c.oneIn(2), append(all, e)
		if c.allSteps || c.oneIn(2) {
			e.steps, e.exitCode = c.chooseSteps(), pick(c.dice, 1, 1, association.ExitReboot)
		}
		c.endHold()
		return c.putAssociation(e, servers, "")
	}
	_ = put(false, 1)
	for c.idles(10, 60) {
		if len(c.guests) == 0 && c.oneIn(3) {
			c.addGuest()
		}
		switch c.IntN(8) {
		case 0, 1:
			how := pick(c.dice, "start", "start", "retry")
			c.endHold()
			_ = c.call(how+" patch", func(ctx context.Context, p *process) (err error) {
				// Each try may start an execution, of any version that a restore brought back.
				for i, e := range all {
					if i == len(all)-1 || !c.stands(c.facts["the spec of "+patch].span) {
						e.rounds++
					}
				}
				if how == "start" {
					_, err = p.rollouts.Start(ctx, patch)
				} else {
					_, err = p.rollouts.Retry(ctx, patch)
				}
				return err
			})
		case 2:
			c.cancelPatch()
		case 3:
			c.doubt("the spec of " + patch)
			_ = c.call("delete patch", func(ctx context.Context, p *process) error { return p.rollouts.Delete(ctx, patch) })
		default:
			_ = put(c.oneIn(3), c.IntN(2))
		}
	}

	for put(false, 0) != nil && c.sleep(c.ctx, 20*time.Second) {
	}
	last := all[len(all)-1]
	c.expect(5, c.untrueSteps)
	c.expect(5, c.leftDrained)
	c.expect(6, func() string {
		for i := range nodeCount {
			if id := fmt.Sprint("n", i); !c.succeeded(last.version, id) {
				result, err := c.auditor.rollouts.LastResult(c.sim.ctx, patch, id)
				return fmt.Sprintf("%s has not run on %s, whose last result is %+v, %v", last.version, id, result, err)
			}
		}
		return ""
	})
}

// cancelPatch cancels the latest execution, and then has a node join.
func (c *caller) cancelPatch() {
	if c.call("cancel patch", func(ctx context.Context, p *process) error { return p.rollouts.Cancel(ctx, patch, association.Latest) }) != nil {
		return
	}
	status, err := c.auditor.rollouts.Get(c.sim.ctx, patch)
	// It may have come too late, or have been for an execution queued behind another.
	if err != nil || status.Latest == nil || status.Latest.State == association.ExecutionSucceeded || status.Running != nil && status.Running.Stop == "" {
		return
	}
	h := &hold{call: c.last, first: len(c.world.Executor.Runs()), admitted: status.Stuck}
	for _, id := range c.serverIDs() {
		if result, _ := c.auditor.rollouts.LastResult(c.sim.ctx, patch, id); result.State == association.NodeRunning {
			h.admitted = append(h.admitted, id)
		}
	}
	c.endHold()
	c.holds = append(c.holds, h)
	c.addGuest()
}

// endHold precedes a call that may start an execution.
func (c *caller) endHold() {
	if n := len(c.holds); n > 0 && !c.holds[n-1].ended {
		c.holds[n-1].ended, c.holds[n-1].last = true, len(c.world.Executor.Runs())
	}
}

// serverIDs lists every node that the patch may have targeted.
func (s *sim) serverIDs() (ids []string) {
	for i := range nodeCount {
		ids = append(ids, fmt.Sprint("n", i))
	}
	for i := range len(s.guests) + len(s.terminated) {
		ids = append(ids, fmt.Sprint("guest", i))
	}
	return ids
}
