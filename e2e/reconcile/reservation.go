package reconcile

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// isReservationLabel goes by the end of its name, as each provider has its own.
func isReservationLabel(label string) bool { return strings.HasSuffix(label, "reservation-id") }

// PinnedToReservation is [PinnedTo] for the provider's reservation label.
func PinnedToReservation(id string) Condition {
	return That("to be pinned to the reservation "+id, func(claim *karpv1.NodeClaim) error {
		requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
		for label := range requirements {
			if !isReservationLabel(label) {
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
		for label, got := range node.Labels {
			if isReservationLabel(label) && got == id {
				return nil
			} else if isReservationLabel(label) {
				return fmt.Errorf("it has %s=%s", label, got)
			}
		}
		return errors.New("it has no reservation label")
	})
}
