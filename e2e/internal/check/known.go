package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check/placement"
	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

var (
	knownIssue = newRule("known-issue", Note, "")

	_ = register(analyzer{order: 120, run: knownIssues})
)

// bug is a known issue of a spec's that manifests can show a cluster to be open to. A test holds these against the specs.
type bug struct {
	spec     string
	number   int
	releases release.Set
	says     string
	// One of these returns the path that meets the bug, or "".
	inPool     func(*pass, *pool) string
	inWorkload func(*pass, *workload) string
	inObject   func(*pass, *subject) string
}

func when(holds bool, path string) string { return lo.Ternary(holds, path, "") }

// requirementWhere returns the path of a NodePool's first requirement of some sort.
func requirementWhere(holds func(*pass, *pool, karpv1.NodeSelectorRequirementWithMinValues) bool) func(*pass, *pool) string {
	return func(p *pass, pool *pool) string {
		i := slices.IndexFunc(pool.node.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool { return holds(p, pool, r) })
		return when(i >= 0, fmt.Sprintf("%s[%d]", requirementsPath, i))
	}
}

func queryOn(metrics ...string) func(*pass, *subject) string {
	return func(_ *pass, s *subject) string {
		return when(s.Kind.Kind != "ConfigMap" && !s.Kind.Empty() && lo.SomeBy(queriesIn(s.Object, ""), func(query manifest.Object) bool {
			return lo.SomeBy(metrics, func(name string) bool { return strings.Contains(query.Text(""), name) })
		}), "metadata.name")
	}
}

const partitionLabel = placement.AWS + "/placement-group-partition"

// isUpgradedStatic spares a run with no upgrade, as there is nothing to change in such a NodePool.
func isUpgradedStatic(p *pass, pool *pool) string {
	return when(pool.spec.Replicas != nil && p.from != "", "spec.replicas")
}

func isDaemon(w *workload) bool { return w.Kind.Kind == "DaemonSet" }

func hasHostPort(w *workload) bool {
	return lo.SomeBy(w.template.Spec.Containers, func(c corev1.Container) bool {
		return lo.SomeBy(c.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 })
	})
}

var bugs = []bug{
	{
		spec: "known/burst-overshoots-node-limit", number: 2915, releases: ">=1.11", says: "a burst of pods can take a NodePool past limits.nodes; a limit of CPUs or GPUs holds",
		inPool: func(_ *pass, p *pool) string {
			return when(p.Has("spec.limits.nodes") && p.spec.Replicas == nil, "spec.limits.nodes")
		},
	},
	{spec: "static/drift", number: 3250, releases: ">=1.8", says: "drift can stall a static NodePool until Karpenter restarts", inPool: isUpgradedStatic},
	{spec: "known/static-shortage-loop", number: 3198, says: "a static NodePool retries without a pause while its instance types have run out", inPool: isUpgradedStatic},
	{
		spec: "known/not-in-with-bounds", says: "with bounds on a custom label, nodes can get a value that NotIn excludes",
		inPool: requirementWhere(func(_ *pass, p *pool, r karpv1.NodeSelectorRequirementWithMinValues) bool {
			return r.Operator == corev1.NodeSelectorOpNotIn && placement.IsCustom(r.Key) && lo.SomeBy(p.node.Requirements, func(other karpv1.NodeSelectorRequirementWithMinValues) bool {
				return other.Key == r.Key && (strings.HasPrefix(string(other.Operator), "Gt") || strings.HasPrefix(string(other.Operator), "Lt"))
			})
		}),
	},
	{
		spec: "aws/partition-excluded", says: "the provider launches into the very partition that NotIn rules out",
		inPool: requirementWhere(func(_ *pass, _ *pool, r karpv1.NodeSelectorRequirementWithMinValues) bool {
			return r.Key == partitionLabel && r.Operator == corev1.NodeSelectorOpNotIn
		}),
	},
	{
		spec: "aws/partition-choice", says: "of several partitions the lowest is used, and the node is labelled with any",
		inPool: requirementWhere(func(_ *pass, _ *pool, r karpv1.NodeSelectorRequirementWithMinValues) bool {
			return r.Key == partitionLabel && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) > 1
		}),
	},
	{
		spec: "regression/best-effort-min-values", number: 2999, releases: "1.6 - 1.14.1", says: "with minValuesPolicy: BestEffort, a pod that is tied to one zone stays Pending",
		inPool: requirementWhere(func(p *pass, _ *pool, r karpv1.NodeSelectorRequirementWithMinValues) bool {
			return r.Key == corev1.LabelTopologyZone && lo.FromPtr(r.MinValues) > 1 && lo.SomeBy(p.around.settings, func(s *settings) bool {
				policy, set := s.value("settings.minValuesPolicy")
				return set && policy.Text("") == "BestEffort"
			})
		}),
	},
	{
		spec: "reserved/full-falls-to-next-pool", releases: "1.15.0", says: "pods wait for a full reservation, and do not fall back to another NodePool",
		inPool: requirementWhere(func(_ *pass, _ *pool, r karpv1.NodeSelectorRequirementWithMinValues) bool {
			return r.Key == karpv1.CapacityTypeLabelKey && slices.Equal(r.Values, []string{karpv1.CapacityTypeReserved}) && r.Operator == corev1.NodeSelectorOpIn
		}),
	},
	{
		spec: "known/affinity-starts-in-two-zones", says: "the first pods of a workload that must share a zone can get nodes in several",
		inWorkload: func(_ *pass, w *workload) string {
			return when(w.replicas != 1 && lo.SomeBy(lo.FromPtr(lo.FromPtr(w.template.Spec.Affinity).PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
				selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
				return err == nil && term.TopologyKey == corev1.LabelTopologyZone && selector.Matches(labels.Set(w.template.Labels))
			}), "spec.affinity.podAffinity")
		},
	},
	{
		spec: "known/daemonset-terms-across-pools", releases: ">=1.1.1", says: "where NodePools match different terms of a DaemonSet's node affinity, nodes can be sized without it",
		inWorkload: func(p *pass, w *workload) string {
			if !isDaemon(w) || len(w.pod().Demands) < 2 {
				return ""
			}
			matched := lo.Map(p.around.pools, func(pool *pool, _ int) int { return pool.FirstTermMet(w.pod()) })
			return when(len(lo.Without(lo.Uniq(matched), -1)) > 1, requiredAffinityPath)
		},
	},
	{
		spec: "regression/daemonset-or-terms", number: 1727, releases: "1.0 - 1.1.0", says: "only the first term of a DaemonSet's node affinity counts when nodes are sized",
		inWorkload: func(_ *pass, w *workload) string {
			return when(isDaemon(w) && len(w.pod().Demands) > 1, requiredAffinityPath)
		},
	},
	{
		spec: "regression/daemonset-overhead", number: 2161, releases: "<=1.13", says: "nodes are sized without a DaemonSet that selects karpenter.sh/initialized or karpenter.sh/registered",
		inWorkload: func(_ *pass, w *workload) string {
			first := w.pod().Demands[0]
			return when(isDaemon(w) && (requires(first, karpv1.NodeInitializedLabelKey) || requires(first, karpv1.NodeRegisteredLabelKey)), "spec.nodeSelector")
		},
	},
	{
		spec: "known/second-daemon-hides-port", number: 2975, releases: "1.5 - 1.13", says: "a node can be launched for a pod whose host port a DaemonSet will take",
		inWorkload: func(p *pass, w *workload) string {
			return when(hasHostPort(w) && !isDaemon(w) && lo.CountBy(p.workloads, func(other *workload) bool { return isDaemon(other) && hasHostPort(other) }) > 1, "spec.containers")
		},
	},
	{
		spec: "regression/preferred-hostname-affinity", number: 2182, releases: "<=1.4", says: "a pod that only prefers a hostname gets no node",
		inWorkload: func(_ *pass, w *workload) string {
			return when(lo.SomeBy(lo.FromPtr(lo.FromPtr(w.template.Spec.Affinity).NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution, func(term corev1.PreferredSchedulingTerm) bool {
				return lo.SomeBy(term.Preference.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key == corev1.LabelHostname })
			}), preferredAffinityPath)
		},
	},
	{
		spec: "regression/spread-counts-other-pools", number: 2671, releases: "<=1.10 || >=1.11.1", says: "a zone that only another NodePool offers counts as empty, so the spread stops at one pod in each zone",
		inWorkload: func(p *pass, w *workload) string {
			spreads := lo.SomeBy(w.template.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
				return c.TopologyKey == corev1.LabelTopologyZone && c.WhenUnsatisfiable == corev1.DoNotSchedule
			})
			if !spreads || names(w.pod().Demands[0], corev1.LabelTopologyZone) {
				return ""
			}
			own, others := lo.FilterReject(p.around.pools, func(pool *pool, _ int) bool { return pool.CanRun(w.pod()) })
			return when(len(own) > 0 && lo.SomeBy(others, func(other *pool) bool {
				zones := other.Offers(corev1.LabelTopologyZone)
				return zones.Operator() == corev1.NodeSelectorOpIn && lo.SomeBy(zones.Values(), func(zone string) bool {
					return !lo.SomeBy(own, func(pool *pool) bool { return pool.Offers(corev1.LabelTopologyZone).Has(zone) })
				})
			}), "spec.topologySpreadConstraints")
		},
	},
	{
		spec: "dra/shared-claim", releases: ">=1.14", says: "a useless node can be launched for a pod whose ResourceClaim another pod has tied to its node",
		inWorkload: func(p *pass, w *workload) string {
			shares := w.replicas != 1 && lo.SomeBy(w.template.Spec.ResourceClaims, func(c corev1.PodResourceClaim) bool { return c.ResourceClaimName != nil })
			on, _ := p.state(resourceClaims)
			return when(shares && on, "spec.resourceClaims")
		},
	},
	{
		spec: "regression/spare-node-for-blocked-pod", number: 2033, releases: "1.2.0", says: "a spare node is launched for a do-not-disrupt pod on a draining node",
		inWorkload: func(_ *pass, w *workload) string {
			return when(w.template.Annotations[doNotDisrupt] == "true", "metadata.annotations."+doNotDisrupt)
		},
	},
	{
		spec: "scheduling/volume-or-terms", number: 2743, releases: "<=1.12.0", says: "only the first term of a volume's node affinity is read",
		inObject: func(_ *pass, s *subject) string {
			return when(s.Kind.Kind == "PersistentVolume" && s.Field("spec.nodeAffinity.required.nodeSelectorTerms").Len > 1, "spec.nodeAffinity")
		},
	},
	{
		spec: "known/budget-gauge-outlives-pool", number: 2344, says: "the gauges of budgets keep their last value after a NodePool is deleted, so an alert on them can stay on",
		inObject: queryOn("karpenter_nodepools_allowed_disruptions", "karpenter_nodepools_nodes_consuming_budgets"),
	},
	{
		spec: "known/failed-pod-stays-unbound", number: 3153, says: "a pod that fails before it has a node keeps its series of unbound time, so an alert on it can stay on",
		inObject: queryOn("karpenter_pods_unbound_time_seconds"),
	},
}

func knownIssues(p *pass) {
	for _, b := range bugs {
		if !b.releases.Has(p.karpenter) {
			continue
		}
		report := func(s *subject, path string) {
			f := knownIssue.shownBy(b.spec).on(s.Object, path, details{message: fmt.Sprintf("Karpenter %s has a known bug%s: %s", p.karpenter, when(b.number > 0, fmt.Sprintf(", #%d", b.number)), b.says)})
			f.Source = when(b.number > 0, release.IssueURL(b.number))
			p.report(f)
		}
		for _, pool := range lo.Ternary(b.inPool != nil, p.pools, nil) {
			if path := b.inPool(p, pool); path != "" {
				report(pool.subject, path)
			}
		}
		for _, w := range lo.Ternary(b.inWorkload != nil && len(p.around.pools) > 0, p.workloads, nil) {
			if path := b.inWorkload(p, w); path != "" {
				report(w.subject, w.podPath+path)
			}
		}
		// These touch almost any cluster, so they are told only once, at an upgrade.
		for _, s := range lo.Ternary(b.inObject != nil && p.from != "", p.subjects, nil) {
			if path := b.inObject(p, s); path != "" {
				report(s, path)
			}
		}
	}
}
