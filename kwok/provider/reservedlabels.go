//go:build !no_reserved_labels

package provider

import (
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
)

func init() { cloudprovider.ReservedCapacityLabels.Insert(cloud.ReservationLabel) }
