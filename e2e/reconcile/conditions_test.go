package reconcile_test

import (
	"cmp"
	"net/http"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

func TestEventsCountOnlyFromKarpenter(t *testing.T) {
	scripted(t, func(s *script) {
		pod := &corev1.Pod{ObjectMeta: historytest.Meta("pod")}
		s.Put(pod)
		wanted := reconcile.Event("FailedScheduling", "exceed limits")
		s.Event(pod, "default-scheduler", "FailedScheduling", "exceed limits")
		s.Event(pod, "karpenter", "FailedScheduling", "no instance type")
		s.Expect(s.await(pod, wanted)).To(beFailure(`there was none; there was instead: "no instance type"`))

		s.Event(pod, "karpenter", "FailedScheduling", "All types Exceed Limits")
		s.Expect(s.await(pod, wanted)).To(Succeed())
		s.Expect(s.await(pod, wanted.After(s.Put(pod)))).To(beFailure("there was none (and 1 before the change)"))
	})
}

func TestEvictionsCountByAuthorAndAnswer(t *testing.T) {
	scripted(t, func(s *script) {
		pod := &corev1.Pod{ObjectMeta: historytest.Meta("pod")}
		s.Put(pod)
		s.Evict(pod, "someone", http.StatusTooManyRequests)
		s.Expect(s.never(pod, reconcile.EvictionRequested())).To(Succeed())

		s.Evict(pod, history.KarpenterUser, http.StatusTooManyRequests)
		s.Evict(pod, history.KarpenterUser, http.StatusTooManyRequests)
		s.Expect(s.await(pod, reconcile.EvictionRefused().Times(2))).To(Succeed())
		s.Expect(s.await(pod, reconcile.EvictionRefused().Times(3))).To(beFailure("there were only 2"))
		s.Expect(s.await(pod, reconcile.Evicted())).To(beFailure("one by karpenter, answered with 429"))
		s.Expect(s.never(pod, reconcile.EvictionRequested())).To(beFailure("it did"))
		s.Expect(s.never(pod, reconcile.DeleteRequested())).To(Succeed())
	})
}

func TestStateConditions(t *testing.T) {
	born := metav1.NewTime(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))
	claim := &karpv1.NodeClaim{ObjectMeta: historytest.Meta("claim")}
	claim.CreationTimestamp, claim.DeletionTimestamp = born, new(metav1.NewTime(born.Add(time.Minute)))
	claim.Annotations, claim.Finalizers = map[string]string{"note": ""}, []string{"hold"}
	claim.Spec.Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("1000m")}
	claim.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{
		{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: []string{"a", "b"}},
		{Key: "arch", Operator: corev1.NodeSelectorOpNotIn, Values: []string{"arm64"}},
	}
	claim.Status.Conditions = []status.Condition{{Type: "Drained", Status: "Unknown", Reason: "Draining", Message: "Two Pods", ObservedGeneration: 1}}
	node := &corev1.Node{ObjectMeta: historytest.Meta("node")}
	node.Spec.Taints = []corev1.Taint{karpv1.DisruptedNoScheduleTaint}
	node.Status.Capacity = corev1.ResourceList{"gpu": resource.MustParse("2"), "fpga": resource.MustParse("1")}
	node.Status.Allocatable = corev1.ResourceList{"gpu": resource.MustParse("2")}

	for _, test := range []struct {
		object client.Object
		met    reconcile.Condition
		unmet  []reconcile.Condition
	}{
		{claim, reconcile.PinnedTo("zone", "a", "b", "c"), []reconcile.Condition{reconcile.PinnedTo("zone", "a"), reconcile.PinnedTo("arch", "arm64"), reconcile.PinnedTo("os", "linux")}},
		{claim, reconcile.Requests("cpu", "1"), []reconcile.Condition{reconcile.Requests("cpu", "2"), reconcile.Requests("gpu", "1")}},
		{claim, reconcile.DeletedAtAge(time.Minute, 0), []reconcile.Condition{reconcile.DeletedAtAge(61*time.Second, time.Hour), reconcile.DeletedAtAge(44*time.Second, 15*time.Second)}},
		{claim, reconcile.Unknown("Drained"), []reconcile.Condition{reconcile.False("Drained"), reconcile.Unknown("Drifted")}},
		{claim, reconcile.Reason("Drained", "Draining"), []reconcile.Condition{reconcile.Reason("Drained", "Drained")}},
		{claim, reconcile.Message("Drained", "two pods"), []reconcile.Condition{reconcile.Message("Drained", "three")}},
		{claim, reconcile.HasAnnotation("note"), []reconcile.Condition{reconcile.HasAnnotation("other"), reconcile.HasLabel("note", "")}},
		{claim, reconcile.HasFinalizer("hold"), []reconcile.Condition{reconcile.HasFinalizer("other"), reconcile.HasStatusGeneration()}},
		{node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint), []reconcile.Condition{reconcile.Tainted(karpv1.UnregisteredNoExecuteTaint)}},
		{node, reconcile.Untainted(karpv1.UnregisteredNoExecuteTaint), []reconcile.Condition{reconcile.Untainted(karpv1.DisruptedNoScheduleTaint)}},
		{node, reconcile.Advertises("gpu", 2), []reconcile.Condition{reconcile.Advertises("gpu", 1), reconcile.Advertises("fpga", 1)}},
	} {
		t.Run(test.met.String(), func(t *testing.T) {
			scripted(t, func(s *script) {
				s.Put(test.object)
				s.Expect(s.await(test.object, test.met)).To(Succeed())
				for _, condition := range test.unmet {
					s.Expect(s.await(test.object, condition)).To(beFailure(""), condition.String())
				}
			})
		})
	}
}

func TestRequestsCannotBeJudgedWithoutAnAuditLog(t *testing.T) {
	scripted(t, func(s *script) {
		pod := &corev1.Pod{ObjectMeta: historytest.Meta("pod")}
		s.Put(pod)
		s.History.Unaudited = true
		s.Expect(s.never(pod, reconcile.DeleteRequested())).To(MatchError(reconcile.ErrUnaudited))
		s.Expect(s.await(pod, reconcile.Evicted())).To(MatchError(reconcile.ErrUnaudited))
	})
}

func TestGracePeriodIsJudgedByTheContainersReport(t *testing.T) {
	end := time.Date(2026, 1, 1, 0, 0, 10, 0, time.UTC)
	const early, late = `{"signalled": "2026-01-01T00:00:01Z"}`, `{"signalled": "2026-01-01T00:00:09Z"}`
	for complaint, state := range map[string]*corev1.ContainerStateTerminated{
		"":                     {Message: early, ExitCode: 137, FinishedAt: metav1.NewTime(end)},
		"has not ended":        nil,
		"left no report":       {Message: "exec failed"},
		"got no SIGTERM":       {Message: `{}`, ExitCode: 137, FinishedAt: metav1.NewTime(end)},
		"with 1s of it left":   {Message: late, ExitCode: 137, FinishedAt: metav1.NewTime(end)},
		"ended 3s early":       {Message: early, ExitCode: 137, FinishedAt: metav1.NewTime(end.Add(-3 * time.Second))},
		"status 0, and not by": {Message: early, FinishedAt: metav1.NewTime(end)},
	} {
		t.Run(cmp.Or(complaint, "no complaint"), func(t *testing.T) {
			scripted(t, func(s *script) {
				pod := &corev1.Pod{ObjectMeta: historytest.Meta("pod")}
				pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: state}}}
				s.Remove(pod)
				want := beFailure(complaint)
				if complaint == "" {
					want = Succeed()
				}
				s.Expect(s.await(pod, reconcile.KilledAfterGrace(10*time.Second, end))).To(want)
			})
		})
	}
}
