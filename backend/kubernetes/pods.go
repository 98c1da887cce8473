package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// pods is a [backend.KeyedProvider] on one namespace.
type pods struct {
	client *rest.RESTClient
	cfg    ComputeConfig
}

func (p *pods) request(verb string) *rest.Request {
	return p.client.Verb(verb).Namespace(p.cfg.Namespace).Resource("pods")
}

func (p *pods) Create(ctx context.Context, req backend.CreateRequest) (backend.Instance, error) {
	template, err := p.cfg.Pod(ctx, req)
	if err != nil {
		return backend.Instance{}, fmt.Errorf("%w: ComputeConfig.Pod: %w", backend.ErrUnreachable, err)
	}
	pod := new(corev1.Pod)
	if err := p.request("POST").Body(newPod(&template, req)).Do(ctx).Into(pod); err != nil {
		return backend.Instance{}, p.createError(ctx, req.Key, err)
	}
	if p.cfg.WaitForNode > 0 {
		return p.instance(pod), nil
	}
	pod = p.awaitScheduler(ctx, pod)
	if why, since := unschedulable(pod); !since.IsZero() {
		// The precondition spares a pod that has found a node since.
		if p.delete(ctx, pod.Name, metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}) == nil {
			return backend.Instance{}, fmt.Errorf("%w: %s", backend.ErrNoCapacity, why)
		}
	}
	return p.instance(pod), nil
}

// createError looks the name up after a refusal, because admission, and so a
// full quota, comes before the check that a name is free.
func (p *pods) createError(ctx context.Context, key string, err error) error {
	if apierrors.IsAlreadyExists(err) {
		return fleetkit.ErrExists
	}
	if apierrors.IsForbidden(err) {
		switch lookup := p.request("GET").Name(key).Do(ctx).Error(); {
		case lookup == nil:
			return fleetkit.ErrExists
		case !apierrors.IsNotFound(lookup):
			return errors.Join(errors.New(err.Error()), lookup)
		}
	}
	return classify(err)
}

func (p *pods) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	found, err := p.find(ctx, filter)
	instances := make([]backend.Instance, len(found))
	for i, pod := range found {
		instances[i] = p.instance(pod)
	}
	return instances, err
}

const (
	pageSize = "500"
	// maxSelectorIDs keeps a listing's URL short. More IDs are picked from a full one.
	maxSelectorIDs = 50
)

// find returns fleetkit's pods that have one of the filter's IDs, if it has
// any. They may lack some of its tags.
func (p *pods) find(ctx context.Context, filter backend.Filter) (found []*corev1.Pod, err error) {
	ids, names := map[string]bool{}, []string(nil)
	for _, id := range filter.IDs {
		if name, ok := podName(id); ok {
			ids[id], names = true, append(names, name)
		}
	}
	selector := []string{keyLabel}
	switch {
	case len(filter.IDs) > 0 && len(ids) == 0:
		return nil, nil
	case len(ids) > 0 && len(ids) <= maxSelectorIDs:
		selector[0] += " in (" + strings.Join(names, ",") + ")"
	}
	for label, value := range tagLabels(filter.Tags) {
		selector = append(selector, label+"="+value)
	}

	for next, more := "", true; more; more = next != "" {
		var page corev1.PodList
		err := p.request("GET").Param("labelSelector", strings.Join(selector, ",")).Param("limit", pageSize).Param("continue", next).Do(ctx).Into(&page)
		if err != nil {
			return nil, classify(err)
		}
		for i := range page.Items {
			if pod := &page.Items[i]; isOurs(pod) && (len(ids) == 0 || ids[instanceID(pod)]) {
				found = append(found, pod)
			}
		}
		next = page.Continue
	}
	return found, nil
}

// get returns an instance's pod, or nil if there is none.
func (p *pods) get(ctx context.Context, id string) (*corev1.Pod, error) {
	name, ok := podName(id)
	if !ok {
		return nil, nil
	}
	pod := new(corev1.Pod)
	switch err := p.request("GET").Name(name).Do(ctx).Into(pod); {
	case apierrors.IsNotFound(err), err == nil && (!isOurs(pod) || instanceID(pod) != id):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return pod, nil
}

func (p *pods) Delete(ctx context.Context, id string) error {
	return retryConflicts(func() error {
		pod, err := p.get(ctx, id)
		if pod == nil {
			return err
		}
		return p.delete(ctx, pod.Name, metav1.Preconditions{UID: &pod.UID})
	})
}

func (p *pods) delete(ctx context.Context, name string, only metav1.Preconditions) error {
	return p.request("DELETE").Name(name).Body(&metav1.DeleteOptions{Preconditions: &only}).Do(ctx).Error()
}

// patchTags fails with a conflict if the pod has changed since it was read. It
// sends a patch, since an update would drop fields that this client lacks.
func (p *pods) patchTags(ctx context.Context, pod *corev1.Pod, set map[string]string, remove []string) error {
	tags, labels := tagsOf(pod), map[string]*string{}
	for label := range tagLabels(tags) {
		labels[label] = nil
	}
	maps.DeleteFunc(tags, func(key, _ string) bool { return slices.Contains(remove, key) })
	maps.Copy(tags, set)
	for label, value := range tagLabels(tags) {
		labels[label] = &value
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"resourceVersion": pod.ResourceVersion, "labels": labels, "annotations": map[string]string{tagsAnnotation: encodeTags(tags)},
	}})
	if err != nil {
		return err
	}
	return p.request("PATCH").SetHeader("Content-Type", string(types.MergePatchType)).Name(pod.Name).Body(patch).Do(ctx).Error()
}

func (p *pods) instance(pod *corev1.Pod) backend.Instance {
	in := backend.Instance{
		ID: instanceID(pod), Address: pod.Status.PodIP, Tags: tagsOf(pod),
		Zone: pod.Annotations[zoneAnnotation], Subnet: pod.Annotations[subnetAnnotation],
		Type: pod.Annotations[typeAnnotation], Market: backend.Market(pod.Annotations[marketAnnotation]),
	}
	in.State, in.Reason = state(pod, time.Now(), p.cfg.WaitForNode)
	return in
}
