package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "budgets/window-recurs",
	Title: "A scheduled zero budget holds a drifted node from each opening of its window, and lets it go when the window closes",
	Takes: 30 * time.Second,
	Needs: []e2e.Capability{e2e.VirtualClock},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const period, length = 4 * time.Minute, 2 * time.Minute
		pool := fixtures.NodePool("pool")
		pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "0", Schedule: new("*/4 * * * *"), Duration: &metav1.Duration{Duration: length}}}
		app, old := runApp(ctx, s, pool)

		opening := s.Now().Truncate(period)
		for _, nth := range []string{"first", "second"} {
			By("drifting the node as the " + nth + " window opens")
			opening = opening.Add(period)
			waitUntil(ctx, s, opening)
			edit := s.Update(ctx, pool, fixtures.TemplateLabel("window", nth))

			By("seeing Karpenter consider the node, and decline")
			s.Await(ctx, pool, reconcile.BudgetBlocked(karpv1.DisruptionReasonDrifted).After(edit))
			s.ExpectUntouched(ctx, old)

			By("seeing it replaced once the window closes")
			tainted := s.Await(ctx, old.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(edit).Within(period))
			expectInWindow(tainted, opening.Add(length), disruptionSlack)
			s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted())
			old = s.AwaitRunning(ctx, app)
		}
	},
})
