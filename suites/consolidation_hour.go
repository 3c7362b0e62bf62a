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
	Title: "With consolidateAfter: 1h an empty node is removed after an hour, which begins anew when a pod other than a daemon comes and goes",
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

		By("having another pod come and go within 10 s of that, and a daemon arrive a minute later")
		unnoted := visited.Add(4 * time.Second)
		waitUntil(ctx, s, unnoted)
		s.Delete(ctx, createAndAwait(ctx, s, fixtures.Pod("fleeting", fixtures.On(pool), fixtures.GracePeriod(0))).Pod)
		s.RequireSetUpBy(visited.Add(9 * time.Second))
		s.Advance(ctx, time.Minute)
		daemon := fixtures.DaemonSet("daemon", fixtures.On(pool))
		s.Create(ctx, daemon)
		awaitDaemonRunningOn(ctx, s, daemon, node.Node)

		By("seeing Karpenter at work after the first hour, and the node left alone")
		waitUntil(ctx, s, emptied.Add(time.Hour+time.Minute))
		s.AwaitDisruptionPasses(ctx)
		s.Never(ctx, node.Claim, reconcile.True("Consolidatable"), podEventSince(metav1.NewTime(unnoted)))
		s.ExpectUntouched(ctx, node)

		By("seeing it removed an hour after the visit")
		consolidatable := s.First(ctx, node.Claim, reconcile.True("Consolidatable").Within(5*time.Minute))
		expectInWindow(consolidatable, visited.Add(time.Hour), disruptionSlack)
		s.Await(ctx, node.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleting().After(consolidatable))
	},
})
