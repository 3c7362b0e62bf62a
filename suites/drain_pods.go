package suites

import (
	"context"
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "drain/order",
	Title: "A drain evicts ordinary pods, then daemons, then critical pods, then critical daemons, each group once the one before is gone",
	Takes: 25 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog, e2e.SimulatedWorld},
	KnownIssues: []e2e.KnownIssue{{
		Number: 1478, Releases: "1.0", Summary: "Daemons are evicted as soon as the other pods begin to stop",
		Symptom: `first: Pod ordinary was seen to be gone; then: Pod daemon-\w+ was seen to be deleted`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		// Karpenter looks at a draining node every second, so it sees each pod while it stops.
		slow := fixtures.GracePeriod(3 * time.Second)
		ordinaryPod, criticalPod := fixtures.Pod("ordinary", fixtures.On(pool), slow), fixtures.Pod("critical", fixtures.On(pool), slow, clusterCritical)
		daemon, criticalDaemon := fixtures.DaemonSet("daemon", fixtures.On(pool), slow), fixtures.DaemonSet("critical-daemon", fixtures.On(pool), slow, clusterCritical)
		s.Create(ctx, pool, daemon, criticalDaemon, ordinaryPod, criticalPod)
		old := sharedNode(s.AwaitRunning(ctx, ordinaryPod), s.AwaitRunning(ctx, criticalPod))
		podOf := func(set *appsv1.DaemonSet) *corev1.Pod {
			return s.AwaitCount[*corev1.Pod](ctx, 1, reconcile.HasLabel(fixtures.AppLabel, set.Name), reconcile.True("Ready"))[0]
		}
		inOrder := []*corev1.Pod{ordinaryPod, podOf(daemon), criticalPod, podOf(criticalDaemon)}

		By("deleting the NodeClaim")
		previous := s.Delete(ctx, old.Claim)
		for _, pod := range inOrder {
			s.Await(ctx, pod, reconcile.Evicted())
			s.ExpectOrder(previous, s.First(ctx, pod, reconcile.Deleting()))
			previous = s.Await(ctx, pod, reconcile.Deleted())
		}
		s.ExpectOrder(previous, s.Await(ctx, old.Node, reconcile.Deleted()))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "drain/skips-tolerating-pods",
	Title:    "A pod that tolerates the karpenter.sh/disrupted taint is neither evicted nor waited for, and tolerating the older karpenter.sh/disruption taint does nothing",
	Takes:    80 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog, e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		olderTaint := corev1.Taint{Key: "karpenter.sh/disruption", Value: "disrupting", Effect: corev1.TaintEffectNoSchedule}
		pool := fixtures.NodePool("pool")
		tolerant := fixtures.Pod("tolerant", fixtures.On(pool), fixtures.Tolerating(karpv1.DisruptedNoScheduleTaint))
		outdated := fixtures.Pod("outdated", fixtures.On(pool), fixtures.Tolerating(olderTaint))
		s.Create(ctx, pool, tolerant, outdated)
		old := sharedNode(s.AwaitRunning(ctx, outdated), s.AwaitRunning(ctx, tolerant))

		By("deleting the NodeClaim, and seeing the node go from under the tolerant pod")
		awaitDrainAfter(ctx, s, old, s.Delete(ctx, old.Claim))
		s.Never(ctx, tolerant, reconcile.EvictionRequested())
		nodeGone := s.Await(ctx, old.Node, reconcile.Deleted())

		By("waiting for Kubernetes to collect the orphan, which takes up to a minute")
		s.Await(ctx, tolerant, disruptionTargetFor("DeletionByPodGC").After(nodeGone))
		s.Await(ctx, tolerant, reconcile.Deleted())
		s.Never(ctx, tolerant, reconcile.EvictionRequested(), reconcile.DeleteRequested())
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "drain/no-spare-for-stuck-pod",
	Title: "A draining node's pod gets no spare node while its PDB has maxUnavailable: 0, but does get one under minAvailable: 1, which blocks it just the same",
	Takes: 20 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2033, Releases: "1.2.0", Summary: "A node is launched for a pod that cannot be evicted",
		Symptom: `no spare for the pod under maxUnavailable: 0`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		maxPool, minPool, controlPool := fixtures.NodePool("max"), fixtures.NodePool("min"), fixtures.NodePool("control")
		maxApp, minApp := fixtures.Deployment("max", fixtures.On(maxPool)), fixtures.Deployment("min", fixtures.On(minPool))
		maxPDB, minPDB := fixtures.PDB(maxApp, fixtures.MaxUnavailable("0")), fixtures.PDB(minApp, fixtures.MinAvailable("1"))
		s.Create(ctx, maxPool, minPool, controlPool, maxPDB, minPDB, maxApp, minApp)
		underMax, underMin := s.AwaitRunning(ctx, maxApp), s.AwaitRunning(ctx, minApp)
		s.Await(ctx, maxPDB, reconcile.DisruptionsAllowed(0))
		s.Await(ctx, minPDB, reconcile.DisruptionsAllowed(0))

		By("deleting both NodeClaims, and seeing both drains stick")
		s.Delete(ctx, underMax.Claim)
		s.Delete(ctx, underMin.Claim)
		for _, stuck := range []e2e.Placement{underMax, underMin} {
			s.Await(ctx, stuck.Node, reconcile.Event("FailedDraining"))
			s.Await(ctx, stuck.Pod, reconcile.EvictionRefused())
		}

		By("seeing a spare for the pod under minAvailable")
		s.AwaitEver[*karpv1.NodeClaim](ctx, 2, reconcile.InPool(minPool))

		By("seeing Karpenter serve a later pod, and pass over the one under maxUnavailable")
		createAndAwait(ctx, s, fixtures.Pod("control", fixtures.On(controlPool)))
		Expect(claimsEverIn(ctx, s, maxPool)).To(ConsistOf(underMax.Claim.Name), "no spare for the pod under maxUnavailable: 0")
		s.Never(ctx, underMax.Pod, reconcile.Deleting())
		s.Never(ctx, underMin.Pod, reconcile.Deleting())

		By("deleting the PDBs")
		release := s.Delete(ctx, maxPDB)
		s.Delete(ctx, minPDB)
		awaitDrainAfter(ctx, s, underMax, release)
		awaitDrainAfter(ctx, s, underMin, release)
		s.AwaitRunning(ctx, maxApp)
		s.AwaitRunning(ctx, minApp)
	},
})

// clusterCritical puts pods among the last that a drain evicts.
func clusterCritical(pod *corev1.PodTemplateSpec) {
	pod.Spec.PriorityClassName = "system-cluster-critical"
}

// disruptionTargetFor wants Kubernetes to say why it is removing a pod. Who says so need not report a generation.
func disruptionTargetFor(reason string) reconcile.Condition {
	return reconcile.Reason(string(corev1.DisruptionTarget), reason).WithoutGeneration()
}

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/spare-node-for-blocked-pod",
	Area:  "drain",
	Title: "A do-not-disrupt pod on a deleted NodeClaim or Node gets no spare node until it may leave",
	Takes: 20 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2033, Releases: "1.2.0", Summary: "A node is launched for a pod that cannot be evicted",
		Symptom: `^expected the NodeClaims of by-(claim|node) while its pod cannot leave`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pools := []*karpv1.NodePool{fixtures.NodePool("by-claim"), fixtures.NodePool("by-node")}
		_, blocked := runOneAppOnEach(ctx, s, pools, fixtures.DoNotDisrupt())

		By("deleting one NodeClaim and the other Node, and seeing both drains stick")
		s.Delete(ctx, blocked[0].Claim)
		s.Delete(ctx, blocked[1].Node)
		for _, stuck := range blocked {
			s.Await(ctx, stuck.Node, reconcile.Event("FailedDraining"))
		}

		By("seeing Karpenter serve a later pod, and pass over these")
		awaitLaterPodServed(ctx, s)
		for i, pool := range pools {
			Expect(claimsEverIn(ctx, s, pool)).To(ConsistOf(blocked[i].Claim.Name), "the NodeClaims of %s while its pod cannot leave", pool.Name)
		}

		By("letting the pods go")
		release := s.Update(ctx, blocked[0].Pod, fixtures.AllowDisruption)
		s.Update(ctx, blocked[1].Pod, fixtures.AllowDisruption)
		for i, pool := range pools {
			awaitDrainAfter(ctx, s, blocked[i], release)
			s.AwaitEver[*karpv1.NodeClaim](ctx, 2, reconcile.InPool(pool))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/daemonset-evicted-early",
	Area:  "drain",
	Title: "A daemon pod is evicted only once the other pods are gone, whether the drain stops them or they were stopping before it",
	Takes: 25 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog, e2e.SimulatedWorld},
	KnownIssues: []e2e.KnownIssue{{
		Number: 1478, Releases: "1.0", Summary: "Daemons are evicted as soon as the other pods begin to stop",
		Symptom: `first: Pod (drained|stopping) was seen to be gone; then: Pod \S+ was seen to be deleted`,
	}},
	AnyClock: true,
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

		By("deleting one of the slow pods, and then both NodeClaims")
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
	ID:       "drain/ignores-finished-pods",
	Title:    "A pod that has succeeded or failed does not block a drain, even with do-not-disrupt and under a PDB that allows nothing",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	AnyClock: true,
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

var _ = e2e.Register(e2e.Spec{
	ID:       "drain/admits-tolerating-pods",
	Title:    "A pod that tolerates the karpenter.sh/disrupted taint may land on a draining node, and stays there while the drain lasts",
	Takes:    50 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		_, held := runApp(ctx, s, fixtures.NodePool("pool"), fixtures.DoNotDisrupt())
		s.Delete(ctx, held.Claim)
		s.Await(ctx, held.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint), reconcile.Event("FailedDraining"))

		By("sending two such pods there")
		there := fixtures.Selecting(corev1.LabelHostname, held.Node.Labels[corev1.LabelHostname])
		s.Create(ctx, fixtures.Replicated("tolerant", 2, there, fixtures.Tolerating(karpv1.DisruptedNoScheduleTaint)))
		s.AwaitEver[*corev1.Pod](ctx, 3, reconcile.InPhase(corev1.PodRunning))
		s.Advance(ctx, 30*time.Second)
		Expect(s.Ever[*corev1.Pod](ctx, reconcile.Deleting())).To(BeEmpty(), "the pods that were removed")

		By("letting the drain end")
		s.Await(ctx, held.Node, reconcile.Deleted().After(s.Update(ctx, held.Pod, fixtures.AllowDisruption)))
		Expect(s.Ever[*corev1.Pod](ctx, reconcile.Evicted())).To(HaveLen(1), "the pods that were evicted")
	},
})
