package cluster

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
)

func TestOnlyADeletionForATaintThatWasGoneIsKubernetessFault(t *testing.T) {
	for steps, stale := range map[string]bool{
		"taint untaint bind delete":               true,
		"taint untaint bind delete taint":         true,
		"taint untaint bind":                      false,
		"taint bind untaint delete":               false,
		"taint untaint bind taint delete":         false,
		"taint untaint bind taint untaint delete": false,
		"untaint bind delete":                     false,
	} {
		t.Run(steps, func(t *testing.T) {
			b, node, pod := historytest.New(), &corev1.Node{ObjectMeta: historytest.Meta("node")}, &corev1.Pod{ObjectMeta: historytest.Meta("pod")}
			b.Put(pod)
			for step := range strings.FieldsSeq(steps) {
				switch step {
				case "taint":
					node.Spec.Taints = []corev1.Taint{karpv1.UnregisteredNoExecuteTaint}
					b.Put(node)
				case "untaint":
					node.Spec.Taints = nil
					b.Put(node)
				case "bind":
					pod.Spec.NodeName = node.Name
					b.Put(pod)
				case "delete":
					pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "DeletionByTaintManager"}}
					b.Put(pod)
				}
			}
			NewWithT(t).Expect(staleTaintEviction(b.History) != nil).To(Equal(stale), steps)
		})
	}
}
