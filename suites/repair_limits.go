package suites

import (
	"context"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// repairReason is the disruption reason of a repair, from 1.15.
const repairReason karpv1.DisruptionReason = "Unhealthy"

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/breaker",
	Title:    "Repair stops while a NodePool has more unhealthy nodes than 20% of its nodes, rounded up",
	Takes:    35 * time.Second,
	Releases: ">=1.5",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl},
	Differences: []e2e.Difference{
		{Releases: "<=1.14", Behaviour: "Once the breaker closes, a node is repaired only when its conditions next change, or after minutes."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app := fixtures.Replicated("app", 5, fixtures.On(pool), fixtures.OnePerNode(), stayOnBrokenNode)
		s.Create(ctx, pool, app)
		running := s.AwaitAllRunning(ctx, app)
		healed, broken := running[0], running[1]

		By("breaking two nodes of five")
		breakNodes(ctx, s, notReady, healed, broken)

		By("seeing Karpenter consider both, and decline")
		s.Await(ctx, healed.Node, reconcile.Warning("NodeRepairBlocked", "20%"))
		s.Await(ctx, broken.Node, reconcile.Warning("NodeRepairBlocked", "20%"))
		s.ExpectUntouched(ctx, running...)

		By("making one healthy again")
		release := s.Update(ctx, healed.Node, fixtures.NodeReady(true))
		s.Await(ctx, healed.Node, reconcile.True("Ready").WithoutGeneration().After(release))
		if s.On("<=1.14") {
			// These releases look again only when the Node's conditions change, or after 5 minutes at best.
			s.UpdateStatus(ctx, broken.Node, fixtures.NodeCondition("Unrelated", corev1.ConditionFalse, 0))
		}
		s.Await(ctx, broken.Claim, reconcile.Deleting().After(release))
		s.AwaitMetricAtLeast(ctx, e2e.NodeClaimsDisrupted("unhealthy").Of(pool), 1)
		s.ExpectUntouched(ctx, healed)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/budgets",
	Title:    "A zero budget, for all reasons or for Unhealthy, blocks a repair, and the broken node does not itself use up a budget of one",
	Takes:    50 * time.Second,
	Releases: ">=1.5",
	Differences: []e2e.Difference{
		{Releases: "<=1.14", Behaviour: "Repair reads no budget, so the node is deleted anyway"},
	},
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.NoOtherPools, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pools := []*karpv1.NodePool{fixtures.NodePool("all-reasons", fixtures.Budget("0"))}
		raises := []fixtures.PoolOption{fixtures.Budget("1")}
		if s.On(">=1.15") {
			pools = append(pools, fixtures.NodePool("unhealthy-only", fixtures.Budget("0", repairReason)))
			raises = append(raises, fixtures.Budget("1", repairReason))
		}
		_, broken := runOneAppOnEach(ctx, s, pools, stayOnBrokenNode)

		By("breaking the nodes")
		start := breakNodes(ctx, s, notReady, broken...)

		if s.On("<=1.14") {
			By("seeing the node repaired, with the budget at 0")
			s.Await(ctx, broken[0].Claim, reconcile.Deleted().After(start))
			s.AwaitMetricAtLeast(ctx, e2e.NodeClaimsDisrupted("unhealthy").Of(pools[0]), 1)
			return
		}

		By("seeing Karpenter consider them, and decline")
		for _, pool := range pools {
			s.Await(ctx, pool, reconcile.BudgetBlocked(repairReason).After(start))
		}
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, broken...)
		s.AwaitMetric(ctx, e2e.EligibleNodes(repairReason), float64(len(pools)))

		By("raising the budgets to 1")
		for i, pool := range pools {
			s.Update(ctx, pool, raises[i])
		}
		for _, node := range broken {
			s.Await(ctx, node.Claim, reconcile.DisruptedFor(repairReason), reconcile.Deleting())
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/do-not-repair",
	Title:    "The annotation karpenter.sh/do-not-repair keeps an unhealthy node from being repaired",
	Takes:    25 * time.Second,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const doNotRepair = "karpenter.sh/do-not-repair"
		_, broken := runApp(ctx, s, fixtures.NodePool("pool"), stayOnBrokenNode)

		By("annotating the node, and breaking it")
		s.Update(ctx, broken.Node, fixtures.Annotate[*corev1.Node](doNotRepair, "true"))
		breakNodes(ctx, s, notReady, broken)

		By("seeing Karpenter consider the node, and decline")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, broken)
		s.Await(ctx, broken.Node, reconcile.Event("DisruptionBlocked", "repair is blocked through", doNotRepair))

		By("removing the annotation")
		release := s.Update(ctx, broken.Node, fixtures.Unannotate[*corev1.Node](doNotRepair))
		s.Await(ctx, broken.Claim, reconcile.DisruptedFor(repairReason), reconcile.Deleting().After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/needs-room",
	Title:    "An unhealthy node stays while its NodePool's limit leaves no room for a replacement",
	Takes:    35 * time.Second,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		_, broken := runApp(ctx, s, pool)
		s.Update(ctx, pool, fixtures.Limit(corev1.ResourceCPU, "0"))
		start := breakNodes(ctx, s, kwokUnhealthy, broken)
		s.Await(ctx, broken.Claim, reconcile.Event("DisruptionBlocked", "limits").After(start))
		s.ExpectUntouched(ctx, broken)

		By("raising the limit")
		release := s.Update(ctx, pool, fixtures.Limit(corev1.ResourceCPU, "100"))
		s.Await(ctx, broken.Claim, reconcile.DisruptedFor(repairReason), reconcile.Deleting().After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/longest-broken-first",
	Title:    "Under a budget of one, the node that has been unhealthy for longest is repaired first",
	Takes:    150 * time.Second,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.KarpenterControl, e2e.VirtualClock},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// With fewer nodes, two faults would trip the breaker.
		pool := fixtures.NodePool("pool", fixtures.Budget("0"))
		_, nodes := runAppOnNodes(ctx, s, pool, 6)
		// A tie would go by name.
		slices.SortFunc(nodes, func(a, b e2e.Placement) int { return strings.Compare(b.Node.Name, a.Node.Name) })
		breakNodes(ctx, s, kwokUnhealthy, nodes[0])
		breakNodes(ctx, s, kwokUnhealthy, nodes[1])
		s.Update(ctx, pool, fixtures.Budget("1"))
		s.ExpectOrder(s.Await(ctx, nodes[0].Claim, reconcile.Deleting()), s.Await(ctx, nodes[1].Claim, reconcile.Deleting()))
	},
})
