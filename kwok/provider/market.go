package provider

import (
	"fmt"
	"reflect"
	"slices"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// A reservation is paid for already. A price just above zero keeps dearer types dearer.
const reservedShareOfPrice = 1e-7

// fullReservationIsAvailable follows the release's provider contract. Those with Offering.Launchable (from 1.15) want
// a full reservation reported as available with no capacity. Earlier ones would make pods wait for it for ever.
var fullReservationIsAvailable = reflect.TypeFor[*cloudprovider.Offering]().
	Implements(reflect.TypeFor[interface{ Launchable() bool }]())

// market is what changes the catalogue at one moment.
type market struct {
	reservations []cloud.Reservation
	taken        map[string]int
	shortages    []cloud.Shortage
}

func (m market) offer(catalogue []*cloudprovider.InstanceType) ([]*cloudprovider.InstanceType, error) {
	offered := slices.Clone(catalogue)
	for _, reservation := range m.reservations {
		i := slices.IndexFunc(offered, func(it *cloudprovider.InstanceType) bool { return it.Name == reservation.InstanceType })
		if i < 0 {
			return nil, fmt.Errorf("%w: reservation %s is for the unknown instance type %s", cloud.ErrMisconfigured, reservation.ID, reservation.InstanceType)
		}
		reserved, err := withReservation(offered[i], reservation, m.taken[reservation.ID])
		if err != nil {
			return nil, err
		}
		offered[i] = reserved
	}
	for _, shortage := range m.shortages {
		for i, it := range offered {
			offered[i] = withShortage(it, shortage)
		}
	}
	return offered, nil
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

func withShortage(it *cloudprovider.InstanceType, shortage cloud.Shortage) *cloudprovider.InstanceType {
	offerings := slices.Clone(it.Offerings)
	for i, offering := range offerings {
		if covers(shortage, it, offering) {
			unavailable := *offering
			unavailable.Available = false
			offerings[i] = &unavailable
		}
	}
	return withOfferings(it, offerings...)
}
