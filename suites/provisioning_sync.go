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
	ID:       "provisioning/waits-for-launches",
	Title:    "While a NodeClaim has yet to be launched Karpenter makes no other, in any NodePool, and a gauge says for how long it has waited",
	Takes:    40 * time.Second,
	Releases: ">=1.8",
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.NoOtherPools},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		unsynced := e2e.Metric{Name: "karpenter_cluster_state_unsynced_time_seconds"}
		pool := fixtures.NodePool("pool")
		createPoolsUntilReady(ctx, s, pool)

		By("creating a NodeClaim that lists no instance type, which the provider refuses")
		claim, app := fixtures.NodeClaim("claim"), fixtures.Deployment("app", fixtures.On(pool))
		s.Create(ctx, claim)
		s.Await(ctx, claim, reconcile.Reason("Launched", "LaunchFailed"))
		s.AwaitMetricAtLeast(ctx, unsynced, 1)

		By("seeing a pod wait for longer than a batch")
		createPending(ctx, s, 1, app)
		waited, _ := s.ReadMetric(ctx, unsynced)
		s.AwaitMetricAtLeast(ctx, unsynced, waited+15)
		Expect(claimsEverIn(ctx, s, pool)).To(BeEmpty(), "the NodeClaims for the pod")

		By("deleting the NodeClaim")
		s.Delete(ctx, claim)
		s.AwaitRunning(ctx, app)
		s.AwaitMetric(ctx, unsynced, 0)
	},
})
