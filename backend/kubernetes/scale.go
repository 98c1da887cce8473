package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/client-go/rest"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
)

// ResourcesConfig configures [Resources]. Its fields are required, and are as
// in [ComputeConfig].
type ResourcesConfig struct {
	Cluster   *rest.Config
	Namespace string
}

// Resources is a [backend.Resources] for the objects of one namespace that have
// a scale subresource. Nothing else, such as a HorizontalPodAutoscaler, should
// size the same object.
type Resources struct {
	client    *rest.RESTClient
	namespace string
}

var _ backend.Resources = (*Resources)(nil)

// NewResources checks the configuration. It makes no call.
func NewResources(cfg ResourcesConfig) (*Resources, error) {
	client, err := newClient(cfg.Cluster, cfg.Namespace)
	if err != nil {
		return nil, err
	}
	return &Resources{client, cfg.Namespace}, nil
}

var resourceName = regexp.MustCompile(`^([a-z0-9-]+)(?:\.(v[a-z0-9]+)\.([a-z0-9][a-z0-9.-]*)?)?/([a-z0-9][a-z0-9.-]*)$`)

// Scalable implements [backend.Resources]. The name is RESOURCE.VERSION.GROUP/NAME,
// with the resource in the plural. The version and group default to v1.apps, as
// in "deployments/web", and the core group is empty, as in
// "replicationcontrollers.v1./web". The result is a plain counter of replicas.
func (r *Resources) Scalable(ctx context.Context, name string) (backend.Scalable, error) {
	parts := resourceName.FindStringSubmatch(name)
	if parts == nil {
		return nil, fmt.Errorf("%w: %q is not of the form deployments/NAME or RESOURCE.VERSION.GROUP/NAME", backend.ErrNotFound, name)
	}
	api := "apis/" + cmp.Or(parts[3], "apps")
	if parts[2] != "" && parts[3] == "" {
		api = "api"
	}
	s := scalable{r.client, []string{api, cmp.Or(parts[2], "v1"), "namespaces", r.namespace, parts[1], parts[4], "scale"}}
	if _, err := s.Capacity(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return s, nil
}

type scalable struct {
	client *rest.RESTClient
	path   []string
}

func (s scalable) read(ctx context.Context) (*autoscalingv1.Scale, error) {
	scale := new(autoscalingv1.Scale)
	return scale, s.client.Get().AbsPath(s.path...).Do(ctx).Into(scale)
}

func (s scalable) Capacity(ctx context.Context) (backend.Capacity, error) {
	scale, err := s.read(ctx)
	return backend.Capacity{Desired: int(scale.Spec.Replicas)}, classify(err)
}

func (s scalable) SetCapacity(ctx context.Context, from, to int) error {
	if err := check.Range("Desired", to, 0, math.MaxInt32); err != nil {
		return fmt.Errorf("%w: %w", backend.ErrPermanent, err)
	}
	// A change of the object's status alone also fails the write.
	return retryConflicts(func() error {
		scale, err := s.read(ctx)
		if err != nil {
			return err
		}
		if int(scale.Spec.Replicas) != from {
			return fmt.Errorf("%w: it has %d replicas, not %d", fleetkit.ErrConflict, scale.Spec.Replicas, from)
		}
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"replicas":%d}}`, scale.ResourceVersion, to)
		return s.client.Patch("application/merge-patch+json").AbsPath(s.path...).Body(patch).Do(ctx).Error()
	})
}
