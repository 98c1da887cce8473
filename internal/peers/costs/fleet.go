package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
)

const pollInterval = 15 * time.Second // the default

// pools has one pool of size instances in three zones, half of them in use.
type pools struct {
	*rig
	m    *fleet.Manager
	spec fleet.PoolSpec
	pool *fleet.Pool
}

func fleetOperations(b *bench) {
	compare(b, 500, newPools,
		(*pools).read, (*pools).readAll, (*pools).sessions, (*pools).launch, (*pools).resize, (*pools).replace,
		(*pools).edit, (*pools).lifecycle, (*pools).refresh, (*pools).afterRefresh, (*pools).poll, (*pools).restart)
}

func poolSpec(name string, size int) fleet.PoolSpec {
	return fleet.PoolSpec{Spec: fleet.Spec{Name: name, Desired: size, Max: 2 * size, Zones: []string{"a", "b", "c"}}}
}

func newPools(r *rig) *pools {
	f := &pools{rig: r, spec: poolSpec("desktops", r.size)}
	f.m = f.open()
	f.managers = append(f.managers, f.m)
	f.pool = must(f.m.PutPool(r.ctx, f.spec))
	f.converge()
	var users errgroup.Group
	users.SetLimit(500)
	for i := range r.size / 2 {
		users.Go(func() error {
			_, err := f.pool.Acquire(r.ctx, fmt.Sprint("user-", i))
			return err
		})
	}
	check(users.Wait())
	r.settle()
	return f
}

func (f *pools) open() *fleet.Manager {
	return must(fleet.New(fleet.Config{Store: f.store, Clock: f.Clock, Compute: f.Compute}))
}

// converge lets time pass until the pool is steady.
func (f *pools) converge() {
	f.settle()
	for waited := 0; !must(f.pool.Status(f.ctx)).Steady; waited++ {
		expect(waited < 600, true)
		f.advance(time.Second)
	}
}

func (f *pools) read() {
	ctx, m, p, name := f.ctx, f.m, f.pool, f.spec.Name
	var session fleet.Session
	f.flat("Get", func() { expect(must(m.Get(ctx, name)).Ready, f.size) })
	f.flat("Status", func() { expect(must(p.Status(ctx)).Pool.InUse, f.size/2) })
	f.flat("Capacity", func() { expect(must(p.Capacity(ctx)).Desired, f.size) })
	f.flat("List", func() { expect(len(must(m.List(ctx))), 1) })
	f.flat("Group", func() { expect(must(m.Group(ctx, name)).Name(), name) })
	f.flat("Pool", func() { expect(must(m.Pool(ctx, name)).Name(), name) })
	f.flat("Scalable", func() { must(m.Scalable(ctx, name)) })
	f.flat("Session", func() { session = must(p.Session(ctx, "user-0")) })
	f.flat("Instance", func() { expect(must(p.Instance(ctx, session.Instance)).Sessions, 1) })
	f.flat("Activities", func() { expect(len(must(p.Activities(ctx, "")).Items), pageSize) })
	f.flat("WaitInService", func() { expect(len(must(p.WaitInService(ctx, session.Instance))), 1) })
	f.flat("WaitSteady", func() { check(p.WaitSteady(ctx)) })
	f.flat("Reconcile-idle", func() { must(m.Reconcile(ctx)) })
}

func (f *pools) readAll() {
	f.whole("Instances", func() { expect(len(must(f.pool.Instances(f.ctx))), f.size) })
	f.whole("Sessions", func() { expect(len(must(f.pool.Sessions(f.ctx))), f.size/2) })
	for i, inventory := range []backend.InventoryWatcher{f.m, f.pool} {
		owner := []string{"Manager", "Group"}[i]
		f.whole(owner+".Inventory", func() { expect(len(must(inventory.Inventory(f.ctx)).Nodes), f.size) })
		ctx, stop := context.WithCancel(f.ctx)
		nodes := 0
		f.whole(owner+".WatchInventory", func() {
			_ = inventory.WatchInventory(ctx, func(c backend.InventoryChange) { nodes = len(c.Nodes); stop() })
		})
		stop()
		expect(nodes, f.size)
	}
}

func (f *pools) sessions() {
	ctx, p := f.ctx, f.pool
	var s fleet.Session
	f.hot("Acquire", func() { s = must(p.Acquire(ctx, f.fresh())) })
	f.flat("Acquire-again", func() { expect(must(p.Acquire(ctx, s.ID)).Generation, s.Generation) })
	f.hot("Reconcile-after-Acquire", f.settle)
	f.hot("Release", func() { check(p.Release(ctx, s)) })
	f.flat("AcquireWith", func() { s = must(p.AcquireWith(ctx, f.fresh(), fleet.AcquireOptions{Wait: true, TTL: time.Hour})) })
	f.flat("Renew", func() { expect(must(p.Renew(ctx, s)).Instance, s.Instance) })
	check(p.Release(ctx, s))
	expect(must(p.Status(ctx)).Pool.InUse, f.size/2)
}

func (f *pools) launch() {
	ctx, p := f.ctx, f.pool
	request, id := fleet.LaunchRequest{Capacity: 1, Zone: "a", Token: f.fresh()}, ""
	f.hot("Launch", func() {
		launched := must(p.Launch(ctx, request))
		expect(launched.Capacity, 1)
		id = launched.Instances[0].ID
	})
	f.flat("Launch-again", func() { expect(must(p.Launch(ctx, request)).Capacity, 1) })
	f.flat("InstancesByToken", func() { expect(len(must(p.InstancesByToken(ctx, request.Token))), 1) })
	f.hot("Reconcile-after-Launch", f.settle)
	f.converge()
	f.flat("Protect", func() { check(p.Protect(ctx, id)) })
	f.flat("Unprotect", func() { check(p.Unprotect(ctx, id)) })
	f.flat("Cordon", func() { check(p.Cordon(ctx, id)) })
	f.flat("Uncordon", func() { check(p.Uncordon(ctx, id)) })
	f.flat("Terminate", func() { check(p.Terminate(ctx, id, fleet.TerminateOptions{Shrink: true})) })
	f.hot("Reconcile-after-Terminate", f.settle)
	f.expectSize(f.size)
}

func (f *pools) expectSize(size int) {
	f.converge()
	expect(must(f.pool.Status(f.ctx)).Instances, size)
}

func (f *pools) resize() {
	ctx, p := f.ctx, f.pool
	f.flat("SetDesired", func() { check(p.SetDesired(ctx, f.size+1)) })
	f.hot("Reconcile-scale-out", f.settle)
	f.expectSize(f.size + 1)
	f.flat("SetCapacity", func() { check(p.SetCapacity(ctx, f.size+1, f.size)) })
	f.hot("Reconcile-scale-in", f.settle)
	f.expectSize(f.size)
	check(p.SetDesired(ctx, f.size+1))
	f.flat("WithdrawUnfilled", func() { expect(must(p.WithdrawUnfilled(ctx)), 1) })
}

func (f *pools) replace() {
	ctx, p, launched := f.ctx, f.pool, f.Compute.Launched()
	s := must(p.Acquire(ctx, f.fresh()))
	f.flat("Discard", func() { check(p.Discard(ctx, s)) })
	f.hot("Reconcile-after-Discard", f.settle)
	f.converge()
	s = must(p.Acquire(ctx, f.fresh()))
	f.flat("SetHealth", func() { check(p.SetHealth(ctx, s.Instance, false, fleet.HealthOptions{IgnoreGrace: true})) })
	f.hot("Reconcile-after-SetHealth", f.settle)
	f.expectSize(f.size)
	expect(f.Compute.Launched(), launched+2)
}

// edit changes the spec to add a hook, and sees one instance through it.
// Rebalancing is off meanwhile, or it would launch others into the hook.
func (f *pools) edit() {
	ctx, p := f.ctx, f.pool
	f.flat("Suspend", func() { check(p.Suspend(ctx, fleet.ProcessRebalance)) })
	f.flat("PutPool-unchanged", func() { must(f.m.PutPool(ctx, f.spec)) })
	hooked := f.spec
	hooked.Hooks = []fleet.Hook{{Name: "configure"}}
	f.flat("PutPool-changed", func() { must(f.m.PutPool(ctx, hooked)); f.settle() })
	id := must(p.Launch(ctx, fleet.LaunchRequest{Capacity: 1, Zone: "a"})).Instances[0].ID
	for f.settle(); must(p.Instance(ctx, id)).State != fleet.AwaitingLaunchHooks; {
		f.advance(time.Second)
	}
	f.flat("Heartbeat", func() { check(p.Heartbeat(ctx, id, "configure")) })
	f.flat("CompleteHook", func() { check(p.CompleteHook(ctx, id, "configure", fleet.Continue)) })
	check(p.Terminate(ctx, id, fleet.TerminateOptions{Shrink: true}))
	must(f.m.PutPool(ctx, f.spec))
	f.flat("Resume", func() { check(p.Resume(ctx, fleet.ProcessRebalance)) })
	f.expectSize(f.size)
}

// lifecycle times the life of a small group beside the pool.
func (f *pools) lifecycle() {
	ctx, m, name := f.ctx, f.m, f.fresh()
	f.flat("Put-new", func() { must(m.Put(ctx, poolSpec(name, 3).Spec)); f.settle() })
	expect(must(m.Get(ctx, name)).Instances, 3)
	f.flat("Delete", func() { check(m.Delete(ctx, name, fleet.DeleteOptions{})); f.settle() })
	for len(must(m.List(ctx))) > 1 {
		f.advance(time.Second)
	}
	f.flat("WaitDeleted", func() { check(m.WaitDeleted(ctx, name)) })
	_, err := m.Get(ctx, name)
	expectError(err, fleetkit.ErrNotFound)
}

func (f *pools) refresh() {
	ctx, p := f.ctx, f.pool
	f.flat("StartRefresh", func() { check(p.StartRefresh(ctx, fleet.Refresh{})) })
	f.flat("CancelRefresh", func() { check(p.CancelRefresh(ctx)) })
}

func (f *pools) afterRefresh() {
	f.flat("WaitRefresh", func() { expect(must(f.pool.WaitRefresh(f.ctx)).State, fleet.RefreshCancelled) })
}

func (f *pools) poll() { f.whole("poll", func() { f.advance(pollInterval) }) }

func (f *pools) restart() {
	f.whole("New-then-Get", func() { expect(must(f.open().Get(f.ctx, f.spec.Name)).Ready, f.size) })
}
