package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
)

// ComputeConfig configures a [Compute].
type ComputeConfig struct {
	// Cluster is required. Unless it sets QPS or a RateLimiter, the client has
	// no rate limit, and the server's own applies.
	Cluster *rest.Config
	// Namespace is required.
	Namespace string
	// Pod is required. It returns the template of one pod, and is the place to
	// make its secrets, which fleetkit never stores. The backend sets the name,
	// adds its labels and annotations, and selects nodes of req.Zone, if there
	// is one, by topology.kubernetes.io/zone. RestartPolicy defaults to Never,
	// so that a pod which exits is replaced.
	//
	// It is called concurrently, and now and then for a pod that does not start
	// after all. After an error the launch is tried again, unless the error
	// wraps [backend.ErrPermanent].
	Pod func(ctx context.Context, req backend.CreateRequest) (corev1.PodTemplateSpec, error)
	// WaitForNode is how long a pod may stay unschedulable. Set it if the cluster
	// adds nodes for pending pods; past it, the pod is listed as stopped. With
	// zero, such a pod is deleted at once and its launch reports no capacity.
	WaitForNode time.Duration
}

// Compute is a [backend.Compute] whose instances are pods. An instance's ID is
// its pod's name, a dot and the start of its UID. Any type and market is
// accepted, and passed to [ComputeConfig.Pod].
type Compute struct {
	backend.Compute
	pods *pods
}

var (
	_ backend.HealthChecker      = (*Compute)(nil)
	_ backend.InterruptionSource = (*Compute)(nil)
	_ backend.Identifier         = (*Compute)(nil)
	_ backend.InstanceWatcher    = (*Compute)(nil)
	_ backend.Retagger           = (*Compute)(nil)
)

// NewCompute checks the configuration. It makes no call.
func NewCompute(cfg ComputeConfig) (*Compute, error) {
	client, err := newClient(cfg.Cluster, cfg.Namespace)
	if err := cmp.Or(err,
		check.That(cfg.Pod != nil, "Pod", "is required"),
		check.That(cfg.WaitForNode >= 0, "WaitForNode", "must not be negative"),
	); err != nil {
		return nil, err
	}
	p := &pods{client, cfg}
	return &Compute{backend.NewKeyed(p, backend.KeyedOptions{Concurrency: 32}), p}, nil
}

// Identity implements [backend.Identifier], with the namespace's name and UID,
// which no other cluster shares.
func (c *Compute) Identity(ctx context.Context) (string, error) {
	var namespace corev1.Namespace
	if err := c.pods.client.Get().Resource("namespaces").Name(c.pods.cfg.Namespace).Do(ctx).Into(&namespace); err != nil {
		return "", classify(err)
	}
	return "kubernetes/" + namespace.Name + "/" + string(namespace.UID), nil
}

// Impaired implements [backend.HealthChecker], with the pods that were ready
// and no longer are.
func (c *Compute) Impaired(ctx context.Context, ids []string) (impaired []string, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	found, err := c.pods.find(ctx, backend.Filter{IDs: ids})
	for _, pod := range found {
		if pod.Status.Phase == corev1.PodRunning && hasBeenReady(pod) && condition(pod, corev1.PodReady).Status != corev1.ConditionTrue {
			impaired = append(impaired, instanceID(pod))
		}
	}
	return impaired, err
}

// Interruptions implements [backend.InterruptionSource], with the pods that are
// being evicted or preempted. They stay listed until their grace period ends.
func (c *Compute) Interruptions(ctx context.Context) (notices []backend.Interruption, err error) {
	found, err := c.pods.find(ctx, backend.Filter{})
	for _, pod := range found {
		if !isDisrupted(pod) {
			continue
		}
		notice := backend.Interruption{ID: instanceID(pod)}
		if pod.DeletionTimestamp != nil {
			notice.At = pod.DeletionTimestamp.Time
		}
		notices = append(notices, notice)
	}
	return notices, err
}

// Retag implements [backend.Retagger].
func (c *Compute) Retag(ctx context.Context, ids []string, set map[string]string, remove []string) error {
	errs := make([]error, len(ids))
	for i, id := range ids {
		errs[i] = retryConflicts(func() error {
			pod, err := c.pods.get(ctx, id)
			if pod == nil {
				return err
			}
			err = c.pods.patchTags(ctx, pod, set, remove)
			if apierrors.IsNotFound(err) {
				return nil
			}
			return err
		})
	}
	return errors.Join(errs...)
}
