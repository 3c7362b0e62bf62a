package provider

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	stockoptions "sigs.k8s.io/karpenter/kwok/options"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

const small, large = "c-1x-amd64-linux", "c-4x-amd64-linux"

var reservation = cloud.Reservation{ID: "r", InstanceType: large, Zone: "test-zone-b", Count: 2}

func catalogue(t *testing.T) []*cloudprovider.InstanceType {
	t.Helper()
	types, err := ConstructInstanceTypes(stockoptions.ToContext(t.Context(), &stockoptions.Options{}))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return types
}

func named(types []*cloudprovider.InstanceType, name string) *cloudprovider.InstanceType {
	return types[slices.IndexFunc(types, func(it *cloudprovider.InstanceType) bool { return it.Name == name })]
}

// choice launches a claim for either type that has one further requirement, and says what it got.
func choice(t *testing.T, m market, key string, values ...string) string {
	t.Helper()
	offered, err := m.offer(catalogue(t))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	it, offering, err := cheapestFor(&karpv1.NodeClaim{Spec: karpv1.NodeClaimSpec{Requirements: []karpv1.NodeSelectorRequirementWithMinValues{
		{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{large, small}},
		{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values},
	}}}, offered)
	if cloudprovider.IsInsufficientCapacityError(err) {
		return "insufficient capacity"
	}
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return it.Name + " " + offering.CapacityType()
}

func TestLaunchTakesTheCheapestOfferingWithRoom(t *testing.T) {
	g := NewWithT(t)
	const capacityType = karpv1.CapacityTypeLabelKey
	roomy := market{reservations: []cloud.Reservation{reservation}, taken: map[string]int{"r": 1}}
	full := market{reservations: roomy.reservations, taken: map[string]int{"r": 3}}
	noSpot := market{shortages: []cloud.Shortage{{CapacityType: "spot"}}}

	g.Expect(choice(t, market{}, capacityType, "spot", "on-demand")).To(Equal(small + " spot"))
	g.Expect(choice(t, noSpot, capacityType, "spot", "on-demand")).To(Equal(small + " on-demand"))
	g.Expect(choice(t, noSpot, capacityType, "spot")).To(Equal("insufficient capacity"))
	g.Expect(choice(t, market{shortages: []cloud.Shortage{{InstanceType: small}}}, capacityType, "spot")).To(Equal(large + " spot"))
	g.Expect(choice(t, roomy, capacityType, "reserved", "spot")).To(Equal(large + " reserved"))
	g.Expect(choice(t, roomy, corev1.LabelTopologyZone, "test-zone-a")).To(Equal(small + " spot"))
	g.Expect(choice(t, full, capacityType, "reserved", "on-demand")).To(Equal(small + " on-demand"))
	g.Expect(choice(t, full, cloud.ReservationLabel, "r")).To(Equal("insufficient capacity"))
}

func TestReservationCountsDownWithoutTouchingTheCatalogue(t *testing.T) {
	g := NewWithT(t)
	base := catalogue(t)
	for taken, left := range map[int]int{0: 2, 1: 1, 2: 0, 3: 0} {
		offered, err := market{reservations: []cloud.Reservation{reservation}, taken: map[string]int{"r": taken}, shortages: []cloud.Shortage{{CapacityType: "spot"}}}.offer(base)
		g.Expect(err).NotTo(HaveOccurred())
		reserved := named(offered, large).Offerings.Compatible(cloudprovider.ReservedRequirement)
		g.Expect(reserved).To(ConsistOf(And(HaveField("ReservationCapacity", left), HaveField("Available", left > 0 || fullReservationIsAvailable))))
	}
	g.Expect(named(base, large).Offerings).To(And(HaveLen(8), HaveEach(HaveField("Available", true))))
	g.Expect(named(base, large).Requirements.Get(karpv1.CapacityTypeLabelKey).Has("reserved")).To(BeFalse())
}

func TestWhatDoesNotExistCannotBeReserved(t *testing.T) {
	for cause, m := range map[string]market{
		"unknown instance type huge": {reservations: []cloud.Reservation{{ID: "r", InstanceType: "huge", Zone: "test-zone-a"}}},
		"zone moon":                  {reservations: []cloud.Reservation{{ID: "r", InstanceType: small, Zone: "moon"}}},
	} {
		NewWithT(t).Expect(m.offer(catalogue(t))).Error().To(MatchError(ContainSubstring(cause)))
	}
}

func TestGPUTypesAreNeverTheCheapWayToGetCPUs(t *testing.T) {
	g := NewWithT(t)
	types := catalogue(t)
	for _, shape := range gpu.Types() {
		withGPU := named(types, shape.Name)
		allocatable := withGPU.Allocatable()
		g.Expect(allocatable.Name(gpu.Resource, "").Value()).To(Equal(shape.GPUs))
		for _, it := range types {
			if it != withGPU && it.Capacity.Cpu().Value() == shape.CPUs {
				g.Expect(it.Offerings.MostExpensive().Price).To(BeNumerically("<", withGPU.Offerings.Cheapest().Price), it.Name)
			}
		}
	}
}

func TestEndedShortageMustBeDiscoveredAgain(t *testing.T) {
	g := NewWithT(t)
	var discovered discoveredShortages
	current := []cloud.Shortage{{Zone: "a"}, {Zone: "b"}}
	g.Expect(discovered.among("class", current)).To(BeEmpty())
	discovered.add("class", current[0])
	g.Expect(discovered.among("class", current)).To(ConsistOf(current[0]))
	g.Expect(discovered.among("other", current)).To(BeEmpty())
	g.Expect(discovered.among("class", nil)).To(BeEmpty())
	g.Expect(discovered.among("class", current)).To(BeEmpty())
}
