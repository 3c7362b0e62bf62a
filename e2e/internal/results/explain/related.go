package explain

import (
	"encoding/json"
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
)

const nodeClassLabel = "karpenter.k8s.aws/ec2nodeclass"

// relatives returns the objects that matter to the subjects. For a NodeClaim, a Node or a bound pod,
// that is the machine, its pods, its NodePool, its EC2NodeClass and the PDBs. For anything else it is all objects of those kinds.
func relatives(h *history.History, subjects []history.Ref) []history.Ref {
	nodes := lo.Map(subjects, func(subject history.Ref, _ int) string { return nodeOf(h.Latest(subject)) })
	everything := len(nodes) == 0 || slices.Contains(nodes, "")
	var related []history.Ref
	var pools, classes []string
	for _, kind := range []string{"NodeClaim", "Node", "Pod", "NodePool", NodeClassKind, "PodDisruptionBudget"} {
		for _, ref := range h.Objects(kind) {
			latest := h.Latest(ref)
			governs := kind == "PodDisruptionBudget" || kind == "NodePool" && slices.Contains(pools, ref.Name) || kind == NodeClassKind && slices.Contains(classes, ref.Name)
			if everything || governs || slices.Contains(nodes, nodeOf(latest)) {
				related = append(related, ref)
				pools = append(pools, latest.Common().Labels[karpv1.NodePoolLabelKey])
				classes = append(classes, latest.Common().Labels[nodeClassLabel])
			}
		}
	}
	return related
}

// nodeOf returns the name of the Node that an object is, runs on or stands for, or "".
func nodeOf(change *history.Change) string {
	if change == nil {
		return ""
	}
	if change.Ref.Kind == "Node" {
		return change.Ref.Name
	}
	var object struct{ Spec, Status struct{ NodeName string } }
	_ = json.Unmarshal(change.JSON(), &object) // an object of another shape has no Node
	return object.Spec.NodeName + object.Status.NodeName
}
