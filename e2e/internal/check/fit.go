package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/plumbline/plumbline/e2e/internal/check/placement"
)

var (
	fitsNoPool        = newRule("fits-no-pool", Warning, "provisioning/explains-refusal")
	prefersOtherNodes = newRule("prefers-other-nodes", Warning, "known/prefers-other-nodes")
	tgpCutsPod        = newRule("tgp-cuts-pod", Warning, "tgp/deletes-pod-early")

	_ = register(analyzer{order: 85, run: eachWorkload(unplacedWorkload)})
	_ = register(analyzer{order: 86, run: eachWorkload(preferenceAgainstKarpenter)})
	_ = register(analyzer{order: 87, run: shortenedShutdowns})
)

// builtInPools are those that a managed Karpenter makes itself, and so are in nobody's files.
var builtInPools = map[string][]string{placement.AutoMode: {"general-purpose", "system"}, placement.AKS: {"default", "system-surge"}}

// mayUseBuiltInPool is true of a pod that needs nothing that only the user's own NodePools can give.
func mayUseBuiltInPool(pod *placement.Pod, pools []*pool) bool {
	var names []string
	for _, provider := range lo.Uniq(lo.Map(pools, func(p *pool, _ int) string { return p.Provider })) {
		names = append(names, builtInPools[provider]...)
	}
	return len(names) > 0 && slices.ContainsFunc(pod.Demands, func(d placement.Demand) bool {
		return !slices.ContainsFunc(d, func(r *scheduling.Requirement) bool {
			return r.Key == karpv1.NodePoolLabelKey && !slices.ContainsFunc(names, r.Has) || placement.IsCustom(r.Key) && r.Operator() == corev1.NodeSelectorOpIn
		})
	})
}

// unplacedWorkload is silent unless the pod can run only on Karpenter's nodes, and the input shows all that could decide.
func unplacedWorkload(p *pass, w *workload) {
	pools, pod := p.around.pools, w.pod()
	if len(pools) == 0 || p.around.unknownPools || !w.getsNodes() || !w.hasKnownPlacement() || w.hasDeadSelector() || !p.around.index.NeedsKarpenter(pod) {
		return
	}
	if unknown := w.hasUnknownRequests(); unknown || p.around.overlays {
		pod = pod.Forget(unknown)
	}
	var reasons []string
	for _, i := range p.around.index.Candidates(pod) {
		why := pools[i].WhyNot(pod)
		if why == "" {
			return
		}
		reasons = append(reasons, pools[i].String()+" "+why)
	}
	if mayUseBuiltInPool(pod, pools) || slices.ContainsFunc(pools, func(p *pool) bool { return p.mightRun(pod) }) {
		return
	}
	if reasons = lo.Uniq(reasons); len(reasons) == 0 {
		reasons = []string{"none in the input has " + p.around.index.Lacking(pod)}
	} else if len(reasons) > 3 {
		reasons = append(reasons[:3], fmt.Sprintf("and %d more", len(reasons)-3))
	}
	p.report(fitsNoPool.on(w.Object, w.selectorPath(), details{
		"no NodePool can launch a node for it: " + strings.Join(reasons, "; "),
		"unless the cluster has another NodePool, its pods stay Pending", "change what the pod asks for, or what a NodePool allows",
	}))
}

// mightRun is true of a NodePool that an error or a placeholder keeps from being judged, unless the pod names another.
func (p *pool) mightRun(pod *placement.Pod) bool {
	named := p.isKnownValid("metadata.name")
	return !named || !p.certain && slices.ContainsFunc(pod.Demands, func(d placement.Demand) bool {
		return !slices.ContainsFunc(d, func(r *scheduling.Requirement) bool { return r.Key == karpv1.NodePoolLabelKey && !r.Has(p.Name()) })
	})
}

func (w *workload) hasUnknownRequests() bool {
	for _, list := range []string{"spec.containers", "spec.initContainers"} {
		for i := range w.Field(w.podPath + list).Len {
			if !w.isKnownValid(fmt.Sprintf("%s%s[%d].resources", w.podPath, list, i)) {
				return true
			}
		}
	}
	return false
}

func preferenceAgainstKarpenter(p *pass, w *workload) {
	preferred := lo.FromPtr(lo.FromPtr(w.template.Spec.Affinity).NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution
	// Karpenter looks only at the heaviest preference.
	heaviest, i := lo.MaxIndexBy(preferred, func(a, b corev1.PreferredSchedulingTerm) bool { return a.Weight > b.Weight })
	if slices.ContainsFunc(heaviest.Preference.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
		return r.Key == karpv1.NodePoolLabelKey && r.Operator == corev1.NodeSelectorOpDoesNotExist
	}) && w.getsNodes() && p.mayRun(w) {
		p.report(prefersOtherNodes.on(w.Object, fmt.Sprintf("%s%s[%d]", w.podPath, preferredAffinityPath, i), details{
			"it prefers nodes that are not Karpenter's, which Karpenter takes for a requirement (#1265)",
			"when the other nodes are full its pods stay Pending, with no event to say why", "prefer a label that the other nodes have, or make it a requirement if that is meant",
		}))
	}
}

func shortenedShutdowns(p *pass) {
	index := indexOf(p.pools)
	for _, w := range p.workloads {
		path := w.podPath + "spec.terminationGracePeriodSeconds"
		seconds := lo.FromPtr(w.template.Spec.TerminationGracePeriodSeconds)
		if seconds == 0 || !w.isKnownValid(path) || !w.hasKnownPlacement() || placement.Tolerates(&w.template.Spec, &karpv1.DisruptedNoScheduleTaint) {
			continue
		}
		for _, i := range index.Candidates(w.pod()) {
			pool := p.pools[i]
			if limit := pool.node.TerminationGracePeriod; limit != nil && limit.Seconds() < float64(seconds) && pool.certain && pool.isKnownValid(nodePath+"terminationGracePeriod") && pool.CanRun(w.pod()) {
				p.report(tgpCutsPod.on(w.Object, path, details{
					fmt.Sprintf("its pods may take %ds to stop, and %s (%s) ends a drain after %.0fs", seconds, pool.Object, pool.Position, limit.Seconds()),
					"in every drain of such a node they are deleted at once, past their PDB, and get less time than they ask for",
					"raise the NodePool's terminationGracePeriod above the pod's, or keep the pod off it",
				}))
				break
			}
		}
	}
}

// mayRun is false only if the input has NodePools, and none of them suits the workload.
func (p *pass) mayRun(w *workload) bool {
	return len(p.around.pools) == 0 || p.poolFor(w) != nil
}

// poolFor returns a NodePool whose labels and taints suit a workload, or nil.
func (p *pass) poolFor(w *workload) *pool {
	for _, i := range p.around.index.Candidates(w.pod()) {
		if p.around.pools[i].CanRun(w.pod()) {
			return p.around.pools[i]
		}
	}
	return nil
}
