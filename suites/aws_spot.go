package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/aws"
)

const noticeCaveat = "The notice is put straight on the queue, so EventBridge's rules are not tested, and EC2 never takes the instance away."

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/spot-preferred",
	Title:    "Where a NodePool allows spot and on-demand, Karpenter asks EC2 for spot, with the strategy price-capacity-optimized",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	Caveat:   fleetChoiceCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand))
		app := fixtures.Deployment("app", fixtures.On(pool))
		start := s.Create(ctx, pool, app)
		running := s.AwaitRunning(ctx, app)
		Expect(fleetsSince(ctx, s, start)).To(ConsistOf(
			And(HaveField("CapacityType", karpv1.CapacityTypeSpot), HaveField("Strategy", "price-capacity-optimized"))), "all fleets")
		s.Expect(ctx, running.Node, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/ice-fallback",
	Title:    "When EC2 has no spot capacity, the NodeClaim is dropped for an on-demand one, and the offerings that failed are not asked for again",
	Takes:    35 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.KarpenterControl},
	Caveat:   "On the real clock a restart ends the block on those offerings, so that it ends by itself after 3 minutes is not shown.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// A shortage is remembered for 3 minutes, and dropped by a sweep every 10 s.
		const remembered, sweep = 3 * time.Minute, 10 * time.Second
		s.AWS().Steer(ctx, aws.RunOutOf(aws.Shortage{CapacityType: karpv1.CapacityTypeSpot}))
		pool := fixtures.NodePool("pool",
			fixtures.InstanceTypes(ec2Small, ec2Burstable), fixtures.CapacityTypes(karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand))
		app := fixtures.Deployment("app", fixtures.On(pool), fixtures.OnePerNode())
		start := s.Create(ctx, pool, app)

		By("seeing the first launch fail, and a second NodeClaim take its place")
		awaitFleetShortage(ctx, s, start)
		forgotten := s.Now().Add(remembered)
		s.Expect(ctx, s.AwaitRunning(ctx, app).Node, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(2), "all NodeClaims")

		By("adding a pod once spot is back in stock")
		s.AWS().Steer(ctx, aws.Restock())
		if s.OnVirtualClock() {
			s.Advance(ctx, forgotten.Sub(s.Now())-2*awsSlack)
		}
		s.Update(ctx, app, fixtures.Replicas(2))
		s.AwaitAllRunning(ctx, app)
		spot, onDemand := HaveField("CapacityType", karpv1.CapacityTypeSpot), HaveField("CapacityType", karpv1.CapacityTypeOnDemand)
		Expect(fleetsSince(ctx, s, start)).To(HaveExactElements(spot, onDemand, onDemand), "all fleets")

		By("adding a pod once Karpenter has forgotten the shortage")
		release := outlastOrRestart(ctx, s, forgotten.Add(sweep+awsSlack))
		s.Update(ctx, app, fixtures.Replicas(3))
		s.AwaitAllRunning(ctx, app)
		Expect(fleetsSince(ctx, s, release)).To(HaveExactElements(spot), "the fleets since then")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "aws/spot-single-type-starves",
	Title:       "A spot NodePool of one instance type leaves its pod pending when that type runs out, until it allows another",
	Takes:       30 * time.Second,
	Differences: []e2e.Difference{{Releases: "<=1.1", Behaviour: "The NodePool gets no event."}},
	Needs:       []e2e.Capability{e2e.SimulatedAWS},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		s.AWS().Steer(ctx, aws.RunOutOf(aws.Shortage{InstanceType: ec2Small, CapacityType: karpv1.CapacityTypeSpot}))
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(ec2Small), fixtures.CapacityTypes(karpv1.CapacityTypeSpot))
		pod := fixtures.Pod("pod", fixtures.On(pool))
		start := s.Create(ctx, pool, pod)

		By("seeing the launch fail, and Karpenter find nothing else to try")
		awaitFleetShortage(ctx, s, start)
		if s.On(">=1.2") {
			s.Await(ctx, pool, reconcile.Warning("NoCompatibleInstanceTypes"))
		} else {
			s.Await(ctx, pod, reconcile.Event("FailedScheduling", "no instance type"))
			s.Never(ctx, pool, reconcile.Event("NoCompatibleInstanceTypes"))
		}
		s.Never(ctx, pod, reconcile.Scheduled())
		Expect(s.AWS().Instances(ctx)).To(BeEmpty(), "all instances")
		Expect(fleetsSince(ctx, s, start)).To(HaveLen(1), "all fleets")

		By("allowing a second type")
		release := s.Update(ctx, pool, fixtures.InstanceTypes(ec2Small, ec2Medium))
		s.Await(ctx, pod, reconcile.Scheduled().After(release))
		running := s.AwaitRunning(ctx, pod)
		Expect(fleetTypes(fleetOf(ctx, s, running.Claim))).To(ConsistOf(ec2Medium), "the fleet's types")
		s.Expect(ctx, running.Node, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/spot-interruption",
	Title:    "A spot interruption warning drains the node at once, whatever the budget, and its replacement avoids the interrupted offering",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.AuditLog},
	Caveat:   noticeCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(ec2Small), fixtures.CapacityTypes(karpv1.CapacityTypeSpot), fixtures.Budget("0"))
		app, old := runApp(ctx, s, pool)
		instance := s.AWS().InstanceOf(ctx, old.Claim)

		By("warning of the interruption")
		warning := s.AWS().Notify(ctx, aws.Notice{Kind: aws.SpotInterruption, Instance: instance.ID})
		deletion := s.Await(ctx, old.Claim, reconcile.Deleting().After(warning))
		s.Await(ctx, old.Claim, reconcile.Warning("SpotInterrupted"), reconcile.Warning("TerminatingOnInterruption"))
		s.Await(ctx, old.Node, reconcile.Warning("SpotInterrupted"), reconcile.Warning("TerminatingOnInterruption"))
		awaitCallAbout(ctx, s, "DeleteMessage", instance, warning)

		By("seeing the pod move to another zone")
		s.Await(ctx, old.Pod, reconcile.Evicted(), reconcile.Deleting())
		moved := s.AwaitRunning(ctx, app)
		s.ExpectOrder(deletion, s.First(ctx, moved.Claim, reconcile.InPool(pool)))
		Expect(fleetOf(ctx, s, moved.Claim).Overrides).NotTo(ContainElement(aws.Override{InstanceType: instance.Type, Zone: instance.Zone}), "the new fleet's offerings")
		s.Expect(ctx, moved.Node, reconcile.Not(reconcile.HasLabel(corev1.LabelTopologyZone, instance.Zone)))
		s.Await(ctx, old.Claim, reconcile.Deleted())
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/rebalance-only-notifies",
	Title:    "A rebalance recommendation gives only an event, whereas a scheduled change removes the node",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	Caveat:   noticeCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeSpot))
		pod := fixtures.Pod("pod", fixtures.On(pool))
		s.Create(ctx, pool, pod)
		running := s.AwaitRunning(ctx, pod)
		instance := s.AWS().InstanceOf(ctx, running.Claim)

		By("recommending a rebalance")
		advice := s.AWS().Notify(ctx, aws.Notice{Kind: aws.RebalanceRecommendation, Instance: instance.ID})
		// Karpenter deletes a message only when it has done all that it will about it.
		awaitCallAbout(ctx, s, "DeleteMessage", instance, advice)
		s.ExpectUntouched(ctx, running)
		s.Await(ctx, running.Claim, reconcile.Normal("SpotRebalanceRecommendation"))
		s.Await(ctx, running.Node, reconcile.Normal("SpotRebalanceRecommendation"))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "all NodeClaims")

		By("announcing a scheduled change")
		release := s.AWS().Notify(ctx, aws.Notice{Kind: aws.ScheduledChange, Instance: instance.ID})
		s.Await(ctx, running.Claim, reconcile.Deleting().After(release))
		s.Await(ctx, running.Claim, reconcile.Warning("InstanceUnhealthy").After(release), reconcile.Warning("TerminatingOnInterruption").After(release))
	},
})

// awaitFleetShortage waits until the first NodeClaim after the mark has been dropped for lack of capacity.
func awaitFleetShortage(ctx context.Context, s *e2e.Scenario, since history.Mark) {
	GinkgoHelper()
	failed := s.AwaitNew[*karpv1.NodeClaim](ctx, since)
	s.Await(ctx, failed, reconcile.Warning("InsufficientCapacityError", "InsufficientInstanceCapacity"), reconcile.Deleted())
	s.Never(ctx, failed, reconcile.True("Launched"))
}
