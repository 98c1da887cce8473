package integration_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/target"
)

// scene is what lay outside a store when its host crashed.
type scene struct {
	Time time.Time
	// Launches reached the provider, in this order.
	Launches []backend.LaunchRequest
	Running  []backend.Command
	Finished []string // nodes
	Sessions []fleet.Session
	Job      []string // the instances that the token "answered" returned
}

const sceneNodes, sceneCap = 20, 4

// stage is a host that is stepped on a mock clock.
type stage struct {
	*host
	*memory.World
	t *testing.T
}

func newStage(t *testing.T, store backend.Store, now time.Time) stage {
	mock := clock.NewMock()
	mock.Set(now)
	w := memory.New(memory.Config{Clock: mock, BootTime: 20 * time.Second, CommandTime: time.Minute})
	w.Inventory.Put(prodNodes(sceneNodes)...)
	c := inWorld(w, struct{ backend.Store }{store}) // Settle cannot wait for a real store's watch
	c.policies = []scaling.Policy{holdPeak{}}
	return stage{mustHost(t, c), w, t}
}

func (s stage) pass(ctx context.Context, d time.Duration) {
	s.t.Helper()
	require.NoError(s.t, s.Advance(ctx, d, s.managers()...))
}

// playScene leaves a record of every kind in a store, and crashes in the middle
// of a rollout, two launches and a cooldown.
func playScene(t *testing.T, store backend.Store) (out scene) {
	ctx, crash := context.WithCancel(t.Context())
	defer crash()
	s := newStage(t, store, time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))
	s.Inject(memory.FailCommand(3).On("node-0002"), memory.NoCapacity().In("full"))
	put := func(spec fleet.Spec) *fleet.Group {
		g, err := s.groups.Put(ctx, spec)
		require.NoError(t, err)
		return g
	}
	putPool := func(name string, size int) *fleet.Pool {
		p, err := s.groups.PutPool(ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: name, Max: size, ZeroMax: size == 0}, Sessions: fleet.Sessions{SessionsPerInstance: 2}})
		require.NoError(t, err)
		return p
	}

	patch := association.Spec{Name: "patch", Document: backend.Shell("patch"), Target: target.IDs("node-0000"), Schedule: "cron(0 2 ? * SUN *)", OnlyOnSchedule: true}
	require.NoError(t, s.assocs.Put(ctx, patch))
	patch.Target, patch.OnlyOnSchedule, patch.MaxConcurrency, patch.MaxErrors = prodTarget(), false, ratecontrol.Count(sceneCap), ratecontrol.Percent(10)
	require.NoError(t, s.assocs.Put(ctx, patch))
	require.NoError(t, s.assocs.Put(ctx, association.Spec{Name: "audit", Document: backend.Shell("audit"), Target: target.Tag("env", "test")}))
	s.Go(ctx, func(ctx context.Context) { _ = s.assocs.Apply(ctx, "latecomer", "audit") })

	desktops, kiosks := putPool("desktops", 40), putPool("kiosks", 0)
	require.NoError(t, s.scaler.Put(ctx, scaling.Spec{
		Resource: "desktops", Min: 4, Max: 20,
		Policies:  []scaling.Policy{scaling.Stepped{Steps: []scaling.Step{{Lower: scaling.At(0), Amount: 4}}, Cooldown: 4 * time.Minute}},
		Alarms:    []scaling.Alarm{{Name: "busy", Metric: scaling.InUse(), Comparison: scaling.AtOrAbove, Threshold: 3, OnFiring: []string{"stepped"}}},
		Schedules: []scaling.ScheduledAction{{Name: "cap", Schedule: "at(2026-01-01T00:00:10)", Max: scaling.At(10)}},
	}))
	web := fleet.Spec{Name: "web", Max: 10, Template: backend.Template{ID: "web", Version: "1"}}
	put(web)
	require.NoError(t, s.scaler.Put(ctx, scaling.Spec{Resource: "web", Max: 10, Policies: []scaling.Policy{holdPeak{}}}))
	require.NoError(t, s.scaler.Prime(ctx, "web", s.Clock.Now().Add(-time.Hour), []int{1, 3, 2}))
	put(fleet.Spec{Name: "starved", Min: 1, Max: 1, Zones: []string{"full"}})
	jobs := put(fleet.Spec{Name: "jobs", Max: 10})
	answered, err := jobs.Launch(ctx, fleet.LaunchRequest{Capacity: 1, Token: "answered"})
	require.NoError(t, err)

	s.pass(ctx, 50*time.Second)
	for _, id := range []string{"first", "second", "third"} {
		session, err := desktops.AcquireWith(ctx, id, fleet.AcquireOptions{TTL: time.Hour})
		require.NoError(t, err)
		out.Sessions = append(out.Sessions, session)
	}
	s.pass(ctx, 100*time.Second)

	web.Template.Version = "2"
	put(web)
	_, err = kiosks.Acquire(ctx, "refused")
	require.ErrorIs(t, err, backend.ErrNoCapacity)
	s.Inject(memory.LoseReply(memory.OpLaunch))
	require.NoError(t, jobs.SetDesired(ctx, 2))
	s.pass(ctx, 0)
	s.Go(ctx, func(ctx context.Context) {
		_, _ = jobs.Launch(ctx, fleet.LaunchRequest{Capacity: 2, Token: "unanswered"})
	})
	s.pass(ctx, 0)
	require.Len(t, providerIDs(s.World, "jobs"), 4)
	require.Len(t, recordedIDs(ctx, t, jobs), 1)

	out.Time, out.Job = s.Clock.Now(), answered.IDs()
	out.record(s.World)
	require.Len(t, out.Running, sceneCap)
	return out
}

func (sc *scene) record(w *memory.World) {
	for _, c := range w.Calls(memory.OpLaunch) {
		launched := slices.ContainsFunc(w.Compute.Instances(), func(in backend.Instance) bool { return in.HasTags(c.Launch.Tags) })
		if launched && !slices.ContainsFunc(sc.Launches, func(l backend.LaunchRequest) bool { return l.Token == c.Launch.Token }) {
			sc.Launches = append(sc.Launches, *c.Launch)
		}
	}
	for _, run := range w.Executor.Runs() {
		if run.End.IsZero() {
			sc.Running = append(sc.Running, run.Command)
		} else {
			sc.Finished = append(sc.Finished, run.Node.ID)
		}
	}
}

// resume rebuilds the world, starts a host that declares nothing, and checks
// that everything which was under way comes to the right end.
func (sc *scene) resume(t *testing.T, store backend.Store) {
	ctx, s := t.Context(), newStage(t, store, sc.Time)
	s.Inject(memory.NoCapacity().In("full"))
	for _, req := range sc.Launches {
		_, err := s.Compute.Launch(ctx, req)
		require.NoError(t, err)
	}
	for _, cmd := range sc.Running {
		s.Go(ctx, func(ctx context.Context) { _, _ = s.Resumer.Resume(ctx, cmd) })
	}
	s.Inventory.Put(target.Node{ID: "latecomer"})
	require.NoError(t, s.Advance(ctx, 20*time.Second))
	launched := s.Compute.Launched()
	s.pass(ctx, 150*time.Second)
	assert.Equal(t, launched, s.Compute.Launched(), "launches are adopted, and the cooldown holds")

	jobs, err := s.groups.Group(ctx, "jobs")
	require.NoError(t, err)
	answered, err := jobs.Launch(ctx, fleet.LaunchRequest{Capacity: 1, Token: "answered"})
	require.NoError(t, err)
	assert.Equal(t, sc.Job, answered.IDs())
	unanswered, err := jobs.Launch(ctx, fleet.LaunchRequest{Capacity: 2, Token: "unanswered"})
	require.NoError(t, err)
	assert.Equal(t, providerIDs(s.World, "jobs")[2:], unanswered.IDs())
	web, err := s.groups.Group(ctx, "web")
	require.NoError(t, err)
	require.NoError(t, web.SetDesired(ctx, 1))
	s.pass(ctx, 150*time.Second)

	// The pool has taken another step, as far as the schedule's bound. The policy
	// of web has not forgotten its peak.
	for name, want := range map[string][2]int{"desktops": {10, 5}, "jobs": {4, 4}, "web": {3, 3}} {
		g, err := s.groups.Group(ctx, name)
		require.NoError(t, err)
		status, err := g.Status(ctx)
		require.NoError(t, err)
		assert.Equal(t, want, [2]int{status.Ready, status.Instances}, "ready capacity and instances of %s", name)
		assert.ElementsMatch(t, providerIDs(s.World, name), recordedIDs(ctx, t, g), name)
	}
	desktops, err := s.groups.Pool(ctx, "desktops")
	require.NoError(t, err)
	sessions, err := desktops.Sessions(ctx)
	require.NoError(t, err)
	assert.Equal(t, sc.Sessions, sessions)

	execution, err := s.assocs.Execution(ctx, "patch", association.Latest)
	require.NoError(t, err)
	assert.Equal(t, association.Counts{Succeeded: sceneNodes - 1, Failed: 1}, execution.Counts)
	results, err := s.assocs.Results(ctx, "patch", execution.ID, "")
	require.NoError(t, err)
	assert.Len(t, results.Items, sceneNodes)
	failure, err := s.assocs.LastResult(ctx, "patch", "node-0002")
	require.NoError(t, err)
	assert.Equal(t, 3, failure.ExitCode)
	applied, err := s.assocs.LastResult(ctx, "audit", "latecomer")
	require.NoError(t, err)
	assert.Equal(t, association.NodeSucceeded, applied.State)
	assertEachRanOnce(t, s.World, sceneNodes-len(sc.Finished)+1)
	for _, run := range s.Executor.Runs() {
		assert.NotContains(t, sc.Finished, run.Node.ID)
	}
}

// holdPeak is a policy with something to store: the most demand it was primed with.
type holdPeak struct{}

func (holdPeak) Info() scaling.PolicyInfo { return scaling.PolicyInfo{Kind: "hold-peak"} }
func (holdPeak) Validate() error          { return nil }

func (holdPeak) Start(saved []byte) (scaling.Decider, error) {
	d := new(peakDecider)
	if saved == nil {
		return d, nil
	}
	return d, json.Unmarshal(saved, &d.peak)
}

type peakDecider struct{ peak int }

func (d *peakDecider) Decide(*scaling.Observation) scaling.Advice { return scaling.Want(d.peak) }
func (d *peakDecider) Explain(*scaling.Observation) string        { return "the peak" }
func (d *peakDecider) Prime(_ time.Time, demand []int)            { d.peak = slices.Max(demand) }
func (d *peakDecider) MarshalBinary() ([]byte, error)             { return json.Marshal(d.peak) }
