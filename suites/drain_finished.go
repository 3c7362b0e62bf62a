package suites

import (
	"context"
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "drain/ignores-finished-pods",
	Title: "A pod that has succeeded or failed does not block a drain, even with do-not-disrupt and under a PDB that allows nothing",
	Takes: 20 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith2CPUs))
		guardedPod := func(name string) *corev1.Pod {
			pod := fixtures.Pod(name, fixtures.On(pool), fixtures.DoNotDisrupt())
			pod.Spec.RestartPolicy = corev1.RestartPolicyNever
			s.Create(ctx, fixtures.PDB(pod, fixtures.MinAvailable("1")), pod)
			return pod
		}
		s.Create(ctx, pool)
		succeeds, fails := guardedPod("succeeds"), guardedPod("fails")
		old := sharedNode(s.AwaitRunning(ctx, succeeds), s.AwaitRunning(ctx, fails))

		By("deleting the NodeClaim, and seeing the running pods block its drain")
		s.Delete(ctx, old.Claim)
		s.Await(ctx, old.Node, reconcile.Event("FailedDraining", "2 pods"))

		By("letting the pods end")
		s.Update(ctx, succeeds, fixtures.Exit(0))
		release := s.Update(ctx, fails, fixtures.Exit(1))
		s.First(ctx, succeeds, reconcile.InPhase(corev1.PodSucceeded))
		s.First(ctx, fails, reconcile.InPhase(corev1.PodFailed))
		gone := s.Await(ctx, old.Node, reconcile.Deleted().After(release))
		// Kubernetes collects a node's finished pods once that is gone, so the node did not wait for them.
		for _, pod := range []*corev1.Pod{succeeds, fails} {
			s.Expect(ctx, pod, notDeletedBy(gone))
		}
	},
})

func notDeletedBy(mark history.Mark) reconcile.Condition {
	return reconcile.InHistory("not to have been deleted when "+mark.What, func(h *history.History, subject history.Ref) error {
		for _, version := range h.Versions(subject) {
			if version.DoneBy(mark) && (version.Change.Gone() || version.Change.Common().DeletionTimestamp != nil) {
				return errors.New("it had")
			}
		}
		return nil
	})
}
