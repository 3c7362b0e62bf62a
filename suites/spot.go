package suites

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "spot/preferred",
	Title:    "Where a NodePool allows spot and on-demand, Karpenter offers the provider both, and the node is spot",
	Takes:    5 * time.Second,
	Needs:    []e2e.Capability{e2e.Spot},
	Caveat:   "The last choice is the provider's, and the simulated one takes the cheapest offering.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand))
		_, running := runApp(ctx, s, pool)
		s.Expect(ctx, running.Claim, offersProvider(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand))
		s.Expect(ctx, running.Node, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "spot/falls-back-to-on-demand",
	Title:       "When spot capacity runs out, the failed NodeClaim and its pod get a warning, and a new NodeClaim gives an on-demand node",
	Takes:       20 * time.Second,
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics},
	Differences: []e2e.Difference{{Releases: "<=1.14", Behaviour: "Only the NodeClaim gets the warning"}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		s.Steer(ctx, cloud.RunOutOf(cloud.Shortage{CapacityType: karpv1.CapacityTypeSpot}))
		pool := fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand))
		app := fixtures.Deployment("app", fixtures.On(pool))
		start := s.Create(ctx, pool, app)

		By("seeing the first launch fail")
		failed := s.AwaitNew[*karpv1.NodeClaim](ctx, start)
		shortage := reconcile.Warning("InsufficientCapacityError")
		s.Await(ctx, failed, shortage, reconcile.Deleted())
		s.Never(ctx, failed, reconcile.True("Launched"))
		s.AwaitMetric(ctx, e2e.NodeClaimsDisrupted("insufficient_capacity").Of(pool), 1)

		By("seeing a second NodeClaim take its place")
		running := s.AwaitRunning(ctx, app)
		s.Expect(ctx, running.Node, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(2), "all NodeClaims")
		if s.On(">=1.15") {
			s.Await(ctx, running.Pod, shortage)
		} else {
			s.Never(ctx, running.Pod, shortage)
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "spot/to-spot-needs-gate",
	Title:    "A spot node is replaced by a cheaper spot node only with SpotToSpotConsolidation, and then from the 15 cheapest types",
	Takes:    35 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool, old := runOnOversizedSpotNode(ctx, s)

		By("allowing 18 cheaper types, and consolidation")
		prepareConsolidation(ctx, s, pool, []e2e.Placement{old}, allowCheaperSpotTypes(18))
		edit := startConsolidating(ctx, s, old)
		s.Await(ctx, old.Claim, reconcile.Event("Unconsolidatable", "SpotToSpotConsolidation is disabled").After(edit))
		s.ExpectUntouched(ctx, old)

		By("turning the gate on")
		expectSpotToSpot(ctx, s, old, s.RestartKarpenter(ctx, e2e.GateOn(e2e.SpotToSpotConsolidation)))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "spot/to-spot-needs-15-types",
	Title:    "A single spot node is replaced by another only if the NodePool allows at least 15 cheaper instance types",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl},
	Gates:    []e2e.Gate{e2e.SpotToSpotConsolidation},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool, old := runOnOversizedSpotNode(ctx, s)

		By("allowing 14 cheaper types, and consolidation")
		prepareConsolidation(ctx, s, pool, []e2e.Placement{old}, allowCheaperSpotTypes(14))
		edit := startConsolidating(ctx, s, old)
		s.Await(ctx, old.Claim, reconcile.Event("Unconsolidatable", "requires 15 cheaper instance type options", "got 14").After(edit))
		s.ExpectUntouched(ctx, old)

		By("allowing a fifteenth")
		prepareConsolidation(ctx, s, pool, []e2e.Placement{old}, allowCheaperSpotTypes(15))
		expectSpotToSpot(ctx, s, old, startConsolidating(ctx, s, old))
	},
})

const oversizedSpotType = "c-64x-amd64-linux"

// cheapestSpotTypes returns up to 18 types, all cheaper than [oversizedSpotType], from the cheapest up.
func cheapestSpotTypes(count int) []string {
	var names []string
	for _, cpus := range []int{1, 2, 4, 8, 16, 32} {
		for _, family := range []string{"c", "s", "m"} {
			names = append(names, fmt.Sprintf("%s-%dx-amd64-linux", family, cpus))
		}
	}
	return names[:count]
}

// allowCheaperSpotTypes keeps the oversized type allowed, or its node would drift.
func allowCheaperSpotTypes(count int) fixtures.PoolOption {
	return fixtures.InstanceTypes(append(cheapestSpotTypes(count), oversizedSpotType)...)
}

func runOnOversizedSpotNode(ctx context.Context, s *e2e.Scenario) (*karpv1.NodePool, e2e.Placement) {
	GinkgoHelper()
	pool := fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeSpot), fixtures.InstanceTypes(oversizedSpotType))
	_, running := runApp(ctx, s, pool)
	return pool, running
}

func expectSpotToSpot(ctx context.Context, s *e2e.Scenario, old e2e.Placement, release history.Mark) {
	GinkgoHelper()
	replacement := s.AwaitNew[*karpv1.NodeClaim](ctx, release)
	s.Expect(ctx, replacement, offersProvider(corev1.LabelInstanceTypeStable, cheapestSpotTypes(15)...))
	s.Await(ctx, replacement, reconcile.True("Initialized"), reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot))
	s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleting().After(release))
}

// offersProvider wants a NodeClaim to list all of these values for a label, and no other.
func offersProvider(label string, values ...string) reconcile.Condition {
	return reconcile.That(fmt.Sprintf("to list exactly %v for %s", values, label), func(claim *karpv1.NodeClaim) error {
		var listed []string
		for _, requirement := range claim.Spec.Requirements {
			if requirement.Key == label && requirement.Operator == corev1.NodeSelectorOpIn {
				listed = requirement.Values
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(values))) {
			return fmt.Errorf("it lists %v", listed)
		}
		return nil
	})
}
