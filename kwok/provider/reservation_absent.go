//go:build no_reservations

package provider

import (
	"context"
	"errors"

	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
)

func usesReservations(context.Context) bool { return false }

func isFull(listing) bool { return false }

func markUnreserved(listing) {}

func withReservation(*cloudprovider.InstanceType, cloud.Reservation, int) (*cloudprovider.InstanceType, error) {
	return nil, errors.New("this release has no reserved capacity")
}
