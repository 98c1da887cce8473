package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

const (
	teamSize = 100
	pageSize = 100
	// brokenNodes is how many nodes fail, evenly spread, whatever the size.
	brokenNodes = 125
	everywhere  = "everywhere"
)

// associations has size nodes, an association for each team of them, and one
// for all. Operations are timed on the last unless they say otherwise.
type associations struct {
	*rig
	m    *association.Manager
	all  association.Spec
	runs atomic.Int64
}

func associationOperations(b *bench) {
	compare(b, 1000, newAssociations,
		(*associations).read, (*associations).readAll, (*associations).redeclare,
		(*associations).join, (*associations).lifecycle, (*associations).restart)
}

func newAssociations(r *rig) *associations {
	f := &associations{rig: r}
	f.m = f.open()
	f.managers = append(f.managers, f.m)
	nodes := make([]target.Node, r.size)
	for i := range nodes {
		nodes[i] = target.Node{ID: nodeID(i), Tags: map[string]string{"env": "prod", "team": team(i / teamSize)}}
		if i%(r.size/brokenNodes) == 1 {
			nodes[i].Tags["broken"] = "yes"
		}
	}
	r.Inventory.Put(nodes...)
	f.all = shellSpec(everywhere, target.Tag("env", "prod"))
	f.all.MaxConcurrency = ratecontrol.Count(1000)
	check(f.m.Put(r.ctx, f.all))
	for i := range r.size / teamSize {
		spec := shellSpec(team(i), target.Tag("team", team(i)))
		spec.MaxConcurrency = ratecontrol.Count(teamSize)
		check(f.m.Put(r.ctx, spec))
	}
	r.settle()
	expect(int(f.runs.Swap(0)), 2*r.size)
	return f
}

func (f *associations) open() *association.Manager {
	return must(association.New(association.Config{
		Store: f.store, Clock: f.Clock, Inventory: f.Inventory,
		Executor: backend.ExecutorFunc(func(_ context.Context, cmd backend.Command) (backend.Result, error) {
			f.runs.Add(1)
			if cmd.Node.Tags["broken"] != "" {
				return backend.Result{ExitCode: 1}, nil
			}
			return backend.Result{}, nil
		}),
	}))
}

func nodeID(i int) string { return fmt.Sprintf("i-%017x", i) }

func team(i int) string { return fmt.Sprintf("team-%04d", i) }

func shellSpec(name string, selector target.Selector) association.Spec {
	return association.Spec{Name: name, Document: backend.Shell("true"), Target: selector}
}

func (f *associations) read() {
	ctx, m := f.ctx, f.m
	f.flat("Get", func() { expect(must(m.Get(ctx, everywhere)).Nodes.Failed, brokenNodes) })
	f.flat("Execution", func() { expect(must(m.Execution(ctx, everywhere, 1)).Limits.Targets, f.size) })
	f.flat("Wait", func() { expect(must(m.Wait(ctx, everywhere, association.Latest)).State, association.ExecutionFailed) })
	f.flat("Executions", func() { expect(len(must(m.Executions(ctx, everywhere, "")).Items), 1) })
	f.flat("Versions", func() { expect(len(must(m.Versions(ctx, everywhere, "")).Items), 1) })
	f.flat("Results", func() { expect(len(must(m.Results(ctx, everywhere, 1, "")).Items), pageSize) })
	f.flat("History", func() { expect(len(must(m.History(ctx, everywhere, "")).Items), pageSize) })
	f.flat("LastResult", func() { expect(must(m.LastResult(ctx, everywhere, nodeID(1))).State, association.NodeFailed) })
	f.flat("NonCompliant", func() { expect(len(must(m.NonCompliant(ctx, everywhere, "")).Items), pageSize) })
	f.flat("Reconcile-idle", func() { must(m.Reconcile(ctx)) })
}

func (f *associations) readAll() {
	f.whole("List", func() { expect(len(must(f.m.List(f.ctx))), f.size/teamSize+1) })
	// It lists the associations, since the limit per node depends on them all.
	f.whole("Preview-team", func() {
		expect(len(must(f.m.Preview(f.ctx, shellSpec("preview", target.Tag("team", team(0))))).Nodes), teamSize)
	})
	f.whole("Preview-all", func() { expect(len(must(f.m.Preview(f.ctx, f.all)).Nodes), f.size) })
}

func (f *associations) redeclare() {
	ctx, m := f.ctx, f.m
	f.flat("Put-unchanged", func() { check(m.Put(ctx, f.all)) })
	f.flat("PutIfVersion-stale", func() { expectError(m.PutIfVersion(ctx, f.all, 7), fleetkit.ErrConflict) })
	f.flat("Clear-nothing", func() { check(m.Clear(ctx, everywhere, nodeID(0))) })
}

// join times nodes coming and going, each until all that follows is stored.
func (f *associations) join() {
	node := target.Node{ID: f.fresh(), Tags: map[string]string{"env": "prod", "team": team(0)}}
	f.hot("node-joins", func() { f.Inventory.Put(node); f.settle() })
	expect(f.runs.Swap(0), 2)
	node.Tags["team"] = team(1)
	f.flat("node-retagged", func() { f.Inventory.Put(node); f.settle() })
	expect(f.runs.Swap(0), 1)
	f.flat("node-leaves", func() { f.Inventory.Remove(node.ID); f.settle() })

	outsider, err := target.Node{ID: f.fresh()}, context.Canceled
	f.Inventory.Put(outsider)
	f.settle()
	f.flat("Apply", func() {
		f.Go(f.ctx, func(ctx context.Context) { err = f.m.Apply(ctx, outsider.ID, everywhere) })
		f.settle()
	})
	check(err)
	expect(f.runs.Swap(0), 1)
	f.Inventory.Remove(outsider.ID)
}

// lifecycle times the life of a team's association, with the runs that each
// call causes.
func (f *associations) lifecycle() {
	ctx, m := f.ctx, f.m
	spec := shellSpec(f.fresh(), target.Tag("team", team(2)))
	f.flat("Put-new-team", func() { check(m.Put(ctx, spec)); f.settle() })
	spec.Timeout = time.Minute
	f.flat("PutIfVersion-team", func() { check(m.PutIfVersion(ctx, spec, 1)); f.settle() })
	f.flat("Start-team", func() { must(m.Start(ctx, spec.Name)); f.settle() })
	id := must(m.Start(ctx, spec.Name))
	f.flat("Cancel-team", func() { check(m.Cancel(ctx, spec.Name, id)); f.settle() })
	expect(f.runs.Swap(0), 3*teamSize)
	f.flat("Delete-team", func() { check(m.Delete(ctx, spec.Name)); f.settle() })
	_, err := m.Get(ctx, spec.Name)
	expectError(err, fleetkit.ErrNotFound)
}

func (f *associations) restart() {
	f.whole("New-then-Get", func() { expect(must(f.open().Get(f.ctx, everywhere)).Nodes.Failed, brokenNodes) })
}
