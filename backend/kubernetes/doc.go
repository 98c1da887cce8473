// Package kubernetes runs groups and pools as pods, and lets a scaler size
// anything that has a scale subresource.
//
// [Compute] makes one pod for each instance, from a template that the host
// supplies. A pod is booting until it is first ready, and impaired while it is
// no longer ready. A full quota or an unschedulable pod is a lack of capacity,
// and an eviction is an interruption. A pod is fleetkit's if its label
// fleetkit/key is its name; no other is listed or changed.
//
// [Resources] finds Deployments, StatefulSets and the like by name.
//
// Both work in one namespace, through client-go's REST client and without its
// clientset. The package is a module of its own. It is tested against a real
// API server, scheduler and controller manager, with no kubelet.
// docs/containers.md has a recipe and the RBAC rules.
package kubernetes
