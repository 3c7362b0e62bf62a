package provider

import (
	"fmt"
	"slices"

	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
)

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

func withShortage(it *cloudprovider.InstanceType, shortage cloud.Shortage) *cloudprovider.InstanceType {
	offerings := slices.Clone(it.Offerings)
	for i, offering := range offerings {
		if covers(shortage, it, offering) {
			unavailable := copyOf(offering)
			unavailable.Available = false
			offerings[i] = listed(unavailable)
		}
	}
	return withOfferings(it, offerings...)
}
