package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// PinnedTo wants a NodeClaim's requirements to allow no value for a label but these. A NodeClaim's requirements
// are Karpenter's decision, whereas its labels may be the provider's choice among them.
func PinnedTo(label string, values ...string) Condition {
	return That(fmt.Sprintf("to be pinned to %s in %v", label, values), func(claim *karpv1.NodeClaim) error {
		allowed := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...).Get(label)
		other := func(value string) bool { return !slices.Contains(values, value) }
		if allowed.Operator() != corev1.NodeSelectorOpIn || slices.ContainsFunc(allowed.Values(), other) {
			return fmt.Errorf("it allows %s", allowed)
		}
		return nil
	})
}

// InPool wants a NodeClaim or Node to belong to a NodePool.
func InPool(pool *karpv1.NodePool) Condition { return HasLabel(karpv1.NodePoolLabelKey, pool.Name) }

// Requests wants a NodeClaim to request exactly this quantity of a resource.
func Requests(name corev1.ResourceName, quantity string) Condition {
	want := resource.MustParse(quantity)
	return That(fmt.Sprintf("to request %s %s", quantity, name), func(claim *karpv1.NodeClaim) error {
		if got := claim.Spec.Resources.Requests[name]; !got.Equal(want) {
			return fmt.Errorf("it requests %s", &got)
		}
		return nil
	})
}

// DeletedAtAge wants a NodeClaim's deletion to have begun when it reached this age: not before, and at most slack later.
func DeletedAtAge(age, slack time.Duration) Condition {
	c := That(fmt.Sprintf("to be deleted at the age of %s", age), func(claim *karpv1.NodeClaim) error {
		if claim.DeletionTimestamp == nil {
			return errors.New("it has no deletionTimestamp")
		}
		if got := claim.DeletionTimestamp.Sub(claim.CreationTimestamp.Time); got < age || got > age+slack {
			return fmt.Errorf("it was deleted at the age of %s", got)
		}
		return nil
	})
	c.ofDeletion = true
	return c
}
