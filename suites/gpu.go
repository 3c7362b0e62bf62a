package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/gpu"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "gpu/selects-gpu-type",
	Title: "In a pool of CPU and GPU types, only a pod that asks for a GPU gets a GPU node",
	Smoke: true,
	Takes: 10 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		gpuTypes := []string{gpu.TypeWith1, gpu.TypeWith2, gpu.TypeWith4}
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(append(gpuTypes, fixtures.TypeWith2CPUs, fixtures.TypeWith4CPUs)...))

		By("running a pod that needs no GPU")
		web := fixtures.Deployment("web", fixtures.On(pool))
		s.Create(ctx, pool, web)
		s.Expect(ctx, s.AwaitRunning(ctx, web).Node,
			reconcile.HasLabel(corev1.LabelInstanceTypeStable, fixtures.TypeWith2CPUs), reconcile.Advertises(gpu.Resource, 0))

		By("running a pod that needs one")
		training := fixtures.Deployment("training", fixtures.On(pool), fixtures.GPUs(1))
		s.Create(ctx, training)
		running := s.AwaitRunning(ctx, training)
		s.Expect(ctx, running.Claim, reconcile.Requests(gpu.Resource, "1"), reconcile.PinnedTo(corev1.LabelInstanceTypeStable, gpuTypes...))
		s.Expect(ctx, running.Node, reconcile.HasLabel(corev1.LabelInstanceTypeStable, gpu.TypeWith1), reconcile.Advertises(gpu.Resource, 1))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "gpu/advertised-capacity",
	Title: "A node's GPUs count against the pool's limit, and a pod beyond them waits for one to be freed",
	Smoke: true,
	Takes: 20 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(gpu.TypeWith2), fixtures.Limit(gpu.Resource, "2"))
		pod := func(name string) *corev1.Pod { return fixtures.Pod(name, fixtures.On(pool), fixtures.GPUs(1)) }
		first, second, third := pod("first"), pod("second"), pod("third")

		By("filling a node with two GPUs")
		// The claim requests one GPU, so the limit binds only if the node counts with all that it has.
		s.Create(ctx, pool, first)
		node := s.AwaitRunning(ctx, first).Node
		s.Expect(ctx, node, reconcile.Advertises(gpu.Resource, 2))
		s.Create(ctx, second)
		Expect(s.AwaitRunning(ctx, second).Node.Name).To(Equal(node.Name), "the second pod's node")

		By("seeing the scheduler and Karpenter both decline a third pod")
		s.Create(ctx, third)
		s.Await(ctx, third, reconcile.False("PodScheduled"), reconcile.Message("PodScheduled", "Insufficient nvidia.com/gpu"))
		s.Await(ctx, third, reconcile.Event("FailedScheduling", "exceed limits"))
		s.Never(ctx, third, reconcile.Scheduled())

		By("freeing a GPU")
		release := s.Delete(ctx, first)
		s.Await(ctx, third, reconcile.Scheduled().After(release))
		Expect(s.AwaitRunning(ctx, third).Node.Name).To(Equal(node.Name), "the third pod's node")
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "all claims")
	},
})
