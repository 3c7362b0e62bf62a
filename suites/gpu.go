package suites

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/gpu"
	"github.com/plumbline/plumbline/kwok/realnode"
)

const gpuCaveat = "GPUs are simulated. Their counting, scheduling and allocation are real; CUDA, drivers, MIG and DCGM are not tested."

var _ = e2e.Register(e2e.Spec{
	ID:       "gpu/selects-gpu-type",
	Title:    "In a NodePool of CPU and GPU types, a pod that asks for a GPU is offered only GPU types, and another gets the cheaper CPU type",
	Smoke:    true,
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Caveat:   gpuCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		gpuTypes := []string{gpu.TypeWith1, gpu.TypeWith2, gpu.TypeWith4}
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(append(gpuTypes, fixtures.TypeWith2CPUs, fixtures.TypeWith4CPUs)...))

		By("running a pod that needs no GPU")
		web := fixtures.Deployment("web", fixtures.On(pool))
		s.Create(ctx, pool, web)
		s.Expect(ctx, s.AwaitRunning(ctx, web).Node,
			reconcile.HasLabel(corev1.LabelInstanceTypeStable, fixtures.TypeWith2CPUs), reconcile.Advertises(gpu.Resource, 0))

		By("running a pod that needs one")
		running := createAndAwait(ctx, s, fixtures.Deployment("training", fixtures.On(pool), fixtures.GPUs(1)))
		s.Expect(ctx, running.Claim, reconcile.Requests(gpu.Resource, "1"), reconcile.PinnedTo(corev1.LabelInstanceTypeStable, gpuTypes...))
		s.Expect(ctx, running.Node, reconcile.HasLabel(corev1.LabelInstanceTypeStable, gpu.TypeWith1), reconcile.Advertises(gpu.Resource, 1))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "gpu/advertised-capacity",
	Title:       "A node's GPUs count against the NodePool's limit, and a pod beyond them waits for one to be freed",
	Smoke:       true,
	Takes:       10 * time.Second,
	Needs:       []e2e.Capability{e2e.SimulatedWorld},
	Caveat:      gpuCaveat,
	Differences: []e2e.Difference{{Releases: "1.0", Behaviour: "The pod's event blames the instance types, and does not mention the limit."}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(gpu.TypeWith2), fixtures.Limit(gpu.Resource, "2"))
		pod := func(name string) *corev1.Pod { return fixtures.Pod(name, fixtures.On(pool), fixtures.GPUs(1)) }
		first, second, third := pod("first"), pod("second"), pod("third")

		By("filling a node with two GPUs")
		// The NodeClaim requests one GPU, so the limit binds only if the node counts with all that it has.
		s.Create(ctx, pool, first)
		node := s.AwaitRunning(ctx, first).Node
		s.Expect(ctx, node, reconcile.Advertises(gpu.Resource, 2))
		s.Create(ctx, second)
		Expect(s.AwaitRunning(ctx, second).Node.Name).To(Equal(node.Name), "the second pod's node")

		By("seeing the scheduler and Karpenter both decline a third pod")
		s.Create(ctx, third)
		s.Await(ctx, third, shortOfGPUs()...)
		if s.On("1.0") {
			s.Await(ctx, third, reconcile.Event("FailedScheduling", "no instance type satisfied resources", gpu.TypeWith2))
		} else {
			s.Await(ctx, third, reconcile.Event("FailedScheduling", "exceed limits"))
		}
		s.Never(ctx, third, reconcile.Scheduled())

		By("freeing a GPU")
		release := s.Delete(ctx, first)
		s.Await(ctx, third, reconcile.Scheduled().After(release))
		Expect(s.AwaitRunning(ctx, third).Node.Name).To(Equal(node.Name), "the third pod's node")
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "all NodeClaims")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "gpu/device-plugin-allocates",
	Title:    "A real kubelet gives each container a GPU of its own, and a pod beyond them waits for one to be freed",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.RealKubelet},
	Caveat:   gpuCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		plugged := s.Create(ctx, fixtures.DevicePlugin(2))
		s.Await(ctx, s.RealNode(ctx), reconcile.Advertises(gpu.Resource, 2).After(plugged))
		first, second, third := realGPUPod("first"), realGPUPod("second"), realGPUPod("third")

		By("running two containers")
		s.Create(ctx, first, second)
		s.Await(ctx, first, reconcile.True("Ready"))
		s.Await(ctx, second, reconcile.True("Ready"))

		By("seeing the scheduler decline a third")
		s.Create(ctx, third)
		s.Await(ctx, third, shortOfGPUs()...)
		s.Never(ctx, third, reconcile.Scheduled())

		By("freeing a GPU")
		release := s.Delete(ctx, first)
		s.Await(ctx, third, reconcile.Scheduled().After(release), reconcile.True("Ready").After(release))
		s.Expect(ctx, second, reconcile.True("Ready"))

		By("reading which device each container had")
		devices := []string{fixtures.Device(0), fixtures.Device(1)}
		freed := deviceOf(ctx, s, first, devices...)
		s.Delete(ctx, second)
		s.Delete(ctx, third)
		deviceOf(ctx, s, second, slices.DeleteFunc(devices, func(id string) bool { return id == freed })...)
		deviceOf(ctx, s, third, freed)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "gpu/device-plugin-unhealthy",
	Title:    "An unhealthy GPU stays in a real node's capacity, and leaves its allocatable until it recovers",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.RealKubelet},
	Caveat:   gpuCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		node, plugin := s.RealNode(ctx), fixtures.DevicePlugin(2)
		s.Await(ctx, node, reconcile.Advertises(gpu.Resource, 2).After(s.Create(ctx, plugin)))

		By("breaking one of the two")
		breakage := s.Update(ctx, plugin, fixtures.UnhealthyDevices(fixtures.Device(0)))
		s.Await(ctx, node, reconcile.Allocatable(gpu.Resource, 1, 2).After(breakage))

		By("seeing one pod run, and the scheduler decline another")
		lucky, waiting := realGPUPod("lucky"), realGPUPod("waiting")
		s.Create(ctx, lucky)
		s.Await(ctx, lucky, reconcile.True("Ready"))
		s.Create(ctx, waiting)
		s.Await(ctx, waiting, shortOfGPUs()...)
		s.Never(ctx, waiting, reconcile.Scheduled())

		By("fixing the device")
		recovery := s.Update(ctx, plugin, fixtures.UnhealthyDevices())
		s.Await(ctx, node, reconcile.Advertises(gpu.Resource, 2).After(recovery))
		s.Await(ctx, waiting, reconcile.True("Ready").After(recovery))

		By("reading which device each container had")
		s.Delete(ctx, lucky)
		s.Delete(ctx, waiting)
		deviceOf(ctx, s, lucky, fixtures.Device(1))
		deviceOf(ctx, s, waiting, fixtures.Device(0))
	},
})

// shortOfGPUs is kube-scheduler's word, which has a generation only in recent releases of Kubernetes.
func shortOfGPUs() []reconcile.Condition {
	return []reconcile.Condition{
		reconcile.False("PodScheduled").WithoutGeneration(), reconcile.Message("PodScheduled", "Insufficient nvidia.com/gpu").WithoutGeneration(),
	}
}

func realGPUPod(name string) *corev1.Pod {
	return fixtures.Pod(name, fixtures.OnRealNode(), fixtures.GPUs(1))
}

// deviceOf waits for a container to end, and returns the device that it saw, which must be one of these.
func deviceOf(ctx context.Context, s *e2e.Scenario, pod *corev1.Pod, allowed ...string) (device string) {
	GinkgoHelper()
	s.Await(ctx, pod, reconcile.Reported(fmt.Sprintf("to have had one of the devices %q", allowed), func(report realnode.Report) error {
		device = report.Devices
		if !slices.Contains(allowed, device) {
			return fmt.Errorf("it had %q", device)
		}
		return nil
	}))
	return device
}
