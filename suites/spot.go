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
	Title:    "A spot node is replaced by a cheaper spot node only with SpotToSpotConsolidation, and then from the 15 cheapest types, or as many as minValues asks",
	Takes:    55 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		plain, varied := oversizedSpotPool("plain"), oversizedSpotPool("varied")
		_, old := runOneAppOnEach(ctx, s, []*karpv1.NodePool{plain, varied})

		By("allowing 18 cheaper types, and consolidation")
		prepareConsolidation(ctx, s, plain, old[:1], allowCheaperSpotTypes(18))
		prepareConsolidation(ctx, s, varied, old[1:], allowCheaperSpotTypes(18), atLeastTypes(17))
		edit := startConsolidating(ctx, s, old...)
		for _, node := range old {
			s.Await(ctx, node.Claim, reconcile.Event("Unconsolidatable", "SpotToSpotConsolidation is disabled").After(edit))
		}
		s.ExpectUntouched(ctx, old...)

		By("turning the gate on")
		release := s.RestartKarpenter(ctx, e2e.GateOn(e2e.SpotToSpotConsolidation))
		expectSpotToSpot(ctx, s, plain, old[:1], 15, release)
		expectSpotToSpot(ctx, s, varied, old[1:], 17, release)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "spot/to-spot-needs-15-types",
	Title:    "A single spot node is replaced by another only if the NodePool allows at least 15 cheaper instance types, whereas one is enough to merge several",
	Takes:    70 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl},
	Gates:    []e2e.Gate{e2e.SpotToSpotConsolidation},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		single, varied, merging := oversizedSpotPool("single"), oversizedSpotPool("varied"), oversizedSpotPool("merging")
		_, old := runOneAppOnEach(ctx, s, []*karpv1.NodePool{single, varied})
		apps, pair := runAppsApart(ctx, s, merging, "first", "second")

		By("allowing a NodePool of two nodes one cheaper type")
		prepareConsolidation(ctx, s, merging, pair, allowCheaperSpotTypes(1))
		expectSpotToSpot(ctx, s, merging, pair, 1, startConsolidating(ctx, s, pair...))
		for _, node := range pair {
			s.Await(ctx, node.Claim, reconcile.Deleted())
		}
		cheapest := sharedNode(awaitEachRunning(ctx, s, apps...)...)

		By("allowing one single node 14 cheaper types, and another 15 where minValues asks for 16")
		prepareConsolidation(ctx, s, single, old[:1], allowCheaperSpotTypes(14))
		prepareConsolidation(ctx, s, varied, old[1:], allowCheaperSpotTypes(15), atLeastTypes(16))
		edit := startConsolidating(ctx, s, old...)
		s.Await(ctx, old[0].Claim, reconcile.Event("Unconsolidatable", "requires 15 cheaper instance type options", "got 14").After(edit))
		s.Await(ctx, old[1].Claim, reconcile.Event("Unconsolidatable", "Filtering by price", "minValues").After(edit))
		s.Await(ctx, cheapest.Claim, reconcile.Event("Unconsolidatable", "Can't replace with a cheaper node").After(edit))
		s.ExpectUntouched(ctx, old[0], old[1], cheapest)

		By("allowing each one more")
		prepareConsolidation(ctx, s, single, old[:1], allowCheaperSpotTypes(15))
		prepareConsolidation(ctx, s, varied, old[1:], allowCheaperSpotTypes(16), atLeastTypes(16))
		release := startConsolidating(ctx, s, old...)
		expectSpotToSpot(ctx, s, single, old[:1], 15, release)
		expectSpotToSpot(ctx, s, varied, old[1:], 16, release)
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

// atLeastTypes puts a minValues on the instance types that a NodePool lists.
func atLeastTypes(count int) fixtures.PoolOption {
	return func(pool *karpv1.NodePool) {
		types := requirementOn(pool.Spec.Template.Spec.Requirements, corev1.LabelInstanceTypeStable)
		types.MinValues = &count
		fixtures.Requirements(types)(pool)
	}
}

func oversizedSpotPool(name string) *karpv1.NodePool {
	return fixtures.NodePool(name, fixtures.CapacityTypes(karpv1.CapacityTypeSpot), fixtures.InstanceTypes(oversizedSpotType))
}

// expectSpotToSpot wants all of a NodePool's nodes replaced by one spot node, for which the provider is offered so many of the cheapest types.
func expectSpotToSpot(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, old []e2e.Placement, types int, release history.Mark) {
	GinkgoHelper()
	replacement := s.AwaitEver[*karpv1.NodeClaim](ctx, len(old)+1, reconcile.InPool(pool))[len(old)]
	s.Expect(ctx, replacement, offersProvider(corev1.LabelInstanceTypeStable, cheapestSpotTypes(types)...))
	s.Await(ctx, replacement, reconcile.True("Initialized"), reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot))
	for _, node := range old {
		s.Await(ctx, node.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleting().After(release))
	}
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
