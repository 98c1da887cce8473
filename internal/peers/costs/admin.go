package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/benbjohnson/clock"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/admin"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/target"
)

func init() {
	register("admin-instances", adminOnInstances, onBolt)
	register("admin-nodes", adminOnNodes, onBolt)
	register("admin-pools", adminOnPools, onBolt)
}

// adminOnGroups returns the page of a running fleet manager and scaler.
func (b *bench) adminOnGroups() admin.Handler {
	store := b.open("admin")
	h := admin.Handler{Groups: must(fleet.New(fleet.Config{Store: store, Compute: memory.New(memory.Config{Clock: clock.New()}).Compute}))}
	h.Scaler = must(scaling.New(scaling.Config{Store: store, Resources: h.Groups}))
	b.start(h.Groups.Run)
	b.start(h.Scaler.Run)
	return h
}

func loadPage(h admin.Handler, path string) {
	h.Authorize = func(*http.Request, admin.Access) (string, error) { return "bench", nil }
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/"+path, nil))
	expect(w.Code, http.StatusOK)
}

// timePages reports the median time to render each page.
func (b *bench) timePages(h admin.Handler, paths ...string) {
	for _, path := range paths {
		took := make([]time.Duration, 9)
		for i := range took {
			began := time.Now()
			loadPage(h, path)
			took[i] = time.Since(began)
		}
		b.report(strings.NewReplacer("?", "/", "&", "/").Replace(path), percentile(took, 50).Seconds()*1000, "ms", atMost(100), "the median of 9")
	}
}

// inParallel calls fn with 0 to n-1, a few hundred at a time.
func inParallel(n int, fn func(i int)) {
	var calls errgroup.Group
	calls.SetLimit(200)
	for i := range n {
		calls.Go(func() error { return attempt(func() { fn(i) }) })
	}
	check(calls.Wait())
}

func adminOnInstances(b *bench) {
	h, size := b.adminOnGroups(), 50_000/b.shrink
	pool := must(h.Groups.PutPool(b.ctx, poolSpec("p", size)))
	check(pool.WaitSteady(b.ctx))
	inParallel(size/2, func(i int) { must(pool.Acquire(b.ctx, fmt.Sprint("user-", i))) })
	b.timePages(h, "overview", "group?name=p", "group?name=p&tab=sessions", "group?name=p&tab=line", "group?name=p&tab=history", "group?name=p&tab=activities")

	// Rounds alternate with and without a page, which is loaded as often as an open one is.
	var took [2][]time.Duration
	for round := range 6 {
		var page errgroup.Group
		if round%2 == 1 {
			page.Go(func() error { return attempt(func() { loadPage(h, "group?name=p") }) })
		}
		for began := time.Now(); time.Since(began) < 2*time.Second/time.Duration(b.shrink); {
			asked := time.Now()
			session := must(pool.Acquire(b.ctx, "timed"))
			took[round%2] = append(took[round%2], time.Since(asked))
			check(pool.Release(b.ctx, session))
		}
		check(page.Wait())
	}
	b.report("acquire-with-page", percentile(took[1], 50).Seconds()/percentile(took[0], 50).Seconds(), "times", atMost(1.1),
		fmt.Sprintf("median %v without, %v with; p99 %v and %v", percentile(took[0], 50), percentile(took[1], 50), percentile(took[0], 99), percentile(took[1], 99)))
}

func adminOnPools(b *bench) {
	h := b.adminOnGroups()
	inParallel(10_000/b.shrink, func(i int) {
		spec := poolSpec(fmt.Sprint("pool-", i), 1)
		pool := must(h.Groups.PutPool(b.ctx, spec))
		check(h.Scaler.Put(b.ctx, scaling.Spec{Resource: spec.Name, Max: 2, Policies: []scaling.Policy{scaling.Buffer{Spare: 1}}}))
		check(pool.WaitSteady(b.ctx))
	})
	b.timePages(h, "overview", "overview?q=pool-9", "groups", "scalers", "group?name=pool-0", "scaler?name=pool-0")
}

// adminOnNodes times the pages of a rollout that is half done.
func adminOnNodes(b *bench) {
	var nodes backend.Listing
	for i := range 100_000 / b.shrink {
		nodes.Nodes = append(nodes.Nodes, target.Node{ID: fmt.Sprintf("n%06d", i)})
	}
	m := must(association.New(association.Config{
		Store: b.open("admin"), Inventory: nodes,
		Executor: backend.ExecutorFunc(func(context.Context, backend.Command) (backend.Result, error) {
			return backend.Result{Output: "done"}, nil
		}),
	}))
	b.start(m.Run)
	check(m.Put(b.ctx, association.Spec{
		Name: "patch", Document: backend.Shell("true"), Target: target.All(), Waves: []association.Wave{{Size: ratecontrol.Percent(50), Approve: true}},
	}))
	for e := (*association.Execution)(nil); e == nil || !e.AwaitingApproval; e = must(m.Get(b.ctx, "patch")).Running {
		b.sleep(10 * time.Millisecond)
	}
	const page = "association?name=patch"
	b.timePages(admin.Handler{Associations: m}, "overview", page, page+"&tab=non-compliant", page+"&tab=executions", "node?name=patch&node=n000000")
}
