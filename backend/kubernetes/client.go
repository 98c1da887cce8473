package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
)

// newClient checks the fields Cluster and Namespace, and returns a client that
// knows the core types and Scale.
func newClient(cluster *rest.Config, namespace string) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	if err := cmp.Or(
		check.That(cluster != nil, "Cluster", "is required"),
		check.That(len(validation.IsDNS1123Label(namespace)) == 0, "Namespace", "%q is not the name of a namespace", namespace),
		corev1.AddToScheme(scheme),
		autoscalingv1.AddToScheme(scheme),
	); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(cluster)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, ""
	config.UserAgent = cmp.Or(config.UserAgent, "fleetkit")
	config.QPS = cmp.Or(config.QPS, -1) // the default of 5 a second would delay every burst
	client, err := rest.RESTClientFor(config)
	return client, check.Under("Cluster", err)
}

// classify adds a backend error to the client's where it is certain that the
// call had no effect.
func classify(err error) error {
	var kind error
	op, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota"):
		kind = backend.ErrQuota
	case apierrors.IsTooManyRequests(err), apierrors.IsConflict(err), // admission lost a race to update a quota
		apierrors.IsForbidden(err) && strings.Contains(err.Error(), "status unknown for quota"):
		kind = backend.ErrThrottled
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		kind = backend.ErrPermanent
	case apierrors.IsNotFound(err):
		kind = backend.ErrNotFound
	case apierrors.IsUnauthorized(err), isNetwork && op.Op == "dial":
		kind = backend.ErrUnreachable
	default:
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}

// maxConflicts is how often a change is tried while others keep updating its object.
const maxConflicts = 10

// retryConflicts repeats a read and a conditional write until no other writer
// comes between them.
func retryConflicts(change func() error) (err error) {
	for range maxConflicts {
		err = change()
		if !apierrors.IsConflict(err) {
			break
		}
	}
	return classify(err)
}
