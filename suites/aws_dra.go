package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

const ec2DRACaveat = "No driver runs. The spec publishes the node's ResourceSlice, so it does not show that a real driver's devices are as Karpenter expects."

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/dra-nvidia-gpu",
	Title:    "With DRANVIDIAGPU on, and only then, a ResourceClaim for an NVIDIA GPU gets a node of a type whose GPUs match its selector",
	Takes:    25 * time.Second,
	Releases: ">=1.15",
	Settings: []e2e.Setting{{Name: "IGNORE_DRA_REQUESTS", Value: "false"}, awsGateOn("DRAEFA")},
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	Caveat:   ec2DRACaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// The cheaper GPU type has the architecture Turing.
		const ampere = "g5.12xlarge"
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(ec2Small, ec2GPU, ampere))
		running := ec2RunWithDevice(ctx, s, pool, ec2Device{
			gate: "DRANVIDIAGPU", driver: "gpu.nvidia.com", attribute: "architecture", value: "Ampere",
		})
		Expect(fleetTypes(fleetOf(ctx, s, running.Claim))).To(ConsistOf(ampere), "the fleet's types")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/dra-efa",
	Title:    "With DRAEFA on, and only then, a ResourceClaim for an EFA gets a node that is launched with an EFA interface, which other nodes of its type lack",
	Takes:    30 * time.Second,
	Releases: ">=1.15",
	Settings: []e2e.Setting{{Name: "IGNORE_DRA_REQUESTS", Value: "false"}, awsGateOn("DRANVIDIAGPU")},
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	Caveat:   ec2DRACaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(ec2Small, ec2GPU))
		running := ec2RunWithDevice(ctx, s, pool, ec2Device{
			gate: "DRAEFA", driver: "dra.net", attribute: "pciDevice", value: "Elastic Fabric Adapter (EFA)",
		})
		Expect(s.AWS().InstanceOf(ctx, running.Claim)).To(And(HaveField("Type", ec2GPU), HaveField("Template.EFAs", 1)), "the instance")

		By("launching the same type for a pod with no ResourceClaim")
		_, plain := runOneAppOn(ctx, s, fixtures.NodePool("plain", fixtures.InstanceTypes(ec2GPU)))
		Expect(s.AWS().InstanceOf(ctx, plain.Claim).Template.EFAs).To(BeZero(), "the instance's EFA interfaces")
	},
})

// ec2Device is a DRA driver's device with one attribute. The provider knows which types have it only behind the gate.
type ec2Device struct{ gate, driver, attribute, value string }

// ec2RunWithDevice sees a pod that claims the device get no node until the gate is on, and then run once its node has published one.
func ec2RunWithDevice(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, device ec2Device) e2e.Placement {
	GinkgoHelper()
	selecting := func(expression string) []resourcev1.DeviceSelector {
		return []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: expression}}}
	}
	class := &resourcev1.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: device.driver},
		Spec:       resourcev1.DeviceClassSpec{Selectors: selecting(fmt.Sprintf("device.driver == %q", device.driver))},
	}
	request := &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "device"},
		Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{
			Name: "device", Exactly: &resourcev1.ExactDeviceRequest{
				DeviceClassName: class.Name, Selectors: selecting(fmt.Sprintf("device.attributes[%q].%s == %q", device.driver, device.attribute, device.value)),
			},
		}}}},
	}
	pod := fixtures.Pod("pod", fixtures.On(pool))
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "device", ResourceClaimName: &request.Name}}
	pod.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "device"}}
	s.Create(ctx, class, request)
	createPoolsUntilReady(ctx, s, pool)

	By("seeing Karpenter find no type with the device while only the other driver's gate is on")
	s.Create(ctx, pod)
	s.Await(ctx, pod, reconcile.Event("FailedScheduling", "no instance type can satisfy the allocation"))
	Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(BeEmpty(), "all NodeClaims")

	By("turning the gate on, and seeing the new node wait for the driver")
	start := s.RestartKarpenter(ctx, awsGateOn(device.gate))
	claim, node := s.AwaitNew[*karpv1.NodeClaim](ctx, start), s.AwaitNew[*corev1.Node](ctx, start)
	s.Await(ctx, claim, reconcile.Annotated(karpv1.DRADriversAnnotationKey, device.driver), reconcile.Reason("Initialized", "DRADriverPoolsNotPublished"))
	s.Never(ctx, claim, reconcile.True("Initialized"))

	By("publishing the device")
	release := s.Create(ctx, &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name},
		Spec: resourcev1.ResourceSliceSpec{
			Driver: device.driver, NodeName: &node.Name, Pool: resourcev1.ResourcePool{Name: node.Name, Generation: 1, ResourceSliceCount: 1},
			Devices: []resourcev1.Device{{Name: "device-0", Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
				resourcev1.QualifiedName(device.attribute): {StringValue: &device.value},
			}}},
		},
	})
	s.Await(ctx, claim, reconcile.True("Initialized").After(release))
	running := s.AwaitRunning(ctx, pod)
	Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "all NodeClaims")
	return running
}
