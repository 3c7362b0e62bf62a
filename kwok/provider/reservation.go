//go:build !no_reservations

package provider

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// A reservation is paid for already. A price just above zero keeps dearer types dearer.
const reservedShareOfPrice = 1e-7

// fullReservationIsAvailable follows the release's provider contract. Those with Offering.Launchable (from 1.15) want
// a full reservation reported as available with no capacity. Earlier ones would make pods wait for it for ever.
var fullReservationIsAvailable = reflect.TypeFor[*cloudprovider.Offering]().
	Implements(reflect.TypeFor[interface{ Launchable() bool }]())

func init() {
	// Karpenter leaves these to the provider, and panics on a reserved offering without them.
	cloudprovider.ReservationIDLabel = cloud.ReservationLabel
	karpv1.WellKnownLabels.Insert(cloud.ReservationLabel)
}

func usesReservations(ctx context.Context) bool {
	return options.FromContext(ctx).FeatureGates.ReservedCapacity
}

func isFull(offering listing) bool {
	return offering.CapacityType() == karpv1.CapacityTypeReserved && offering.ReservationCapacity == 0
}

// markUnreserved keeps a pod that selects a reservation from fitting every offering.
func markUnreserved(offering listing) {
	if offering.CapacityType() != karpv1.CapacityTypeReserved {
		offering.Requirements.Add(scheduling.NewRequirement(cloud.ReservationLabel, corev1.NodeSelectorOpDoesNotExist))
	}
}

func withReservation(it *cloudprovider.InstanceType, reservation cloud.Reservation, taken int) (*cloudprovider.InstanceType, error) {
	onDemand := slices.IndexFunc(it.Offerings, func(o *cloudprovider.Offering) bool {
		return o.Zone() == reservation.Zone && o.CapacityType() == karpv1.CapacityTypeOnDemand
	})
	if onDemand < 0 {
		return nil, fmt.Errorf("%w: reservation %s is for the zone %s, which does not offer %s",
			cloud.ErrMisconfigured, reservation.ID, reservation.Zone, it.Name)
	}
	offering := newOffering(karpv1.CapacityTypeReserved, reservation.Zone, it.Offerings[onDemand].Price*reservedShareOfPrice)
	offering.Requirements.Add(oneOf(cloud.ReservationLabel, reservation.ID))
	offering.ReservationCapacity = max(reservation.Count-taken, 0)
	offering.Available = offering.ReservationCapacity > 0 || fullReservationIsAvailable

	reserved := withOfferings(it, append(slices.Clone(it.Offerings), offering)...)
	capacityTypes := append(it.Requirements.Get(karpv1.CapacityTypeLabelKey).Values(), karpv1.CapacityTypeReserved)
	reserved.Requirements[karpv1.CapacityTypeLabelKey] = oneOf(karpv1.CapacityTypeLabelKey, capacityTypes...)
	return reserved, nil
}
