// Package adminscene runs real managers with something of everything in them,
// behind the operator's page, for that page's tests.
package adminscene

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/admin"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/target"
)

// Markup is in a name, a label, a reason and an output. It must stay text.
const Markup = `<img src=x id=injected>"'&<script>document.title="injected"</script>`

// Scene is a host.
type Scene struct {
	admin.Handler
	// URL is that of the overview, and ends in a slash.
	URL string
	// Pool is "desktops", once the scene is filled.
	Pool *fleet.Pool

	t       *testing.T
	world   *memory.World
	running sync.WaitGroup
}

// Start runs managers that have nothing in them, until the test ends.
func Start(t *testing.T) *Scene {
	s := &Scene{t: t, world: memory.New(memory.Config{Clock: clock.New()}), Handler: admin.Handler{Authorize: admin.Loopback}}
	var errs [3]error
	store, quiet := s.world.Store, slog.New(slog.DiscardHandler)
	s.Groups, errs[0] = fleet.New(fleet.Config{Store: store, Compute: s.world.Compute, Logger: quiet})
	s.Scaler, errs[1] = scaling.New(scaling.Config{Store: store, Resources: s.Groups, Logger: quiet})
	s.Associations, errs[2] = association.New(association.Config{Store: store, Inventory: s.Groups, Executor: backend.ExecutorFunc(execute), Logger: quiet})
	require.Equal(t, [3]error{}, errs)
	for _, run := range []func(context.Context) error{s.Groups.Run, s.Scaler.Run, s.Associations.Run} {
		s.running.Go(func() { _ = run(t.Context()) })
	}
	t.Cleanup(s.running.Wait)

	mux := http.NewServeMux()
	mux.Handle("/ops/fleet/", s.Handler)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL + "/ops/fleet/"
	return s
}

func execute(ctx context.Context, cmd backend.Command) (backend.Result, error) {
	switch cmd.Document.Parameters["commands"][0] {
	case "fail":
		return backend.Result{ExitCode: 3, Output: Markup}, nil
	case "hang":
		<-ctx.Done()
		return backend.Result{}, ctx.Err()
	}
	return backend.Result{Output: "done"}, nil
}

// Fill adds:
//   - the pool "desktops", of four instances, two of them busy;
//   - a scaled pool named [Markup], which cannot launch, and has a session waiting;
//   - the group "web", whose refresh is at a checkpoint;
//   - the association "patch", which waits for approval, "broken", which failed,
//     and "slow", which is running.
func (s *Scene) Fill() {
	t, ctx := s.t, s.t.Context()
	s.world.Inject(memory.Fail(memory.OpLaunch, fmt.Errorf("%s: %w", Markup, backend.ErrNoCapacity)).In("full"))
	require.NoError(t, s.Groups.PutBudget(ctx, fleet.Budget{Name: "office", Limit: 20}))
	s.Pool = s.putPool(fleet.Spec{Name: "desktops", Desired: 4, Max: 10, Zones: []string{"a", "b"}, Budget: fleet.BudgetShare{Name: "office"}})
	require.NoError(t, s.Pool.WaitSteady(ctx))
	for _, id := range []string{"ended", "user-1", Markup} {
		session, err := s.Pool.AcquireWith(ctx, id, fleet.AcquireOptions{Labels: map[string]string{"team": Markup}})
		require.NoError(t, err)
		if id == "ended" {
			require.NoError(t, s.Pool.Release(ctx, session))
		}
	}

	starved := s.putPool(fleet.Spec{Name: Markup, Max: 5, Zones: []string{"full"}})
	require.NoError(t, s.Scaler.Put(ctx, scaling.Spec{Resource: Markup, Max: 5, Policies: []scaling.Policy{scaling.Buffer{}}}))
	s.running.Go(func() { _, _ = starved.AcquireWith(ctx, "job-1", fleet.AcquireOptions{Wait: true}) })

	web, err := s.Groups.Put(ctx, fleet.Spec{Name: "web", Min: 4, Max: 8})
	require.NoError(t, err)
	require.NoError(t, web.WaitSteady(ctx))
	require.NoError(t, web.StartRefresh(ctx, fleet.Refresh{Checkpoints: []fleet.Checkpoint{{Percent: 25}, {Percent: 75}}}))

	desktops := target.Tag(fleet.TagGroup, "desktops")
	for _, spec := range []association.Spec{
		{Name: "patch", Target: desktops, Document: backend.Shell("ok"), Waves: []association.Wave{{Size: ratecontrol.Count(1), Approve: true}}},
		{Name: "broken", Target: desktops, Steps: []association.Step{{Name: "prepare", Run: backend.Shell("ok")}, {Name: "install", Run: backend.Shell("fail")}}},
		{Name: "slow", Target: desktops, Document: backend.Shell("hang"), MaxConcurrency: ratecontrol.Count(1)},
	} {
		require.NoError(t, s.Associations.Put(ctx, spec))
	}
	require.Eventually(t, func() bool {
		patch, _ := s.Associations.Get(ctx, "patch")
		broken, _ := s.Associations.Get(ctx, "broken")
		refreshed, _ := web.Status(ctx)
		full, _ := starved.Status(ctx)
		return patch.Running != nil && patch.Running.AwaitingApproval && broken.Nodes.Failed == 4 && broken.Running == nil &&
			refreshed.Refresh.Paused && len(full.Backoffs) > 0
	}, time.Minute, 5*time.Millisecond)
}

func (s *Scene) putPool(spec fleet.Spec) *fleet.Pool {
	pool, err := s.Groups.PutPool(s.t.Context(), fleet.PoolSpec{Spec: spec})
	require.NoError(s.t, err)
	return pool
}

// Pages returns the address of every kind of page in a filled scene, relative to
// URL, by a name for it.
func (s *Scene) Pages() map[string]string {
	session, err := s.Pool.Session(s.t.Context(), "user-1")
	require.NoError(s.t, err)
	markup := url.QueryEscape(Markup)
	return map[string]string{
		"overview": "", "groups": "groups", "associations": "associations", "scalers": "scalers",
		"pool": "group?name=desktops", "sessions": "group?name=desktops&tab=sessions", "history": "group?name=desktops&tab=history",
		"activities": "group?name=desktops&tab=activities", "line": "group?tab=line&name=" + markup, "refresh": "group?name=web",
		"scaler":  "scaler?name=" + markup,
		"rollout": "association?name=patch", "results": "association?name=broken", "non-compliant": "association?name=broken&tab=non-compliant",
		"executions": "association?name=broken&tab=executions", "actions": "association?name=slow&tab=actions",
		"node": "node?name=broken&node=" + session.Instance,
	}
}
