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
	Title: "Each of a pool's conditions says which generation it is about",
	Smoke: true,
	Takes: 6 * time.Second,
	Needs: []e2e.Capability{e2e.KarpenterControl},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		s.Create(ctx, pool)
		s.Await(ctx, pool, reconcile.True("Ready"))
		class := pool.Spec.Template.Spec.NodeClassRef.Name

		By("breaking the pool while Karpenter is stopped")
		s.StopKarpenter(ctx)
		s.Update(ctx, pool, fixtures.NodeClass("missing"))
		s.Expect(ctx, pool, reconcile.True("Ready").WithoutGeneration())
		Expect(s.Check(ctx, pool, reconcile.True("Ready"))).To(MatchError(reconcile.ErrStale))

		By("starting Karpenter")
		start := s.StartKarpenter(ctx)
		s.Await(ctx, pool, reconcile.False("NodeClassReady").After(start), reconcile.False("Ready").After(start))

		By("mending the pool")
		fix := s.Update(ctx, pool, fixtures.NodeClass(class))
		s.Await(ctx, pool, reconcile.True("NodeClassReady").After(fix), reconcile.True("Ready").After(fix))
		s.Never(ctx, pool, reconcile.HasStatusGeneration())
	},
})
