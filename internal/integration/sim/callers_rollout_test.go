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
	c.doubt("the spec of " + e.name)
	err := c.call("put "+e.version, func(ctx context.Context, p *process) error { return p.managerOf(e.name).Put(ctx, spec) })
	if err == nil {
		c.know("the spec of "+e.name, "association/"+e.name, func() bool {
			status, err := c.auditor.managerOf(e.name).Get(c.sim.ctx, e.name)
			return err == nil && status.Spec.Document.Version == e.version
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

// operatePatch edits, starts, cancels and deletes an association as it runs.
// Its last version must then reach every node.
func (c *caller) operatePatch() {
	var all []*edition
	put := func(bad bool, maxErrors int) error {
		e := c.newEdition(patch, 1+c.IntN(3), maxErrors)
		e.bad, all = bad, append(all, e)
		return c.putAssociation(e, servers, "")
	}
	_ = put(false, 1)
	for c.idles(10, 60) {
		switch c.IntN(8) {
		case 0, 1:
			_ = c.call("start patch", func(ctx context.Context, p *process) error {
				// Each try may start an execution, of any version that a restore brought back.
				for i, e := range all {
					if i == len(all)-1 || !c.stands(c.facts["the spec of "+patch].span) {
						e.rounds++
					}
				}
				_, err := p.rollouts.Start(ctx, patch)
				return err
			})
		case 2:
			_ = c.call("cancel patch", func(ctx context.Context, p *process) error { return p.rollouts.Cancel(ctx, patch, association.Latest) })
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
