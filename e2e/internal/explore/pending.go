package explore

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/fixtures"
)

// pendingChange is something that Karpenter has yet to deal with.
type pendingChange struct {
	subject history.Ref
	what    string
}

func pendingOn(object *history.Change, what string) *pendingChange {
	return &pendingChange{object.Ref, object.Ref.String() + " " + what}
}

func existing(h *history.History, kind string) []*history.Change {
	return lo.FilterMap(h.Objects(kind), func(ref history.Ref, _ int) (*history.Change, bool) { return h.Latest(ref), !h.Latest(ref).Gone() })
}

// churnOf counts the creations and deletions of NodeClaims and pods.
func churnOf(h *history.History) int {
	return lo.SumBy([]string{"NodeClaim", "Pod"}, func(kind string) int { return 2*len(h.Objects(kind)) - len(existing(h, kind)) })
}

func is(object *history.Change, conditionType string) bool {
	return meta.IsStatusConditionTrue(object.Common().Status.Conditions, conditionType)
}

// pendingNodeChange lets a drifted node stay if its pods may have nowhere to go.
func pendingNodeChange(h *history.History, mayStrand bool) *pendingChange {
	for _, claim := range existing(h, "NodeClaim") {
		switch {
		case claim.Common().DeletionTimestamp != nil:
			return pendingOn(claim, "is still being deleted")
		case !is(claim, "Ready"):
			return pendingOn(claim, "is not Ready")
		case is(claim, karpv1.ConditionTypeDisruptionReason):
			return pendingOn(claim, "is still marked for disruption")
		case is(claim, karpv1.ConditionTypeDrifted) && !mayStrand:
			return pendingOn(claim, "is still drifted")
		}
	}
	for _, change := range existing(h, "Node") {
		switch node, err := history.As[*corev1.Node](change); {
		case err != nil:
			return pendingOn(change, "cannot be read")
		case node.DeletionTimestamp != nil:
			return pendingOn(change, "is still being deleted")
		case slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == karpv1.DisruptedTaintKey }):
			return pendingOn(change, "is still tainted as disrupted")
		}
	}
	return nil
}

// pendingPodChange leaves it to the invariant progress to say whether a pod that may be stranded is rightly so.
func pendingPodChange(h *history.History, replicas map[string]int, mayStrand bool) *pendingChange {
	running := map[string]int{}
	for _, pod := range existing(h, "Pod") {
		stranded := mayStrand && meta.IsStatusConditionFalse(pod.Common().Status.Conditions, string(corev1.PodScheduled))
		if pod.Common().DeletionTimestamp != nil || !is(pod, "Ready") && !stranded {
			return pendingOn(pod, "is not running")
		}
		running[pod.Common().Labels[fixtures.AppLabel]]++
	}
	for _, name := range slices.Sorted(maps.Keys(replicas)) {
		if running[name] != replicas[name] {
			return &pendingChange{what: fmt.Sprintf("%s has %d of %d pods", name, running[name], replicas[name])}
		}
	}
	return nil
}

// awaitsRegistration reports whether a NodeClaim lacks its Node, as it does if that was deleted too early.
func awaitsRegistration(h *history.History) bool {
	return slices.ContainsFunc(existing(h, "NodeClaim"), func(claim *history.Change) bool { return !is(claim, karpv1.ConditionTypeRegistered) })
}
