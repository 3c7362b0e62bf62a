package suites

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "drift/no-pause-between-nodes",
	Title:    "Within its budgets Karpenter begins on one drifted node after another, without waiting out its 10 seconds between passes",
	Takes:    30 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl, e2e.VirtualClock},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const nodes, betweenPasses = 4, 10 * time.Second
		// Within one NodePool, Karpenter may plan a pod onto another node's replacement, and then rightly waits for that.
		var pools []*karpv1.NodePool
		for i := range nodes {
			pools = append(pools, fixtures.NodePool(fmt.Sprint("pool-", i), fixtures.Budget("0")))
		}
		_, old := runOneAppOnEach(ctx, s, pools)
		for i, placement := range old {
			s.Update(ctx, pools[i], fixtures.Drift())
			s.Await(ctx, placement.Claim, reconcile.True("Drifted"))
		}

		By("opening the budgets")
		start := editAndRestart(ctx, s, fixtures.Budget("100%"), pools...)
		var began []time.Time
		for _, placement := range old {
			began = append(began, s.First(ctx, placement.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(start)).Time)
		}
		slices.SortFunc(began, time.Time.Compare)
		Expect(began[nodes-1].Sub(began[0])).To(BeNumerically("<", 2*betweenPasses), "the time from the first node's taint to the fourth's")
	},
})
