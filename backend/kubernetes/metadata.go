package kubernetes

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetkit/fleetkit/backend"
)

// The labels and annotations that hold an instance's fields. Labels allow few
// characters, so all tags are in one annotation, as JSON. Those that fit are
// labels as well, for selectors.
const (
	keyLabel         = "fleetkit/key"
	tagLabelPrefix   = "tag.fleetkit/"
	tagsAnnotation   = "fleetkit/tags"
	zoneAnnotation   = "fleetkit/zone"
	subnetAnnotation = "fleetkit/subnet"
	typeAnnotation   = "fleetkit/type"
	marketAnnotation = "fleetkit/market"
)

// newPod completes the host's template, which it leaves unchanged.
func newPod(template *corev1.PodTemplateSpec, req backend.CreateRequest) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.GenerateName, pod.Namespace = req.Key, "", ""
	pod.Labels = merged(pod.Labels, tagLabels(req.Tags), map[string]string{keyLabel: req.Key})
	pod.Annotations = merged(pod.Annotations, map[string]string{
		tagsAnnotation: encodeTags(req.Tags), zoneAnnotation: req.Zone, subnetAnnotation: req.Subnet,
		typeAnnotation: req.Type, marketAnnotation: string(req.Market),
	})
	pod.Spec.RestartPolicy = cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyNever)
	if req.Zone != "" {
		pod.Spec.NodeSelector = merged(pod.Spec.NodeSelector, map[string]string{corev1.LabelTopologyZone: req.Zone})
	}
	return pod
}

func merged(sources ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, source := range sources {
		maps.Copy(all, source)
	}
	return all
}

// isOurs compares the name as well, because a copy of a pod keeps its labels.
func isOurs(pod *corev1.Pod) bool { return pod.Labels[keyLabel] == pod.Name }

// instanceID includes part of the UID, because a name can be used again.
func instanceID(pod *corev1.Pod) string {
	uid, _, _ := strings.Cut(string(pod.UID), "-")
	return pod.Name + "." + uid
}

// podName returns the name in an instance's ID, if it is well formed.
func podName(id string) (name string, ok bool) {
	name, _, ok = strings.Cut(id, ".")
	return name, ok && len(validation.IsDNS1123Label(name)) == 0
}

func tagLabels(tags map[string]string) map[string]string {
	labels := map[string]string{}
	for key, value := range tags {
		if label := tagLabelPrefix + key; len(validation.IsQualifiedName(label))+len(validation.IsValidLabelValue(value)) == 0 {
			labels[label] = value
		}
	}
	return labels
}

func encodeTags(tags map[string]string) string {
	text, _ := json.Marshal(tags) // strings always marshal
	return string(text)
}

// tagsOf reads the labels too, so that a pod whose annotation was damaged stays
// in its group.
func tagsOf(pod *corev1.Pod) map[string]string {
	var annotated map[string]string
	_ = json.Unmarshal([]byte(pod.Annotations[tagsAnnotation]), &annotated)
	tags := merged(annotated)
	for label, value := range pod.Labels {
		if key, isTag := strings.CutPrefix(label, tagLabelPrefix); isTag {
			tags[key] = value
		}
	}
	return tags
}
