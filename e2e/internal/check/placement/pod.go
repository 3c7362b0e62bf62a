package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// Pod is what a pod needs of a node.
type Pod struct {
	spec *corev1.PodSpec
	// Demands has one for each term of its required node affinity, of which any will do.
	Demands  []Demand
	requests corev1.ResourceList
}

// Demand is what a pod requires of a node's labels, by key.
type Demand []*scheduling.Requirement

// PodOf reads a pod.
func PodOf(spec *corev1.PodSpec) *Pod {
	pod := &Pod{spec: spec}
	required := lo.FromPtr(lo.FromPtr(lo.FromPtr(spec.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
	for _, term := range lo.CoalesceSliceOrEmpty(required.NodeSelectorTerms, []corev1.NodeSelectorTerm{{}}) {
		requirements := scheduling.NewLabelRequirements(spec.NodeSelector)
		for _, expression := range term.MatchExpressions {
			requirements.Add(RequirementOf(expression.Key, expression.Operator, expression.Values))
		}
		demand := requirements.Values()
		slices.SortFunc(demand, func(a, b *scheduling.Requirement) int { return cmp.Compare(a.Key, b.Key) })
		pod.Demands = append(pod.Demands, demand)
	}
	// The API server makes a limit the request, where there is none.
	defaulted := *spec
	defaulted.Containers = lo.Map(spec.Containers, func(c corev1.Container, _ int) corev1.Container {
		c.Resources.Requests = lo.Assign(c.Resources.Limits, c.Resources.Requests)
		return c
	})
	pod.requests = resources.RequestsForSpec(&defaulted)
	return pod
}

// Forget leaves out the requests for resources that may be added to a type, as by a NodeOverlay. With all, it leaves out every one.
func (p Pod) Forget(all bool) *Pod {
	p.requests = lo.OmitBy(p.requests, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return all || strings.Contains(string(name), "/")
	})
	return &p
}

// Tolerates reports whether a pod does so for a taint.
func Tolerates(pod *corev1.PodSpec, taint *corev1.Taint) bool {
	return slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), taint, true) })
}

// mayTolerate allows for the tolerations that admission adds: those of a RuntimeClass, and on EKS and AKS one for each extended resource.
func (p *Pod) mayTolerate(taint *corev1.Taint) bool {
	requests := func(c corev1.Container) bool { return lo.HasKey(c.Resources.Limits, corev1.ResourceName(taint.Key)) }
	return Tolerates(p.spec, taint) || p.spec.RuntimeClassName != nil || taint.Effect == corev1.TaintEffectNoSchedule && slices.ContainsFunc(p.spec.Containers, requests)
}
