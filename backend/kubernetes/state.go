package kubernetes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetkit/fleetkit/backend"
)

// state returns a pod's state as an instance, and the reason if it has ended.
func state(pod *corev1.Pod, now time.Time, waitForNode time.Duration) (backend.InstanceState, string) {
	exited := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	why, since := unschedulable(pod)
	switch {
	// An evicted pod keeps its sessions through its grace period.
	case pod.DeletionTimestamp != nil && (!isDisrupted(pod) || exited || !now.Before(pod.DeletionTimestamp.Time)):
		return backend.Terminated, cmp.Or(exitReason(pod), "the pod was deleted")
	case exited:
		return backend.Stopped, cmp.Or(exitReason(pod), "the pod has ended")
	case !since.IsZero() && (waitForNode == 0 || now.Sub(since) >= waitForNode):
		return backend.Stopped, why
	case pod.Status.Phase == corev1.PodRunning && hasBeenReady(pod):
		return backend.Running, ""
	}
	return backend.Booting, ""
}

// condition returns the zero value for one that the pod lacks.
func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

func isDisrupted(pod *corev1.Pod) bool {
	return condition(pod, corev1.DisruptionTarget).Status == corev1.ConditionTrue
}

// unschedulable says why and since when no node fits the pod. The time is zero
// if one does, or if the scheduler is making room for it.
func unschedulable(pod *corev1.Pod) (why string, since time.Time) {
	c := condition(pod, corev1.PodScheduled)
	if c.Reason != corev1.PodReasonUnschedulable || pod.Spec.NodeName != "" || pod.Status.NominatedNodeName != "" {
		return "", time.Time{}
	}
	return "unschedulable: " + c.Message, cmp.Or(c.LastTransitionTime.Time, pod.CreationTimestamp.Time)
}

// hasBeenReady relies on a new pod being marked as not ready before its
// containers start, so that a later mark must have followed readiness.
func hasBeenReady(pod *corev1.Pod) bool {
	ready := condition(pod, corev1.PodReady)
	startedBefore := func(c corev1.ContainerStatus) bool {
		return slices.ContainsFunc([]corev1.ContainerState{c.State, c.LastTerminationState}, func(s corev1.ContainerState) bool {
			return s.Running != nil && s.Running.StartedAt.Before(&ready.LastTransitionTime) ||
				s.Terminated != nil && s.Terminated.StartedAt.Before(&ready.LastTransitionTime)
		})
	}
	return ready.Status == corev1.ConditionTrue || slices.ContainsFunc(pod.Status.ContainerStatuses, startedBefore)
}

func exitReason(pod *corev1.Pod) string {
	var reasons []string
	if c := condition(pod, corev1.DisruptionTarget); c.Status == corev1.ConditionTrue {
		reasons = append(reasons, c.Reason+": "+c.Message)
	} else if pod.Status.Reason != "" {
		reasons = append(reasons, pod.Status.Reason+": "+pod.Status.Message)
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if end := c.State.Terminated; end != nil {
			reasons = append(reasons, fmt.Sprintf("container %s: exit status %d (%s)", c.Name, end.ExitCode, end.Reason))
		}
	}
	return strings.Join(reasons, "; ")
}
