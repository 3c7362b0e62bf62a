package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/plumbline/plumbline/e2e/internal/release/crd"
)

type label struct{ key, value string }

// Index finds the few of many NodePools that a pod may select.
type Index struct {
	size int
	// byLabel has the NodePools that set a name or a custom label. Those that allow any value of it are under the empty one.
	byLabel map[label][]int
}

// IndexOf numbers the NodePools in their order.
func IndexOf(pools []*Pool) Index {
	index := Index{len(pools), map[label][]int{}}
	for i, pool := range pools {
		for key, offered := range pool.offers {
			values := []string{""}
			if offered.Operator() == corev1.NodeSelectorOpIn {
				values = offered.Values()
			}
			for _, value := range values {
				index.byLabel[label{key, value}] = append(index.byLabel[label{key, value}], i)
			}
		}
	}
	return index
}

func (x Index) offering(wanted *scheduling.Requirement) (pools []int, narrows bool) {
	if wanted.Operator() != corev1.NodeSelectorOpIn || wanted.Key != karpv1.NodePoolLabelKey && !IsCustom(wanted.Key) {
		return nil, false
	}
	for _, value := range append(wanted.Values(), "") {
		pools = append(pools, x.byLabel[label{wanted.Key, value}]...)
	}
	return pools, true
}

// Candidates has every NodePool that can run the pod, and those that have the first of its labels that tells NodePools apart.
func (x Index) Candidates(pod *Pod) (pools []int) {
next:
	for _, demand := range pod.Demands {
		// A NodePool that the pod names is the one that its author had in mind.
		named := slices.IndexFunc(demand, func(r *scheduling.Requirement) bool { return r.Key == karpv1.NodePoolLabelKey })
		for _, wanted := range slices.Concat(demand[max(named, 0):named+1], demand) {
			if offering, narrows := x.offering(wanted); narrows {
				pools = append(pools, offering...)
				continue next
			}
		}
		for i := range x.size {
			pools = append(pools, i)
		}
	}
	slices.Sort(pools)
	return slices.Compact(pools)
}

// NeedsKarpenter reports whether no other node will do for a pod, as it requires one of Karpenter's labels or one that a NodePool sets.
func (x Index) NeedsKarpenter(pod *Pod) bool {
	isOurs := func(wanted *scheduling.Requirement) bool {
		offering, _ := x.offering(wanted)
		return !isNegative(wanted) && (crd.IsKarpenters(karpv1.GetLabelDomain(wanted.Key)) || len(offering) > 0)
	}
	return !slices.ContainsFunc(pod.Demands, func(d Demand) bool {
		// Such a pod is for a node that exists, or one of a node group.
		return !slices.ContainsFunc(d, isOurs) || slices.ContainsFunc(d, func(r *scheduling.Requirement) bool {
			return r.Key == corev1.LabelHostname || r.Key == karpv1.NodePoolLabelKey && r.Operator() == corev1.NodeSelectorOpDoesNotExist
		})
	})
}

// Lacking words the requirement for which a pod has no candidates.
func (x Index) Lacking(pod *Pod) string {
	for _, wanted := range pod.Demands[0] {
		if offering, narrows := x.offering(wanted); narrows && len(offering) == 0 {
			return wanted.String()
		}
	}
	return "its labels"
}
