package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "status/observed-generation",
	Title: "Each of a NodePool's conditions says which generation it is about",
	Smoke: true,
	Takes: 5 * time.Second,
	Differences: []e2e.Difference{
		{Releases: "1.0", Behaviour: "No condition has an observedGeneration, so a stale status looks like a current one"},
	},
	Needs: []e2e.Capability{e2e.KarpenterControl},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		distrust := reconcile.ErrStale
		if s.On("1.0") {
			distrust = reconcile.ErrNoObservedGeneration
		}
		pool := fixtures.NodePool("pool")
		s.Create(ctx, pool)
		s.Await(ctx, pool, reconcile.True("Ready"))
		class := pool.Spec.Template.Spec.NodeClassRef.Name

		By("breaking the NodePool while Karpenter is stopped")
		s.StopKarpenter(ctx)
		s.Update(ctx, pool, fixtures.NodeClass("missing"))
		s.Expect(ctx, pool, reconcile.True("Ready").WithoutGeneration())
		Expect(s.Check(ctx, pool, reconcile.True("Ready").WithGeneration())).To(MatchError(distrust), "the poller's verdict on the old Ready=True")

		By("starting Karpenter")
		start := s.StartKarpenter(ctx)
		s.Await(ctx, pool, reconcile.False("NodeClassReady").After(start), reconcile.False("Ready").After(start))

		By("fixing the NodePool")
		fix := s.Update(ctx, pool, fixtures.NodeClass(class))
		s.Await(ctx, pool, reconcile.True("NodeClassReady").After(fix), reconcile.True("Ready").After(fix))
		s.Await(ctx, pool, reconcile.True("ValidationSucceeded"))
		if s.On(">=1.4") {
			s.Await(ctx, pool, reconcile.Unknown("NodeRegistrationHealthy"))
		}
		s.Never(ctx, pool, reconcile.HasStatusGeneration())
		if s.On("1.0") {
			Expect(conditionsEverOf(ctx, s, pool)).To(HaveEach(HaveField("ObservedGeneration", BeZero())))
		}
	},
})
