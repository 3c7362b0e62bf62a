package suites

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/aws"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/odcr-preferred",
	Title:    "A selected capacity reservation is priced at next to nothing and filled first, and the next node is on-demand",
	Takes:    30 * time.Second,
	Releases: ">=1.6",
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// The type is larger than the pods need, so that nothing but the reservation speaks for it.
		reservation := aws.Reservation{ID: "cr-single", InstanceType: ec2Medium, Zone: aws.ZoneB, Count: 1}
		pool := poolWithEC2Reservation(ctx, s, reservation)

		By("creating two pods at once that each need a node")
		app := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.OnePerNode())
		start := s.Create(ctx, app)
		running := s.AwaitAllRunning(ctx, app)
		if running[0].Claim.Labels[karpv1.CapacityTypeLabelKey] != karpv1.CapacityTypeReserved {
			slices.Reverse(running)
		}
		expectInEC2Reservation(ctx, s, running[0], reservation)
		expectPlainOnDemand(ctx, s, running[1])
		Expect(fleetsSince(ctx, s, start)).To(HaveLen(2), "all fleets")

		By("reading the reservation's price")
		// The gauge is set at the start, and then only each minute.
		outlastOrRestart(ctx, s, s.Now().Add(awsPoll))
		onDemand := ec2Prices(ctx, s, func(t aws.InstanceType) bool { return t.Name == reservation.InstanceType })[reservation.InstanceType]
		price := e2e.Metric{Name: "karpenter_cloudprovider_instance_type_offering_price_estimate"}.
			With("instance_type", reservation.InstanceType).With("zone", reservation.Zone)
		s.AwaitMetric(ctx, price.With("capacity_type", karpv1.CapacityTypeOnDemand), onDemand)
		s.AwaitMetric(ctx, price.With("capacity_type", karpv1.CapacityTypeReserved), onDemand/10_000_000)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/on-demand-selector-skips-reserved",
	Title:    "A pod that selects on-demand capacity leaves a selected capacity reservation unused",
	Takes:    15 * time.Second,
	Releases: ">=1.6",
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		reservation := aws.Reservation{ID: "cr-idle", InstanceType: ec2Medium, Zone: aws.ZoneB, Count: 2}
		pool := poolWithEC2Reservation(ctx, s, reservation)

		By("running a pod that selects on-demand")
		strict := fixtures.Deployment("strict", fixtures.On(pool), fixtures.Selecting(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
		s.Create(ctx, strict)
		expectPlainOnDemand(ctx, s, s.AwaitRunning(ctx, strict))
		Expect(s.AWS().Instances(ctx)).To(HaveLen(1), "all instances")

		By("running a pod that accepts reserved as well")
		flexible := fixtures.Deployment("flexible", fixtures.On(pool), acceptingReservedOrOnDemand, fixtures.ApartFrom(strict))
		s.Create(ctx, flexible)
		expectInEC2Reservation(ctx, s, s.AwaitRunning(ctx, flexible), reservation)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "aws/open-reservation-unused",
	Title:       "An open capacity reservation stays unused until the EC2NodeClass selects it, by id or by being open, or ReservedCapacity is turned off",
	Takes:       30 * time.Second,
	Releases:    ">=1.6",
	Needs:       []e2e.Capability{e2e.SimulatedAWS, e2e.KarpenterControl},
	Differences: []e2e.Difference{{Releases: "<=1.6", Behaviour: "An EC2NodeClass cannot select reservations by their being open"}},
	Caveat:      "Which launches an open reservation takes in is the simulator's model of EC2. What Karpenter's launch templates ask for is real.",
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		reservation := aws.Reservation{ID: "cr-open", InstanceType: ec2Small, Zone: aws.ZoneB, Count: 3, Open: true}
		s.AWS().Steer(ctx, aws.Reserve(reservation))
		runInNewPool := func(name string) e2e.Placement {
			GinkgoHelper()
			pool := fixtures.NodePool(name, reservedOrOnDemandPool(),
				fixtures.InstanceTypes(reservation.InstanceType), fixtures.Require(corev1.LabelTopologyZone, reservation.Zone))
			_, running := runOneAppOn(ctx, s, pool)
			return running
		}

		By("launching the reservation's very type and zone")
		expectPlainOnDemand(ctx, s, runInNewPool("unselected"))

		By("selecting the reservation by its id")
		selectEC2Reservation(ctx, s, reservation)
		expectInEC2Reservation(ctx, s, runInNewPool("selected"), reservation)

		By("selecting all open reservations")
		class := s.AWS().NodeClass()
		if s.On("<=1.6") {
			_, refusal := s.DryRun(ctx, class, `{"spec": {"capacityReservationSelectorTerms": [{"instanceMatchCriteria": "open"}]}}`)
			Expect(refusal).To(MatchError(ContainSubstring("instanceMatchCriteria")), "the API server's answer")
		} else {
			s.Update(ctx, class, func(class *awsv1.EC2NodeClass) {
				class.Spec.CapacityReservationSelectorTerms = []awsv1.CapacityReservationSelectorTerm{{InstanceMatchCriteria: "open"}}
			})
			s.Await(ctx, class, reconcile.True(awsv1.ConditionTypeCapacityReservationsReady), listsEC2Reservation(reservation, awsv1.CapacityReservationStateActive))
		}

		By("turning the gate off")
		s.RestartKarpenter(ctx, e2e.GateOff(e2e.ReservedCapacity))
		ungated := runInNewPool("ungated")
		s.Expect(ctx, ungated.Node, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
		Expect(s.AWS().InstanceOf(ctx, ungated.Claim)).To(
			And(HaveField("Template.ReservationPreference", BeEmpty()), HaveField("Reservation", reservation.ID)), "the instance")
	},
})

func reservedOrOnDemandPool() fixtures.PoolOption {
	return fixtures.CapacityTypes(karpv1.CapacityTypeReserved, karpv1.CapacityTypeOnDemand)
}

// poolWithEC2Reservation makes a reservation, and returns a Ready NodePool that may use it or on-demand capacity.
func poolWithEC2Reservation(ctx context.Context, s *e2e.Scenario, reservation aws.Reservation) *karpv1.NodePool {
	GinkgoHelper()
	s.AWS().Steer(ctx, aws.Reserve(reservation))
	selectEC2Reservation(ctx, s, reservation)
	pool := fixtures.NodePool("pool", reservedOrOnDemandPool())
	createPoolsUntilReady(ctx, s, pool)
	return pool
}

func selectEC2Reservation(ctx context.Context, s *e2e.Scenario, reservation aws.Reservation) {
	GinkgoHelper()
	class := s.AWS().NodeClass()
	s.Update(ctx, class, fixtures.Reservations(reservation.ID))
	s.Await(ctx, class, reconcile.True("Ready"), listsEC2Reservation(reservation, awsv1.CapacityReservationStateActive))
}

func listsEC2Reservation(reservation aws.Reservation, state awsv1.CapacityReservationState) reconcile.Condition {
	return reconcile.That(fmt.Sprintf("to list the reservation %s as %s", reservation.ID, state), func(class *awsv1.EC2NodeClass) error {
		var listed []string
		for _, r := range class.Status.CapacityReservations {
			if r.ID == reservation.ID && r.State == state {
				return nil
			}
			listed = append(listed, fmt.Sprintf("%s as %s", r.ID, r.State))
		}
		return fmt.Errorf("it lists %v", listed)
	})
}

// expectInEC2Reservation asserts that a machine was launched into a reservation by name, and is labelled so.
func expectInEC2Reservation(ctx context.Context, s *e2e.Scenario, placement e2e.Placement, reservation aws.Reservation) {
	GinkgoHelper()
	kind := awsv1.CapacityReservationTypeDefault
	if reservation.Block {
		kind = awsv1.CapacityReservationTypeCapacityBlock
	}
	for _, object := range []client.Object{placement.Claim, placement.Node} {
		s.Expect(ctx, object, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeReserved),
			reconcile.HasLabel(awsv1.LabelCapacityReservationID, reservation.ID), reconcile.HasLabel(awsv1.LabelCapacityReservationType, string(kind)))
	}
	Expect(s.AWS().InstanceOf(ctx, placement.Claim)).To(
		And(HaveField("Template.ReservationPreference", "capacity-reservations-only"), HaveField("Reservation", reservation.ID)), "the instance")
}

// expectPlainOnDemand asserts that a machine was launched to keep out of all reservations, and is labelled so.
func expectPlainOnDemand(ctx context.Context, s *e2e.Scenario, placement e2e.Placement) {
	GinkgoHelper()
	for _, object := range []client.Object{placement.Claim, placement.Node} {
		s.Expect(ctx, object, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
	}
	Expect(ec2ReservationLabels(placement.Claim)).To(BeEmpty(), "the NodeClaim's reservation labels")
	Expect(ec2ReservationLabels(placement.Node)).To(BeEmpty(), "the Node's reservation labels")
	Expect(s.AWS().InstanceOf(ctx, placement.Claim)).To(
		And(HaveField("Template.ReservationPreference", "none"), HaveField("Reservation", BeEmpty())), "the instance")
}

func ec2ReservationLabels(object client.Object) (keys []string) {
	for key := range object.GetLabels() {
		if strings.HasPrefix(key, "karpenter.k8s.aws/capacity-reservation-") {
			keys = append(keys, key)
		}
	}
	return keys
}
