// Command own-specs is a plumbline with a spec of your own. Copy it into your module, and run: go run . run
package main

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/cli"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

func main() { cli.Main() }

var _ = e2e.Register(e2e.Spec{
	ID:    "platform/change-freeze",
	Title: "During a change freeze our nodes keep their old template, and afterwards they get the new one",
	Smoke: true,
	Takes: 40 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("web", fixtures.Budget("0"))
		app := fixtures.Deployment("shop", fixtures.On(pool))
		s.Create(ctx, pool, app)
		old := s.AwaitRunning(ctx, app)

		By("changing the template during the freeze")
		edit := s.Update(ctx, pool, fixtures.TemplateLabel("revision", "2"))
		s.Await(ctx, old.Claim, reconcile.True("Drifted").After(edit))

		By("seeing Karpenter consider the node, and decline")
		s.Await(ctx, pool, reconcile.BudgetBlocked(karpv1.DisruptionReasonDrifted).After(edit))
		s.ExpectUntouched(ctx, old)

		By("ending the freeze")
		release := s.Update(ctx, pool, fixtures.Budget("1"))
		s.Await(ctx, old.Claim, reconcile.Deleted().After(release))
		s.Expect(ctx, s.AwaitRunning(ctx, app).Node, reconcile.HasLabel("revision", "2"))
	},
})
