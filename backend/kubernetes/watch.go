package kubernetes

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// WatchInstances implements [backend.InstanceWatcher], with a watch on
// fleetkit's pods. When the server ends that watch, it begins another.
func (c *Compute) WatchInstances(ctx context.Context, changed func(id string)) error {
	for {
		// With no resource version, a watch begins by announcing every pod, which
		// covers what happened since the last one.
		err := eachEvent(ctx, c.pods.request("GET").Param("labelSelector", keyLabel), func(pod *corev1.Pod) bool {
			changed(instanceID(pod))
			return true
		})
		if err != nil && !apierrors.IsResourceExpired(err) {
			return classify(err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

// schedulerTimeout is how long a launch waits to learn whether a node fits a pod.
const schedulerTimeout = 2 * time.Second

// awaitScheduler returns the pod once it has a node or the scheduler has found
// none, or else as it was last seen.
func (p *pods) awaitScheduler(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	undecided := func(latest *corev1.Pod) bool {
		if latest.UID != pod.UID {
			return false
		}
		pod = latest
		return pod.Spec.NodeName == "" && condition(pod, corev1.PodScheduled).Status == ""
	}
	if undecided(pod) {
		ctx, cancel := context.WithTimeout(ctx, schedulerTimeout)
		defer cancel()
		request := p.request("GET").Param("fieldSelector", "metadata.name="+pod.Name).Param("resourceVersion", pod.ResourceVersion)
		_ = eachEvent(ctx, request, undecided) // a listing shows the outcome later
	}
	return pod
}

// eachEvent watches pods until the stream ends or more returns false.
func eachEvent(ctx context.Context, request *rest.Request, more func(*corev1.Pod) bool) error {
	stream, err := request.Param("watch", "true").Watch(ctx)
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		if pod, ok := event.Object.(*corev1.Pod); ok && !more(pod) {
			break
		}
	}
	return nil
}
