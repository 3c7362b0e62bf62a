package suites

import (
	"context"
	"fmt"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/aws"
)

// How long before a Capacity Block's end Karpenter drains its nodes, and EC2 terminates their instances.
const blockDrained, blockReclaimed = 40 * time.Minute, 30 * time.Minute

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/reservation-ends-relabels",
	Title:    "When its capacity reservation is cancelled, a node is relabelled on-demand, and loses the labels of the reservation's id and type",
	Takes:    20 * time.Second,
	Releases: ">=1.6",
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.KarpenterControl},
	Differences: []e2e.Difference{
		{Releases: "<=1.6", Behaviour: "It keeps the label capacity-reservation-type"},
		{Releases: ">=1.10", Behaviour: "It keeps a third label, capacity-reservation-interruptible"},
	},
	Caveat:   "On the real clock Karpenter is restarted, so that it looks at once instead of within a minute.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		reservation := aws.Reservation{ID: "cr-cancelled", InstanceType: ec2Medium, Zone: aws.ZoneB, Count: 1}
		pod := fixtures.Pod("pod", fixtures.On(poolWithEC2Reservation(ctx, s, reservation)))
		running := createAndAwait(ctx, s, pod)
		expectInEC2Reservation(ctx, s, running, reservation)

		By("cancelling the reservation")
		cancellation := steerAndLetPoll(ctx, s, aws.CancelReservation(reservation.ID))
		for _, object := range []client.Object{running.Claim, running.Node} {
			s.Await(ctx, object, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand).After(cancellation).Within(awsPoll+awsSlack))
		}
		var kept []string
		if s.On("<=1.6") {
			kept = []string{awsv1.LabelCapacityReservationType}
		} else if s.On(">=1.10") {
			kept = []string{awsv1.LabelCapacityReservationInterruptible}
		}
		Expect(ec2ReservationLabels(s.Latest(ctx, running.Claim))).To(ConsistOf(kept), "the NodeClaim's reservation labels")
		Expect(ec2ReservationLabels(s.Latest(ctx, running.Node))).To(ConsistOf(kept), "the Node's reservation labels")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/capacity-block-drains-early",
	Title:    "A node in a Capacity Block is drained 40 minutes before the block ends, and nothing more is launched into the block",
	Takes:    100 * time.Second,
	Releases: ">=1.6",
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.Metrics, e2e.KarpenterControl, e2e.AuditLog},
	Caveat: "The 40 minutes are shown to within a minute, and launches only once the EC2NodeClass lists the block as expiring. " +
		"On the real clock the block's end is brought forward, and Karpenter is restarted to see each change.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		tomorrow := s.Now().Add(24 * time.Hour)
		block := aws.Reservation{ID: "cr-block", InstanceType: ec2Medium, Zone: aws.ZoneB, Count: 2, Block: true, Ends: tomorrow}
		if s.OnVirtualClock() {
			// That leaves time for the launch, and two looks.
			block.Ends = s.Now().Add(blockDrained + 3*awsPoll).Truncate(time.Second)
		}
		pool := poolWithEC2Reservation(ctx, s, block)
		first := fixtures.Pod("first", fixtures.On(pool))
		old := createAndAwait(ctx, s, first)
		expectInEC2Reservation(ctx, s, old, block)
		Expect(fleetOf(ctx, s, old.Claim).CapacityType).To(Equal("capacity-block"), "the fleet's capacity type")

		By("seeing Karpenter leave the node alone with a little over 40 minutes to go")
		forbidLaunches(ctx, s, pool)
		start := s.Advance(ctx, 0)
		if !s.OnVirtualClock() {
			// Karpenter looks at its start and then each minute, so a shorter lead falls between two looks.
			block.Ends = s.Now().Add(blockDrained + awsPoll - awsSlack).Truncate(time.Second)
			steerAndLetPoll(ctx, s, aws.Reserve(block))
		}
		due := block.Ends.Add(-blockDrained)
		awaitPollBy(ctx, s, "capacityreservation.expiration", awsPoll)
		s.RequireSetUpBy(due)
		s.ExpectUntouched(ctx, old)

		By("seeing it drain the node at its next look")
		awaitDeletionDue(ctx, s, old.Claim, due, awsPoll+awsSlack)
		s.Await(ctx, first, reconcile.Evicted())
		s.Await(ctx, s.AWS().NodeClass(), listsEC2Reservation(block, awsv1.CapacityReservationStateExpiring))

		By("seeing a new pod pass over the block's free place")
		later := fixtures.NodePool("later", reservedOrOnDemandPool())
		createPoolsUntilReady(ctx, s, later)
		second := fixtures.Pod("second", fixtures.On(later))
		s.Create(ctx, second)
		expectPlainOnDemand(ctx, s, s.AwaitRunning(ctx, second))
		Expect(fleetsSince(ctx, s, start)).To(HaveLen(1), "the fleets since the first")
		s.Await(ctx, old.Claim, reconcile.Deleted())

		By("extending the block")
		block.Ends = tomorrow
		steerAndLetPoll(ctx, s, aws.Reserve(block))
		s.Await(ctx, s.AWS().NodeClass(), listsEC2Reservation(block, awsv1.CapacityReservationStateActive).Within(awsNoticed))
		third := fixtures.Pod("third", fixtures.On(later), fixtures.ApartFrom(second))
		s.Create(ctx, third)
		expectInEC2Reservation(ctx, s, s.AwaitRunning(ctx, third), block)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/capacity-block-ends",
	Title:    "A node that a PDB holds in an ending Capacity Block is removed once EC2 terminates its instance, and its pod comes back on on-demand capacity",
	Takes:    2 * time.Minute,
	Releases: ">=1.6",
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.AuditLog, e2e.VirtualClock},
	Caveat: "The simulator terminates the instance 30 minutes before the block ends, which is when EC2 begins to. " +
		"It makes the Node unreachable 50 s later, and sends no notice of either.",
	Run: func(ctx context.Context, s *e2e.Scenario) {
		ends := s.Now().Add(blockDrained + awsPoll).Truncate(time.Second)
		block := aws.Reservation{ID: "cr-block", InstanceType: ec2Medium, Zone: aws.ZoneB, Count: 1, Block: true, Ends: ends}
		class, app := s.AWS().NodeClass(), fixtures.Deployment("app", fixtures.On(poolWithEC2Reservation(ctx, s, block)))
		pdb := fixtures.PDB(app, fixtures.MaxUnavailable("0"))
		s.Create(ctx, pdb, app)
		old := s.AwaitRunning(ctx, app)
		expectInEC2Reservation(ctx, s, old, block)
		s.Await(ctx, pdb, reconcile.DisruptionsAllowed(0))
		s.RequireSetUpBy(ends.Add(-blockDrained))

		By("seeing the drain begin 40 minutes before the end")
		awaitDeletionDue(ctx, s, old.Claim, ends.Add(-blockDrained), awsPoll+awsSlack)
		s.Await(ctx, old.Pod, reconcile.EvictionRefused())

		By("seeing the PDB hold the node until EC2 is about to take it")
		late := s.Advance(ctx, ends.Sub(s.Now())-blockReclaimed-3*awsSlack)
		s.Await(ctx, old.Pod, reconcile.EvictionRefused().After(late))
		s.Never(ctx, old.Pod, reconcile.Deleting())
		Expect(s.AWS().InstanceOf(ctx, old.Claim).State).To(Equal(aws.Running), "the state of the block's instance")

		By("seeing EC2 terminate the instance, and Karpenter give up the drain")
		reclaimed := s.Advance(ctx, ends.Sub(s.Now())-blockReclaimed+awsSlack)
		Expect(s.AWS().InstanceOf(ctx, old.Claim).State).To(Equal(aws.Terminated), "the state of the block's instance")
		Expect(s.AWS().Calls(ctx, "TerminateInstances", history.Mark{})).To(BeEmpty(), "Karpenter's calls of TerminateInstances")
		// Karpenter asks after the instance only once the Node is not Ready.
		unreachable := s.Await(ctx, old.Node, reconcile.Unknown("Ready").WithoutGeneration().After(reclaimed))
		s.Await(ctx, old.Node, reconcile.Deleted().After(unreachable))
		s.Await(ctx, old.Claim, reconcile.Deleted().After(unreachable))

		By("seeing the pod come back outside the block")
		s.Await(ctx, old.Pod, reconcile.Deleted())
		s.Never(ctx, old.Pod, reconcile.Evicted(), reconcile.DeleteRequested())
		moved := s.AwaitRunning(ctx, app)
		expectPlainOnDemand(ctx, s, moved)

		By("seeing the block expire")
		last := s.Advance(ctx, ends.Sub(s.Now())-awsSlack)
		s.Expect(ctx, class, listsEC2Reservation(block, awsv1.CapacityReservationStateExpiring))
		s.Await(ctx, class, reconcile.That("to list no reservation", func(class *awsv1.EC2NodeClass) error {
			if left := class.Status.CapacityReservations; len(left) > 0 {
				return fmt.Errorf("it lists %s as %s", left[0].ID, left[0].State)
			}
			return nil
		}).After(last).Within(awsNoticed), reconcile.True("Ready"))
		Expect(s.AwaitRunning(ctx, app).Claim.Name).To(Equal(moved.Claim.Name), "the pod's NodeClaim")
		Expect(fleetsSince(ctx, s, history.Mark{})).To(HaveExactElements(
			HaveField("CapacityType", "capacity-block"), HaveField("CapacityType", karpv1.CapacityTypeOnDemand)), "all fleets")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/interruptible-reservation",
	Title:    "A node in an interruptible capacity reservation is labelled so, and a warning drains it whatever the budget, with its replacement outside the reservation",
	Takes:    40 * time.Second,
	Releases: ">=1.10",
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.KarpenterControl},
	Caveat:   noticeCaveat + " On the real clock a restart has Karpenter forget the warning.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// From 1.15 a warning is remembered as a shortage is. Before, it lasted until the reservation was next described.
		const remembered = 3*time.Minute + 2*awsSlack
		// The second place would take the replacement, but for the warning.
		reservation := aws.Reservation{ID: "cr-lent", InstanceType: ec2Medium, Zone: aws.ZoneB, Count: 2, Interruptible: true}
		s.AWS().Steer(ctx, aws.Reserve(reservation))
		selectEC2Reservation(ctx, s, reservation)
		pool := fixtures.NodePool("pool", reservedOrOnDemandPool(), fixtures.Budget("0"))
		app, old := runApp(ctx, s, pool)
		expectInEC2Reservation(ctx, s, old, reservation)
		s.Expect(ctx, old.Node, reconcile.HasLabel(awsv1.LabelCapacityReservationInterruptible, "true"))
		Expect(fleetOf(ctx, s, old.Claim).CapacityType).To(Equal("reserved-capacity"), "the fleet's capacity type")

		By("warning that the capacity is being taken back")
		warning := s.AWS().Notify(ctx, aws.Notice{Kind: aws.ReservationInterruption, Instance: s.AWS().InstanceOf(ctx, old.Claim).ID})
		s.Await(ctx, old.Claim, reconcile.Deleting().After(warning))
		s.Await(ctx, old.Claim, reconcile.Warning("CapacityReservationInstanceInterrupted"), reconcile.Warning("TerminatingOnInterruption"))
		s.Await(ctx, old.Claim, reconcile.Deleted())
		expectPlainOnDemand(ctx, s, s.AwaitRunning(ctx, app))

		By("adding a pod once Karpenter has forgotten the warning")
		outlastOrRestart(ctx, s, s.Now().Add(remembered))
		// A new generation shows when the reservation has been described again, which a restart does not wait for.
		s.Update(ctx, s.AWS().NodeClass(), sameSecurityGroupByID())
		s.Await(ctx, s.AWS().NodeClass(), reconcile.True(awsv1.ConditionTypeCapacityReservationsReady), reconcile.True("Ready"))
		expectInEC2Reservation(ctx, s, createAndAwait(ctx, s, fixtures.Pod("later", fixtures.On(pool), fixtures.ApartFrom(app))), reservation)
	},
})
