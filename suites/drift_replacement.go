package suites

import (
	"context"
	"slices"
	"strings"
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
	ID:    "drift/replaces-before-delete",
	Title: "A drifted node is tainted first, and is deleted and drained only once its replacement is initialized",
	Takes: 20 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog},
	Differences: []e2e.Difference{
		{Releases: "<=1.1", Behaviour: "The old NodeClaim gets no DisruptionReason condition."},
		{Releases: "1.2 - 1.4", Behaviour: "DisruptionReason names the reason only in its message."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app, old := runApp(ctx, s, pool)

		By("drifting the node")
		edit := s.Update(ctx, pool, fixtures.Drift())
		tainted := s.Await(ctx, old.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(edit))

		By("seeing each step follow the one before")
		replacement := s.AwaitNew[*karpv1.NodeClaim](ctx, edit)
		s.ExpectOrder(
			tainted,
			s.First(ctx, replacement, reconcile.InPool(pool)),
			s.First(ctx, replacement, reconcile.True("Initialized")),
			s.First(ctx, old.Claim, reconcile.Deleting()),
			s.First(ctx, old.Pod, reconcile.Evicted()),
		)
		s.Await(ctx, old.Claim, reconcile.Deleted())
		Expect(s.AwaitRunning(ctx, app).Claim.Name).To(Equal(replacement.Name), "the NodeClaim that the pod moved to")

		By("reading why the old NodeClaim says that it went")
		const why = "DisruptionReason"
		switch {
		case s.On(">=1.5"):
			s.First(ctx, old.Claim, reconcile.True(why), reconcile.Message(why, "Drifted"), reconcile.Reason(why, "Drifted"))
		case s.On(">=1.2"):
			s.First(ctx, old.Claim, reconcile.True(why), reconcile.Message(why, "Drifted"), reconcile.Reason(why, why))
		default:
			s.Never(ctx, old.Claim, reconcile.HasCondition(why))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "drift/waits-for-stuck-replacement",
	Title:    "While a replacement does not initialize, the drifted node stays tainted and keeps its pods",
	Takes:    35 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app, old := runApp(ctx, s, pool)

		By("drifting the node with a startup taint that nobody removes")
		edit := editAndRestart(ctx, s, fixtures.TemplateStartupTaint(), pool)
		s.Await(ctx, old.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(edit))

		By("seeing Karpenter wait for the replacement")
		replacement, blocked := awaitBlockedReplacement(ctx, s, pool)
		s.Await(ctx, replacement, reconcile.Event("DisruptionWaitingReadiness"))
		s.AwaitDisruptionPasses(ctx)
		s.Never(ctx, old.Claim, reconcile.Deleting())
		s.Never(ctx, old.Node, reconcile.Deleting())
		s.Never(ctx, old.Pod, reconcile.Deleting())
		s.Expect(ctx, old.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint))
		s.Expect(ctx, old.Pod, reconcile.InPhase(corev1.PodRunning))
		if s.On(">=1.6") {
			// Earlier releases report their own disruption as what blocks the node's.
			s.Never(ctx, old.Node, reconcile.Event("DisruptionBlocked", "marked for deletion"))
		}

		By("removing the startup taint")
		release := s.Update(ctx, blocked, fixtures.RemoveStartupTaint())
		s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(release))
		Expect(s.AwaitRunning(ctx, app).Claim.Name).To(Equal(replacement.Name), "the NodeClaim that the pod moved to")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "drift/rolls-back-failed-replacement",
	Title:    "When a replacement never registers, Karpenter deletes it and puts the drifted node back into service",
	Takes:    40 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.SimulatedWorld, e2e.KWOKProvider, e2e.KarpenterControl},
	Caveat:   "On the real clock the replacement is backdated, so its deletion causes the rollback. On the virtual one Karpenter gives up on it 5 minutes before that.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		skipIfBackdatingGoesUnseen(s)
		disrupted := karpv1.DisruptedNoScheduleTaint
		pool := fixtures.NodePool("pool")
		app, old := runApp(ctx, s, pool)

		By("drifting the node while new instances do not register")
		s.Update(ctx, s.NodeClass(), fixtures.RegistrationDelay(time.Hour))
		edit := editAndRestart(ctx, s, fixtures.Drift(), pool)
		s.Await(ctx, old.Node, reconcile.Tainted(disrupted).After(edit))
		toRemove := s.AwaitNew[*karpv1.NodeClaim](ctx, edit)
		s.Await(ctx, toRemove, reconcile.True("Launched"), reconcile.Unknown("Registered"), reconcile.Event("DisruptionWaitingReadiness"))

		By("forbidding a second attempt, and letting the replacement's 15 minutes run out")
		s.Update(ctx, pool, fixtures.Budget("0"))
		s.Await(ctx, pool, reconcile.True("Ready"))
		// Between the timeout and the rollback Karpenter may launch a spare for the pod. Were that stuck too, it would block the release.
		s.Update(ctx, s.NodeClass(), fixtures.RegistrationDelay(0))
		waiting := leaveUnregisteredFor(ctx, s, toRemove, registrationTimeout)

		By("seeing Karpenter roll back")
		s.Await(ctx, toRemove, reconcile.Deleted().After(waiting))
		s.Await(ctx, old.Node, reconcile.Untainted(disrupted).After(waiting))
		s.AwaitMetric(ctx, e2e.Metric{Name: "karpenter_voluntary_disruption_queue_failures_total"}, 1)
		s.Await(ctx, pool, reconcile.BudgetBlocked(karpv1.DisruptionReasonDrifted).After(waiting))
		s.Never(ctx, old.Claim, reconcile.Deleting())
		s.Never(ctx, old.Node, reconcile.Deleting())
		s.Never(ctx, old.Pod, reconcile.Deleting())

		By("raising the budget")
		release := s.Update(ctx, pool, fixtures.Budget("100%"))
		s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(release))
		s.Never(ctx, s.AwaitRunning(ctx, app).Claim, reconcile.True("Drifted"))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "drift/retries-oldest-first",
	Title:    "Of two NodePools' drifted nodes Karpenter takes the one that drifted first, and keeps trying it while its replacements fail for lack of capacity",
	Takes:    30 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.KarpenterControl},
	Caveat:   "The other node gets its turn only if a pass comes before a failure is rolled back. That is chance and can take minutes, so its wait is not asserted.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const failures = 4
		types := slices.DeleteFunc(stockTypesWithCPUs(1, 2, 4, 8), func(name string) bool { return !strings.HasSuffix(name, "amd64-linux") })
		healthy := fixtures.NodePool("healthy", fixtures.CapacityTypes(karpv1.CapacityTypeSpot))
		short := fixtures.NodePool("short", fixtures.InstanceTypes(types...))
		pools := []*karpv1.NodePool{healthy, short}
		_, old := runOneAppOnEach(ctx, s, pools)
		oldest := old[1]

		By("running out of each offering of one NodePool, which a launch finds out one at a time")
		var shortages []cloud.Change
		for _, name := range types {
			for _, zone := range []string{fixtures.Zone, fixtures.ZoneB, fixtures.ZoneC, fixtures.ZoneD} {
				shortages = append(shortages, cloud.RunOutOf(cloud.Shortage{InstanceType: name, Zone: zone, CapacityType: karpv1.CapacityTypeOnDemand}))
			}
		}
		s.Steer(ctx, shortages...)

		By("drifting both nodes, that NodePool's first, and offering them together")
		// An edit leaves a NodePool unready for a moment, in which Karpenter would pass over its node.
		for i, pool := range slices.Backward(pools) {
			s.Update(ctx, old[i].Node, fixtures.ForbidDisruption)
			driftAndAwait(ctx, s, pool, old[i].Claim)
			s.Await(ctx, pool, reconcile.True("Ready"))
			// A condition's time is in whole seconds.
			s.Advance(ctx, time.Second)
		}
		s.StopKarpenter(ctx)
		for _, node := range old {
			s.Update(ctx, node.Node, fixtures.AllowDisruption)
		}
		start := s.StartKarpenter(ctx)

		By("seeing Karpenter begin with the older drift, and come back to it after each failure")
		s.Expect(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, start), reconcile.InPool(short))
		s.AwaitEver[*karpv1.NodeClaim](ctx, failures, reconcile.InPool(short), reconcile.Event("InsufficientCapacityError"))
		s.Never(ctx, oldest.Claim, reconcile.Deleting())

		By("ending the shortage")
		release := s.Steer(ctx, cloud.Restock())
		s.Await(ctx, oldest.Claim, reconcile.Deleting().After(release))
		for _, node := range old {
			s.Await(ctx, node.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted))
		}
	},
})

// awaitBlockedReplacement waits for the NodePool's one NodeClaim that has registered, and that only its startup taint keeps from initializing.
func awaitBlockedReplacement(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool) (*karpv1.NodeClaim, *corev1.Node) {
	GinkgoHelper()
	claims := s.AwaitCount[*karpv1.NodeClaim](ctx, 1, reconcile.InPool(pool), reconcile.Unknown("Initialized"), reconcile.Reason("Initialized", "StartupTaintsExist"))
	return claims[0], s.AwaitCount[*corev1.Node](ctx, 1, reconcile.InPool(pool), reconcile.Tainted(fixtures.StartupTaint()))[0]
}
