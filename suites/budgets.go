package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "budgets/by-reason",
	Title: "A zero budget for Drifted holds a drifted node, and lets an empty one go",
	Smoke: true,
	Takes: 70 * time.Second,
	Needs: []e2e.Capability{e2e.Metrics, e2e.NoOtherPools},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool",
			fixtures.Budget("100%"), fixtures.Budget("0", karpv1.DisruptionReasonDrifted),
			fixtures.ConsolidateWhenEmpty(), fixtures.ConsolidateAfter(0))
		staying := fixtures.Deployment("staying", fixtures.On(pool))
		leaving := fixtures.Deployment("leaving", fixtures.On(pool), fixtures.ApartFrom(staying))
		s.Create(ctx, pool, staying, leaving)
		busy, emptied := s.AwaitRunning(ctx, staying), s.AwaitRunning(ctx, leaving)

		By("drifting both nodes, and emptying one")
		edit := s.Update(ctx, pool, fixtures.Drift())
		s.Await(ctx, busy.Claim, reconcile.True("Drifted").After(edit))
		s.Await(ctx, emptied.Claim, reconcile.True("Drifted").After(edit))
		removal := s.Delete(ctx, leaving)

		By("seeing the empty node go, as Empty")
		s.Await(ctx, emptied.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleted().After(removal))
		s.Await(ctx, emptied.Node, reconcile.Deleted().After(removal))

		By("seeing Karpenter consider the busy node, and decline")
		s.Await(ctx, pool, reconcile.BudgetBlocked(karpv1.DisruptionReasonDrifted).After(edit))
		s.AwaitMetric(ctx, e2e.EligibleNodes(karpv1.DisruptionReasonDrifted), 1)
		s.ExpectUntouched(ctx, busy)

		By("dropping the zero budget")
		release := s.Update(ctx, pool, fixtures.WithoutBudget(karpv1.DisruptionReasonDrifted))
		s.Await(ctx, busy.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(release))
		s.Await(ctx, busy.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(release))
		s.Never(ctx, s.AwaitRunning(ctx, staying).Claim, reconcile.True("Drifted"))
	},
})
