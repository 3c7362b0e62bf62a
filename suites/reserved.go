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
	ID:       "reserved/preferred",
	Title:    "A reservation with room is chosen over spot and on-demand",
	Smoke:    true,
	Takes:    5 * time.Second,
	Needs:    []e2e.Capability{e2e.Reservation, e2e.Spot},
	Releases: ">=1.5",
	Gates:    []e2e.Gate{e2e.ReservedCapacity},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// The type is larger than the pod needs, so that nothing but the reservation speaks for it.
		reservation := s.Reserve(ctx)
		pool := fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeReserved, karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand))
		_, running := runApp(ctx, s, pool)

		By("seeing that the choice was Karpenter's, not the provider's")
		s.Expect(ctx, running.Claim,
			reconcile.PinnedTo(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeReserved),
			reconcile.PinnedToReservation(reservation))
		s.Expect(ctx, running.Node,
			reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeReserved),
			reconcile.InReservation(reservation))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "reserved/fallback-when-full",
	Title:    "Once a reservation is full, the next pod gets an on-demand node without a failed launch",
	Smoke:    true,
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Releases: ">=1.5",
	Gates:    []e2e.Gate{e2e.ReservedCapacity},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		reservation := cloud.Reservation{ID: "cr-single", InstanceType: fixtures.TypeWith4CPUs, Zone: fixtures.Zone, Count: 1}
		s.Steer(ctx, cloud.Reserve(reservation))
		pinned := reconcile.PinnedToReservation(reservation.ID)
		pool := fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeReserved, karpv1.CapacityTypeOnDemand))
		createPoolsUntilReady(ctx, s, pool)

		By("creating two pods at once that each need a node")
		app := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.OnePerNode())
		s.Create(ctx, app)
		running := s.AwaitAllRunning(ctx, app)
		Expect([]string{running[0].Node.Labels[karpv1.CapacityTypeLabelKey], running[1].Node.Labels[karpv1.CapacityTypeLabelKey]}).
			To(ConsistOf(karpv1.CapacityTypeReserved, karpv1.CapacityTypeOnDemand), "the capacity types of the two nodes")

		By("seeing that Karpenter never counted on a second place")
		Expect(s.Ever[*karpv1.NodeClaim](ctx, pinned)).To(HaveLen(1), "NodeClaims pinned to the reservation")
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.Event("InsufficientCapacityError"))).To(BeEmpty(), "NodeClaims that failed to launch")
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(2), "all NodeClaims")
		Expect(s.Ever[*corev1.Pod](ctx, reconcile.Event("FailedScheduling"))).To(BeEmpty(), "pods that Karpenter warned about")

		By("making room for one more")
		reservation.Count = 2
		room := s.Steer(ctx, cloud.Reserve(reservation))
		s.Update(ctx, app, fixtures.Replicas(3))
		s.Expect(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, room), pinned)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "reserved/on-demand-selector-skips",
	Title:    "A pod that selects on-demand capacity leaves a reservation unused, and nothing warns of it",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.Reservation},
	Releases: ">=1.5",
	Gates:    []e2e.Gate{e2e.ReservedCapacity},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		reservation := s.Reserve(ctx)
		pinned := reconcile.PinnedToReservation(reservation)
		pool := fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeReserved, karpv1.CapacityTypeOnDemand))
		createPoolsUntilReady(ctx, s, pool)

		By("running a pod that selects on-demand")
		strict := fixtures.Deployment("strict", fixtures.On(pool), fixtures.Selecting(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
		s.Create(ctx, strict)
		s.Expect(ctx, s.AwaitRunning(ctx, strict).Node, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
		Expect(s.Ever[*karpv1.NodeClaim](ctx, pinned)).To(BeEmpty(), "NodeClaims pinned to the reservation")
		Expect(s.Ever[*corev1.Event](ctx)).NotTo(
			ContainElement(And(HaveField("Type", corev1.EventTypeWarning), HaveField("Source.Component", "karpenter"))), "Karpenter's warnings")

		By("running a pod that accepts reserved as well")
		running := createAndAwait(ctx, s, fixtures.Deployment("flexible", fixtures.On(pool), acceptingReservedOrOnDemand, fixtures.ApartFrom(strict)))
		s.Expect(ctx, running.Claim, pinned)
		s.Expect(ctx, running.Node, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeReserved))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "reserved/gate-default",
	Title: "Reservations are used without any feature gate being set",
	Takes: 5 * time.Second,
	// Only where plumbline starts Karpenter is it known that no gate is set.
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl},
	Releases:    ">=1.5",
	Differences: []e2e.Difference{{Releases: "1.5", Behaviour: "Reservations are used only with the feature gate ReservedCapacity"}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		reservation := cloud.Reservation{ID: "cr-roomy", InstanceType: fixtures.TypeWith4CPUs, Zone: fixtures.Zone, Count: 2}
		s.Steer(ctx, cloud.Reserve(reservation))
		pinned := reconcile.PinnedToReservation(reservation.ID)
		pool := fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeReserved, karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand))
		app, first := runApp(ctx, s, pool, fixtures.OnePerNode())
		if s.On(">=1.6") {
			s.Expect(ctx, first.Claim, pinned)
			return
		}
		s.Expect(ctx, first.Claim, reconcile.Not(pinned))

		By("turning the gate on")
		release := s.RestartKarpenter(ctx, e2e.GateOn(e2e.ReservedCapacity))
		s.Update(ctx, app, fixtures.Replicas(2))
		s.Expect(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, release), pinned)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "reserved/consolidates-into",
	Title:    "Consolidation moves pods from an on-demand node into a reservation that has room",
	Takes:    50 * time.Second,
	Needs:    []e2e.Capability{e2e.Reservation},
	Releases: ">=1.5",
	Gates:    []e2e.Gate{e2e.ReservedCapacity},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// The type is larger than the node that it replaces, so only the reservation makes it cheaper.
		reservation := s.Reserve(ctx)
		pool := fixtures.NodePool("pool")
		app, old := runApp(ctx, s, pool)
		s.Expect(ctx, old.Node, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))

		By("allowing reserved capacity, and consolidation")
		prepareConsolidation(ctx, s, pool, []e2e.Placement{old}, fixtures.CapacityTypes(karpv1.CapacityTypeReserved, karpv1.CapacityTypeOnDemand))
		edit := s.Update(ctx, old.Node, fixtures.AllowDisruption)
		replacement := s.AwaitNew[*karpv1.NodeClaim](ctx, edit)
		s.Expect(ctx, replacement, reconcile.PinnedToReservation(reservation))

		By("seeing the old node go once the reserved one has initialized")
		s.ExpectOrder(s.First(ctx, replacement, reconcile.True("Initialized")), s.First(ctx, old.Claim, reconcile.Deleting()))
		s.Await(ctx, old.Node, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized))
		s.Await(ctx, old.Pod, reconcile.Deleting())
		s.Expect(ctx, s.AwaitRunning(ctx, app).Node, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeReserved))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "reserved/terminate-first-drift",
	Title:    "A drifted node that fills its NodePool's only reservation stays, unless TerminateFirstDrift lets it go before its replacement exists",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics, e2e.KarpenterControl},
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.ReservedCapacity},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		reservation := cloud.Reservation{ID: "cr-single", InstanceType: fixtures.TypeWith4CPUs, Zone: fixtures.Zone, Count: 1}
		s.Steer(ctx, cloud.Reserve(reservation))
		pool := fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeReserved))
		app, old := runApp(ctx, s, pool)

		By("drifting the node")
		edit := driftAndAwait(ctx, s, pool, old.Claim)

		By("seeing Karpenter find no room for a replacement")
		forgetEarlyEvents(ctx, s)
		s.Await(ctx, old.Claim, reconcile.Event("DisruptionBlocked", "not all pods would schedule").After(edit))
		s.ExpectUntouched(ctx, old)
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "no replacement is launched")

		By("turning TerminateFirstDrift on")
		release := s.RestartKarpenter(ctx, e2e.GateOn(e2e.TerminateFirstDrift))
		deletion := s.Await(ctx, old.Claim, reconcile.Deleting().After(release))
		s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted))
		replacement := s.AwaitNew[*karpv1.NodeClaim](ctx, release)
		s.ExpectOrder(deletion, s.First(ctx, replacement, reconcile.InPool(pool)))
		s.Await(ctx, old.Claim, reconcile.Deleted())
		moved := s.AwaitRunning(ctx, app)
		Expect(moved.Claim.Name).To(Equal(replacement.Name), "the NodeClaim that the pod moved to")
		s.Expect(ctx, moved.Node, reconcile.InReservation(reservation.ID))
		s.AwaitMetric(ctx, terminatedFirstFor("no-reserved-capacity").Of(pool), 1)
		s.AwaitMetric(ctx, consolidationDecisions("terminate-first", "drifted"), 1)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "reserved/full-falls-to-next-pool",
	Title:    "Once its reservation is full or unavailable, a pod goes to a lower-weight NodePool, or drops its preference for reserved capacity",
	Takes:    30 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Releases: ">=1.5",
	Gates:    []e2e.Gate{e2e.ReservedCapacity},
	KnownIssues: []e2e.KnownIssue{{
		Releases: "1.15.0", Summary: "A pod waits for a place in a full reservation, although it could run on-demand",
		Symptom: `^expected the NodeClaims of on-demand, once the reservation is full .*to have length 1`,
	}},
	AnyClock: true,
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
			fixtures.Pod("by-preference", large, fixtures.On(either), fixtures.Preferring(labelTerm(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeReserved))),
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
		if s.On(">=1.9") {
			By("seeing a NodeClaim list only the capacity type that can be launched")
			s.Expect(ctx, s.AwaitRunning(ctx, pods[1]).Claim, offersProvider(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
		}

		By("adding a reservation that has room on paper, but in which a launch fails")
		s.Steer(ctx, cloud.Reserve(cloud.Reservation{ID: "cr-broken", InstanceType: fixtures.TypeWith4CPUs, Zone: fixtures.ZoneB, Count: 1}),
			cloud.RunOutOf(cloud.Shortage{Zone: fixtures.ZoneB, CapacityType: karpv1.CapacityTypeReserved}))
		unlucky := createAndAwait(ctx, s, fixtures.Pod("unlucky", large, fixtures.On(either)))
		s.Expect(ctx, unlucky.Node, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.PinnedToReservation("cr-broken"))).To(HaveLen(1), "the NodeClaims that ask for that reservation")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "reserved/waits-for-places-on-hold",
	Title:    "A pod does not fall back to on-demand while another of its batch holds places that it will not all use",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Releases: ">=1.5",
	Gates:    []e2e.Gate{e2e.ReservedCapacity},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		s.Steer(ctx, cloud.Reserve(cloud.Reservation{ID: "cr-a", InstanceType: fixtures.TypeWith4CPUs, Zone: fixtures.Zone, Count: 1}),
			cloud.Reserve(cloud.Reservation{ID: "cr-b", InstanceType: fixtures.TypeWith4CPUs, Zone: fixtures.ZoneB, Count: 1}))
		pool := fixtures.NodePool("pool", reservedOrOnDemandPool())
		app := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.OnePerNode())
		createPending(ctx, s, 2, app)
		s.Create(ctx, pool)
		Expect(podsByNodeLabel(s.AwaitAllRunning(ctx, app), karpv1.CapacityTypeLabelKey)).To(Equal(map[string]int{karpv1.CapacityTypeReserved: 2}), "the pods by capacity type")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "reserved/gives-back-outgrown-place",
	Title:    "A reservation that a planned node has outgrown goes to the next pod of the same batch",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Releases: ">=1.5",
	Gates:    []e2e.Gate{e2e.ReservedCapacity},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		s.Steer(ctx, cloud.Reserve(cloud.Reservation{ID: "cr-small", InstanceType: fixtures.TypeWith2CPUs, Zone: fixtures.Zone, Count: 1}),
			cloud.Reserve(cloud.Reservation{ID: "cr-large", InstanceType: fixtures.TypeWith4CPUs, Zone: fixtures.Zone, Count: 1}))
		// The largest type would hold all three pods, but has no reservation.
		pool := fixtures.NodePool("pool", reservedOrOnDemandPool(), fixtures.InstanceTypes(fixtures.TypeWith2CPUs, fixtures.TypeWith4CPUs, fixtures.TypeWith8CPUs))
		app := fixtures.Replicated("app", 3, fixtures.On(pool), fixtures.CPU("1500m"))
		createPending(ctx, s, 3, app)
		s.Create(ctx, pool)
		s.AwaitAllRunning(ctx, app)
		for _, id := range []string{"cr-small", "cr-large"} {
			Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.PinnedToReservation(id))).To(HaveLen(1), "the NodeClaims that ask for %s alone", id)
		}
		Expect(podsPlannedIn(ctx, s, pool)).To(ConsistOf(2, 1), "the pods planned for each NodeClaim")
	},
})

func acceptingReservedOrOnDemand(pod *corev1.PodTemplateSpec) {
	either := labelTerm(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeReserved, karpv1.CapacityTypeOnDemand)
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{either},
	}}}
}

// terminatedFirstFor counts the decisions to delete a node before its replacement exists.
func terminatedFirstFor(reason string) e2e.Metric {
	return e2e.Metric{Name: "karpenter_voluntary_disruption_terminate_first_decisions_total"}.With("terminate_first_reason", reason)
}
