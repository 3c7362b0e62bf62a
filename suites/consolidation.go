package suites

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "consolidation/empty",
	Title: "Under every policy a node with only daemon pods is deleted and not replaced, but no sooner than 15 seconds after it empties",
	Takes: 45 * time.Second,
	Needs: []e2e.Capability{e2e.Metrics, e2e.NoOtherPools, e2e.KarpenterControl},
	Differences: []e2e.Difference{
		{Releases: "<=1.13", Behaviour: "There is no policy Balanced."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		policies := []karpv1.ConsolidationPolicy{karpv1.ConsolidationPolicyWhenEmpty, karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized}
		if s.On(">=1.14") {
			policies = append(policies, karpv1.ConsolidationPolicyBalanced)
		}
		var pools []*karpv1.NodePool
		for _, policy := range policies {
			pools = append(pools, fixtures.NodePool(strings.ToLower(string(policy)), fixtures.ConsolidationPolicy(policy)))
		}
		apps, old := runOneAppOnEach(ctx, s, pools)
		for _, pool := range pools {
			s.Create(ctx, fixtures.DaemonSet(pool.Name+"-daemon", fixtures.On(pool)))
		}
		s.AwaitCount[*corev1.Pod](ctx, 2*len(pools), reconcile.InPhase(corev1.PodRunning))
		for i, pool := range pools {
			prepareConsolidation(ctx, s, pool, old[i:i+1])
		}

		By("scaling the workloads to zero")
		var emptied []history.Mark
		for i, app := range apps {
			emptied = append(emptied, s.Update(ctx, app, fixtures.Replicas(0)))
			s.Await(ctx, old[i].Pod, reconcile.Deleting())
		}
		start := startConsolidating(ctx, s, old...)

		By("seeing each node go as Empty, after the validation")
		for i, node := range old {
			tainted := s.Await(ctx, node.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(emptied[i]))
			Expect(tainted.Time.Sub(start.Time)).To(BeNumerically(">=", consolidationValidation), "the time from Karpenter's first sight of the empty node to the taint")
			s.Await(ctx, node.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleted().After(tainted))
			s.Await(ctx, node.Node, reconcile.Deleted())
		}
		s.AwaitMetricAtLeast(ctx, consolidationDecisions("delete", "empty"), 1)
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(len(pools)), "no replacement is launched")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/deletes-underutilized",
	Title:    "When the pods of two nodes fit on one of them, the other is deleted and nothing is launched",
	Takes:    40 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", onlyLargeNodes(s))
		apps, old := runAppsApart(ctx, s, pool, "first", "second")

		By("allowing consolidation")
		prepareConsolidation(ctx, s, pool, old)
		startConsolidating(ctx, s, old...)

		By("seeing one node go, and its pod join the other")
		removed := s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.Deleted())[0]
		s.Await(ctx, removed, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized))
		kept := old[slices.IndexFunc(old, func(node e2e.Placement) bool { return node.Claim.UID != removed.UID })]
		Expect(awaitEachRunning(ctx, s, apps...)).To(HaveEach(HaveField("Node.Name", kept.Node.Name)))
		s.ExpectUntouched(ctx, kept)
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(2), "no replacement is launched")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/replaces-with-cheaper",
	Title:    "An oversized node is replaced by a cheaper one, on spot if the NodePool allows it, and is then left alone",
	Takes:    75 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.InstanceTypes, e2e.Spot, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		onDemand, either := fixtures.NodePool("on-demand", onlyLargeNodes(s)), fixtures.NodePool("either", onlyLargeNodes(s))
		pools := []*karpv1.NodePool{onDemand, either}
		outcomes := []struct{ capacityType, whyStable string }{
			{karpv1.CapacityTypeOnDemand, "Can't replace with a cheaper node"},
			{karpv1.CapacityTypeSpot, "SpotToSpotConsolidation is disabled"},
		}
		apps, old := runOneAppOnEach(ctx, s, pools)

		By("allowing consolidation and a smaller type, and in one NodePool spot")
		prepareConsolidation(ctx, s, onDemand, old[:1], smallNodesToo(s))
		prepareConsolidation(ctx, s, either, old[1:], smallNodesToo(s), fixtures.CapacityTypes(karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeSpot))
		startConsolidating(ctx, s, old...)

		By("seeing a cheaper node initialize before each old one is deleted")
		var cheaper []e2e.Placement
		for i, outcome := range outcomes {
			s.Await(ctx, old[i].Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleted())
			now := s.AwaitRunning(ctx, apps[i])
			s.ExpectOrder(s.First(ctx, now.Claim, reconcile.True("Initialized")), s.First(ctx, old[i].Claim, reconcile.Deleting()))
			s.Await(ctx, now.Claim, reconcile.True("Consolidatable"))
			s.Expect(ctx, now.Claim, reconcile.HasLabel(corev1.LabelInstanceTypeStable, s.Small().Name),
				reconcile.PinnedTo(karpv1.CapacityTypeLabelKey, outcome.capacityType))
			cheaper = append(cheaper, now)
		}
		s.AwaitMetric(ctx, consolidationDecisions("replace", "underutilized"), 2)
		if s.On(">=1.15") {
			s.AwaitMetric(ctx, e2e.NodeClaimsDisrupted("underutilized").Of(onDemand).With("consolidation_policy", "when_empty_or_underutilized"), 1)
		}

		By("seeing Karpenter consider the new nodes, and leave them")
		// Having found nothing to do, Karpenter does not look again for 5 minutes merely because a nomination has ended.
		s.RestartKarpenter(ctx)
		for i, outcome := range outcomes {
			s.Await(ctx, cheaper[i].Node, reconcile.Event("Unconsolidatable", outcome.whyStable))
		}
		s.ExpectUntouched(ctx, cheaper...)
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(4), "each node is replaced once")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/multi-node",
	Title:    "Several oversized nodes are replaced by one cheaper node in a single decision",
	Takes:    45 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.InstanceTypes, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", onlyLargeNodes(s))
		apps, old := runAppsApart(ctx, s, pool, "first", "second", "third")

		By("allowing consolidation and a smaller type")
		prepareConsolidation(ctx, s, pool, old, smallNodesToo(s))
		start := startConsolidating(ctx, s, old...)

		By("seeing one small node take the place of all three")
		for _, node := range old {
			s.Await(ctx, node.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleted().After(start))
			if s.On(">=1.9") {
				s.Await(ctx, node.Node, reconcile.Event("ConsolidationCandidate", "replace: ["+node.Node.Name+"] (part of 3-node consolidation)"))
			}
		}
		replacement := s.AwaitCount[*karpv1.NodeClaim](ctx, 1)[0]
		s.Expect(ctx, replacement, reconcile.HasLabel(corev1.LabelInstanceTypeStable, s.Small().Name))
		Expect(awaitEachRunning(ctx, s, apps...)).To(HaveEach(HaveField("Claim.Name", replacement.Name)))
		s.AwaitMetric(ctx, consolidationDecisions("replace", "underutilized").With("consolidation_type", "multi"), 1)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "consolidation/prefers-cheap-pods",
	Title: "Of two nodes that could go, consolidation removes the one whose pod has the lower deletion cost",
	Takes: 55 * time.Second,
	Needs: []e2e.Capability{e2e.InstanceTypes, e2e.KarpenterControl},
	Differences: []e2e.Difference{
		{Releases: ">=1.15", Behaviour: "The annotation karpenter.sh/disruption-cost counts as well as controller.kubernetes.io/pod-deletion-cost"},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		annotations := []string{corev1.PodDeletionCost}
		if s.On(">=1.15") {
			annotations = append(annotations, "karpenter.sh/disruption-cost")
		}
		// Each annotation is tried on the older node's pod, and in another NodePool on the newer node's.
		var pools []*karpv1.NodePool
		var pairs [][]*appsv1.Deployment
		for _, annotation := range annotations {
			for dear, age := range []string{"older", "newer"} {
				name := path.Base(annotation) + "-" + age
				pool := fixtures.NodePool(name, onlyLargeNodes(s))
				s.Create(ctx, pool)
				pair := []*appsv1.Deployment{fixtures.Deployment(name+"-1", fixtures.On(pool)), fixtures.Deployment(name+"-2", fixtures.On(pool))}
				fixtures.PodAnnotation(annotation, "1000000000")(&pair[dear].Spec.Template)
				pools, pairs = append(pools, pool), append(pairs, pair)
			}
		}
		nodes := runOnNodesOfTheirOwn(ctx, s, pairs...)

		By("allowing one node of each NodePool to be consolidated")
		for i, pool := range pools {
			prepareConsolidation(ctx, s, pool, nodes[i], fixtures.Budget("1"))
		}
		startConsolidating(ctx, s, slices.Concat(nodes...)...)

		By("seeing the cheap pod join the expensive one")
		for i, pool := range pools {
			dear, cheap := nodes[i][i%2], nodes[i][1-i%2]
			s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.InPool(pool), reconcile.Deleted())
			s.ExpectUntouched(ctx, dear)
			s.Await(ctx, cheap.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleted())
			Expect(awaitEachRunning(ctx, s, pairs[i]...)).To(HaveEach(HaveField("Node.Name", dear.Node.Name)))
		}
	},
})

// Karpenter waits this long after it has planned a consolidation, and then checks that the plan still holds.
const consolidationValidation = 15 * time.Second

// prepareConsolidation edits a NodePool and makes its nodes Consolidatable, but keeps them from being disrupted until [startConsolidating].
// An edit leaves a NodePool unready for a moment. A pass in that moment finds nothing to do, and Karpenter then does not look again for 5 minutes.
func prepareConsolidation(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, nodes []e2e.Placement, edits ...fixtures.PoolOption) {
	GinkgoHelper()
	for _, node := range nodes {
		s.Update(ctx, node.Node, fixtures.ForbidDisruption)
	}
	s.Update(ctx, pool, append(edits, fixtures.ConsolidateAfter(0))...)
	s.Await(ctx, pool, reconcile.True("Ready"))
	for _, node := range nodes {
		s.Await(ctx, node.Claim, reconcile.True("Consolidatable"))
	}
}

// startConsolidating allows their disruption while Karpenter is stopped, so that its first pass weighs all the nodes together. It returns the mark of its start.
func startConsolidating(ctx context.Context, s *e2e.Scenario, nodes ...e2e.Placement) history.Mark {
	GinkgoHelper()
	s.StopKarpenter(ctx)
	for _, node := range nodes {
		s.Update(ctx, node.Node, fixtures.AllowDisruption)
	}
	return s.StartKarpenter(ctx)
}

// failedValidations counts the nodes of plans that were dropped after their validation.
func failedValidations() e2e.Metric {
	return e2e.Metric{Name: "karpenter_voluntary_disruption_failed_validations_total"}
}

func consolidationDecisions(decision, reason string) e2e.Metric {
	return e2e.Metric{Name: "karpenter_voluntary_disruption_decisions_total"}.With("decision", decision).With("reason", reason)
}
