package otel_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/backend/otel"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/target"
)

// rig is three managers that report to one recorder.
type rig struct {
	*memory.World
	t      *testing.T
	reader *sdk.ManualReader
	groups *fleet.Manager
	assocs *association.Manager
	scaler *scaling.Scaler
}

func newRig(t *testing.T) *rig {
	w := memory.New(memory.Config{BootTime: 30 * time.Second, CommandTime: time.Minute})
	r := &rig{World: w, t: t, reader: sdk.NewManualReader()}
	m, err := otel.New(sdk.NewMeterProvider(sdk.WithReader(r.reader)))
	require.NoError(t, err)
	r.groups, err = fleet.New(fleet.Config{Store: w.Store, Compute: w.Compute, Clock: w.Clock, OnEvent: m.Event, OnTiming: m.Timing})
	require.NoError(t, err)
	r.assocs, err = association.New(association.Config{
		Store: w.Store, Inventory: w.Inventory, Executor: w.Resumer, Clock: w.Clock, OnEvent: m.Event, OnTiming: m.Timing,
	})
	require.NoError(t, err)
	r.scaler, err = scaling.New(scaling.Config{Store: w.Store, Resources: w.Resources, Clock: w.Clock, OnEvent: m.Event, OnTiming: m.Timing})
	require.NoError(t, err)
	return r
}

func (r *rig) pass(d time.Duration) {
	r.t.Helper()
	require.NoError(r.t, r.Advance(r.t.Context(), d, r.groups, r.assocs, r.scaler))
}

type series = map[string]int64

// read returns an instrument's values by their labels. For a histogram they are counts.
func (r *rig) read(instrument string) series {
	var collected metricdata.ResourceMetrics
	require.NoError(r.t, r.reader.Collect(r.t.Context(), &collected))
	values := series{}
	labels := func(set attribute.Set) string { return set.Encoded(attribute.DefaultEncoder()) }
	for _, m := range collected.ScopeMetrics[0].Metrics {
		if m.Name != "fleetkit."+instrument {
			continue
		}
		var points []metricdata.DataPoint[int64]
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			points = data.DataPoints
		case metricdata.Gauge[int64]:
			points = data.DataPoints
		case metricdata.Histogram[float64]:
			assert.Equal(r.t, "s", m.Unit)
			for _, p := range data.DataPoints {
				values[labels(p.Attributes)] = int64(p.Count)
			}
		}
		for _, p := range points {
			values[labels(p.Attributes)] = p.Value
		}
	}
	return values
}

// states reads an instrument whose labels are a name and a state.
func (r *rig) states(instrument, name string) series {
	values := series{}
	for labels, n := range r.read(instrument) {
		values[strings.TrimPrefix(labels, "name="+name+",state=")] = n
	}
	return values
}

func TestNewNeedsAProvider(t *testing.T) {
	_, err := otel.New(nil)
	assert.ErrorIs(t, err, fleetkit.ErrInvalid)
}

func TestCapacityAndSessionsFollowAPool(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	pool, err := r.groups.PutPool(ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: "desktops", Min: 3, Max: 3}})
	require.NoError(t, err)
	r.pass(0)
	assert.Equal(t, series{"desired": 3, "ready": 0, "pending": 3, "in-use": 0}, r.states("capacity", "desktops"))

	r.pass(time.Minute)
	_, err = pool.AcquireWith(ctx, "forgetful", fleet.AcquireOptions{TTL: time.Minute})
	require.NoError(t, err)
	unlucky, err := pool.Acquire(ctx, "unlucky")
	require.NoError(t, err)
	r.pass(0)
	assert.Equal(t, series{"desired": 3, "ready": 3, "pending": 0, "in-use": 2}, r.states("capacity", "desktops"))

	r.Compute.Kill(unlucky.Instance)
	r.pass(3 * time.Minute)
	assert.Equal(t, series{"cause=expired,name=desktops": 1, "cause=lost,name=desktops": 1}, r.read("sessions.ended"))

	require.NoError(t, r.groups.Delete(ctx, "desktops", fleet.DeleteOptions{}))
	r.pass(time.Minute)
	assert.Equal(t, series{}, r.read("capacity"))
	assert.Equal(t, series{"name=desktops": 2}, r.read("sessions.wait"))
}

func TestEveryReplicaDropsWhatIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx := newRig(t), t.Context()
		_, err := r.groups.Put(ctx, fleet.Spec{Name: "web", Min: 1, Max: 1})
		require.NoError(t, err)
		r.pass(time.Minute)
		other, err := fleet.New(fleet.Config{Store: r.Store, Compute: r.Compute, Clock: r.Clock})
		require.NoError(t, err)
		require.NoError(t, other.Delete(ctx, "web", fleet.DeleteOptions{}))
		require.NoError(t, r.Advance(ctx, 2*time.Hour, other, r.groups))
		assert.Empty(t, r.read("capacity"))
		assert.Contains(t, r.read("stalls"), "name=web")
		time.Sleep(11 * time.Minute)
		assert.NotContains(t, r.read("stalls"), "name=web")
	})
}

func TestASteadyGroupHasItsSeriesAfterARestart(t *testing.T) {
	r := newRig(t)
	earlier, err := fleet.New(fleet.Config{Store: r.Store, Compute: r.Compute, Clock: r.Clock})
	require.NoError(t, err)
	_, err = earlier.Put(t.Context(), fleet.Spec{Name: "web", Min: 2, Max: 2})
	require.NoError(t, err)
	require.NoError(t, r.Advance(t.Context(), time.Minute, earlier))
	r.pass(0)
	assert.Equal(t, series{"desired": 2, "ready": 2, "pending": 0, "in-use": 0}, r.states("capacity", "web"))
	assert.Equal(t, series{"name=web": 0}, r.read("instances.unknown"))
}

func TestLaunchesAreCountedByOutcome(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	group, err := r.groups.Put(ctx, fleet.Spec{Name: "jobs", Max: 20, Zones: []string{"a", "b", "c"}, BootTimeout: 2 * time.Minute})
	require.NoError(t, err)
	r.Inject(memory.NeverBoot().In("a").Once(), memory.PartialLaunch(1).In("b").Once(), memory.NoCapacity().In("c"))
	for _, zone := range []string{"a", "b", "c"} {
		_, err := group.Launch(ctx, fleet.LaunchRequest{Capacity: 3, Zone: zone})
		require.NoError(t, err)
	}
	r.pass(0)
	assert.Equal(t, series{
		"market=on-demand,name=jobs,outcome=full,zone=a":    1,
		"market=on-demand,name=jobs,outcome=partial,zone=b": 1,
		"market=on-demand,name=jobs,outcome=failed,zone=c":  1,
	}, r.read("launches"))
	assert.Equal(t, series{
		"market=on-demand,name=jobs,zone=a": 3, "market=on-demand,name=jobs,zone=b": 1, "market=on-demand,name=jobs,zone=c": 0,
	}, r.read("instances.launched"))
	r.pass(3 * time.Minute)
	assert.Equal(t, series{"name=jobs,zone=a": 1, "name=jobs,zone=b": 0}, r.read("instances.failed"))
}

func TestInstancesThatARestoredStoreLacksAreCounted(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	group, err := r.groups.Put(ctx, fleet.Spec{Name: "jobs", Max: 5})
	require.NoError(t, err)
	r.pass(0)
	restore := r.Store.Backup()
	_, err = group.Launch(ctx, fleet.LaunchRequest{Capacity: 2})
	require.NoError(t, err)
	r.pass(time.Minute)
	restore()
	r.pass(10 * time.Minute)
	assert.Equal(t, series{"name=jobs": 2}, r.read("instances.unknown"))
}

func TestProgressFollowsARollout(t *testing.T) {
	r := newRig(t)
	ids := []string{"n1", "n2", "n3", "n4", "n5"}
	for _, id := range ids {
		r.Inventory.Put(target.Node{ID: id, Offline: id == "n5"})
	}
	r.Inject(memory.FailCommand(1).On("n2"))
	require.NoError(t, r.assocs.Put(t.Context(), association.Spec{
		Name: "patch", Document: backend.Shell("true"), Target: target.IDs(ids...), MaxConcurrency: ratecontrol.Count(2),
	}))
	r.pass(90 * time.Second)
	midway := r.states("rollout.progress", "patch")
	assert.Subset(t, midway, series{"succeeded": 1, "failed": 1})
	assert.Equal(t, int64(3), midway["pending"]+midway["running"]+midway["not-run"])
	r.pass(time.Minute)
	assert.Equal(t, series{"pending": 0, "running": 0, "succeeded": 3, "failed": 1, "not-run": 1}, r.states("rollout.progress", "patch"))
	assert.Equal(t, series{"succeeded": 3, "failed": 1, "unreachable": 1}, r.states("rollout.nodes", "patch"))
	assert.Equal(t, series{"failed": 1, "incomplete": 0}, r.states("rollout.executions", "patch"))
}

func TestScalingStallsAndTimingsAreRecorded(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	r.Resources.Put("workers", 1)
	require.NoError(t, r.scaler.Put(ctx, scaling.Spec{Resource: "workers", Min: 4, Max: 8}))
	_, err := r.groups.Put(ctx, fleet.Spec{Name: "web", Max: 1})
	require.NoError(t, err)
	require.NoError(t, r.assocs.Put(ctx, association.Spec{Name: "patch", Document: backend.Shell("true"), Target: target.IDs("n1")}))
	r.pass(2 * time.Minute)
	assert.Equal(t, series{"in-progress": 1, "succeeded": 1}, r.states("scaling.activities", "workers"))
	assert.Equal(t, series{"name=": 0, "name=workers": 0, "name=web": 0, "name=patch": 0}, r.read("stalls"))
	for _, instrument := range []string{"reconcile.duration", "commit.duration"} {
		counts := r.read(instrument)
		assert.Len(t, counts, 3)
		for _, manager := range []string{"association", "fleet", "scaling"} {
			assert.Positive(t, counts["failed=false,manager="+manager], "%s of %s", instrument, manager)
		}
	}

	broken := errors.New("broken")
	r.Inject(memory.Fail(memory.OpCapacity, broken))
	require.ErrorIs(t, r.Advance(ctx, 5*time.Minute, r.scaler), broken)
	assert.Equal(t, int64(1), r.read("stalls")["name=workers"])
	assert.Equal(t, series{"name=workers,source=reconcile": 1}, r.read("stalled"))
	assert.Positive(t, r.read("reconcile.duration")["failed=true,manager=scaling"])
}
