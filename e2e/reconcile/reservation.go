package reconcile

import (
	"errors"
	"fmt"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// reservationLabels are each provider's name for the one label.
var reservationLabels = []string{cloud.ReservationLabel, awsv1.LabelCapacityReservationID}

// PinnedToReservation is [PinnedTo] for the provider's reservation label.
func PinnedToReservation(id string) Condition {
	return That("to be pinned to the reservation "+id, func(claim *karpv1.NodeClaim) error {
		requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
		for _, label := range reservationLabels {
			if !requirements.Has(label) {
				continue
			}
			if allowed := requirements.Get(label); allowed.Operator() != corev1.NodeSelectorOpIn || allowed.Len() != 1 || !allowed.Has(id) {
				return fmt.Errorf("it allows %s", allowed)
			}
			return nil
		}
		return errors.New("it requires none")
	})
}

// InReservation wants a Node to have the provider's reservation label, with this id.
func InReservation(id string) Condition {
	return That("to be in the reservation "+id, func(node *corev1.Node) error {
		for _, label := range reservationLabels {
			if got, has := node.Labels[label]; got == id {
				return nil
			} else if has {
				return fmt.Errorf("it has %s=%s", label, got)
			}
		}
		return errors.New("it has no reservation label")
	})
}
