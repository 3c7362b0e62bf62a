package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/e2e/internal/check/admission"
	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

// This file reads the workloads and autoscalers of other controllers, by their shape and not by a list of kinds.

var rolloutKind = schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}

func isRollout(o manifest.Object) bool { return o.Kind.GroupKind() == rolloutKind }

// customTemplates returns the path of each pod template in a custom kind's spec.
func customTemplates(o manifest.Object) (paths []string) {
	const deepest = 5
	var search func(at manifest.Object, path string, depth int)
	search = func(at manifest.Object, path string, depth int) {
		i := 0
		for key, part := range at.Parts() {
			inner := cmp.Or(prefixed(path+".", key), fmt.Sprintf("%s[%d]", path, i))
			switch i++; {
			case strings.HasSuffix(strings.ToLower(key), "template") && part.Has("spec.containers[0].image"):
				paths = append(paths, inner)
			// These hold other objects, patches or patterns, and not what the kind runs itself.
			case depth < deepest && !part.Has("kind") && !slices.Contains([]string{"values", "valuesObject", "rules", "patches", "resources"}, key):
				search(part, inner, depth+1)
			}
		}
	}
	if strings.Contains(o.Kind.Group, ".") && !admission.Knows(o) {
		search(o.At("spec"), "spec", 0)
	}
	return paths
}

// runsPods also takes a kind that only gives a number of instances, or what they request, as a database's does.
func runsPods(o manifest.Object) bool {
	if !strings.Contains(o.Kind.Group, ".") || admission.Knows(o) || len(installedBy(o)) > 0 {
		return false
	}
	sized := func(at manifest.Object) bool {
		return slices.ContainsFunc([]string{"replicas", "instances", "nodeSets", "resources.requests.cpu", "resources.requests.memory"}, at.Has)
	}
	for _, part := range o.At("spec").Parts() {
		if sized(part) {
			return true
		}
	}
	return sized(o.At("spec")) || isRollout(o) || len(customTemplates(o)) > 0
}

func customWorkloads(s *subject) (workloads []*workload) {
	for _, path := range customTemplates(s.Object) {
		w := &workload{subject: s, podPath: path + ".", replicas: unknownReplicas, template: admission.PodTemplate(s.At(path))}
		beside := path[:strings.LastIndex(path, ".")]
		if s.Has(beside+".minReplicas") && countAt(s, beside+".minReplicas") > 0 {
			w.replicas, w.autoscaled = countAt(s, beside+".minReplicas"), true
		} else if s.Has(beside+".replicas") && !s.Has(beside+".maxReplicas") || isRollout(s.Object) {
			w.replicas = countAt(s, beside+".replicas")
		}
		workloads = append(workloads, w)
	}
	return workloads
}

const scaleTarget = "spec.scaleTargetRef"

// isAutoscaler is true of a HorizontalPodAutoscaler, of KEDA's ScaledObject, and of any kind like them.
func isAutoscaler(o manifest.Object) bool { return o.Has(scaleTarget + ".name") }

func scaledBy(autoscaler *subject) identity { return autoscaler.refersTo(scaleTarget) }

// refersTo has no group, since references often leave it out.
func (s *subject) refersTo(path string) identity {
	return identity{schema.GroupKind{Kind: cmp.Or(s.Text(path+".kind"), "Deployment")}, s.identity().namespace, s.Text(path + ".name")}
}

func (s *subject) asTarget() identity {
	id := s.identity()
	id.kind.Group = ""
	return id
}

func minimumOf(autoscaler *subject) int {
	if autoscaler.Kind.Kind != "ScaledObject" {
		return countAt(autoscaler, "spec.minReplicas")
	}
	// KEDA may go down to no pod, but has at least one while it has any.
	if least := countAt(autoscaler, "spec.minReplicaCount"); least != 0 {
		return least
	}
	return 1
}
