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

var _ = e2e.Register(e2e.Spec{
	ID:       "lifecycle/waits-for-ready-node",
	Title:    "A node is not initialized while it is not Ready, or has the taint with which a cloud controller has yet to take it on",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.TemplateStartupTaint())
		claim := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, pool, fixtures.Deployment("app", fixtures.On(pool))))
		node := awaitBlockedByStartupTaint(ctx, s, claim)

		By("making the Node unready, and then removing its startup taint")
		s.Update(ctx, node, fixtures.NodeReady(false))
		s.Await(ctx, claim, reconcile.Reason("Initialized", "NodeNotReady"))
		s.Update(ctx, node, fixtures.RemoveStartupTaint())
		awaitLaterPodServed(ctx, s)
		s.Never(ctx, claim, reconcile.True("Initialized"))

		By("making it Ready, with that taint")
		uninitialized := corev1.Taint{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule}
		s.Update(ctx, node, fixtures.AddTaint(uninitialized))
		s.Await(ctx, claim, reconcile.Message("Initialized", uninitialized.Key).After(s.Update(ctx, node, fixtures.NodeReady(true))))
		s.Never(ctx, claim, reconcile.True("Initialized"))

		By("removing the taint")
		s.Await(ctx, claim, reconcile.True("Initialized").After(s.Update(ctx, node, fixtures.RemoveTaint(uninitialized))))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "lifecycle/smaller-than-promised",
	Title:    "Within 10 minutes, a NodeClaim says so if its Node has under 90% of the memory that its type promises, and the node stays",
	Takes:    11 * time.Minute,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.VirtualClock},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.OnePerNode(), fixtures.Memory("100Mi"))
		s.Create(ctx, pool, app)
		nodes := s.AwaitAllRunning(ctx, app)
		for i, percent := range []int64{89, 91} {
			s.UpdateStatus(ctx, nodes[i].Node, func(node *corev1.Node) {
				node.Status.Capacity[corev1.ResourceMemory] = *resource.NewQuantity(node.Status.Capacity.Memory().Value()*percent/100, resource.BinarySI)
			})
		}
		s.Await(ctx, nodes[0].Claim, reconcile.False("ConsistentStateFound").Within(11*time.Minute), reconcile.Warning("FailedConsistencyCheck", "memory"))
		s.Await(ctx, nodes[1].Claim, reconcile.True("ConsistentStateFound"))
		s.Never(ctx, nodes[1].Claim, reconcile.False("ConsistentStateFound"))
		s.ExpectUntouched(ctx, nodes...)
	},
})
