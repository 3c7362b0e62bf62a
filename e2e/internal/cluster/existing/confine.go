package existing

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/kwok/stages"
)

const nodesLimit corev1.ResourceName = "nodes"

type requirement = karpv1.NodeSelectorRequirementWithMinValues

// Confine keeps a spec's pods to its own nodes, and everyone else's pods off them. Confining an object again changes nothing.
func (s *shared) Confine(object client.Object) error {
	ref, stored := history.RefOf(object), object.GetUID() != ""
	pool, isPool := object.(*karpv1.NodePool)
	claim, isClaim := object.(*karpv1.NodeClaim)
	_, opaque := object.(*unstructured.Unstructured)
	switch {
	case isPool:
		s.confinePool(pool)
	case isClaim && !stored:
		s.confineClaim(claim)
	case ref.Kind == s.plan.NodeClass.GetKind():
		object.SetName(s.ownName(ref.Name))
	case stored && ref.Namespace == "":
	case ref.Namespace != s.namespace || opaque:
		return fmt.Errorf("%w: %s could affect the cluster's own workloads", cluster.ErrNeedsDedicated, ref)
	}
	if !stored && ref.Namespace == "" {
		object.SetOwnerReferences(union(object.GetOwnerReferences(), s.cluster.owner))
	}
	object.SetLabels(s.labelled(object.GetLabels()))
	if meta, pod := kube.PodOf(object); pod != nil {
		meta.Labels = s.labelled(meta.Labels)
		s.confinePod(pod)
	}
	return nil
}

func (s *shared) labelled(existing map[string]string) map[string]string {
	return labels.Merge(existing, labels.Set{RunLabel: s.plan.Run})
}

func (s *shared) ownName(name string) string {
	if prefix := s.namespace + "-"; !strings.HasPrefix(name, prefix) {
		return prefix + name
	}
	return name
}

func (s *shared) taints() []corev1.Taint {
	return append(slices.Clone(s.plan.Template.Template.Spec.Taints), corev1.Taint{Key: RunLabel, Value: s.plan.Run, Effect: corev1.TaintEffectNoSchedule})
}

func (s *shared) confinePool(pool *karpv1.NodePool) {
	if pool.UID == "" && len(pool.Spec.Limits) > 0 {
		s.testsLimits.Store(true)
	}
	pool.Name = s.ownName(pool.Name)
	own, template := &pool.Spec.Template, s.plan.Template.Template
	own.Labels = s.labelled(labels.Merge(template.Labels, own.Labels))
	own.Annotations = labels.Merge(template.Annotations, own.Annotations)
	own.Spec.NodeClassRef.Name = s.ownName(own.Spec.NodeClassRef.Name)
	own.Spec.Taints = union(own.Spec.Taints, s.taints())
	own.Spec.StartupTaints = union(own.Spec.StartupTaints, template.Spec.StartupTaints)
	own.Spec.Requirements = s.narrowed(own.Spec.Requirements)

	if pool.Spec.Limits == nil {
		pool.Spec.Limits = karpv1.Limits{}
	}
	for _, limits := range []karpv1.Limits{s.plan.Template.Limits, {nodesLimit: *resource.NewQuantity(int64(s.plan.MaxNodes), resource.DecimalSI)}} {
		for name, limit := range limits {
			if set, has := pool.Spec.Limits[name]; !has || set.Cmp(limit) > 0 {
				pool.Spec.Limits[name] = limit
			}
		}
	}
}

func (s *shared) confineClaim(claim *karpv1.NodeClaim) {
	claim.Name = s.ownName(claim.Name)
	if pool, has := claim.Labels[karpv1.NodePoolLabelKey]; has {
		claim.Labels[karpv1.NodePoolLabelKey] = s.ownName(pool)
	}
	claim.Spec.NodeClassRef.Name = s.ownName(claim.Spec.NodeClassRef.Name)
	claim.Spec.Taints = union(claim.Spec.Taints, s.taints())
	claim.Spec.Requirements = s.narrowed(claim.Spec.Requirements)
}

// defaultRequirements are what a pool requires unless its spec cares.
var defaultRequirements = map[string]string{
	corev1.LabelOSStable: string(corev1.Linux), corev1.LabelArchStable: karpv1.ArchitectureAmd64, karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeOnDemand,
}

// narrowed adds the template's requirements, which take the place of mere defaults. Nothing launches that the template rules out.
func (s *shared) narrowed(requirements []requirement) []requirement {
	template, roles := s.plan.Template.Template.Spec.Requirements, s.plan.Described.Roles
	// A spec that leaves the choice to Karpenter would get the cloud's cheapest type, which may hold no more than its daemons.
	if s.plan.CloudFile != "" && !slices.ContainsFunc(requirements, func(r requirement) bool { return r.Key == corev1.LabelInstanceTypeStable }) {
		requirements = append(requirements, requirement{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{roles.Small.Name, roles.Large.Name}})
	}
	return union(slices.DeleteFunc(requirements, func(own requirement) bool {
		defaultValue, has := defaultRequirements[own.Key]
		return has && slices.Equal(own.Values, []string{defaultValue}) && slices.ContainsFunc(template, func(r requirement) bool { return r.Key == own.Key })
	}), template)
}

func (s *shared) confinePod(pod *corev1.PodSpec) {
	pod.NodeSelector = s.labelled(pod.NodeSelector)
	if pool, has := pod.NodeSelector[karpv1.NodePoolLabelKey]; has {
		pod.NodeSelector[karpv1.NodePoolLabelKey] = s.ownName(pool)
	}
	for _, taint := range s.taints() {
		pod.Tolerations = union(pod.Tolerations, []corev1.Toleration{{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}})
	}
	for i := range pod.Containers {
		if pod.Containers[i].Image == stages.Image {
			pod.Containers[i].Image = s.plan.PodImage
		}
	}
}

func union[T any](items, more []T) []T {
	for _, item := range more {
		if !slices.ContainsFunc(items, func(other T) bool { return reflect.DeepEqual(item, other) }) {
			items = append(items, item)
		}
	}
	return items
}
