package kubernetes_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/kubernetes"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

func anyPod(context.Context, backend.CreateRequest) (corev1.PodTemplateSpec, error) {
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "none"}}}}, nil
}

func (n namespace) compute(t *testing.T, waitForNode time.Duration) *kubernetes.Compute {
	t.Helper()
	compute, err := kubernetes.NewCompute(kubernetes.ComputeConfig{Cluster: n.user, Namespace: n.name, Pod: anyPod, WaitForNode: waitForNode})
	require.NoError(t, err)
	return compute
}

func request(zone string) backend.LaunchRequest {
	return backend.LaunchRequest{
		Token: strings.ToLower(rand.Text()), Zone: zone, Market: backend.OnDemand, Types: []backend.TypeChoice{{Weight: 1}}, Capacity: 1,
	}
}

func launch(t *testing.T, compute backend.Compute, req backend.LaunchRequest) (id, pod string) {
	t.Helper()
	result, err := compute.Launch(t.Context(), req)
	require.NoError(t, err)
	require.Len(t, result.Instances, 1, "%v", result.Failures)
	pod, _, _ = strings.Cut(result.Instances[0].ID, ".")
	return result.Instances[0].ID, "pods/" + pod
}

func list(t *testing.T, compute backend.Compute, filter backend.Filter) []backend.Instance {
	t.Helper()
	listed, err := compute.List(t.Context(), filter)
	require.NoError(t, err)
	return listed
}

func TestConfigErrorsNameTheField(t *testing.T) {
	cluster := &rest.Config{Host: "https://127.0.0.1:1"}
	for field, cfg := range map[string]kubernetes.ComputeConfig{
		"Cluster":     {Namespace: "n", Pod: anyPod},
		"Namespace":   {Cluster: cluster, Pod: anyPod},
		"Pod":         {Cluster: cluster, Namespace: "n"},
		"WaitForNode": {Cluster: cluster, Namespace: "n", Pod: anyPod, WaitForNode: -1},
	} {
		_, err := kubernetes.NewCompute(cfg)
		assert.ErrorContains(t, err, field+": ")
	}
}

// One control plane serves every subtest, each in a namespace of its own.
func TestOnACluster(t *testing.T) {
	c := startCluster(t)
	t.Run("ComputeConforms", func(t *testing.T) {
		backendtest.Compute(t, func(t *testing.T) backendtest.ComputeFixture {
			n := c.namespace(t)
			n.actAsKubelet(t)
			return backendtest.ComputeFixture{
				Compute: n.compute(t, 0), UnknownID: "fk-unknown-0.00000000", Limit: func(pods int) { n.limit(t, pods) },
				Request: backend.LaunchRequest{Zone: "a", Types: []backend.TypeChoice{{Type: "small"}}},
			}
		})
	})
	t.Run("ScalableConforms", func(t *testing.T) {
		backendtest.Scalable(t, func(t *testing.T) backend.Scalable {
			web, err := c.namespace(t).deploy(t).Scalable(t.Context(), "deployments.v1.apps/web")
			require.NoError(t, err)
			return web
		})
	})
	for name, test := range map[string]func(*testing.T, namespace){
		"AnUnschedulablePodIsALackOfCapacity":          unschedulableIsNoCapacity,
		"AFullQuotaIsReportedAndHidesNoPod":            fullQuota,
		"APodsStatusGivesItsStateHealthAndExit":        statusIsFollowed,
		"AnEvictionIsAnInterruption":                   evictionIsAnInterruption,
		"TagsMayHoldAnyText":                           tagsHoldAnyText,
		"OthersPodsAreNeitherSeenNorAffected":          othersAreLeftAlone,
		"ABufferKeepsSparesThroughABurstAndARestart":   bufferKeepsSpares,
		"ATrackingPolicyScalesADeployment":             trackingScalesADeployment,
		"AKindOfTheCoreGroupIsScaled":                  coreKindIsScaled,
		"EachNamespaceHasAnIdentityAndNeedsItsOwnRole": identityIsTheNamespaces,
	} {
		t.Run(name, func(t *testing.T) { test(t, c.namespace(t)) })
	}
}

func unschedulableIsNoCapacity(t *testing.T, n namespace) {
	result, err := n.compute(t, 0).Launch(t.Context(), request("no-nodes"))
	require.NoError(t, err)
	require.Empty(t, result.Instances)
	require.ErrorIs(t, result.Failures[0].Err, backend.ErrNoCapacity)
	require.NotErrorIs(t, result.Failures[0].Err, backend.ErrQuota)
	require.ErrorContains(t, result.Failures[0].Err, "0/1 nodes are available")
	assert.Empty(t, n.pods())

	waiting := n.compute(t, time.Hour)
	launch(t, waiting, request("no-nodes"))
	require.Eventually(t, func() bool {
		return list(t, n.compute(t, time.Millisecond), backend.Filter{})[0].State == backend.Stopped
	}, patience, pace)
	assert.Equal(t, backend.Booting, list(t, waiting, backend.Filter{})[0].State)
}

func fullQuota(t *testing.T, n namespace) {
	n.limit(t, 1)
	compute, req := n.compute(t, 0), request("a")
	id, _ := launch(t, compute, req)
	result, err := compute.Launch(t.Context(), request("a"))
	require.NoError(t, err)
	require.ErrorIs(t, result.Failures[0].Err, backend.ErrQuota)

	// A repeat that misses the pod in its listing must not report that there is none.
	require.NoError(t, compute.Retag(t.Context(), []string{id}, nil, []string{"fleetkit-create-token"}))
	_, err = compute.Launch(t.Context(), req)
	require.ErrorContains(t, err, "exists")
}

func statusIsFollowed(t *testing.T, n namespace) {
	compute := n.compute(t, 0)
	id, pod := launch(t, compute, request(""))
	const status = `{"status":{"phase":%q,"conditions":[{"type":"Ready","status":%q,"lastTransitionTime":"2026-01-01T00:00:%sZ"}],
		"containerStatuses":[{"name":"main","state":%s}]}}`
	const running = `{"running":{"startedAt":"2026-01-01T00:00:10Z"}}`
	for _, step := range []struct {
		phase, ready, since, container string
		want                           backend.InstanceState
		impaired                       bool
	}{
		{"Running", "False", "05", running, backend.Booting, false},
		{"Running", "True", "20", running, backend.Running, false},
		{"Running", "False", "30", running, backend.Running, true},
		{"Failed", "False", "30", `{"terminated":{"exitCode":137,"reason":"OOMKilled"}}`, backend.Stopped, false},
	} {
		require.NoError(t, n.patch(n.path(pod+"/status"), fmt.Sprintf(status, step.phase, step.ready, step.since, step.container)))
		assert.Equal(t, step.want, list(t, compute, backend.Filter{})[0].State, "%+v", step)
		impaired, err := compute.Impaired(t.Context(), []string{id})
		require.NoError(t, err)
		assert.Equal(t, step.impaired, len(impaired) == 1, "%+v", step)
	}
	assert.Equal(t, "container main: exit status 137 (OOMKilled)", list(t, compute, backend.Filter{})[0].Reason)
}

func evictionIsAnInterruption(t *testing.T, n namespace) {
	compute := n.compute(t, 0)
	id, pod := launch(t, compute, request("a"))
	require.NoError(t, n.patch(n.path(pod+"/status"), readyStatus))
	n.create(t, n.path(pod+"/eviction"), `{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"`+strings.TrimPrefix(pod, "pods/")+`"},
		"deleteOptions":{"gracePeriodSeconds":600}}`)
	notices, err := compute.Interruptions(t.Context())
	require.NoError(t, err)
	require.Len(t, notices, 1)
	assert.Equal(t, id, notices[0].ID)
	assert.WithinDuration(t, time.Now().Add(10*time.Minute), notices[0].At, time.Minute)
	in := list(t, compute, backend.Filter{})[0]
	assert.Equal(t, backend.Running, in.State, "until its grace period ends")
	assert.Equal(t, "192.0.2.1", in.Address)
}

func tagsHoldAnyText(t *testing.T, n namespace) {
	compute, req := n.compute(t, 0), request("a")
	req.Tags = map[string]string{"cost centre": "R&D, é", "a/b": "", "team": strings.Repeat("x", 200), "plain": "v"}
	id, _ := launch(t, compute, req)
	require.Len(t, list(t, compute, backend.Filter{Tags: req.Tags}), 1)
	req.Tags["plain"] = "no longer plain"
	require.NoError(t, compute.Retag(t.Context(), []string{id}, req.Tags, nil))
	assert.Subset(t, list(t, compute, backend.Filter{Tags: req.Tags})[0].Tags, req.Tags)
}

func othersAreLeftAlone(t *testing.T, n namespace) {
	compute := n.compute(t, 0)
	for name, labels := range map[string]string{"plain": "{}", "copy": `{"fleetkit/key":"original"}`} {
		n.create(t, n.path("pods"), `{"metadata":{"name":"`+name+`","labels":`+labels+`},"spec":{"containers":[{"name":"c","image":"i"}]}}`)
	}
	assert.Empty(t, list(t, compute, backend.Filter{}))
	_, ours := launch(t, compute, request("a"))
	ids := []string{strings.TrimPrefix(ours, "pods/") + ".00000000"} // an earlier pod of that name
	for _, pod := range n.pods() {
		if "pods/"+pod.Name != ours {
			ids = append(ids, pod.Name+"."+string(pod.UID[:8]))
		}
	}
	require.NoError(t, compute.Retag(t.Context(), ids, map[string]string{"k": "v"}, nil))
	require.NoError(t, compute.Terminate(t.Context(), ids))
	require.Len(t, n.pods(), 3)
	for _, pod := range n.pods() {
		assert.Nil(t, pod.DeletionTimestamp)
		assert.NotContains(t, pod.Labels, "tag.fleetkit/k")
	}
}

func identityIsTheNamespaces(t *testing.T, n namespace) {
	first, err := n.compute(t, 0).Identity(t.Context())
	require.NoError(t, err)
	second, err := n.namespace(t).compute(t, 0).Identity(t.Context())
	require.NoError(t, err)
	assert.NotEqual(t, first, second)
	_, err = namespace{n.cluster, "default"}.compute(t, 0).Identity(t.Context())
	assert.ErrorIs(t, err, backend.ErrPermanent)
}

func bufferKeepsSpares(t *testing.T, n namespace) {
	const spare, burst = 3, 20
	n.actAsKubelet(t)
	path := t.TempDir() + "/state.db"
	start := func() (pool *fleet.Pool, stop func()) {
		ctx, cancel := context.WithCancel(t.Context())
		store, err := bolt.Open(path)
		require.NoError(t, err)
		groups, err := fleet.New(fleet.Config{Compute: n.compute(t, 0), Store: store})
		require.NoError(t, err)
		scaler, err := scaling.New(scaling.Config{Resources: groups, Store: store})
		require.NoError(t, err)
		var running sync.WaitGroup
		running.Go(func() { _ = groups.Run(ctx) })
		running.Go(func() { _ = scaler.Run(ctx) })
		pool, err = groups.PutPool(ctx, fleet.PoolSpec{Spec: fleet.Spec{Name: "jobs", Max: 50}, Sessions: fleet.Sessions{ReplaceAfter: 1}})
		require.NoError(t, err)
		require.NoError(t, scaler.Put(ctx, scaling.Spec{Resource: "jobs", Max: 50, Policies: []scaling.Policy{scaling.Buffer{Spare: spare}}}))
		return pool, sync.OnceFunc(func() {
			cancel()
			running.Wait()
			assert.NoError(t, store.Close())
		})
	}
	settles := func(pool *fleet.Pool, inUse int) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			capacity, err := pool.Capacity(t.Context())
			require.NoError(c, err)
			require.Equal(c, [3]int{inUse, inUse + spare, inUse + spare}, [3]int{capacity.InUse, capacity.Ready, len(n.pods())})
		}, patience, 5*pace)
	}

	pool, stop := start()
	defer stop()
	settles(pool, 0)
	sessions := make([]fleet.Session, burst)
	var arrivals sync.WaitGroup
	for i := range sessions {
		arrivals.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			var err error
			sessions[i], err = pool.AcquireWith(ctx, fmt.Sprint("job-", i), fleet.AcquireOptions{Wait: true})
			assert.NoError(t, err)
		})
	}
	arrivals.Wait()
	stop()

	pool, stop = start()
	defer stop()
	settles(pool, burst)
	for _, session := range sessions {
		require.Len(t, list(t, n.compute(t, 0), backend.Filter{IDs: []string{session.Instance}}), 1)
		require.NoError(t, pool.Release(t.Context(), session))
	}
	settles(pool, 0)
}

// deploy makes the Deployment "web", of one replica.
func (n namespace) deploy(t *testing.T) *kubernetes.Resources {
	t.Helper()
	n.create(t, "/apis/apps/v1/namespaces/"+n.name+"/deployments", `{"metadata":{"name":"web"},"spec":{"selector":{"matchLabels":{"app":"web"}},
		"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"name":"c","image":"i"}]}}}}`)
	resources, err := kubernetes.NewResources(kubernetes.ResourcesConfig{Cluster: n.user, Namespace: n.name})
	require.NoError(t, err)
	return resources
}

func coreKindIsScaled(t *testing.T, n namespace) {
	n.create(t, n.path("replicationcontrollers"), `{"metadata":{"name":"web"},"spec":{
		"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"name":"c","image":"i"}]}}}}`)
	require.NoError(t, n.admin.Patch(types.JSONPatchType).AbsPath("/apis/rbac.authorization.k8s.io/v1/namespaces/"+n.name+"/roles/fleetkit").Body([]byte(
		`[{"op":"add","path":"/rules/-","value":{"apiGroups":[""],"resources":["replicationcontrollers/scale"],"verbs":["get","patch"]}}]`)).Do(t.Context()).Error())
	resources, err := kubernetes.NewResources(kubernetes.ResourcesConfig{Cluster: n.user, Namespace: n.name})
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) { // until the rule takes effect
		web, err := resources.Scalable(t.Context(), "replicationcontrollers.v1./web")
		require.NoError(c, err)
		require.NoError(c, web.SetCapacity(t.Context(), 1, 2))
	}, patience, pace)
}

func trackingScalesADeployment(t *testing.T, n namespace) {
	n.actAsKubelet(t)
	ctx, world, resources, queued := t.Context(), memory.New(memory.Config{}), n.deploy(t), 65.0
	for _, name := range []string{"deployments/absent", "web", "deployments/../web"} {
		_, err := resources.Scalable(ctx, name)
		require.ErrorIs(t, err, backend.ErrNotFound, name)
	}
	scaler, err := scaling.New(scaling.Config{
		Resources: resources, Store: world.Store, Clock: world.Clock,
		Metrics: scaling.Gauges{"queue": func(context.Context) (float64, error) { return queued, nil }},
	})
	require.NoError(t, err)
	require.NoError(t, scaler.Put(ctx, scaling.Spec{Resource: "deployments/web", Min: 1, Max: 20, Policies: []scaling.Policy{
		scaling.Tracking{Metric: backend.Metric{Name: "queue"}, Total: true, Target: 10},
	}}))
	require.NoError(t, world.Advance(ctx, 10*time.Minute, scaler))
	require.Eventually(t, func() bool { return len(n.pods()) == 7 }, patience, pace)
	queued = 15
	require.NoError(t, world.Advance(ctx, 30*time.Minute, scaler))
	require.Eventually(t, func() bool { return len(n.pods()) == 2 }, patience, pace)
}
