package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// cloudUninitialized is on a Node until a cloud controller has taken it on.
var cloudUninitialized = corev1.Taint{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule}

var _ = e2e.Register(e2e.Spec{
	ID:       "lifecycle/waits-for-ready-node",
	Title:    "A node is not initialized while it is not Ready, or has the taint with which a cloud controller has yet to take it on, but once initialized it stays so",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.TemplateStartupTaint())
		// A request for none of a resource does not make the node wait for it.
		app := fixtures.Deployment("app", fixtures.On(pool), fixtures.GPUs(0))
		claim := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, pool, app))
		node := awaitBlockedByStartupTaint(ctx, s, claim)
		s.Expect(ctx, claim, reconcile.Message("Initialized", new(fixtures.StartupTaint()).ToString()))

		By("making the Node unready, and then removing its startup taint")
		s.Update(ctx, node, fixtures.NodeReady(false))
		s.Await(ctx, claim, reconcile.Reason("Initialized", "NodeNotReady"))
		s.Update(ctx, node, fixtures.RemoveStartupTaint())
		awaitLaterPodServed(ctx, s)
		s.Never(ctx, claim, reconcile.True("Initialized"))

		By("making it Ready, with that taint")
		s.Update(ctx, node, fixtures.AddTaint(cloudUninitialized))
		s.Await(ctx, claim, reconcile.Message("Initialized", cloudUninitialized.ToString()).After(s.Update(ctx, node, fixtures.NodeReady(true))))
		s.Never(ctx, claim, reconcile.True("Initialized"))

		By("removing the taint")
		s.Await(ctx, claim, reconcile.True("Initialized").After(s.Update(ctx, node, fixtures.RemoveTaint(cloudUninitialized))))
		s.AwaitRunning(ctx, app)

		By("making it unready again, and seeing Karpenter judge a later Node")
		relapse := s.Update(ctx, node, fixtures.NodeReady(false))
		s.Await(ctx, node, reconcile.False("Ready").WithoutGeneration().After(relapse))
		awaitBlockedByStartupTaint(ctx, s, s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, fixtures.Pod("next", fixtures.On(pool), fixtures.ApartFrom(app)))))
		s.Never(ctx, claim, reconcile.Not(reconcile.True("Initialized")).After(relapse))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "lifecycle/smaller-than-promised",
	Title:    "At its check after 10 minutes, an initialized NodeClaim says so if its Node has under 90% of the memory that its type promises, and the node stays",
	Takes:    11 * time.Minute,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.VirtualClock},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const checkInterval = 10 * time.Minute
		shrinkTo := func(percent int64) func(*corev1.Node) {
			return func(node *corev1.Node) {
				node.Status.Capacity[corev1.ResourceMemory] = *resource.NewQuantity(node.Status.Capacity.Memory().Value()*percent/100, resource.BinarySI)
			}
		}
		// A node is not judged while it starts. This one and the next are older than the rest, so they are checked first.
		held := fixtures.NodePool("held", fixtures.TemplateStartupTaint())
		starting := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, held, fixtures.Pod("waiting", fixtures.On(held), fixtures.Memory("100Mi"))))
		s.UpdateStatus(ctx, awaitBlockedByStartupTaint(ctx, s, starting), shrinkTo(89))

		// Nor is a node judged while it drains.
		_, leaving := runOneAppOn(ctx, s, fixtures.NodePool("leaving"), fixtures.Memory("100Mi"), fixtures.DoNotDisrupt())
		s.Delete(ctx, leaving.Claim)
		s.UpdateStatus(ctx, leaving.Node, shrinkTo(89))

		pool := fixtures.NodePool("pool")
		app := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.OnePerNode(), fixtures.Memory("100Mi"))
		s.Create(ctx, pool, app)
		nodes := s.AwaitAllRunning(ctx, app)
		for i, percent := range []int64{89, 91} {
			s.UpdateStatus(ctx, nodes[i].Node, shrinkTo(percent))
		}
		found := s.Await(ctx, nodes[0].Claim, reconcile.False("ConsistentStateFound").Within(checkInterval+time.Minute), reconcile.Warning("FailedConsistencyCheck", "memory"))
		expectInWindow(found, nodes[0].Claim.CreationTimestamp.Add(checkInterval), time.Minute)
		for _, sound := range []*karpv1.NodeClaim{nodes[1].Claim, starting, leaving.Claim} {
			s.Await(ctx, sound, reconcile.True("ConsistentStateFound").WithoutGeneration())
			s.Never(ctx, sound, reconcile.False("ConsistentStateFound"))
		}
		s.ExpectUntouched(ctx, nodes...)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "lifecycle/lost-instance",
	Title:       "A node whose instance is gone stays while its Node is Ready, and once it is not, is removed without a drain",
	Takes:       25 * time.Second,
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.KarpenterControl},
	Differences: []e2e.Difference{{Releases: "<=1.5", Behaviour: "Karpenter tries to drain the node once, before it asks whether the instance exists."}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// These pods would block a drain.
		_, nodes := runOneAppOnEach(ctx, s, []*karpv1.NodePool{fixtures.NodePool("first"), fixtures.NodePool("second")}, fixtures.DoNotDisrupt())
		for _, node := range nodes {
			s.LoseInstance(ctx, node.Claim)
		}
		for i, node := range nodes {
			By("making " + node.Node.Name + " unready, and restarting Karpenter, which collects as it starts")
			fault := s.Update(ctx, node.Node, fixtures.NodeReady(false))
			s.Await(ctx, node.Node, reconcile.False("Ready").WithoutGeneration().After(fault))
			s.RestartKarpenter(ctx)
			s.Await(ctx, node.Claim, reconcile.Deleting().After(fault).Within(3*time.Minute))
			awaitGoneAfter(ctx, s, node, fault)
			if drain := reconcile.Event("FailedDraining"); s.On("<=1.5") {
				s.Await(ctx, node.Node, drain)
			} else {
				s.Never(ctx, node.Node, drain)
			}
			s.ExpectUntouched(ctx, nodes[i+1:]...)
		}
	},
})
