package suites

import (
	"context"
	"math"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// rankingInterval is how often Karpenter ranks the nodes.
const rankingInterval = time.Minute

func deletionCost(cost int) reconcile.Condition {
	return reconcile.Annotated(corev1.PodDeletionCost, strconv.Itoa(cost))
}

func noDeletionCost() reconcile.Condition {
	return reconcile.Not(reconcile.HasAnnotation(corev1.PodDeletionCost))
}

var _ = e2e.Register(e2e.Spec{
	ID:       "deletion-cost/steers-scale-down",
	Title:    "With PodDeletionCostManagement, the pods on the node that saves most get the lowest deletion cost, so that a scale-down empties it",
	Takes:    75 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.NoOtherPools},
	Gates:    []e2e.Gate{e2e.PodDeletionCostManagement},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// The older pod is on the larger node, and by default a ReplicaSet deletes the younger.
		pool := fixtures.NodePool("pool", onlyLargeNodes(s))
		app, large := runApp(ctx, s, pool, fixtures.OnePerNode())
		s.Advance(ctx, 10*time.Second)
		s.Update(ctx, pool, smallNodesToo(s))
		s.Update(ctx, app, fixtures.Replicas(2))
		small := s.AwaitAllRunning(ctx, app)[1]

		By("seeing both nodes ranked")
		s.Await(ctx, large.Pod, deletionCost(-2))
		s.Await(ctx, small.Pod, deletionCost(-1))

		By("scaling down")
		s.Update(ctx, app, fixtures.Replicas(1))
		sharedNode(small, s.AwaitRunning(ctx, app))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "deletion-cost/spares-kept-nodes",
	Title:    "A pod's deletion cost, even the user's own, is removed where Karpenter cannot disrupt its node or has no budget left for it",
	Takes:    140 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.NoOtherPools},
	Gates:    []e2e.Gate{e2e.PodDeletionCostManagement},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pools := []*karpv1.NodePool{
			fixtures.NodePool("annotated"), fixtures.NodePool("protected"), fixtures.NodePool("pinned"),
			fixtures.NodePool("unconsolidated", fixtures.NeverConsolidate()), fixtures.NodePool("no-budget", fixtures.Budget("0")),
		}
		s.RestartKarpenter(ctx, e2e.GateOff(e2e.PodDeletionCostManagement))
		_, kept := runOneAppOnEach(ctx, s, pools, fixtures.PodAnnotation(corev1.PodDeletionCost, "7"))
		bare := fixtures.Pod("bare", fixtures.On(pools[2]), fixtures.PodAnnotation(corev1.PodDeletionCost, "7"))
		sharedNode(kept[2], createAndAwait(ctx, s, bare))
		s.Update(ctx, kept[0].Node, fixtures.ForbidDisruption)
		s.Update(ctx, kept[1].Pod, fixtures.ForbidDisruption)

		By("turning the gate on")
		on := s.RestartKarpenter(ctx)
		for _, placed := range kept {
			s.Await(ctx, placed.Pod, noDeletionCost().After(on))
		}
		s.Expect(ctx, bare, deletionCost(7))

		By("lifting each hindrance")
		s.Update(ctx, kept[0].Node, fixtures.AllowDisruption)
		s.Update(ctx, kept[1].Pod, fixtures.AllowDisruption)
		s.Delete(ctx, bare)
		s.Update(ctx, pools[3], fixtures.ConsolidateAfter(time.Hour))
		s.Update(ctx, pools[4], fixtures.Budget("1"))
		for _, placed := range kept {
			s.Await(ctx, placed.Pod, reconcile.HasAnnotation(corev1.PodDeletionCost).Within(3*rankingInterval))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "deletion-cost/leaving-first",
	Title:    "The pods of a node that is being drained get the lowest deletion cost of all, and those of a drifted node come before any that consolidation would take",
	Takes:    80 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.NoOtherPools},
	Gates:    []e2e.Gate{e2e.PodDeletionCostManagement},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// A limit leaves the drifted node without a replacement, so it stays.
		leaving, drifted, dear := fixtures.NodePool("leaving"), fixtures.NodePool("drifted"), fixtures.NodePool("dear", onlyLargeNodes(s))
		_, placed := runOneAppOnEach(ctx, s, []*karpv1.NodePool{leaving, drifted, dear})
		s.Update(ctx, placed[0].Pod, fixtures.ForbidDisruption)
		s.Delete(ctx, placed[0].Claim)
		s.Update(ctx, drifted, fixtures.Limit(corev1.ResourceCPU, "0"))
		driftAndAwait(ctx, s, drifted, placed[1].Claim)

		By("seeing the three ranked")
		s.Await(ctx, placed[0].Pod, deletionCost(math.MinInt32))
		s.Await(ctx, placed[2].Pod, deletionCost(-1))
		s.Await(ctx, placed[1].Pod, deletionCost(-2))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "known/ranking-gauge-outlives-pool",
	Area:  "deletion-cost",
	Title: "When the last node has gone, no node counts as having a deletion cost that is yet to be written",
	Takes: 200 * time.Second,
	Needs: []e2e.Capability{e2e.Metrics, e2e.NoOtherNodes},
	Gates: []e2e.Gate{e2e.PodDeletionCostManagement},
	KnownIssues: []e2e.KnownIssue{{
		Summary: "With no node left the gauge is not reset, so it keeps its last value", Symptom: `karpenter_pod_deletion_cost_nodes_with_pending_annotation_writes`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app, node := runApp(ctx, s, pool)
		pending := e2e.Metric{Name: "karpenter_pod_deletion_cost_nodes_with_pending_annotation_writes"}.Of(pool)
		s.AwaitMetric(ctx, pending, 1)

		By("deleting the NodePool, and letting two rankings pass")
		s.Delete(ctx, app)
		awaitGoneAfter(ctx, s, node, s.Delete(ctx, pool))
		s.Advance(ctx, 2*rankingInterval)
		expectNoSeries(ctx, s, pending)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "deletion-cost/static-drift-has-no-rank",
	Title:    "A drifted node of a static NodePool is not ranked first, as its replacement saves nothing, and empty or starting nodes hold up no ranking",
	Takes:    80 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.NoOtherPools},
	Gates:    []e2e.Gate{e2e.PodDeletionCostManagement, e2e.StaticCapacity},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// At its limit of nodes, the static NodePool cannot replace them.
		static, dynamic := staticPool(s, "static", 2, fixtures.Limit("nodes", "2"), fixtures.Budget("100%")), fixtures.NodePool("dynamic", onlyLargeNodes(s))
		slow := fixtures.KWOKNodeClass("slow", fixtures.RegistrationDelay(10*time.Minute))
		s.Create(ctx, slow, staticPool(s, "starting", 1, fixtures.NodeClass(slow.Name)))
		_, placed := runOneAppOnEach(ctx, s, []*karpv1.NodePool{static, dynamic})
		driftAndAwait(ctx, s, static, placed[0].Claim)
		s.RestartKarpenter(ctx)
		s.Await(ctx, placed[1].Pod, reconcile.HasAnnotation(corev1.PodDeletionCost))
		s.Advance(ctx, rankingInterval)
		costOf := func(placed e2e.Placement) int {
			cost, _ := strconv.Atoi(s.Latest(ctx, placed.Pod).Annotations[corev1.PodDeletionCost]) // none counts as 0
			return cost
		}
		Expect(costOf(placed[1])).To(BeNumerically("<", costOf(placed[0])), "the deletion cost on the dear dynamic node, against that on the drifted static one,")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "deletion-cost/fifty-nodes-at-a-time",
	Title:    "One ranking writes the deletion costs of at most 50 nodes, and leaves the others to a later one",
	Takes:    150 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.NoOtherPools, e2e.VirtualClock},
	Gates:    []e2e.Gate{e2e.PodDeletionCostManagement},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const perRanking = 50
		ranked := reconcile.HasAnnotation(corev1.PodDeletionCost)
		s.RestartKarpenter(ctx, e2e.GateOff(e2e.PodDeletionCostManagement))
		runAppOnNodes(ctx, s, fixtures.NodePool("pool", fixtures.Budget("100%")), perRanking+1)

		By("turning the gate on, and counting before the second ranking")
		s.RestartKarpenter(ctx)
		s.AwaitEver[*corev1.Pod](ctx, perRanking, ranked)
		s.Advance(ctx, rankingInterval/2)
		Expect(s.Ever[*corev1.Pod](ctx, ranked)).To(HaveLen(perRanking), "the pods that have a deletion cost")

		By("having Karpenter rank again")
		s.RestartKarpenter(ctx)
		s.AwaitEver[*corev1.Pod](ctx, perRanking+1, ranked)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "deletion-cost/writes-sparingly",
	Title:    "Nodes are ranked by price, only the costs that differ are written, and none while the cluster is unchanged or a NodeClaim has yet to be launched",
	Takes:    220 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.NoOtherPools},
	Gates:    []e2e.Gate{e2e.PodDeletionCostManagement},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		writes := e2e.Metric{Name: "karpenter_pod_deletion_cost_pod_annotation_writes_total"}
		attempts := e2e.Metric{Name: "controller_runtime_reconcile_total"}.With("controller", "pod.deletioncost")
		awaitRanking := func() {
			GinkgoHelper()
			before, _ := s.ReadMetric(ctx, attempts)
			s.AwaitMetricAtLeast(ctx, attempts, before+1)
		}
		pools := []*karpv1.NodePool{fixtures.NodePool("kept", fixtures.Budget("0"))}
		for _, name := range []string{fixtures.TypeWith1CPU, fixtures.TypeWith2CPUs, fixtures.TypeWith4CPUs, fixtures.TypeWith8CPUs, fixtures.TypeWith16CPUs} {
			pools = append(pools, fixtures.NodePool(name, fixtures.InstanceTypes(name)))
		}
		s.RestartKarpenter(ctx, e2e.GateOff(e2e.PodDeletionCostManagement))
		apps, placed := runOneAppOnEach(ctx, s, pools)

		By("giving the right cost to one of a node's two pods and to the only pod of another, and turning the gate on")
		createAndAwait(ctx, s, fixtures.Deployment("neighbour", fixtures.On(pools[1]), fixtures.PodAnnotation(corev1.PodDeletionCost, "-1")))
		s.Update(ctx, placed[2].Pod, fixtures.Annotate[*corev1.Pod](corev1.PodDeletionCost, "-2"))
		s.RestartKarpenter(ctx)
		for rank := 1; rank < len(placed); rank++ {
			s.Await(ctx, placed[rank].Pod, deletionCost(-rank))
		}
		awaitRanking() // This one takes in what Karpenter learnt only after its start.
		s.AwaitMetric(ctx, writes.With("result", "updated"), 4)
		s.AwaitMetric(ctx, writes.With("result", "skipped_unchanged"), 1)

		By("editing a cost, which does not count as a change to the cluster")
		edited := placed[1].Pod
		s.Update(ctx, edited, fixtures.Annotate[*corev1.Pod](corev1.PodDeletionCost, "7"))
		awaitRanking()

		By("adding a pod while the provider refuses a NodeClaim")
		claim := fixtures.NodeClaim("claim")
		s.Create(ctx, claim)
		s.Await(ctx, claim, reconcile.Reason("Launched", "LaunchFailed"))
		s.Update(ctx, apps[0], fixtures.Replicas(2))
		s.AwaitAllRunning(ctx, apps[0])
		awaitRanking()
		awaitRanking()
		s.Expect(ctx, edited, deletionCost(7))

		By("deleting that NodeClaim")
		s.Await(ctx, edited, deletionCost(-1).After(s.Delete(ctx, claim)))
	},
})
