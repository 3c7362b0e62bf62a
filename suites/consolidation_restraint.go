package suites

import (
	"context"
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "consolidation/when-empty-spares-busy",
	Title: "The policy WhenEmpty leaves a node that runs a pod, however oversized it is",
	Takes: 50 * time.Second,
	Needs: []e2e.Capability{e2e.Metrics, e2e.InstanceTypes, e2e.KarpenterControl},
	Differences: []e2e.Difference{
		{Releases: "<=1.13", Behaviour: "The event says that non-empty consolidation is disabled, and does not name the policy."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", onlyLargeNodes(s), fixtures.ConsolidateWhenEmpty())
		app, busy := runApp(ctx, s, pool)

		By("allowing consolidation and a smaller type")
		prepareConsolidation(ctx, s, pool, []e2e.Placement{busy}, smallNodesToo(s))
		start := startConsolidating(ctx, s, busy)

		By("seeing Karpenter consider the node, and decline")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, busy)
		why := "has non-empty consolidation disabled"
		if s.On(">=1.14") {
			why = "has consolidation policy WhenEmpty, but node is not empty"
		}
		s.Await(ctx, busy.Claim, reconcile.Event("Unconsolidatable", why).After(start))

		By("switching to WhenEmptyOrUnderutilized")
		prepareConsolidation(ctx, s, pool, []e2e.Placement{busy}, fixtures.ConsolidationPolicy(karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized))
		release := startConsolidating(ctx, s, busy)
		s.Await(ctx, busy.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleting().After(release))
		s.Await(ctx, busy.Pod, reconcile.Deleting())
		s.Expect(ctx, s.AwaitRunning(ctx, app).Node, reconcile.HasLabel(corev1.LabelInstanceTypeStable, s.Small().Name))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/consolidate-after",
	Title:    "An empty node stays for consolidateAfter from the last time that a pod came or went, and permanently if that is Never",
	Takes:    100 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.KarpenterControl},
	Caveat:   "Karpenter notes at most one pod event in 10 s, so consolidateAfter can end up to 10 s early.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const quiet = 40 * time.Second
		timed, never := fixtures.NodePool("timed"), fixtures.NodePool("never", fixtures.NeverConsolidate())
		apps, nodes := runOneAppOnEach(ctx, s, []*karpv1.NodePool{timed, never})
		visited, spared := nodes[0], nodes[1]

		By("emptying both nodes")
		for i, app := range apps {
			s.Delete(ctx, app)
			s.Await(ctx, nodes[i].Pod, reconcile.Deleting())
		}
		restart := s.RestartKarpenter(ctx)

		By("seeing Karpenter consider the node under Never, and decline")
		// The passes also outlast the 10 s in which Karpenter would not record another pod event.
		s.AwaitDisruptionPasses(ctx)
		s.Never(ctx, spared.Claim, reconcile.True("Consolidatable"))
		s.ExpectUntouched(ctx, spared)
		s.Await(ctx, spared.Claim, reconcile.Event("Unconsolidatable", "has consolidation disabled").After(restart))

		By("having a pod come and go on the other node")
		visitor := fixtures.Pod("visitor", fixtures.On(timed))
		visit := s.Create(ctx, visitor)
		s.Await(ctx, visited.Claim, podEventSince(visitor.CreationTimestamp).After(visit))
		s.AwaitDisruptionPasses(ctx)
		departure := s.Delete(ctx, visitor)
		s.Await(ctx, visited.Claim, podEventSince(metav1.NewTime(departure.Time.Truncate(time.Second))).After(departure))

		By("setting consolidateAfter to 40s for that node, and from Never to 0s for the first")
		s.Update(ctx, timed, fixtures.ConsolidateAfter(quiet))
		release := s.Update(ctx, never, fixtures.ConsolidateAfter(0))
		s.Await(ctx, spared.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleting().After(release))

		By("seeing the visited node wait out the 40 s from the departure")
		consolidatable := s.First(ctx, visited.Claim, reconcile.True("Consolidatable"))
		s.Never(ctx, visited.Claim, consolidatableWithin(quiet))
		s.Await(ctx, visited.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(consolidatable))
		s.Await(ctx, visited.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleting().After(consolidatable))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/validation-aborts",
	Title:    "A planned consolidation is dropped if a pod on the node gets do-not-disrupt during the 15 seconds of validation",
	Takes:    50 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.InstanceTypes, e2e.KarpenterControl},
	Releases: ">=1.9",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", onlyLargeNodes(s))
		_, oversized := runApp(ctx, s, pool)

		By("having Karpenter plan to replace the node")
		prepareConsolidation(ctx, s, pool, []e2e.Placement{oversized}, smallNodesToo(s))
		startConsolidating(ctx, s, oversized)
		planned := s.Await(ctx, oversized.Claim, reconcile.Event("ConsolidationCandidate", "candidate: replace: ["+oversized.Node.Name+"] -> [1 replacement] (savings: $"))

		By("annotating the pod while Karpenter waits to validate the plan")
		objection := s.Update(ctx, oversized.Pod, fixtures.ForbidDisruption)
		requireChangeInTime(s, planned)

		By("seeing Karpenter drop the plan")
		s.Await(ctx, oversized.Claim, reconcile.Event("ConsolidationRejected", "reason: churn").After(objection))
		s.AwaitMetric(ctx, failedValidations(), 1)
		s.ExpectUntouched(ctx, oversized)
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "no replacement is launched")

		By("removing the annotation")
		release := s.Update(ctx, oversized.Pod, fixtures.AllowDisruption)
		tainted := s.Await(ctx, oversized.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(release))
		Expect(tainted.Time.Sub(release.Time)).To(BeNumerically(">=", consolidationValidation), "the time that the new plan waited for its own validation")
		s.Await(ctx, oversized.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleting().After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/balanced",
	Title:    "The policy Balanced replaces a NodePool's only node to save 75% of its price, but not to save 25%",
	Takes:    85 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.SimulatedWorld, e2e.KarpenterControl},
	Releases: ">=1.14",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Within a family, prices go by CPUs.
		const typeWith48CPUs, typeWith64CPUs = "c-48x-amd64-linux", "c-64x-amd64-linux"
		balanced, large := fixtures.ConsolidationPolicy(karpv1.ConsolidationPolicyBalanced), fixtures.InstanceTypes(typeWith64CPUs)
		much, little := fixtures.NodePool("saves-much", balanced, large), fixtures.NodePool("saves-little", balanced, large)
		apps, nodes := runOneAppOnEach(ctx, s, []*karpv1.NodePool{much, little})
		replaced, spared := nodes[0], nodes[1]

		By("offering one NodePool a type at a quarter of the price, and the other one at three quarters")
		prepareConsolidation(ctx, s, much, nodes[:1], fixtures.InstanceTypes(typeWith64CPUs, fixtures.TypeWith16CPUs))
		prepareConsolidation(ctx, s, little, nodes[1:], fixtures.InstanceTypes(typeWith64CPUs, typeWith48CPUs))
		start := startConsolidating(ctx, s, nodes...)

		By("seeing the large saving approved")
		s.Await(ctx, replaced.Claim, reconcile.Event("ConsolidationApproved", "score 0.75", "threshold 0.50"))
		s.Await(ctx, replaced.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(start))

		By("seeing the small saving rejected")
		s.AwaitMetricAtLeast(ctx, consolidationMoves(little, "rejected"), 1)
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, spared)
		s.Never(ctx, spared.Claim, reconcile.Event("ConsolidationApproved"))

		By("seeing the approved replacement through")
		s.Await(ctx, replaced.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleted())
		s.Expect(ctx, s.AwaitRunning(ctx, apps[0]).Node, reconcile.HasLabel(corev1.LabelInstanceTypeStable, fixtures.TypeWith16CPUs))

		By("switching the other NodePool to WhenEmptyOrUnderutilized")
		prepareConsolidation(ctx, s, little, nodes[1:], fixtures.ConsolidationPolicy(karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized))
		release := startConsolidating(ctx, s, spared)
		s.Await(ctx, spared.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleting().After(release))
		s.Await(ctx, spared.Pod, reconcile.Deleting())
		s.Expect(ctx, s.AwaitRunning(ctx, apps[1]).Node, reconcile.HasLabel(corev1.LabelInstanceTypeStable, typeWith48CPUs))
	},
})

func podEventSince(moment metav1.Time) reconcile.Condition {
	return reconcile.That("to have a lastPodEventTime of "+moment.UTC().Format(time.TimeOnly)+" or later", func(claim *karpv1.NodeClaim) error {
		if last := claim.Status.LastPodEventTime; last.Before(&moment) {
			return fmt.Errorf("it is %s", last.UTC().Format(time.TimeOnly))
		}
		return nil
	})
}

func consolidatableWithin(quiet time.Duration) reconcile.Condition {
	return reconcile.That(fmt.Sprintf("to turn Consolidatable less than %s after its lastPodEventTime", quiet), func(claim *karpv1.NodeClaim) error {
		for _, condition := range claim.Status.Conditions {
			if condition.Type == karpv1.ConditionTypeConsolidatable && condition.IsTrue() && condition.LastTransitionTime.Sub(claim.Status.LastPodEventTime.Time) < quiet {
				return nil
			}
		}
		return errors.New("it has not")
	})
}

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/balanced-merges",
	Title:    "The policy Balanced merges the nodes of two NodePools into one only if that saves each enough",
	Takes:    85 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.SimulatedWorld, e2e.KarpenterControl, e2e.NoOtherPools},
	Releases: ">=1.14",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Within a family, prices go by CPUs. The two nodes have 64 together.
		const typeWith32CPUs, typeWith48CPUs = "c-32x-amd64-linux", "c-48x-amd64-linux"
		var nodes []e2e.Placement
		var pools []*karpv1.NodePool
		for _, name := range []string{"left", "right"} {
			pool := fixtures.NodePool(name, fixtures.ConsolidationPolicy(karpv1.ConsolidationPolicyBalanced), fixtures.InstanceTypes(typeWith32CPUs), fixtures.Limit(corev1.ResourceCPU, "32"))
			app := fixtures.Deployment(name, fixtures.CPU("17"))
			createPoolsUntilReady(ctx, s, pool)
			pools, nodes = append(pools, pool), append(nodes, createAndAwait(ctx, s, app))
		}

		By("offering a node for both that saves a quarter")
		larger := fixtures.NodePool("larger", fixtures.InstanceTypes(typeWith48CPUs))
		createPoolsUntilReady(ctx, s, larger)
		for i, pool := range pools {
			prepareConsolidation(ctx, s, pool, nodes[i:i+1], fixtures.Limit(corev1.ResourceCPU, "0"))
		}
		startConsolidating(ctx, s, nodes...)
		for _, pool := range pools {
			s.AwaitMetricAtLeast(ctx, consolidationMoves(pool, "rejected"), 1)
			s.AwaitMetricAtLeast(ctx, consolidationScores(pool).With("decision", "rejected"), 1)
		}
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, nodes...)

		By("switching both to WhenEmptyOrUnderutilized")
		for i, pool := range pools {
			prepareConsolidation(ctx, s, pool, nodes[i:i+1], fixtures.ConsolidationPolicy(karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized))
		}
		release := startConsolidating(ctx, s, nodes...)
		for _, node := range nodes {
			s.Await(ctx, node.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleting().After(release))
		}
		Expect(claimsEverIn(ctx, s, larger)).To(HaveLen(1), "the replacements")
		for _, pool := range pools {
			s.AwaitMetricAtLeast(ctx, consolidationMoves(pool, "approved"), 1)
			expectNoSeries(ctx, s, consolidationScores(pool))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/keeps-full-nodes",
	Title:    "Two nodes stay while their pods do not fit on one, and one goes when they have shrunk",
	Takes:    60 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.KarpenterControl, e2e.Metrics},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(s.Small().Name))
		app := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.CPU(s.Small().CPU(60)))
		s.Create(ctx, pool, app)
		nodes := s.AwaitAllRunning(ctx, app)
		prepareConsolidation(ctx, s, pool, nodes)
		start := startConsolidating(ctx, s, nodes...)
		for _, node := range nodes {
			s.Await(ctx, node.Claim, reconcile.Event("Unconsolidatable", "cheaper node").After(start))
		}
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, nodes...)

		By("shrinking both pods")
		shrunk := s.Update(ctx, app, func(app *appsv1.Deployment) { fixtures.CPU(s.Small().CPU(30))(&app.Spec.Template) })
		s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.Deleting().After(shrunk))
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(2), "the NodeClaims")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/respects-selectors",
	Title:    "A node stays while its pod selects a label that the node with room for it lacks, and goes once that node has it",
	Takes:    60 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.KarpenterControl, e2e.Metrics, e2e.NoOtherPools},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		smallest := fixtures.InstanceTypes(s.Small().Name)
		other := fixtures.NodePool("other", smallest)
		_, roomy := runApp(ctx, s, other)
		pool, app := fixtures.NodePool("pool", smallest, fixtures.TemplateLabel(tier, "1")), fixtures.Deployment("choosy", fixtures.Selecting(tier, "1"))
		s.Create(ctx, pool, app)
		choosy := s.AwaitRunning(ctx, app)
		// From 1.14 a node takes no consolidated pod until it is Consolidatable itself.
		prepareConsolidation(ctx, s, other, []e2e.Placement{roomy})
		prepareConsolidation(ctx, s, pool, []e2e.Placement{choosy})
		s.Await(ctx, choosy.Claim, reconcile.Event("Unconsolidatable", "cheaper node").After(startConsolidating(ctx, s, choosy)))
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, choosy)

		undoAndAwaitDeletion(ctx, s, choosy, func() { s.Update(ctx, roomy.Node, func(node *corev1.Node) { node.Labels[tier] = "1" }) })
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(1), "the NodeClaims")
	},
})
