package kubernetes_test

import (
	"context"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/kubernetes"
)

func ExampleNewCompute() {
	cluster, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	compute, err := kubernetes.NewCompute(kubernetes.ComputeConfig{
		Cluster: cluster, Namespace: "runners",
		Pod: func(_ context.Context, req backend.CreateRequest) (corev1.PodTemplateSpec, error) {
			runner := corev1.Container{Name: "runner", Image: req.Template.ID}
			return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{runner}}}, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	_ = compute // for fleet.Config.Compute
}
