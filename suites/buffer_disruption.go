package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	autoscaling "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "buffer/refills",
	Title:    "A CapacityBuffer's room is restored after pods take it, and after drift or expiry removes its nodes",
	Takes:    120 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Releases: ">=1.14",
	Gates:    []e2e.Gate{e2e.CapacityBuffer},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const lifetime = 45 * time.Second
		satisfied := reconcile.True("Provisioning")
		// A node holds three pods of 1 CPU.
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith4CPUs))
		mortalPool := fixtures.NodePool("mortal", fixtures.ExpireAfter(lifetime))
		buffer, _ := createBuffer(ctx, s, pool, 6, fixtures.CPU("1"))
		mortalBuffer, _ := createBuffer(ctx, s, mortalPool, 1)
		s.Await(ctx, buffer, satisfied)
		spare := awaitClaimsWithNodes(ctx, s, pool, 2)

		By("taking half of the room with real pods")
		app := fixtures.Replicated("app", 3, fixtures.On(pool), fixtures.CPU("1"))
		taken := s.Create(ctx, app)
		for _, running := range s.AwaitAllRunning(ctx, app) {
			Expect(running.Node.Name).To(BeElementOf(spare[0].Node.Name, spare[1].Node.Name), "the node of %s", running.Pod.Name)
		}
		// One more node is enough only if the rest of the buffer shares the first two with the pods.
		s.Await(ctx, buffer, satisfied.After(taken))
		machines := awaitClaimsWithNodes(ctx, s, pool, 3)

		By("drifting the nodes")
		edit := s.Update(ctx, pool, fixtures.TemplateLabel("revision", "2"))
		for _, old := range machines {
			s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleting().After(edit))
		}
		s.AwaitEver[*karpv1.NodeClaim](ctx, 3, reconcile.HasLabel("revision", "2"), reconcile.True("Ready"))
		s.Await(ctx, buffer, satisfied)

		By("seeing the other buffer's node expire, and be replaced")
		mortal := s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.InPool(mortalPool))[0]
		expiry := s.First(ctx, mortal, reconcile.Deleting())
		s.Expect(ctx, mortal, reconcile.DeletedAtAge(lifetime, lifetime))
		s.AwaitEver[*karpv1.NodeClaim](ctx, 2, reconcile.InPool(mortalPool), reconcile.True("Ready"))
		s.Await(ctx, mortalBuffer, satisfied.After(expiry))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "buffer/holds-empty-nodes",
	Title:    "Nodes that hold only a CapacityBuffer do not count as empty, until the buffer shrinks or is deleted",
	Takes:    75 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.NoOtherPools},
	Releases: ">=1.14",
	Gates:    []e2e.Gate{e2e.CapacityBuffer},
	Differences: []e2e.Difference{{
		Releases: "1.14", Behaviour: "The nodes of the last buffer to be deleted stay until something else, such as a pending pod, makes Karpenter schedule",
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		By("creating a buffer and deleting it as soon as Karpenter has seen it")
		fleeting, _ := createBuffer(ctx, s, fixtures.NodePool("fleeting", fixtures.ConsolidateWhenEmpty(), fixtures.ConsolidateAfter(0)), 1)
		s.Await(ctx, fleeting, bufferSized(1)...)
		s.Delete(ctx, fleeting)

		By("filling two nodes with a buffer, and allowing consolidation")
		pool := fixtures.NodePool("pool", fixtures.ConsolidateWhenEmpty())
		buffer, _ := createBuffer(ctx, s, pool, 2, fixtures.OnePerNode())
		s.Await(ctx, buffer, reconcile.True("Provisioning"))
		blocked := awaitClaimsWithNodes(ctx, s, pool, 2)
		edit := s.Update(ctx, pool, fixtures.ConsolidateAfter(0))

		By("seeing Karpenter consider the nodes, and decline")
		for _, machine := range blocked {
			s.Await(ctx, machine.Claim, reconcile.True("Consolidatable").After(edit))
		}
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, blocked...)
		for _, machine := range blocked {
			s.Await(ctx, machine.Claim, reconcile.Event("Unconsolidatable", "has buffer pods"))
		}

		By("lowering the buffer's replicas")
		s.Update(ctx, buffer, func(buffer *autoscaling.CapacityBuffer) { buffer.Spec.Replicas = new(int32(1)) })
		asEmpty := reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty)
		s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.InPool(pool), asEmpty, reconcile.Deleted())
		last := awaitClaimsWithNodes(ctx, s, pool, 1)[0]
		s.ExpectUntouched(ctx, last)

		By("deleting the buffer")
		var release history.Mark
		if s.On(">=1.15") {
			release = s.Delete(ctx, buffer)
		} else {
			// Once the removed node has stopped doing so, only the buffer sets off rounds of scheduling, every 30 s. Just after one, no other is under way.
			s.AwaitDisruptionPasses(ctx)
			rounds := e2e.Metric{Name: "karpenter_scheduler_scheduling_duration_seconds_count"}.With("controller", "provisioner")
			before, _ := s.ReadMetric(ctx, rounds)
			s.AwaitMetricAtLeast(ctx, rounds, before+1)
			s.Delete(ctx, buffer)
			s.AwaitDisruptionPasses(ctx)
			s.ExpectUntouched(ctx, last)
			release = s.Create(ctx, fixtures.Pod("pending", fixtures.On(fixtures.NodePool("absent"))))
		}
		s.Await(ctx, last.Claim, asEmpty, reconcile.Deleting().After(release))

		By("seeing that neither buffer leaves a node")
		s.AwaitCount[*corev1.Node](ctx, 0)
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool))).To(HaveLen(2), "all of the NodePool's NodeClaims")
	},
})
