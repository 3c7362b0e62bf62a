package suites

import (
	"context"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/aws"
)

const acceleratorCaveat = "The devices are simulated, and the image never boots, so its drivers and the device plugin are not tested."

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/gpu-labels",
	Title:    "A GPU node gets the NVIDIA image and labels that describe its GPU, and is initialized only once the GPU is allocatable",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.SimulatedWorld},
	Caveat:   acceleratorCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		s.AWS().Steer(ctx, aws.WithholdDevicePlugin())
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(ec2Small, ec2GPU))
		pod := fixtures.Pod("pod", fixtures.On(pool), fixtures.GPUs(1))

		By("launching a node that registers without its GPU")
		start := s.Create(ctx, pool, pod)
		claim, node := s.AwaitNew[*karpv1.NodeClaim](ctx, start), s.AwaitNew[*corev1.Node](ctx, start)
		s.Await(ctx, claim, reconcile.Unknown("Initialized"), reconcile.Reason("Initialized", "ResourceNotRegistered"))
		s.Never(ctx, claim, reconcile.True("Initialized"))

		By("advertising the GPU")
		release := s.UpdateStatus(ctx, node, fixtures.AdvertiseGPUs(1))
		s.Await(ctx, claim, reconcile.True("Initialized").After(release))
		expectAccelerated(ctx, s, s.AwaitRunning(ctx, pod), "nvidia",
			reconcile.HasLabel(corev1.LabelInstanceTypeStable, ec2GPU),
			reconcile.HasLabel(awsv1.LabelInstanceGPUName, "t4"),
			reconcile.HasLabel(awsv1.LabelInstanceGPUManufacturer, "nvidia"),
			reconcile.HasLabel(awsv1.LabelInstanceGPUCount, "1"),
			reconcile.HasLabel(awsv1.LabelInstanceGPUMemory, "16384"))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "aws/neuron-labels",
	Title:       "Neuron nodes get the Neuron image and are labelled trainium or inferentia2, so a pod that selects inferentia gets neither",
	Takes:       15 * time.Second,
	Differences: []e2e.Difference{{Releases: "1.0", Behaviour: "All are labelled inferentia, so it is a pod that selects inferentia2 that gets none."}},
	Needs:       []e2e.Capability{e2e.SimulatedAWS},
	Caveat:      acceleratorCaveat,
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(ec2Trainium, ec2Inferentia))
		createPoolsUntilReady(ctx, s, pool)
		neuronPod := func(name, label, value string) *corev1.Pod {
			pod := fixtures.Pod(name, fixtures.On(pool), fixtures.Selecting(label, value))
			pod.Spec.Containers[0].Resources.Limits[awsv1.ResourceAWSNeuron] = resource.MustParse("1")
			return pod
		}
		expectNeuron := func(pod *corev1.Pod, instanceType, accelerator string) {
			GinkgoHelper()
			expectAccelerated(ctx, s, s.AwaitRunning(ctx, pod), "neuron",
				reconcile.HasLabel(corev1.LabelInstanceTypeStable, instanceType),
				reconcile.HasLabel(awsv1.LabelInstanceAcceleratorName, accelerator),
				reconcile.HasLabel(awsv1.LabelInstanceAcceleratorManufacturer, "aws"),
				reconcile.HasLabel(awsv1.LabelInstanceAcceleratorCount, "1"))
		}

		unknown, inf2, trn1 := "inferentia", "inferentia2", "trainium"
		if s.On("1.0") {
			unknown, inf2, trn1 = "inferentia2", "inferentia", "inferentia"
		}

		By("seeing Karpenter find no type for a pod that selects " + unknown)
		outdated := neuronPod("outdated", awsv1.LabelInstanceAcceleratorName, unknown)
		s.Create(ctx, outdated)
		s.Await(ctx, outdated, reconcile.Event("FailedScheduling", "no instance type", awsv1.LabelInstanceAcceleratorName+" In ["+unknown+"]"))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(BeEmpty(), "all NodeClaims")

		By("running a pod that selects " + inf2 + ", and one that selects trn1")
		inference := neuronPod("inference", awsv1.LabelInstanceAcceleratorName, inf2)
		inference.Spec.NodeSelector[awsv1.LabelInstanceCategory] = "inf"
		training := neuronPod("training", corev1.LabelInstanceTypeStable, ec2Trainium)
		s.Create(ctx, inference, training)
		expectNeuron(inference, ec2Inferentia, inf2)
		expectNeuron(training, ec2Trainium, trn1)
		s.Never(ctx, outdated, reconcile.Scheduled())
	},
})

// expectAccelerated asserts that a machine runs this variant of Amazon's image, and that its NodeClaim and Node have these labels.
func expectAccelerated(ctx context.Context, s *e2e.Scenario, placement e2e.Placement, variant string, labels ...reconcile.Condition) {
	GinkgoHelper()
	s.Expect(ctx, placement.Claim, labels...)
	s.Expect(ctx, placement.Node, labels...)
	Expect(s.AWS().InstanceOf(ctx, placement.Claim).Image).To(
		And(HaveField("Name", ContainSubstring(variant)), HaveField("ID", placement.Claim.Status.ImageID)), "the instance's image")
}
