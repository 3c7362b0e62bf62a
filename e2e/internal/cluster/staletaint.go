package cluster

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/plumbline/plumbline/e2e/history"
)

// staleTaintEviction finds a pod that Kubernetes deleted for a taint which was gone before the pod came.
// A starved controller manager does that if it hears of the binding before it hears that Karpenter has registered the Node.
func staleTaintEviction(h *history.History) error {
	for _, ref := range h.Objects("Pod") {
		var bound uint64
		for _, version := range h.Versions(ref) {
			pod, err := history.As[*corev1.Pod](version.Change)
			if err != nil || pod.Spec.NodeName == "" {
				continue
			}
			if bound == 0 {
				bound = version.Change.Version
			}
			target := meta.FindStatusCondition(version.Change.Common().Status.Conditions, string(corev1.DisruptionTarget))
			if target == nil || target.Reason != "DeletionByTaintManager" {
				continue
			}
			if taintedOnlyBefore(h, pod.Spec.NodeName, bound, version.Change.Version) {
				return fmt.Errorf("the controller manager lagged, and deleted %s for a taint that Node %s had lost before the pod was bound", ref, pod.Spec.NodeName)
			}
			break
		}
	}
	return nil
}

// taintedOnlyBefore reports whether a Node had a NoExecute taint once, and none from one version until another.
func taintedOnlyBefore(h *history.History, name string, from, until uint64) (lost bool) {
	had := false
	for _, ref := range h.Objects("Node") {
		if ref.Name != name {
			continue
		}
		for _, version := range h.Versions(ref) {
			node, err := history.As[*corev1.Node](version.Change)
			if err != nil || version.Change.Version > until {
				break
			}
			if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectNoExecute }) {
				had, lost = true, false
			} else if had && version.Change.Version < from {
				lost = true
			}
		}
	}
	return lost
}
