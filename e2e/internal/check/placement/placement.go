// Package placement says whether a NodePool's labels and taints let a pod run on its nodes.
package placement

import (
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/plumbline/plumbline/e2e/internal/release/crd"
)

// Pool is what a NodePool's nodes may be.
type Pool struct {
	node   karpv1.NodeClaimTemplateSpec
	offers scheduling.Requirements
}

// Of reads a NodePool.
func Of(typed *karpv1.NodePool) *Pool {
	p := &Pool{node: typed.Spec.Template.Spec, offers: scheduling.NewLabelRequirements(typed.Spec.Template.Labels)}
	p.offers.Add(scheduling.NewRequirement(karpv1.NodePoolLabelKey, corev1.NodeSelectorOpIn, typed.Name))
	for _, requirement := range p.node.Requirements {
		p.offers.Add(requirementOf(requirement.Key, requirement.Operator, requirement.Values))
	}
	return p
}

// Offers returns the values that a label may have on the NodePool's nodes. It has all of them if the NodePool does not name the label.
func (p *Pool) Offers(key string) *scheduling.Requirement { return p.offers.Get(key) }

// requirementOf gives a bound with no value, on which Karpenter's code would panic, one that nothing meets.
func requirementOf(key string, operator corev1.NodeSelectorOperator, values []string) *scheduling.Requirement {
	if len(values) == 0 && !slices.Contains([]corev1.NodeSelectorOperator{corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist, corev1.NodeSelectorOpNotIn}, operator) {
		operator = corev1.NodeSelectorOpIn
	}
	return scheduling.NewRequirement(key, operator, values...)
}

// Demand is what a pod requires of a node's labels.
type Demand []*scheduling.Requirement

// DemandsOf returns one for each term of a pod's required node affinity, of which any will do.
func DemandsOf(pod *corev1.PodSpec) (demands []Demand) {
	terms := []corev1.NodeSelectorTerm{{}}
	if affinity := pod.Affinity; affinity != nil && affinity.NodeAffinity != nil && affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		terms = affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	for _, term := range terms {
		requirements := scheduling.NewLabelRequirements(pod.NodeSelector)
		for _, expression := range term.MatchExpressions {
			requirements.Add(requirementOf(expression.Key, expression.Operator, expression.Values))
		}
		demands = append(demands, requirements.Values())
	}
	return demands
}

// CanRun goes by labels and taints. Whether an instance type has room for the pod takes a provider to know.
func (p *Pool) CanRun(pod *corev1.PodSpec, demands []Demand) bool {
	return slices.ContainsFunc(demands, p.meets) && !slices.ContainsFunc(p.node.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !Tolerates(pod, &taint)
	})
}

// meets is Karpenter's Compatible, but for any provider's labels, and without wording an error for each pair that does not fit.
func (p *Pool) meets(d Demand) bool {
	isNegative := func(r *scheduling.Requirement) bool {
		return r.Operator() == corev1.NodeSelectorOpNotIn || r.Operator() == corev1.NodeSelectorOpDoesNotExist
	}
	for _, wanted := range d {
		if offered, defined := p.offers[wanted.Key]; defined {
			if !offered.HasIntersection(wanted) && (!isNegative(offered) || !isNegative(wanted)) {
				return false
			}
		} else if !isNegative(wanted) && !p.isProviderLabel(wanted.Key) {
			return false
		}
	}
	return true
}

// isProviderLabel reports whether a node gets a label without its NodePool naming it.
func (p *Pool) isProviderLabel(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return karpv1.WellKnownLabels.Has(key) || crd.IsKarpenters(domain) || p.node.NodeClassRef != nil && domain == p.node.NodeClassRef.Group && key != "eks.amazonaws.com/nodegroup"
}

// Tolerates reports whether a pod does so for a taint.
func Tolerates(pod *corev1.PodSpec, taint *corev1.Taint) bool {
	return slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), taint, true) })
}
