package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "reserved/full-falls-to-next-pool",
	Title:    "Once its reservation is full, a pod goes to a lower-weight NodePool, or drops its preference for reserved capacity",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Releases: ">=1.5",
	Gates:    []e2e.Gate{e2e.ReservedCapacity},
	KnownIssues: []e2e.KnownIssue{{
		Releases: "1.15.0", Summary: "A pod waits for a place in a full reservation, although it could run on-demand",
		Symptom: `^expected the NodeClaims of on-demand, once the reservation is full .*to have length 1`,
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		reservation := cloud.Reservation{ID: "cr-single", InstanceType: fixtures.TypeWith4CPUs, Zone: fixtures.Zone, Count: 1}
		s.Steer(ctx, cloud.Reserve(reservation))
		shared := fixtures.TemplateLabel("team", "shared")
		reserved := fixtures.NodePool("reserved", shared, fixtures.Weight(20), fixtures.CapacityTypes(karpv1.CapacityTypeReserved))
		onDemand := fixtures.NodePool("on-demand", shared, fixtures.Weight(10))
		either := fixtures.NodePool("either", fixtures.CapacityTypes(karpv1.CapacityTypeReserved, karpv1.CapacityTypeOnDemand))
		createPoolsUntilReady(ctx, s, reserved, onDemand, either)
		large := fixtures.CPU("3")
		first := fixtures.Pod("first", large, fixtures.Selecting("team", "shared"))
		s.Create(ctx, first)
		s.Expect(ctx, s.AwaitRunning(ctx, first).Node, reconcile.InPool(reserved), reconcile.InReservation(reservation.ID))

		By("creating two more pods that would rather have a place in it")
		pods := []*corev1.Pod{
			fixtures.Pod("by-weight", large, fixtures.Selecting("team", "shared")),
			fixtures.Pod("by-preference", large, fixtures.On(either), preferring(labelTerm(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeReserved))),
		}
		for _, pod := range pods {
			s.Create(ctx, pod)
			s.First(ctx, pod, unschedulable())
		}
		awaitLaterPodServed(ctx, s)
		for i, pool := range []*karpv1.NodePool{onDemand, either} {
			Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(1), "the NodeClaims of %s, once the reservation is full", pool.Name)
			s.Expect(ctx, s.AwaitRunning(ctx, pods[i]).Node, reconcile.InPool(pool), reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
		}
	},
})
