package suites

import (
	"context"
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/spare-node-for-blocked-pod",
	Title: "A do-not-disrupt pod on a deleted claim or Node gets no spare node until it may leave",
	Takes: 20 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2033, Releases: "1.2.0", Summary: "A node is launched for a pod that cannot be evicted",
		Symptom: `^expected the claims of by-(claim|node) while its pod cannot leave`,
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pools := []*karpv1.NodePool{fixtures.NodePool("by-claim"), fixtures.NodePool("by-node")}
		_, held := runOneAppOnEach(ctx, s, pools, fixtures.DoNotDisrupt())

		By("deleting one claim and the other Node, and seeing both drains stick")
		s.Delete(ctx, held[0].Claim)
		s.Delete(ctx, held[1].Node)
		for _, stuck := range held {
			s.Await(ctx, stuck.Node, reconcile.Event("FailedDraining"))
		}

		By("seeing Karpenter serve a later pod, and pass over these")
		awaitLaterPodServed(ctx, s)
		for i, pool := range pools {
			Expect(claimsEverIn(ctx, s, pool)).To(ConsistOf(held[i].Claim.Name), "the claims of %s while its pod cannot leave", pool.Name)
		}

		By("letting the pods go")
		release := s.Update(ctx, held[0].Pod, fixtures.AllowDisruption)
		s.Update(ctx, held[1].Pod, fixtures.AllowDisruption)
		for i, pool := range pools {
			awaitDrainAfter(ctx, s, held[i], release)
			s.AwaitEver[*karpv1.NodeClaim](ctx, 2, reconcile.InPool(pool))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/daemonset-evicted-early",
	Title: "A daemon pod is evicted only once the other pods are gone, whether the drain stops them or they were stopping before it",
	Takes: 25 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog, e2e.SimulatedWorld},
	KnownIssues: []e2e.KnownIssue{{
		Number: 1478, Releases: "1.0", Summary: "Daemons are evicted as soon as the other pods begin to stop",
		Symptom: `first: Pod (drained|stopping) was seen to be gone; then: Pod \S+ was seen to be deleted`,
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		var nodes []e2e.Placement
		var daemonPods []*corev1.Pod
		for _, name := range []string{"drained", "stopping"} {
			pool := fixtures.NodePool(name)
			daemon, slow := fixtures.DaemonSet(name+"-daemon", fixtures.On(pool)), fixtures.Pod(name, fixtures.On(pool), fixtures.GracePeriod(12*time.Second))
			s.Create(ctx, pool, daemon, slow)
			nodes = append(nodes, s.AwaitRunning(ctx, slow))
			daemonPods = append(daemonPods, s.AwaitCount[*corev1.Pod](ctx, 1, reconcile.HasLabel(fixtures.AppLabel, daemon.Name), reconcile.True("Ready"))...)
		}

		By("deleting one of the slow pods, and then both claims")
		s.Delete(ctx, nodes[1].Pod)
		for _, node := range nodes {
			s.Delete(ctx, node.Claim)
		}
		for i, node := range nodes {
			s.Await(ctx, daemonPods[i], reconcile.Evicted())
			s.ExpectOrder(s.Await(ctx, node.Pod, reconcile.Deleted()), s.First(ctx, daemonPods[i], reconcile.Deleting()))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/terminating-pod-outlives-tgp",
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
		s.Create(ctx, deleted, evicted, control)
		awaitUnschedulablePods(ctx, s, 3)
		s.Create(ctx, pool)
		old := sharedMachine(s.AwaitRunning(ctx, deleted), s.AwaitRunning(ctx, evicted), s.AwaitRunning(ctx, control))

		By("starting to stop two pods, and then deleting the claim")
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

var _ = e2e.Register(e2e.Spec{
	ID:    "drain/ignores-finished-pods",
	Title: "A pod that has succeeded or failed does not hold a drain, even with do-not-disrupt and under a PDB that allows nothing",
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
		old := sharedMachine(s.AwaitRunning(ctx, succeeds), s.AwaitRunning(ctx, fails))

		By("deleting the claim, and seeing the running pods hold it")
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
