package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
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
	Settings: []e2e.Setting{shortRepairToleration},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl},
	Differences: []e2e.Difference{
		{Releases: "<=1.14", Behaviour: "Once the breaker closes, a node is repaired only when its conditions next change, or after minutes."},
	},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		_, running := runAppOnNodes(ctx, s, pool, 5)
		healed, broken := running[0], running[1]

		By("breaking two nodes of five")
		s.StopKarpenter(ctx)
		s.UpdateStatus(ctx, healed.Node, notReadyFor(pastRepairToleration))
		s.UpdateStatus(ctx, broken.Node, notReadyFor(pastRepairToleration))
		s.StartKarpenter(ctx)

		By("seeing Karpenter consider both, and decline")
		s.Await(ctx, healed.Node, reconcile.Warning("NodeRepairBlocked", "20%"))
		s.Await(ctx, broken.Node, reconcile.Warning("NodeRepairBlocked", "20%"))
		s.ExpectUntouched(ctx, running...)

		By("making one healthy again")
		release := s.Update(ctx, healed.Node, fixtures.NodeReady(true))
		s.Await(ctx, healed.Node, reconcile.True("Ready").WithoutGeneration().After(release))
		if s.On("<=1.14") {
			// These releases look again only when the Node's conditions change, or after 5 minutes at best.
			s.UpdateStatus(ctx, broken.Node, fixtures.NodeCondition(corev1.NodeReady, corev1.ConditionFalse, 2*pastRepairToleration))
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
	Settings: []e2e.Setting{shortRepairToleration},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.NoOtherPools, e2e.KarpenterControl},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		type budget struct {
			name    string
			reasons []karpv1.DisruptionReason
			pool    *karpv1.NodePool
			app     *appsv1.Deployment
			broken  e2e.Placement
		}
		budgets := []*budget{{name: "all-reasons"}}
		if s.On(">=1.15") {
			budgets = append(budgets, &budget{name: "unhealthy-only", reasons: []karpv1.DisruptionReason{repairReason}})
		}
		for _, b := range budgets {
			b.pool = fixtures.NodePool(b.name, fixtures.Budget("0", b.reasons...))
			b.app = fixtures.Deployment(b.name, fixtures.On(b.pool))
			s.Create(ctx, b.pool, b.app)
		}
		for _, b := range budgets {
			b.broken = s.AwaitRunning(ctx, b.app)
		}

		By("breaking the nodes")
		s.StopKarpenter(ctx)
		for _, b := range budgets {
			s.UpdateStatus(ctx, b.broken.Node, notReadyFor(pastRepairToleration))
		}
		start := s.StartKarpenter(ctx)

		if s.On("<=1.14") {
			By("seeing the node repaired, with the budget at 0")
			s.Await(ctx, budgets[0].broken.Claim, reconcile.Deleted().After(start))
			s.AwaitMetricAtLeast(ctx, e2e.NodeClaimsDisrupted("unhealthy").Of(budgets[0].pool), 1)
			return
		}

		By("seeing Karpenter consider them, and decline")
		for _, b := range budgets {
			s.Await(ctx, b.pool, reconcile.BudgetBlocked(repairReason).After(start))
		}
		s.AwaitDisruptionPasses(ctx)
		for _, b := range budgets {
			s.ExpectUntouched(ctx, b.broken)
		}
		s.AwaitMetric(ctx, e2e.EligibleNodes(repairReason), float64(len(budgets)))

		By("raising the budgets to 1")
		for _, b := range budgets {
			s.Update(ctx, b.pool, fixtures.Budget("1", b.reasons...))
		}
		for _, b := range budgets {
			s.Await(ctx, b.broken.Claim, reconcile.DisruptedFor(repairReason), reconcile.Deleting())
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/do-not-repair",
	Title:    "The annotation karpenter.sh/do-not-repair keeps an unhealthy node from being repaired",
	Takes:    25 * time.Second,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Settings: []e2e.Setting{shortRepairToleration},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const doNotRepair = "karpenter.sh/do-not-repair"
		_, broken := runApp(ctx, s, fixtures.NodePool("pool"))

		By("annotating the node, and breaking it")
		s.StopKarpenter(ctx)
		s.Update(ctx, broken.Node, fixtures.Annotate[*corev1.Node](doNotRepair, "true"))
		s.UpdateStatus(ctx, broken.Node, notReadyFor(pastRepairToleration))
		s.StartKarpenter(ctx)

		By("seeing Karpenter consider the node, and decline")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, broken)
		s.Await(ctx, broken.Node, reconcile.Event("DisruptionBlocked", "repair is blocked through", doNotRepair))

		By("removing the annotation")
		release := s.Update(ctx, broken.Node, fixtures.Unannotate[*corev1.Node](doNotRepair))
		s.Await(ctx, broken.Claim, reconcile.DisruptedFor(repairReason), reconcile.Deleting().After(release))
	},
})
