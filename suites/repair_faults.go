package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// nodeFault is a Node condition that the provider repairs, once it has tolerated it for so long.
type nodeFault struct {
	condition  corev1.NodeConditionType
	status     corev1.ConditionStatus
	toleration time.Duration
}

var (
	notReady    = nodeFault{corev1.NodeReady, corev1.ConditionFalse, 10 * time.Minute}
	unreachable = nodeFault{corev1.NodeReady, corev1.ConditionUnknown, 10 * time.Minute}
	// The provider knows these two from 1.15. Their Node may stay Ready.
	kwokUnhealthy  = nodeFault{"KWOKUnhealthy", corev1.ConditionTrue, 30 * time.Second}
	rebootRequired = nodeFault{"KWOKRebootRequired", corev1.ConditionTrue, 30 * time.Second}
)

// heldFor is for UpdateStatus. For Ready it also annotates the Node in the same write, so that the simulated kubelet has nothing to correct.
func (f nodeFault) heldFor(age time.Duration) func(*corev1.Node) {
	return func(node *corev1.Node) {
		switch f {
		case notReady:
			fixtures.NodeReady(false)(node)
		case unreachable:
			fixtures.NodeUnreachable()(node)
		}
		fixtures.NodeCondition(f.condition, f.status, age)(node)
	}
}

// backdated is [nodeFault.heldFor] longer than the provider tolerates.
func (f nodeFault) backdated() func(*corev1.Node) { return f.heldFor(f.toleration + time.Minute) }

// stayOnBrokenNode keeps Kubernetes from deleting the pods after 5 minutes on a Node that is not Ready, which is before any repair.
func stayOnBrokenNode(pod *corev1.PodTemplateSpec) {
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		fixtures.Tolerating(corev1.Taint{Key: key, Effect: corev1.TaintEffectNoExecute})(pod)
	}
}

// repairShortCut adds to a start's settings, on the real clock only, what does from 1.15 what backdating does before:
// there a fault counts only from its Node's creation.
func repairShortCut(s *e2e.Scenario, settings ...e2e.Setting) []e2e.Setting {
	if s.OnVirtualClock() {
		return settings
	}
	return append(settings, e2e.Setting{Name: cloud.RepairTolerationSetting, Value: "5s"})
}

// breakNodes gives nodes a fault, and returns as its toleration ends, with a mark that precedes any repair. On the real clock that is forged.
// Karpenter is stopped for the writes. Its start clears the nominations that would protect the nodes from 1.15,
// and the early events that would hide a later one.
func breakNodes(ctx context.Context, s *e2e.Scenario, fault nodeFault, placements ...e2e.Placement) history.Mark {
	GinkgoHelper()
	edit, due := fault.backdated(), s.Now()
	if s.OnVirtualClock() {
		edit, due = fault.heldFor(0), due.Add(fault.toleration)
	}
	s.StopKarpenter(ctx)
	for _, placement := range placements {
		s.UpdateStatus(ctx, placement.Node, edit)
	}
	start := s.StartKarpenter(ctx, repairShortCut(s)...)
	waitUntil(ctx, s, due)
	return start
}
