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
	ID:    "reserved/preferred",
	Title: "A reservation with room is chosen over spot and on-demand",
	Smoke: true,
	Takes: 6 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// The type is larger than the pod needs, so that nothing but the reservation speaks for it.
		reservation := cloud.Reservation{ID: "roomy", InstanceType: fixtures.TypeWith4CPUs, Zone: fixtures.Zone, Count: 2}
		s.Steer(ctx, cloud.Reserve(reservation))
		pool := fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeReserved, karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand))
		app := fixtures.Deployment("app", fixtures.On(pool))
		s.Create(ctx, pool, app)
		running := s.AwaitRunning(ctx, app)

		By("seeing that the choice was Karpenter's, not the provider's")
		s.Expect(ctx, running.Claim,
			reconcile.PinnedTo(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeReserved),
			reconcile.PinnedTo(cloud.ReservationLabel, reservation.ID))
		s.Expect(ctx, running.Node,
			reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeReserved),
			reconcile.HasLabel(cloud.ReservationLabel, reservation.ID))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "reserved/fallback-when-full",
	Title: "Once a reservation is full, the next pod gets an on-demand node without a failed launch",
	Smoke: true,
	Takes: 20 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		reservation := cloud.Reservation{ID: "single", InstanceType: fixtures.TypeWith4CPUs, Zone: fixtures.Zone, Count: 1}
		s.Steer(ctx, cloud.Reserve(reservation))
		pinned := reconcile.PinnedTo(cloud.ReservationLabel, reservation.ID)
		pool := fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeReserved, karpv1.CapacityTypeOnDemand))
		s.Create(ctx, pool)
		s.Await(ctx, pool, reconcile.True("Ready"))

		By("creating two pods at once that each need a node")
		app := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.OnePerNode())
		s.Create(ctx, app)
		running := s.AwaitAllRunning(ctx, app)
		Expect([]string{running[0].Node.Labels[karpv1.CapacityTypeLabelKey], running[1].Node.Labels[karpv1.CapacityTypeLabelKey]}).
			To(ConsistOf(karpv1.CapacityTypeReserved, karpv1.CapacityTypeOnDemand), "the capacity types of the two nodes")

		By("seeing that Karpenter never counted on a second place")
		Expect(s.Ever[*karpv1.NodeClaim](ctx, pinned)).To(HaveLen(1), "claims pinned to the reservation")
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.Event("InsufficientCapacityError"))).To(BeEmpty(), "claims that failed to launch")
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(2), "all claims")
		Expect(s.Ever[*corev1.Pod](ctx, reconcile.Event("FailedScheduling"))).To(BeEmpty(), "pods that Karpenter warned about")

		By("making room for one more")
		reservation.Count = 2
		room := s.Steer(ctx, cloud.Reserve(reservation))
		s.Update(ctx, app, fixtures.Replicas(3))
		s.Expect(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, room), pinned)
	},
})
