package check

import (
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// unknownReplicas is the size of a DaemonSet, and of a workload whose size is an unset placeholder.
const unknownReplicas = -1

// workload is a set of identical pods.
type workload struct {
	*subject
	template corev1.PodTemplateSpec
	// podPath is where the pod is in the object: empty, or ending in a dot.
	podPath  string
	replicas int
	// autoscaled says that replicas is an autoscaler's minimum.
	autoscaled bool
	// pdbs select it, and blockedBy is one of them that never allows an eviction.
	pdbs      []*subject
	blockedBy *subject
}

// workloadsOf leaves out what another of the objects owns, as a dump has a Deployment, its ReplicaSets and their Pods.
func workloadsOf(subjects []*subject) (workloads []*workload) {
	owners, autoscalers := ownersAmong(subjects), map[identity]*subject{}
	for _, s := range subjects {
		if s.Kind.Kind == "HorizontalPodAutoscaler" {
			target := func(field string) string { return s.Field("spec.scaleTargetRef." + field).Text }
			autoscalers[identity{schema.GroupKind{Kind: target("kind")}, s.identity().namespace, target("name")}] = s
		}
	}
	for _, s := range subjects {
		w := workloadOf(s)
		if w == nil || owners.own(s) {
			continue
		}
		id := s.identity()
		if autoscaler := autoscalers[identity{schema.GroupKind{Kind: id.kind.Kind}, id.namespace, id.name}]; autoscaler != nil {
			w.replicas, w.autoscaled = countAt(autoscaler, "spec.minReplicas"), true
		}
		if w.replicas != 0 || w.autoscaled {
			workloads = append(workloads, w)
		}
	}
	return workloads
}

// owners are the objects that a workload may have been made by.
type owners struct {
	present map[identity]bool
	kinds   map[schema.GroupKind]bool
}

func ownersAmong(subjects []*subject) owners {
	o := owners{map[identity]bool{}, map[schema.GroupKind]bool{}}
	for _, s := range subjects {
		id := s.identity()
		o.present[id], o.kinds[id.kind] = true, true
	}
	return o
}

func (o owners) own(s *subject) bool {
	object, _ := s.Typed.(metav1.Object) // every workload is one
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return false
	}
	id := identity{schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), s.identity().namespace, owner.Name}
	// A dump may have Deployments and Pods, without the ReplicaSets between them.
	if hash := "-" + object.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]; !o.kinds[id.kind] && strings.HasSuffix(id.name, hash) {
		id.kind.Kind, id.name = "Deployment", strings.TrimSuffix(id.name, hash)
	}
	return o.present[id]
}

func workloadOf(s *subject) *workload {
	w := &workload{subject: s, podPath: "spec.template.", replicas: countAt(s, "spec.replicas")}
	switch typed := s.Typed.(type) {
	case *appsv1.Deployment:
		w.template = typed.Spec.Template
	case *appsv1.StatefulSet:
		w.template = typed.Spec.Template
	case *appsv1.ReplicaSet:
		w.template = typed.Spec.Template
	case *corev1.ReplicationController:
		w.template = lo.FromPtr(typed.Spec.Template)
	case *appsv1.DaemonSet:
		w.template, w.replicas = typed.Spec.Template, unknownReplicas
	case *batchv1.Job:
		w.template, w.replicas = typed.Spec.Template, countAt(s, "spec.parallelism")
	case *batchv1.CronJob:
		w.template, w.podPath, w.replicas = typed.Spec.JobTemplate.Spec.Template, "spec.jobTemplate.spec.template.", countAt(s, "spec.jobTemplate.spec.parallelism")
	case *corev1.Pod:
		w.template, w.podPath = corev1.PodTemplateSpec{ObjectMeta: typed.ObjectMeta, Spec: typed.Spec}, ""
		if phase := corev1.PodPhase(s.Field("status.phase").Text); slices.Contains([]corev1.PodPhase{corev1.PodSucceeded, corev1.PodFailed}, phase) {
			return nil
		}
	default:
		return nil
	}
	return w
}

// countAt reads a number of pods, which is 1 unless it is given.
func countAt(s *subject, path string) int {
	field := s.Field(path)
	count, err := strconv.Atoi(field.Text)
	switch {
	case !s.isKnownValid(path), field.Given && err != nil, count < 0:
		return unknownReplicas
	case !field.Given:
		return 1
	}
	return count
}
