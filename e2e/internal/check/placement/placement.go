// Package placement says whether a NodePool can launch a node for a pod, and why not.
package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/plumbline/plumbline/e2e/internal/release/crd"
)

// The API groups of the providers' NodeClasses.
const (
	AWS      = "karpenter.k8s.aws"
	AutoMode = "eks.amazonaws.com"
	AKS      = "karpenter.azure.com"
)

// Pool is what a NodePool's nodes may be.
type Pool struct {
	// Provider is the group of its NodeClass.
	Provider string
	taints   []corev1.Taint
	limits   karpv1.Limits
	offers   scheduling.Requirements
}

// Of reads a NodePool.
func Of(typed *karpv1.NodePool) *Pool {
	node := typed.Spec.Template.Spec
	p := &Pool{Provider: lo.FromPtr(node.NodeClassRef).Group, taints: node.Taints, limits: typed.Spec.Limits, offers: scheduling.NewLabelRequirements(typed.Spec.Template.Labels)}
	p.offers.Add(scheduling.NewRequirement(karpv1.NodePoolLabelKey, corev1.NodeSelectorOpIn, typed.Name))
	if class := node.NodeClassRef; class != nil && class.Group != "" {
		p.offers.Add(scheduling.NewRequirement(karpv1.NodeClassLabelKey(class.GroupKind()), corev1.NodeSelectorOpIn, class.Name))
	}
	for _, requirement := range node.Requirements {
		p.offers.Add(RequirementOf(requirement.Key, requirement.Operator, requirement.Values))
	}
	return p
}

// Offers returns the values that a label may have on the NodePool's nodes. It has all of them if the NodePool does not name the label.
func (p *Pool) Offers(key string) *scheduling.Requirement { return p.offers.Get(key) }

// RequirementOf gives a bound with no value, on which Karpenter's code would panic, one that nothing meets.
func RequirementOf(key string, operator corev1.NodeSelectorOperator, values []string) *scheduling.Requirement {
	if len(values) == 0 && !slices.Contains([]corev1.NodeSelectorOperator{corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist, corev1.NodeSelectorOpNotIn}, operator) {
		operator = corev1.NodeSelectorOpIn
	}
	return scheduling.NewRequirement(key, operator, values...)
}

// CanRun goes by labels and taints.
func (p *Pool) CanRun(pod *Pod) bool {
	return p.FirstTermMet(pod) >= 0 && p.untolerated(pod) == nil
}

// FirstTermMet is the index of a term of the pod's node affinity, or -1.
func (p *Pool) FirstTermMet(pod *Pod) int {
	return slices.IndexFunc(pod.Demands, func(d Demand) bool { return p.unmet(d) == nil })
}

// WhyNot is empty if the NodePool may be able to launch a node for the pod. Otherwise it completes "NodePool NAME ...".
func (p *Pool) WhyNot(pod *Pod) (why string) {
	met := lo.Filter(pod.Demands, func(d Demand, _ int) bool { return p.unmet(d) == nil })
	if len(met) == 0 {
		wanted := p.unmet(pod.Demands[0])
		if offered, defined := p.offers[wanted.Key]; defined {
			return fmt.Sprintf("has %s, and the pod needs %s", offered, wanted)
		}
		return "does not set the label " + wanted.Key
	}
	if taint := p.untolerated(pod); taint != nil {
		return fmt.Sprintf("has the taint %s, which the pod does not tolerate", taint.ToString())
	}
	for _, name := range slices.Sorted(maps.Keys(p.limits)) {
		if limit, request := p.limits[name], pod.requests[name]; request.Cmp(limit) > 0 {
			return fmt.Sprintf("is limited to %s of %s, and the pod requests %s", &limit, name, &request)
		}
	}
	for _, demand := range met {
		if why = p.whyNoType(demand, pod.requests); why == "" {
			break
		}
	}
	return why
}

func isNegative(r *scheduling.Requirement) bool {
	return r.Operator() == corev1.NodeSelectorOpNotIn || r.Operator() == corev1.NodeSelectorOpDoesNotExist
}

// conflict is Karpenter's Intersects for one label.
func conflict(offered, wanted *scheduling.Requirement) bool {
	return !offered.HasIntersection(wanted) && (!isNegative(offered) || !isNegative(wanted))
}

// unmet is Karpenter's Compatible, but for any provider's labels, and without wording an error for each pair that does not fit.
func (p *Pool) unmet(d Demand) *scheduling.Requirement {
	for _, wanted := range d {
		if offered, defined := p.offers[wanted.Key]; defined && conflict(offered, wanted) || !defined && !isNegative(wanted) && !p.isProviderLabel(wanted.Key) {
			return wanted
		}
	}
	return nil
}

func (p *Pool) untolerated(pod *Pod) *corev1.Taint {
	for i, taint := range p.taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !pod.mayTolerate(&taint) {
			return &p.taints[i]
		}
	}
	return nil
}

// isProviderLabel reports whether a node gets a label without its NodePool naming it.
func (p *Pool) isProviderLabel(key string) bool {
	switch domain := karpv1.GetLabelDomain(key); {
	case domain == "karpenter.sh":
		return slices.Contains([]string{karpv1.CapacityTypeLabelKey, karpv1.NodeInitializedLabelKey, karpv1.NodeRegisteredLabelKey}, key)
	case crd.IsKarpenters(domain):
		return p.Provider == "" || domain == p.Provider && (domain != AWS || karpv1.WellKnownLabels.Has(key))
	case domain == AutoMode:
		return p.Provider == AutoMode && key != AutoMode+"/nodegroup"
	case domain == "kubernetes.azure.com":
		return p.Provider == AKS
	default:
		// The providers take the zone labels of their storage drivers for the usual one.
		return karpv1.WellKnownLabels.Has(key) || domain == p.Provider || strings.HasPrefix(domain, "topology.")
	}
}

// IsCustom reports whether only a NodePool or an administrator gives a node this label.
func IsCustom(key string) bool {
	domain := karpv1.GetLabelDomain(key)
	return !karpv1.WellKnownLabels.Has(key) && !crd.IsKarpenters(domain) && !strings.HasPrefix(domain, "topology.") &&
		!slices.Contains([]string{AutoMode, "kubernetes.azure.com", "kubernetes.io"}, domain)
}
