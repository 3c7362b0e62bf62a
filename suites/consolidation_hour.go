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
	ID:    "consolidation/after-an-hour",
	Title: "With consolidateAfter: 1h an empty node is removed after an hour, which begins anew when a pod comes and goes",
	Takes: 100 * time.Second,
	Needs: []e2e.Capability{e2e.VirtualClock, e2e.Metrics},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.ConsolidateAfter(time.Hour))
		stay := func(name string) (e2e.Placement, time.Time) {
			placed := createAndAwait(ctx, s, fixtures.Pod(name, fixtures.On(pool)))
			// Karpenter notes at most one pod event in 10 s.
			s.Advance(ctx, 15*time.Second)
			left := s.Now().Truncate(time.Second)
			s.Delete(ctx, placed.Pod)
			s.Await(ctx, placed.Claim, podEventSince(metav1.NewTime(left)))
			return placed, left
		}

		By("emptying a node, and having a pod come and go 3 minutes later")
		s.Create(ctx, pool)
		node, emptied := stay("first")
		s.Advance(ctx, 3*time.Minute)
		_, visited := stay("visitor")

		By("seeing Karpenter at work after the first hour, and the node left alone")
		waitUntil(ctx, s, emptied.Add(time.Hour+time.Minute))
		s.AwaitDisruptionPasses(ctx)
		s.Never(ctx, node.Claim, reconcile.True("Consolidatable"))
		s.ExpectUntouched(ctx, node)

		By("seeing it removed an hour after the visit")
		consolidatable := s.First(ctx, node.Claim, reconcile.True("Consolidatable").Within(5*time.Minute))
		expectInWindow(consolidatable, visited.Add(time.Hour), disruptionSlack)
		s.Await(ctx, node.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleting().After(consolidatable))
	},
})
