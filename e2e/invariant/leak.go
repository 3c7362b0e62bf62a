package invariant

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/kwok/cloud"
)

func leaks(records []history.Record) (found []Violation) {
	at := slices.IndexFunc(records, func(r history.Record) bool { return r.Teardown != nil && r.Teardown.Settled })
	if at < 0 {
		return nil
	}
	left, claimed := map[types.UID]*history.Change{}, map[string]bool{}
	for _, record := range records {
		if change := record.Change; change != nil && change.Version < records[at].Teardown.Version {
			if left[change.Ref.UID] = change; change.Gone() {
				delete(left, change.Ref.UID)
			}
		}
	}
	for _, change := range left {
		if claim, err := history.As[*karpv1.NodeClaim](change); err == nil {
			claimed[claim.Status.ProviderID] = true
		}
	}
	for _, record := range records {
		change := record.Change
		if change == nil || left[change.Ref.UID] != change {
			continue
		}
		observed, meta := "", change.Common()
		node, err := history.As[*corev1.Node](change)
		switch {
		case meta.DeletionTimestamp != nil && slices.Contains(meta.Finalizers, karpv1.TerminationFinalizer):
			observed = "it was still held by the finalizer " + karpv1.TerminationFinalizer
		case err == nil && node.Labels[karpv1.NodePoolLabelKey] != "" && !claimed[node.Spec.ProviderID],
			meta.Labels[cloud.InstanceLabel] != "" && left[types.UID(change.Ref.Name)] == nil:
			observed = "it was still there, without its NodeClaim"
		default:
			continue
		}
		found = append(found, Violation{Leak, change.Ref, fmt.Sprintf("%s to be gone once teardown had settled", change.Ref), observed, &records[at]})
	}
	return found
}
