package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/terminating-pod-outlives-tgp",
	Area:  "tgp",
	Title: "A termination grace period also cuts short a pod that was deleted or evicted before the drain began",
	Takes: 35 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog, e2e.SimulatedWorld},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2316, Releases: "<=1.5", Summary: "A pod that is already terminating keeps its own grace period, and the node waits for it",
		Symptom: `^expected Pod deleted to be sent a DELETE by Karpenter`,
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const period = 20 * time.Second
		pool := fixtures.NodePool("pool", fixtures.TerminationGracePeriod(period))
		slowPod := func(name string) *corev1.Pod {
			return fixtures.Pod(name, fixtures.On(pool), fixtures.GracePeriod(10*time.Minute))
		}
		deleted, evicted, control := slowPod("deleted"), slowPod("evicted"), slowPod("control")
		createPending(ctx, s, 3, deleted, evicted, control)
		s.Create(ctx, pool)
		old := sharedNode(s.AwaitRunning(ctx, deleted), s.AwaitRunning(ctx, evicted), s.AwaitRunning(ctx, control))

		By("starting to stop two pods, and then deleting the NodeClaim")
		s.Delete(ctx, deleted)
		s.Evict(ctx, evicted)
		s.Delete(ctx, old.Claim)
		deadline := awaitDrainDeadline(ctx, s, old.Claim, period)

		By("seeing them cut short, as the pod that was still running is")
		s.Await(ctx, control, reconcile.DeleteRequested(), reconcile.Deleted())
		for _, pod := range []*corev1.Pod{deleted, evicted} {
			s.Expect(ctx, pod, reconcile.DeleteRequested())
			Expect(s.Await(ctx, pod, reconcile.Deleted()).Time).To(BeTemporally("<", deadline.Add(drainSlack)), "the end of %s", pod.Name)
		}
		s.Await(ctx, old.Node, reconcile.Deleted())
	},
})
