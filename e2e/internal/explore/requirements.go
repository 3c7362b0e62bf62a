package explore

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// customLabel is one that only a NodePool's requirements give a node.
const customLabel = "example.com/tier"

var (
	podOperators = []corev1.NodeSelectorOperator{
		corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt,
	}
	poolOperators = append(slices.Clone(podOperators), karpv1.NodeSelectorOpGte, karpv1.NodeSelectorOpLte)
	// The ends of the range that the CRD admits are among them.
	numbers = []string{"0", "1", "2", "2", "3", "4", "4", "8", "9223372036854775807"}
)

// poolRequirements returns one or two on the same label, as their intersection is where edges meet.
func (d generator) poolRequirements() []karpv1.NodeSelectorRequirementWithMinValues {
	key, operators := d.pick(customLabel, customLabel, d.cpuLabel(), corev1.LabelTopologyZone), lo.Ternary(d.has(">=1.9"), poolOperators, podOperators)
	return lo.Times(d.pick(1, 2), func(int) karpv1.NodeSelectorRequirementWithMinValues {
		r := d.requirement(key, operators)
		return karpv1.NodeSelectorRequirementWithMinValues{Key: r.Key, Operator: r.Operator, Values: r.Values}
	})
}

func (d generator) podRequirements() []corev1.NodeSelectorRequirement {
	key := d.pick(customLabel, d.cpuLabel(), corev1.LabelTopologyZone, corev1.LabelTopologyZone, karpv1.CapacityTypeLabelKey)
	return lo.Times(d.pick(1, 1, 2), func(int) corev1.NodeSelectorRequirement { return d.requirement(key, podOperators) })
}

func (d generator) cpuLabel() string {
	return lo.Ternary(d.isKWOK(), kwokv1.InstanceCPULabelKey, "karpenter.k8s.aws/instance-cpu")
}

func (d generator) requirement(key string, operators []corev1.NodeSelectorOperator) corev1.NodeSelectorRequirement {
	values, named := map[string][]string{corev1.LabelTopologyZone: zones, karpv1.CapacityTypeLabelKey: capacityTypes[:2]}[key]
	if named {
		operators = []corev1.NodeSelectorOperator{corev1.NodeSelectorOpIn, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, d.pick(operators[:4]...)}
	} else {
		values = numbers
	}
	r := corev1.NodeSelectorRequirement{Key: key, Operator: d.pick(operators...)}
	switch r.Operator { //nolint:exhaustive // The bounds include Karpenter's own operators.
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		r.Values = lo.Uniq([]string{d.pick(values...), d.pick(values...)})
	default:
		r.Values = []string{d.pick(values...)}
	}
	return r
}
