package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/finished-pod-frees-room",
	Title:    "A pod that has finished takes no room, so consolidation moves another node's pod into its place",
	Takes:    50 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith2CPUs))
		job := fixtures.Pod("job", fixtures.On(pool), fixtures.CPU("1500m"))
		job.Spec.RestartPolicy = corev1.RestartPolicyNever
		s.Create(ctx, pool)
		createAndAwait(ctx, s, job)
		kept := sharedNode(s.AwaitRunning(ctx, job), createAndAwait(ctx, s, fixtures.Deployment("stays", fixtures.On(pool), fixtures.DoNotDisrupt())))
		app := fixtures.Deployment("moves", fixtures.On(pool), fixtures.CPU("600m"))
		other := createAndAwait(ctx, s, app)

		By("seeing the second node stay while the job runs")
		prepareConsolidation(ctx, s, pool, []e2e.Placement{other})
		start := startConsolidating(ctx, s, other)
		s.Await(ctx, other.Claim, reconcile.Event("Unconsolidatable", "cheaper").After(start))
		s.ExpectUntouched(ctx, other)

		By("letting the job finish, and its Node change afterwards")
		s.Update(ctx, other.Node, fixtures.ForbidDisruption)
		end := s.Update(ctx, job, fixtures.Exit(0))
		s.Await(ctx, job, reconcile.InPhase(corev1.PodSucceeded))
		// Pods and Nodes reach Karpenter through separate watches.
		s.Advance(ctx, time.Second)
		s.Update(ctx, kept.Node, touch)
		s.Update(ctx, other.Node, fixtures.AllowDisruption)
		// A pod's end alone need not make Karpenter weigh the nodes again for 5 minutes.
		s.Update(ctx, pool, fixtures.Budget("1"))
		s.Await(ctx, other.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleted().After(end))
		Expect(s.AwaitRunning(ctx, app).Node.Name).To(Equal(kept.Node.Name), "the moved pod's node")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "known/balanced-forgets-pods",
	Area:     "consolidation",
	Title:    "The policy Balanced weighs a move against all of a NodePool's pods, so a small saving passes where it disturbs few of them",
	Takes:    45 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics, e2e.KarpenterControl},
	Releases: ">=1.14",
	KnownIssues: []e2e.KnownIssue{{
		Releases: ">=1.14", Race: true, Summary: "Each time Karpenter looks at a NodeClaim it forgets that node's pods, so a move seems to disturb more of the NodePool than it does",
		Symptom: `^expected karpenter_consolidation_moves_total.*rejected.* is to have no series|ConsolidationApproved with \["score 0.75"\].*score 0\.[56]`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const typeWith48CPUs, typeWith64CPUs = "c-48x-amd64-linux", "c-64x-amd64-linux"
		pool := fixtures.NodePool("pool", fixtures.ConsolidationPolicy(karpv1.ConsolidationPolicyBalanced), fixtures.InstanceTypes(typeWith64CPUs))
		many := fixtures.Replicated("many", 9, fixtures.On(pool), fixtures.DoNotDisrupt())
		createPending(ctx, s, 9, many)
		s.Create(ctx, pool)
		sharedNode(s.AwaitAllRunning(ctx, many)...)
		one := fixtures.Deployment("one", fixtures.On(pool), fixtures.ApartFrom(many))
		old := createAndAwait(ctx, s, one)

		// A node counts as one pod more, so this saves an eighth of the cost for a sixth of the disruption.
		By("offering a type at three quarters of the price")
		prepareConsolidation(ctx, s, pool, []e2e.Placement{old}, fixtures.InstanceTypes(typeWith64CPUs, typeWith48CPUs))
		startConsolidating(ctx, s, old)
		moves := e2e.Metric{Name: "karpenter_consolidation_moves_total"}.Of(pool)
		s.AwaitMetricAtLeast(ctx, moves, 1)
		expectNoSeries(ctx, s, moves.With("decision", "rejected"))
		s.Await(ctx, old.Claim, reconcile.Event("ConsolidationApproved", "score 0.75"))
		s.Await(ctx, old.Claim, reconcile.Deleted())
		s.Expect(ctx, s.AwaitRunning(ctx, one).Node, reconcile.HasLabel(corev1.LabelInstanceTypeStable, typeWith48CPUs))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/balanced-weighs-whole-pool",
	Title:    "The policy Balanced weighs a saving against the cost of the whole NodePool, protected nodes included, and reports the score of a merge on the NodePool",
	Takes:    3 * time.Minute,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl, e2e.NoOtherPools},
	Releases: ">=1.14",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Within a family, prices go by CPUs.
		const typeWith32CPUs, typeWith64CPUs, typeWith96CPUs = "c-32x-amd64-linux", "c-64x-amd64-linux", "c-96x-amd64-linux"
		balanced := func(name string, types ...string) *karpv1.NodePool {
			return fixtures.NodePool(name, fixtures.ConsolidationPolicy(karpv1.ConsolidationPolicyBalanced), fixtures.InstanceTypes(types...))
		}
		addNode := func(pool *karpv1.NodePool, instanceType string) e2e.Placement {
			return createAndAwait(ctx, s, fixtures.Pod(pool.Name+"-other", fixtures.On(pool), fixtures.Selecting(corev1.LabelInstanceTypeStable, instanceType)))
		}
		halved, trifling := balanced("halved", fixtures.TypeWith16CPUs, typeWith64CPUs), balanced("trifling", fixtures.TypeWith2CPUs, typeWith64CPUs)
		merged := balanced("merged", typeWith96CPUs)
		_, oversized := runOneAppOn(ctx, s, halved, fixtures.CPU("20"))
		_, tiny := runOneAppOn(ctx, s, trifling, fixtures.Requiring(labelTerm(corev1.LabelInstanceTypeStable, fixtures.TypeWith1CPU, fixtures.TypeWith2CPUs)))
		protected, large := addNode(halved, fixtures.TypeWith16CPUs), addNode(trifling, typeWith64CPUs)
		_, pair := runAppsApart(ctx, s, merged, "first", "second")
		prepareConsolidation(ctx, s, halved, []e2e.Placement{oversized, protected}, fixtures.InstanceTypes(fixtures.TypeWith16CPUs, typeWith32CPUs, typeWith64CPUs))
		prepareConsolidation(ctx, s, trifling, []e2e.Placement{tiny, large}, fixtures.InstanceTypes(fixtures.TypeWith1CPU, fixtures.TypeWith2CPUs, typeWith64CPUs))
		prepareConsolidation(ctx, s, merged, pair, fixtures.InstanceTypes(typeWith32CPUs, typeWith96CPUs))

		By("offering a node of half the price, which saves 32 of 80 CPUs and moves one pod of two")
		// Karpenter forgets a protected node's pods when it rereads the NodeClaim, at its start and each minute after: see known/balanced-forgets-pods.
		restart := s.RestartKarpenter(ctx)
		s.AwaitDisruptionPasses(ctx)
		s.Update(ctx, protected.Node, touch)
		s.Update(ctx, oversized.Node, fixtures.AllowDisruption)
		s.RequireSetUpBy(restart.Time.Add(45 * time.Second))
		s.Await(ctx, oversized.Node, reconcile.Event("ConsolidationApproved", "score 0.80", "savings 40.0%", "disruption 50.0%"))
		s.Await(ctx, oversized.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleted())

		By("offering one node for two, and half the price for a tiny node beside a large one")
		startConsolidating(ctx, s, tiny, pair[0], pair[1])
		s.Await(ctx, merged, reconcile.Event("ConsolidationApproved", "threshold 0.50", "disruption 100.0%"))
		s.AwaitMetricAtLeast(ctx, consolidationScores(merged).With("decision", "approved"), 1)
		for _, node := range pair {
			s.Await(ctx, node.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleted())
		}

		By("seeing no move so much as scored for the tiny node, whose whole price would be too little")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, tiny)
		expectNoSeries(ctx, s, consolidationScores(trifling))

		By("switching its NodePool to WhenEmptyOrUnderutilized")
		prepareConsolidation(ctx, s, trifling, []e2e.Placement{tiny}, fixtures.ConsolidationPolicy(karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized))
		release := startConsolidating(ctx, s, tiny)
		s.Await(ctx, tiny.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleting().After(release))
	},
})

// touch changes a Node in no way that matters, upon which Karpenter counts its pods anew.
func touch(node *corev1.Node) {
	fixtures.Annotate[*corev1.Node]("plumbline.test/touched", "true")(node)
}

// consolidationMoves counts the moves of a NodePool's nodes that were "approved" or "rejected".
func consolidationMoves(pool *karpv1.NodePool, decision string) e2e.Metric {
	return e2e.Metric{Name: "karpenter_consolidation_moves_total"}.With("decision", decision).Of(pool)
}

// consolidationScores counts the moves that the policy Balanced has scored.
func consolidationScores(pool *karpv1.NodePool) e2e.Metric {
	return e2e.Metric{Name: "karpenter_consolidation_score_count"}.Of(pool)
}
