package suites

import (
	"context"
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// onFaults completes a spec that needs a cluster with a proxy. They all take alike, so that they run in a row and share such clusters.
func onFaults(spec e2e.Spec) e2e.Spec {
	spec.Takes, spec.AnyClock, spec.Needs = 71*time.Second, true, append(spec.Needs, e2e.Faults, e2e.SimulatedWorld)
	return spec
}

var _ = e2e.Register(onFaults(e2e.Spec{
	ID:       "operator/leader-failover",
	Title:    "A new Karpenter does nothing until the dead leader's lease has run out, and then finishes its drain and serves the pods that came meanwhile",
	Releases: ">=1.1",
	Settings: []e2e.Setting{e2e.LeaderElection()},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		s.Record[*coordinationv1.Lease](ctx)
		pool := fixtures.NodePool("pool")
		_, pdb, old := runAppUnderPDB(ctx, s, pool, fixtures.MaxUnavailable("0"))
		s.Delete(ctx, old.Claim)
		s.Await(ctx, old.Pod, reconcile.EvictionRefused())

		By("killing the leader in mid-drain, and giving its successor work")
		s.StopKarpenter(ctx)
		lease := s.AwaitCount[*coordinationv1.Lease](ctx, 1, reconcile.That("to be Karpenter's", func(lease *coordinationv1.Lease) error {
			if lease.Name != "karpenter-leader-election" {
				return errors.New("it is another's")
			}
			return nil
		}))[0]
		other := fixtures.NodePool("other")
		waiting := fixtures.Pod("waiting", fixtures.On(other))
		s.Delete(ctx, pdb)
		s.Create(ctx, other, waiting)
		start := s.StartKarpenter(ctx)

		By("seeing it take over when the lease ends")
		takeover := s.Await(ctx, lease, reconcile.That("to have a new holder", func(now *coordinationv1.Lease) error {
			if *now.Spec.HolderIdentity == *lease.Spec.HolderIdentity {
				return errors.New("it has the old one")
			}
			return nil
		}))
		expectInWindow(takeover, lease.Spec.RenewTime.Add(time.Duration(*lease.Spec.LeaseDurationSeconds)*time.Second), time.Minute)
		s.ExpectOrder(takeover, s.First(ctx, other, reconcile.HasCondition("Ready")))
		s.ExpectOrder(takeover, s.Await(ctx, old.Pod, reconcile.Deleting().After(start)))
		awaitGoneAfter(ctx, s, old, takeover)
		s.AwaitRunning(ctx, waiting)
	},
}))

var _ = e2e.Register(onFaults(e2e.Spec{
	ID:     "stale/emptiness-misses-new-pod",
	Title:  "If Karpenter hears of no pod for the whole of its 15-second validation, it deletes a node as empty on which a do-not-disrupt pod has just landed",
	Caveat: "This is upstream's #2916. Only the delay of a watch causes it.",
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Budget("0"), fixtures.ConsolidateWhenEmpty(), fixtures.ConsolidateAfter(0))
		app, node := runApp(ctx, s, pool)
		s.Await(ctx, pool, reconcile.BudgetBlocked(karpv1.DisruptionReasonEmpty).After(s.Update(ctx, app, fixtures.Replicas(0))))

		By("putting a pod on the empty node, behind Karpenter's back")
		release := s.HoldWatch[*corev1.Pod](ctx)
		protected := fixtures.Pod("protected", fixtures.On(pool), fixtures.DoNotDisrupt())
		sharedNode(node, createAndAwait(ctx, s, protected))
		allowed := s.Update(ctx, pool, fixtures.Budget("1"))
		s.Await(ctx, node.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleting().After(allowed))
		release()
	},
}))

var _ = e2e.Register(onFaults(e2e.Spec{
	ID:     "stale/budget-holds",
	Title:  "A budget of one holds although Karpenter hears nothing of the NodeClaims and Nodes that it has deleted",
	Caveat: "Upstream's #2917 says otherwise of a simulated API server.",
	Needs:  []e2e.Capability{e2e.Metrics, e2e.KarpenterControl},
	Differences: []e2e.Difference{{
		Releases: "<=1.5", Behaviour: "Karpenter forgets a node as soon as it has deleted it, and may go on to the next although the budget is used up",
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Budget("0"), fixtures.ConsolidateWhenEmpty(), fixtures.ConsolidateAfter(0))
		app, nodes := runAppOnNodes(ctx, s, pool, 2)
		s.Update(ctx, app, fixtures.Replicas(0))
		s.AwaitMetric(ctx, e2e.EligibleNodes(karpv1.DisruptionReasonEmpty), 2)

		By("allowing one disruption, of which Karpenter's caches learn nothing")
		releaseClaims, releaseNodes := s.HoldWatch[*karpv1.NodeClaim](ctx), s.HoldWatch[*corev1.Node](ctx)
		s.Update(ctx, pool, fixtures.Budget("1"))
		s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.Deleting())
		if s.On("<=1.5") {
			s.Waive(invariant.Budget, "its second choice may be the other node")
			s.Advance(ctx, 4*consolidationValidation)
			Expect(len(s.KarpenterLog(ctx, "disrupting node"))).To(BeNumerically(">", 1), "the disruptions that Karpenter began")
		} else {
			s.AwaitDisruptionPasses(ctx)
			s.AwaitDisruptionPasses(ctx)
			Expect(disruptionsBegun(ctx, s, pool)).To(HaveLen(1), "the disrupted Nodes")
		}

		By("letting it catch up")
		released := releaseClaims()
		releaseNodes()
		for _, node := range nodes {
			s.Await(ctx, node.Claim, reconcile.Deleted().After(released))
		}
	},
}))

var _ = e2e.Register(onFaults(e2e.Spec{
	ID:     "stale/unready-class-launches-nothing",
	Title:  "Until Karpenter hears that a NodePool is no longer Ready it makes NodeClaims for it, and the provider's refusal removes them without a node",
	Caveat: "This is upstream's #2918, except that no machine is launched.",
	Needs:  []e2e.Capability{e2e.KWOKProvider},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		createPoolsUntilReady(ctx, s, pool)
		release := s.HoldWatch[*karpv1.NodePool](ctx)
		s.UpdateStatus(ctx, s.NodeClass(), fixtures.ClassUnready("SubnetsNotFound"))

		By("adding a pod")
		pod := fixtures.Pod("app", fixtures.On(pool))
		s.Await(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, pod)), reconcile.Deleted())
		release()
		s.Await(ctx, pool, reconcile.False("Ready"))
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.True("Launched"))).To(BeEmpty(), "the NodeClaims that launched")

		By("making the NodeClass ready")
		s.UpdateStatus(ctx, s.NodeClass(), fixtures.ClassReady())
		s.AwaitRunning(ctx, pod)
	},
}))

var _ = e2e.Register(onFaults(e2e.Spec{
	ID:     "stale/plans-onto-lost-node",
	Title:  "Until Karpenter hears that a Node is gone it plans pods onto it, and once it has collected the NodeClaim it launches a node for them",
	Caveat: "This is upstream's #2919. Only the delay of a watch causes it.",
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith2CPUs))
		app, lost := runApp(ctx, s, pool)
		s.Update(ctx, app, fixtures.Replicas(0))
		s.Await(ctx, lost.Pod, reconcile.Deleted())

		By("removing the Node behind Karpenter's back")
		release := s.HoldWatch[*corev1.Node](ctx)
		s.LoseInstance(ctx, lost.Claim)
		s.Delete(ctx, lost.Node)
		s.Update(ctx, lost.Node, func(node *corev1.Node) { node.Finalizers = nil })
		pod := fixtures.Pod("next", fixtures.On(pool))
		s.Create(ctx, pod)
		s.Await(ctx, pod, reconcile.Event("Nominated", lost.Node.Name))
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(1), "the NodeClaims while the Node seems to be there")

		By("letting it catch up")
		released := release()
		// Until it is collected, every 2 minutes, the NodeClaim passes for one whose Node is yet to come.
		s.Await(ctx, lost.Claim, reconcile.Deleted().Within(5*time.Minute))
		s.Await(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, released), reconcile.True("Ready"))
		s.AwaitRunning(ctx, pod)
	},
}))

var _ = e2e.Register(onFaults(e2e.Spec{
	ID:       "stale/hydration-converges",
	Title:    "A Node and a NodeClaim that lack their NodeClass's label both get it back, whichever of them Karpenter hears of first",
	Caveat:   "Upstream's #2921 says otherwise of a simulated API server.",
	Releases: ">=1.1",
	Run: func(ctx context.Context, s *e2e.Scenario) {
		_, node := runApp(ctx, s, fixtures.NodePool("pool"))
		class := node.Claim.Spec.NodeClassRef
		key := karpv1.NodeClassLabelKey(class.GroupKind())
		for _, first := range []client.Object{node.Node, node.Claim} {
			By("removing both labels, with Karpenter hearing only of the " + history.RefOf(first).Kind)
			hold := s.HoldWatch[*corev1.Node]
			if first == node.Node {
				hold = s.HoldWatch[*karpv1.NodeClaim]
			}
			release := hold(ctx)
			removed := s.Update(ctx, node.Claim, func(claim *karpv1.NodeClaim) { delete(claim.Labels, key) })
			s.Update(ctx, node.Node, func(node *corev1.Node) { delete(node.Labels, key) })
			s.Await(ctx, first, reconcile.HasLabel(key, class.Name).After(removed))
			release()
			s.Await(ctx, node.Node, reconcile.HasLabel(key, class.Name))
			s.Await(ctx, node.Claim, reconcile.HasLabel(key, class.Name))
		}
	},
}))
