package suites

import (
	"context"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/gpu"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/well-known-labels",
	Title:    "A pod that selects a zone, architecture, system, instance type, capacity type or provider's label gets a node with that value",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		selectors := []struct{ name, label, value string }{
			{"zone", corev1.LabelTopologyZone, fixtures.ZoneC},
			{"arch", corev1.LabelArchStable, karpv1.ArchitectureArm64},
			{"os", corev1.LabelOSStable, string(corev1.Windows)},
			{"instance-type", corev1.LabelInstanceTypeStable, fixtures.TypeWith8CPUs},
			{"capacity-type", karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand},
			{"family", kwokv1.InstanceFamilyLabelKey, "m"},
		}

		By("giving each pod an open NodePool, so that none runs on another's node")
		pods := make([]*corev1.Pod, len(selectors))
		for i, selector := range selectors {
			pool := fixtures.NodePool(selector.name, anyPlatform, fixtures.CapacityTypes(karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand))
			pods[i] = fixtures.Pod(selector.name, fixtures.On(pool), fixtures.Selecting(selector.label, selector.value))
			s.Create(ctx, pool, pods[i])
		}

		By("seeing each NodeClaim allow only the selected value")
		for i, selector := range selectors {
			running := s.AwaitRunning(ctx, pods[i])
			s.Expect(ctx, running.Claim, reconcile.PinnedTo(selector.label, selector.value))
			s.Expect(ctx, running.Node, reconcile.HasLabel(selector.label, selector.value))
		}

		By("naming the zone by its deprecated label")
		_, running := runOneAppOn(ctx, s, fixtures.NodePool("deprecated"), fixtures.Preferring(labelTerm(corev1.LabelFailureDomainBetaZone, fixtures.ZoneC)))
		s.Expect(ctx, running.Claim, reconcile.PinnedTo(corev1.LabelTopologyZone, fixtures.ZoneC))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/taints-isolate-pools",
	Title:    "A tainted NodePool serves only pods that tolerate the taint, and a selector of the same name matches only if the NodePool also sets that label",
	Takes:    35 * time.Second,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		taint := corev1.Taint{Key: "workload-type", Value: "cpu", Effect: corev1.TaintEffectNoSchedule}
		dedicated := fixtures.NodePool("dedicated", fixtures.TemplateTaint(taint))
		createPoolsUntilReady(ctx, s, dedicated)

		By("seeing Karpenter decline a pod without the toleration, and one that selects the taint as a label")
		stranger := fixtures.Pod("stranger")
		member := fixtures.Pod("member", fixtures.Tolerating(taint), fixtures.Selecting(taint.Key, taint.Value))
		s.Create(ctx, stranger, member)
		s.Await(ctx, stranger, reconcile.Event("FailedScheduling", "did not tolerate", taint.Key))
		s.Await(ctx, member, reconcile.Event("FailedScheduling", "does not have known values", taint.Key))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(BeEmpty(), "all NodeClaims")

		By("adding the label to the NodePool")
		labelled := s.Update(ctx, dedicated, fixtures.TemplateLabel(taint.Key, taint.Value))
		s.Expect(ctx, s.AwaitRunning(ctx, member).Claim, reconcile.InPool(dedicated).After(labelled))
		s.Never(ctx, stranger, reconcile.Scheduled())

		By("adding a NodePool without the taint")
		general := fixtures.NodePool("general")
		s.Create(ctx, general)
		s.Expect(ctx, s.AwaitRunning(ctx, stranger).Claim, reconcile.InPool(general))
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(dedicated))).To(HaveLen(1), "NodeClaims of the tainted NodePool")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "scheduling/numeric-operators",
	Title:       "A NodePool's Gt and Lt requirements exclude their bounds, and Gte and Lte include them",
	Takes:       10 * time.Second,
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	Differences: []e2e.Difference{{Releases: "<=1.8", Behaviour: "The API server refuses a NodePool with Gte or Lte."}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		cpus := func(operator corev1.NodeSelectorOperator, bound string) karpv1.NodeSelectorRequirementWithMinValues {
			return karpv1.NodeSelectorRequirementWithMinValues{Key: kwokv1.InstanceCPULabelKey, Operator: operator, Values: []string{bound}}
		}
		expectOnly := func(pool *karpv1.NodePool, size int, gpuType string) {
			GinkgoHelper()
			_, running := runOneAppOn(ctx, s, pool)
			s.Expect(ctx, running.Claim, reconcile.PinnedTo(corev1.LabelInstanceTypeStable, append(stockTypesWithCPUs(size), gpuType)...))
			s.Expect(ctx, running.Node, reconcile.HasLabel(kwokv1.InstanceCPULabelKey, strconv.Itoa(size)))
		}

		By("asking for more than 4 CPUs and fewer than 16")
		exclusive := fixtures.NodePool("exclusive", fixtures.Requirements(cpus(corev1.NodeSelectorOpGt, "4"), cpus(corev1.NodeSelectorOpLt, "16")))
		expectOnly(exclusive, 8, gpu.TypeWith2)

		By("asking for at least 4 CPUs and at most 4")
		inclusive := fixtures.NodePool("inclusive", fixtures.Requirements(cpus(karpv1.NodeSelectorOpGte, "4"), cpus(karpv1.NodeSelectorOpLte, "4")))
		if s.On(">=1.9") {
			expectOnly(inclusive, 4, gpu.TypeWith1)
		} else {
			expectInvalid(s.TryCreate(ctx, inclusive), "a NodePool with Gte and Lte", `Unsupported value: "Gte"`, `Unsupported value: "Lte"`)
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/dra-pods-ignored",
	Title:    "By default, a pod that requests devices through Dynamic Resource Allocation gets no node",
	Takes:    5 * time.Second,
	Releases: ">=1.8",
	KnownIssues: []e2e.KnownIssue{{
		Number: 3124, Releases: "1.8 - 1.13", Summary: "A pod does get a node if none of its containers names the ResourceClaim",
		Symptom: "^expected NodeClaims for the pod whose containers name no device",
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		if !s.Serves(resourcev1.SchemeGroupVersion.WithKind("ResourceClaim")) {
			Skip("needs the API resource.k8s.io/v1, of Kubernetes 1.34 and later")
		}
		pool, otherPool := fixtures.NodePool("pool"), fixtures.NodePool("other")
		createPoolsUntilReady(ctx, s, pool, otherPool)
		device := &resourcev1.ResourceClaim{
			ObjectMeta: metav1.ObjectMeta{Name: "device"},
			Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{
				{Name: "device", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "devices.example.com"}},
			}}},
		}

		By("seeing Karpenter decline a pod with a ResourceClaim")
		claiming, holding := fixtures.Pod("claiming", fixtures.On(pool)), fixtures.Pod("holding", fixtures.On(otherPool))
		claiming.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "device", ResourceClaimName: &device.Name}}
		claiming.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "device"}}
		holding.Spec.ResourceClaims = claiming.Spec.ResourceClaims
		s.Create(ctx, device, claiming, holding)
		declined := reconcile.Event("FailedScheduling", "Dynamic Resource Allocation requirements")
		s.Await(ctx, claiming, declined)
		s.First(ctx, holding, reconcile.False("PodScheduled").WithoutGeneration())
		Expect(claimsEverIn(ctx, s, pool)).To(BeEmpty(), "NodeClaims for the pod")

		By("creating the same pod without it")
		createAndAwait(ctx, s, fixtures.Pod("plain", fixtures.On(pool)))
		s.Never(ctx, claiming, reconcile.Event("Nominated"))

		By("seeing that it also declined a pod which only lists the ResourceClaim")
		Expect(claimsEverIn(ctx, s, otherPool)).To(BeEmpty(), "NodeClaims for the pod whose containers name no device")
		s.Await(ctx, holding, declined)
	},
})

// labelTerm selects the nodes that have one of these values for a label.
func labelTerm(label string, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: label, Operator: corev1.NodeSelectorOpIn, Values: values},
	}}
}
