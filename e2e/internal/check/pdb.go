package check

import (
	"fmt"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var (
	pdbNeverAllows = newRule("pdb-never-allows", Warning, "pdb/blocks-disruption")

	_ = register(analyzer{order: 80, run: blockingPDBs})
)

// label indexes a namespace's pods. With no key it matches all of them.
type label struct{ namespace, key, value string }

// blockingPDBs also tells each workload which PDBs select it, which [stalledExpiries] needs.
func blockingPDBs(p *pass) {
	index := map[label][]*workload{}
	for _, w := range p.workloads {
		all := label{namespace: w.identity().namespace}
		index[all] = append(index[all], w)
		for key, value := range w.template.Labels {
			index[label{all.namespace, key, value}] = append(index[label{all.namespace, key, value}], w)
		}
	}
	applied := lo.Keyify(p.latest)
	for _, s := range p.subjects {
		pdb, isPDB := s.Typed.(*policyv1.PodDisruptionBudget)
		// Without a selector it selects no pod.
		if !isPDB || pdb.Spec.Selector == nil || len(s.Errors) > 0 {
			continue
		}
		selected := selectedBy(pdb.Spec.Selector, s.identity().namespace, index)
		path, why := whyBlocking(s, pdb.Spec, selected)
		if why != "" {
			p.report(pdbNeverAllows.on(s.Object, path, details{
				why,
				"Karpenter never consolidates these pods' nodes, and without a terminationGracePeriod it can neither replace nor drain them",
				"let one pod go: set maxUnavailable: 1, or run more replicas than must stay",
			}))
		}
		if _, counts := applied[s]; !counts {
			continue
		}
		for _, w := range selected {
			// A finding names at most two.
			if len(w.pdbs) < 2 {
				w.pdbs = append(w.pdbs, s)
			}
			if why != "" {
				w.blockedBy = s
			}
		}
	}
}

func selectedBy(written *metav1.LabelSelector, namespace string, index map[label][]*workload) []*workload {
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return nil
	}
	candidates := index[label{namespace: namespace}]
	for key, value := range written.MatchLabels {
		if fewer := index[label{namespace, key, value}]; len(fewer) < len(candidates) {
			candidates = fewer
		}
	}
	return lo.Filter(candidates, func(w *workload, _ int) bool { return selector.Matches(labels.Set(w.template.Labels)) })
}

// whyBlocking follows Kubernetes's disruption controller, with every pod healthy. It is empty for a PDB that may allow an eviction.
func whyBlocking(s *subject, spec policyv1.PodDisruptionBudgetSpec, selected []*workload) (path, why string) {
	const minPath, maxPath = "spec.minAvailable", "spec.maxUnavailable"
	of := func(amount *intstr.IntOrString, pods int) int {
		scaled, _ := intstr.GetScaledValueFromIntOrPercent(amount, pods, true) // it has been validated
		return scaled
	}
	pods := lo.SumBy(selected, func(w *workload) int { return w.replicas })
	switch {
	case !s.isKnownValid(minPath) || !s.isKnownValid(maxPath):
	case spec.MinAvailable == nil && spec.MaxUnavailable == nil:
		return "spec", "it sets neither minAvailable nor maxUnavailable, and so never allows an eviction"
	case spec.MaxUnavailable != nil:
		if of(spec.MaxUnavailable, 1) == 0 {
			return maxPath, fmt.Sprintf("maxUnavailable: %s never allows an eviction", spec.MaxUnavailable)
		}
	case spec.MinAvailable.StrVal == "100%":
		return minPath, "minAvailable: 100% never allows an eviction"
	case pods == 0 || lo.SomeBy(selected, func(w *workload) bool { return w.replicas == unknownReplicas }):
	case of(spec.MinAvailable, pods) >= pods:
		why = fmt.Sprintf("minAvailable: %s never allows an eviction: %d of %d replicas of %s must stay",
			spec.MinAvailable, of(spec.MinAvailable, pods), pods, namesOf(selected))
		if spec.MinAvailable.Type == intstr.String {
			why += ", since a percentage is rounded up"
		}
		if lo.SomeBy(selected, func(w *workload) bool { return w.autoscaled }) {
			why += ", for as long as the autoscaler is at its minimum"
		}
		return minPath, why
	}
	return "", ""
}

func namesOf(workloads []*workload) string {
	if len(workloads) == 1 {
		return workloads[0].String()
	}
	return fmt.Sprintf("%s and %d more", workloads[0].Object, len(workloads)-1)
}
