package main

import (
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/scaling"
)

// scalers has size resources, each with a tracking policy.
type scalers struct {
	*rig
	s *scaling.Scaler
}

func scalingOperations(b *bench) {
	compare(b, 10, newScalers, (*scalers).read, (*scalers).lifecycle, (*scalers).prime, (*scalers).tick)
}

func trackingSpec(resource string, least int) scaling.Spec {
	return scaling.Spec{Resource: resource, Min: least, Max: 100, Policies: []scaling.Policy{scaling.Tracking{Target: 75}}}
}

func learningSpec(resource string) scaling.Spec {
	return scaling.Spec{Resource: resource, Min: 1, Max: 100, Policies: []scaling.Policy{scaling.ServiceLevel{Served: 99.9}}}
}

func newScalers(r *rig) *scalers {
	f := &scalers{rig: r, s: must(scaling.New(scaling.Config{Store: r.store, Clock: r.Clock, Resources: r.Resources}))}
	f.managers = append(f.managers, f.s)
	for i := range r.size {
		f.add(team(i))
		check(f.s.Put(r.ctx, trackingSpec(team(i), 2)))
	}
	r.advance(time.Minute)
	return f
}

// add adds a resource that measures sessions, and has none.
func (f *scalers) add(name string) *memory.Counter {
	counter := f.Resources.Put(name, 0)
	counter.Update(func(c *backend.Capacity) { c.Sessions = true })
	return counter
}

func (f *scalers) read() {
	ctx, s, name := f.ctx, f.s, team(0)
	f.flat("Get", func() { expect(must(s.Get(ctx, name)).Min, 2) })
	f.flat("Activities", func() { expect(len(must(s.Activities(ctx, name, "")).Items) > 0, true) })
	f.flat("WaitSteady", func() { check(s.WaitSteady(ctx, name)) })
	f.flat("Put-unchanged", func() { check(s.Put(ctx, trackingSpec(name, 2))) })
	f.flat("Reconcile-idle", func() { must(s.Reconcile(ctx)) })
	f.whole("List", func() { expect(len(must(s.List(ctx))), f.size) })
}

func (f *scalers) lifecycle() {
	ctx, s, name := f.ctx, f.s, f.fresh()
	counter := f.add(name)
	spec := learningSpec(name)
	f.flat("Put-new", func() { check(s.Put(ctx, spec)); f.settle() })
	spec.Min = 50
	f.flat("Put-changed", func() { check(s.Put(ctx, spec)) })
	f.flat("Reconcile-after-Put", f.settle)
	expect(counter.Desired(), 50)
	f.flat("Delete", func() { check(s.Delete(ctx, name)); f.settle() })
	f.Resources.Remove(name)
}

func (f *scalers) prime() {
	ctx, s, name := f.ctx, f.s, f.fresh()
	f.add(name)
	check(s.Put(ctx, learningSpec(name)))
	day := slices.Repeat([]int{10}, 24*60)
	f.flat("Prime-a-day", func() { check(s.Prime(ctx, name, f.Clock.Now().Add(-24*time.Hour), day)) })
	check(s.Delete(ctx, name))
	f.Resources.Remove(name)
}

// tick times a minute, in which every resource gets a decision.
func (f *scalers) tick() {
	f.whole("minute", func() { f.advance(time.Minute) })
	expect(len(f.Calls(memory.OpCapacity)) >= f.size, true)
}
