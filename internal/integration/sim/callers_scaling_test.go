package sim_test

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/scaling"
)

func (c *caller) putScaling(spec scaling.Spec) {
	name := "the scaling of " + spec.Resource
	c.doubt(name)
	c.must("put "+name, func(ctx context.Context, p *process) error { return p.scaler.Put(ctx, spec) })
	c.know(name, "scaling/"+spec.Resource, func() bool {
		status, err := c.auditor.scaler.Get(c.sim.ctx, spec.Resource)
		return err == nil && status.Spec.Generation == spec.Generation
	})
}

func (c *caller) expectCount(promise int, name string, want int) {
	c.expect(promise, func() string {
		if got := c.counter[name].Desired(); got != want {
			return fmt.Sprintf("%s is at %d, not %d", name, got, want)
		}
		return ""
	})
}

var rampSpec = scaling.Spec{
	Resource: ramp, Min: 1, Max: 20,
	Policies: []scaling.Policy{scaling.Stepped{Steps: []scaling.Step{{Lower: scaling.At(0), Amount: 1}}, Cooldown: rampCooldown}},
	Alarms:   []scaling.Alarm{{Name: "high", Metric: pressure, Comparison: scaling.Above, Threshold: 50, OnFiring: []string{"stepped"}}},
}

func (c *caller) declareCounters() {
	c.putScaling(rampSpec)
	at, schedule := c.soon()
	c.putScaling(scaling.Spec{Resource: daytime, Min: 1, Max: 9, Schedules: []scaling.ScheduledAction{{Name: "open", Schedule: schedule, Min: scaling.At(5)}}})
	if c.inTime(at) {
		c.expectCount(5, daytime, 5)
	}
}

// operateWorkers moves the queue's depth, and edits the spec that follows it.
func (c *caller) operateWorkers() {
	spec := scaling.Spec{Resource: workers, Min: 1, Max: 20, Policies: []scaling.Policy{scaling.Tracking{
		Metric: depth, Total: true, Target: 10, OutWindow: time.Minute, InWindow: 2 * time.Minute, OutCooldown: time.Minute, InCooldown: time.Minute,
	}}}
	put := func() {
		spec.Generation++
		c.putScaling(spec)
	}
	for put(); c.idles(20, 80); {
		switch c.IntN(6) {
		case 0:
			put()
		case 1:
			c.putScaling(rampSpec) // as a host does at every start
		case 2:
			c.doubt("the scaling of " + workers)
			_ = c.call("delete the scaling of workers", func(ctx context.Context, p *process) error { return p.scaler.Delete(ctx, workers) })
		case 3:
			c.note("depth has no more samples")
			c.world.Metrics.Generate(depth, 0, nil)
		default:
			c.gauge(depth, pick(c.dice, 10.0, 30, 120))
		}
	}
	put()
	c.gauge(depth, 30)
	c.gauge(pressure, 0)
	c.expectCount(6, workers, 3)
}
