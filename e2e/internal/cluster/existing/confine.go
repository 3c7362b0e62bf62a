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
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/kwok/stages"
)

const nodesLimit corev1.ResourceName = "nodes"

type requirement = karpv1.NodeSelectorRequirementWithMinValues

// Confine keeps a spec's pods to its own nodes, and everyone else's pods off them. Confining an object again changes nothing.
func (g *guest) Confine(object client.Object) error {
	ref, stored := history.RefOf(object), object.GetUID() != ""
	pool, isPool := object.(*karpv1.NodePool)
	claim, isClaim := object.(*karpv1.NodeClaim)
	_, opaque := object.(*unstructured.Unstructured)
	switch {
	case isPool:
		g.confinePool(pool)
	case isClaim && !stored:
		g.confineClaim(claim)
	case ref.Kind == g.plan.NodeClass.GetKind():
		object.SetName(g.ownName(ref.Name))
	case stored && ref.Namespace == "":
	case ref.Namespace != g.namespace || opaque:
		return fmt.Errorf("%w: %s could bear on the cluster's own workloads", attempt.ErrTrespass, ref)
	}
	object.SetLabels(g.labelled(object.GetLabels()))
	if meta, pod := kube.PodOf(object); pod != nil {
		meta.Labels = g.labelled(meta.Labels)
		g.confinePod(pod)
	}
	return nil
}

func (g *guest) labelled(existing map[string]string) map[string]string {
	return labels.Merge(existing, labels.Set{RunLabel: g.plan.Run})
}

func (g *guest) ownName(name string) string {
	if prefix := g.namespace + "-"; !strings.HasPrefix(name, prefix) {
		return prefix + name
	}
	return name
}

func (g *guest) taints() []corev1.Taint {
	return append(slices.Clone(g.plan.Template.Template.Spec.Taints), corev1.Taint{Key: RunLabel, Value: g.plan.Run, Effect: corev1.TaintEffectNoSchedule})
}

func (g *guest) confinePool(pool *karpv1.NodePool) {
	if pool.UID == "" && len(pool.Spec.Limits) > 0 {
		g.testsLimits.Store(true)
	}
	pool.Name = g.ownName(pool.Name)
	own, template := &pool.Spec.Template, g.plan.Template.Template
	own.Labels = g.labelled(labels.Merge(template.Labels, own.Labels))
	own.Annotations = labels.Merge(template.Annotations, own.Annotations)
	own.Spec.NodeClassRef.Name = g.ownName(own.Spec.NodeClassRef.Name)
	own.Spec.Taints = union(own.Spec.Taints, g.taints())
	own.Spec.StartupTaints = union(own.Spec.StartupTaints, template.Spec.StartupTaints)
	own.Spec.Requirements = g.narrowed(own.Spec.Requirements)

	if pool.Spec.Limits == nil {
		pool.Spec.Limits = karpv1.Limits{}
	}
	for _, limits := range []karpv1.Limits{g.plan.Template.Limits, {nodesLimit: *resource.NewQuantity(int64(g.plan.MaxNodes), resource.DecimalSI)}} {
		for name, limit := range limits {
			if set, has := pool.Spec.Limits[name]; !has || set.Cmp(limit) > 0 {
				pool.Spec.Limits[name] = limit
			}
		}
	}
}

func (g *guest) confineClaim(claim *karpv1.NodeClaim) {
	claim.Name = g.ownName(claim.Name)
	if pool, has := claim.Labels[karpv1.NodePoolLabelKey]; has {
		claim.Labels[karpv1.NodePoolLabelKey] = g.ownName(pool)
	}
	claim.Spec.NodeClassRef.Name = g.ownName(claim.Spec.NodeClassRef.Name)
	claim.Spec.Taints = union(claim.Spec.Taints, g.taints())
	claim.Spec.Requirements = g.narrowed(claim.Spec.Requirements)
}

// habits are what a pool requires unless its spec cares.
var habits = map[string]string{
	corev1.LabelOSStable: string(corev1.Linux), corev1.LabelArchStable: karpv1.ArchitectureAmd64, karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeOnDemand,
}

// narrowed adds the template's requirements, which take the place of mere habits. Nothing launches that the template rules out.
func (g *guest) narrowed(requirements []requirement) []requirement {
	template := g.plan.Template.Template.Spec.Requirements
	return union(slices.DeleteFunc(requirements, func(own requirement) bool {
		habit, has := habits[own.Key]
		return has && slices.Equal(own.Values, []string{habit}) && slices.ContainsFunc(template, func(r requirement) bool { return r.Key == own.Key })
	}), template)
}

func (g *guest) confinePod(pod *corev1.PodSpec) {
	pod.NodeSelector = g.labelled(pod.NodeSelector)
	if pool, has := pod.NodeSelector[karpv1.NodePoolLabelKey]; has {
		pod.NodeSelector[karpv1.NodePoolLabelKey] = g.ownName(pool)
	}
	for _, taint := range g.taints() {
		pod.Tolerations = union(pod.Tolerations, []corev1.Toleration{{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}})
	}
	for i := range pod.Containers {
		if pod.Containers[i].Image == stages.Image {
			pod.Containers[i].Image = g.plan.PodImage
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
