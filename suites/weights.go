package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "weights/highest-first",
	Title:    "Of the NodePools that fit a pod, the one with the highest weight is chosen whatever the price, and of equal weights the name that sorts last",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const contest = "example.com/contest"
		pool := func(name, weights string, weight int32, instanceType string) *karpv1.NodePool {
			return fixtures.NodePool(name, fixtures.TemplateLabel(contest, weights), fixtures.Weight(weight), fixtures.InstanceTypes(instanceType))
		}
		// Name and price speak against the heavy NodePool, and price and age against the last one.
		heavy, light := pool("heavy", "unequal", 50, s.Large().Name), pool("light", "unequal", 10, s.Small().Name)
		first, last := pool("first", "equal", 10, s.Small().Name), pool("last", "equal", 10, s.Large().Name)
		createPoolsUntilReady(ctx, s, heavy, light, first, last)

		By("creating a pod for each pair of NodePools")
		byWeight, byName := fixtures.Pod("by-weight", fixtures.Selecting(contest, "unequal")), fixtures.Pod("by-name", fixtures.Selecting(contest, "equal"))
		s.Create(ctx, byWeight, byName)
		s.Expect(ctx, s.AwaitRunning(ctx, byWeight).Claim, reconcile.InPool(heavy))
		s.Expect(ctx, s.AwaitRunning(ctx, byName).Claim, reconcile.InPool(last))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "weights/falls-back",
	Title:    "A pod goes to a lower-weight NodePool when the higher-weight one cannot meet its selector, or is at its limit",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.Zones},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		size := fixtures.InstanceTypes(s.Small().Name)
		heavy := fixtures.NodePool("heavy", size, fixtures.Weight(50),
			fixtures.Require(corev1.LabelTopologyZone, s.Zone(0)), fixtures.Limit(corev1.ResourceCPU, s.Small().CPU(100)))
		light := fixtures.NodePool("light", size, fixtures.Weight(10))
		createPoolsUntilReady(ctx, s, heavy, light)
		expectServedBy := func(pool *karpv1.NodePool, name string, options ...fixtures.PodOption) {
			GinkgoHelper()
			pod := fixtures.Pod(name, append(options, fixtures.CPU(s.Small().CPU(60)))...)
			created := s.Create(ctx, pod)
			s.Expect(ctx, s.AwaitRunning(ctx, pod).Claim, reconcile.InPool(pool).After(created))
		}

		By("selecting a zone that the heavy NodePool lacks")
		expectServedBy(light, "elsewhere", fixtures.Selecting(corev1.LabelTopologyZone, s.Zone(1)))

		By("creating a pod that either NodePool can serve")
		expectServedBy(heavy, "control")

		By("creating another, now that the heavy NodePool is at its limit")
		expectServedBy(light, "overflow")
	},
})
