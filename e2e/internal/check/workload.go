package check

import (
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/e2e/internal/check/placement"
)

// unknownReplicas is the size of a DaemonSet, and of a workload whose size is an unset placeholder.
const unknownReplicas = -1

const (
	requiredAffinityPath  = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
	preferredAffinityPath = "spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution"
)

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
	needs     *placement.Pod
}

func (w *workload) pod() *placement.Pod {
	if w.needs == nil {
		w.needs = placement.PodOf(&w.template.Spec)
	}
	return w.needs
}

// getsNodes is false of pods for which Karpenter never launches one.
func (w *workload) getsNodes() bool {
	return !strings.HasSuffix(w.Kind.Kind, "DaemonSet") && w.template.Spec.NodeName == ""
}

func (w *workload) hasKnownPlacement() bool {
	return w.isKnownValid(w.podPath+"spec.nodeSelector", w.podPath+"spec.affinity", w.podPath+"spec.tolerations")
}

func (w *workload) selectorPath() string {
	return w.podPath + lo.Ternary(len(w.template.Spec.NodeSelector) > 0, "spec.nodeSelector", requiredAffinityPath)
}

// workloadsOf leaves out what another of the objects has made, and what is scaled to zero.
func workloadsOf(subjects []*subject, autoscalers map[identity]*subject) (workloads []*workload) {
	owners := ownersAmong(subjects)
	// A Rollout may take its pods from a Deployment, which it then stands in for.
	rollouts := map[identity]*subject{}
	for _, s := range subjects {
		if isRollout(s.Object) && s.Has("spec.workloadRef") {
			rollouts[s.refersTo("spec.workloadRef")] = s
		}
	}
	for _, s := range subjects {
		for _, w := range templatesIn(s) {
			sized := s
			if rollout := rollouts[s.asTarget()]; rollout != nil {
				sized, w.replicas = rollout, countAt(rollout, "spec.replicas")
			}
			if autoscaler := autoscalers[sized.asTarget()]; autoscaler != nil {
				w.replicas, w.autoscaled = minimumOf(autoscaler), true
			}
			if (w.replicas != 0 || w.autoscaled) && !owners.own(s) {
				workloads = append(workloads, w)
			}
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
	for _, owner := range s.At("metadata.ownerReferences").Parts() {
		if owner.Text("controller") != "true" {
			continue
		}
		id := identity{schema.FromAPIVersionAndKind(owner.Text("apiVersion"), owner.Text("kind")).GroupKind(), s.identity().namespace, owner.Text("name")}
		// A dump may have Deployments or Rollouts and their Pods, without the ReplicaSets between them.
		for label, kind := range map[string]schema.GroupKind{appsv1.DefaultDeploymentUniqueLabelKey: {Group: "apps", Kind: "Deployment"}, "rollouts-pod-template-hash": rolloutKind} {
			if name, hashed := strings.CutSuffix(id.name, "-"+s.Text("metadata.labels."+label)); hashed && !o.kinds[id.kind] {
				return o.present[identity{kind, id.namespace, name}]
			}
		}
		return o.present[id]
	}
	return false
}

// templatesIn has one for a built-in workload, and any number for a custom kind.
func templatesIn(s *subject) []*workload {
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
		if phase := corev1.PodPhase(s.Text("status.phase")); slices.Contains([]corev1.PodPhase{corev1.PodSucceeded, corev1.PodFailed}, phase) {
			return nil
		}
	default:
		return customWorkloads(s)
	}
	return []*workload{w}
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
