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
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/gpu"
)

const (
	gpuModel  = gpu.Driver + "/" + gpu.Model
	gpuIndex  = gpu.Driver + "/" + gpu.Index
	gpuBridge = gpu.Driver + "/" + gpu.Bridge
)

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:          "dra/selects-type",
	Title:       "With IGNORE_DRA_REQUESTS=false, pods get the cheapest node whose devices meet their ResourceClaims, by count, attribute and capacity",
	Differences: []e2e.Difference{firstReleaseGaps()},
	Takes:       30 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		installGPUDriver(ctx, s, gpu.Whole)
		roomy := fmt.Sprintf("device.capacity[%q].%s.isGreaterThan(quantity('40Gi'))", gpu.Driver, gpu.Memory)
		expectNodesFor(ctx, s,
			batch{"one", asking(gpus(1)).times(1), []string{gpu.TypeWith1}},
			batch{"one-each", asking(gpus(1)).times(2), []string{gpu.TypeWith2}},
			batch{"three", asking(gpus(2), gpus(1)).times(1), []string{gpu.TypeWith4}},
			batch{"model", asking(gpus(1, gpuWith(gpu.Model, "large"))).times(1), []string{gpu.TypeWith4}},
			batch{"memory", asking(gpus(1, roomy)).times(1), []string{gpu.TypeWith4}},
			batch{"many-cpus", asking(gpus(1)).with(fixtures.CPU("6")).times(1), []string{gpu.TypeWith2}},
			batch{"none", asking().times(1), []string{fixtures.TypeWith1CPU}},
			batch{"named-types", []deviceUser{asking(gpus(1)).with(onType(gpu.TypeWith1)), asking(gpus(1)).with(onType(gpu.TypeWith2))}, []string{gpu.TypeWith1, gpu.TypeWith2}},
			batch{"all", asking(gpus(0)).times(2), []string{gpu.TypeWith1, gpu.TypeWith1}},
			batch{"fallback", asking(firstOf(gpus(1, gpuWith(gpu.Model, "none")), gpus(0, gpuWith(gpu.Model, "none")), gpus(2))).times(1), []string{gpu.TypeWith2}})
	},
}))

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:          "dra/explains-refusal",
	Title:       "No node is launched for a ResourceClaim that no type can meet, or that has a distinctAttribute, and an event says why",
	Differences: []e2e.Difference{firstReleaseGaps()},
	Takes:       15 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		installGPUDriver(ctx, s, gpu.Whole)
		distinct := asking(gpus(2))
		distinct.constraints = []resourcev1.DeviceConstraint{{DistinctAttribute: new(resourcev1.FullyQualifiedName(gpuIndex))}}
		refusals := []refusal{
			{"too-many", asking(gpus(5)), noAllocation},
			{"beyond-the-api", asking(gpus(20), gpus(20)), "exceeding maximum of 32"},
			{"every-choice-beyond", asking(gpus(20), firstOf(gpus(20), gpus(13))), "requests 33 total devices"},
			{"no-such-model", asking(gpus(1, gpuWith(gpu.Model, "none"))), noAllocation},
			{"all-of-none", asking(gpus(0, gpuWith(gpu.Model, "none"))), noAllocation},
			{"all-and-more", asking(gpus(32), firstOf(gpus(0), gpus(0, gpuWith(gpu.Profile, "whole")))), "all instance types pruned"},
			{"no-such-class", asking(fixtures.Devices("absent.example.com", 1)), "absent.example.com"},
			{"other-type", asking(gpus(2)).with(onType(gpu.TypeWith1)), "both scheduling and dynamic resource requirements"},
		}
		if s.OnKubernetes(">=1.36") {
			refusals = append(refusals, refusal{"distinct", distinct, "DistinctAttribute"})
		}
		expectRefused(ctx, s, asking(gpus(1)), refusals...)
	},
}))

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:          "dra/matches-attributes",
	Title:       "A ResourceClaim whose devices must share an attribute gets a node where they do, even if the provider knows only that they will",
	Differences: []e2e.Difference{firstReleaseGaps()},
	Takes:       30 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		installGPUDriver(ctx, s, gpu.Whole)
		expectNodesFor(ctx, s,
			batch{"model", asking(gpus(2)).matching(gpuModel).times(1), []string{gpu.TypeWith2}},
			batch{"bridge", asking(gpus(2)).matching(gpuModel).matching(gpuBridge).times(1), []string{gpu.TypeWith2}},
			// A provider can promise an attribute only for two or more devices.
			batch{"lone", asking(gpus(1)).matching(gpuBridge).times(1), []string{gpu.TypeWith2}},
			batch{"some", asking(gpus(1), gpus(2)).matching(gpuBridge, "r1").times(1), []string{gpu.TypeWith4}},
			// The first GPU that is tried for r0 is on the wrong bridge.
			batch{"backtracks", asking(gpus(1), gpus(1, gpuAt(3))).matching(gpuBridge).times(1), []string{gpu.TypeWith4}},
			batch{"fallback", asking(firstOf(gpus(3), gpus(2)), gpus(1)).matching(gpuBridge, "r0/s0", "r0/s1").times(1), []string{gpu.TypeWith4}})
		expectRefused(ctx, s, asking(gpus(1)).matching(gpuIndex),
			refusal{"one-index", asking(gpus(2)).matching(gpuModel).matching(gpuIndex), noAllocation},
			refusal{"wide-bridge", asking(gpus(3)).matching(gpuBridge), noAllocation},
			refusal{"named", asking(gpus(3)).matching(gpuBridge, "r0"), noAllocation},
			refusal{"named-choice", asking(firstOf(gpus(3))).matching(gpuBridge, "r0/s0"), noAllocation},
			refusal{"around-another", asking(gpus(1), gpus(1), gpus(1)).matching(gpuIndex, "r0", "r2"), noAllocation},
			refusal{"unknown", asking(gpus(1)).matching(gpu.Driver + "/colour"), noAllocation})
	},
}))

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:          "dra/shares-capacity",
	Title:       "Pods that each take a part of a GPU's memory share it until it is used up, with their requests rounded as its policy says",
	Differences: []e2e.Difference{firstReleaseGaps()},
	Takes:       35 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		installGPUDriver(ctx, s, gpu.Shared)
		share := func(memory string) resourcev1.DeviceRequest { return taking(gpus(1), gpu.Memory, memory) }
		part := func(memory string) deviceUser { return asking(share(memory)) }
		ofFirst := taking(gpus(1, gpuAt(0)), gpu.Memory, "4Gi")
		expectNodesFor(ctx, s,
			batch{"halves", part("8Gi").times(2), []string{gpu.TypeWith1}},
			batch{"rounded-up", part("5Gi").times(3), []string{gpu.TypeWith2}},
			batch{"below-the-least", append(part("1Gi").times(2), part("14Gi")), []string{gpu.TypeWith2}},
			batch{"the-least", part("1Gi").times(8), []string{gpu.TypeWith1}},
			// The first choice fits, but leaves too little for the second request.
			batch{"smaller-choice", asking(firstOf(share("12Gi"), share("4Gi")), share("8Gi")).times(1), []string{gpu.TypeWith1}},
			batch{"one-gpu-twice", asking(ofFirst, ofFirst).matching(gpuBridge).times(1), []string{gpu.TypeWith2}},
			batch{"no-amount", asking(gpus(1)).times(2), []string{gpu.TypeWith2}},
			batch{"large", part("40Gi").with(fixtures.CPU("5")).times(1), []string{gpu.TypeWith4}},
			batch{"many-cpus", part("2Gi").with(fixtures.CPU("3")).times(2), []string{gpu.TypeWith2}})

		By("asking for more of a GPU that running pods have used up")
		halves := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "halves"}}
		s.AwaitRunning(ctx, part("2Gi").create(ctx, s, "late", halves))
		Expect(typesLaunchedIn(ctx, s, halves)).To(ConsistOf(gpu.TypeWith1, gpu.TypeWith1), "the nodes once the first GPU is full")

		expectRefused(ctx, s, part("16Gi"),
			refusal{"too-large", part("100Gi"), noAllocation},
			refusal{"no-such-capacity", asking(taking(gpus(1), "cores", "1")), noAllocation})
	},
}))

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:          "dra/partitions",
	Title:       "The partitions of a GPU serve several pods, and a GPU with one in use cannot also be had whole",
	Differences: []e2e.Difference{firstReleaseGaps()},
	Takes:       35 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		installGPUDriver(ctx, s, gpu.Partitioned)
		isHalf := gpuWith(gpu.Profile, "half")
		half, whole := asking(gpus(1, isHalf)), asking(gpus(1, gpuWith(gpu.Profile, "whole")))
		expectNodesFor(ctx, s,
			batch{"one-half", half.times(1), []string{gpu.TypeWith1}},
			batch{"two-halves", half.times(2), []string{gpu.TypeWith1}},
			batch{"three-halves", half.with(fixtures.CPU("1500m")).times(3), []string{gpu.TypeWith2}},
			batch{"half-and-whole", []deviceUser{half, whole}, []string{gpu.TypeWith2}},
			batch{"in-one-claim", asking(half.requests[0], whole.requests[0]).times(1), []string{gpu.TypeWith2}},
			batch{"of-one-gpu", asking(gpus(2, isHalf)).matching(gpuIndex).times(1), []string{gpu.TypeWith1}},
			batch{"all-halves", asking(firstOf(gpus(0), gpus(0, isHalf))).times(1), []string{gpu.TypeWith1}})

		By("asking for a whole GPU where a running pod has half of the only one")
		used := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "one-half"}}
		s.AwaitRunning(ctx, whole.create(ctx, s, "late", used))
		Expect(typesLaunchedIn(ctx, s, used)).To(ConsistOf(gpu.TypeWith1, gpu.TypeWith1), "the nodes once a whole GPU is wanted")

		expectRefused(ctx, s, half,
			refusal{"everything", asking(gpus(0)), noAllocation},
			refusal{"everything-twice", asking(firstOf(gpus(0), gpus(0))), noAllocation},
			refusal{"whole-and-its-half", asking(half.requests[0], whole.requests[0]).matching(gpuIndex), noAllocation})
	},
}))

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:    "dra/shared-claim",
	Title: "Pods that name one ResourceClaim get one node with one GPU, and no second node is launched for one of them that does not fit there",
	Takes: 20 * time.Second,
	KnownIssues: []e2e.KnownIssue{{
		Releases: ">=1.14", Summary: "Karpenter does not see that an allocated claim is tied to its node, and launches another on which the pod cannot run",
		Symptom: `^expected the NodeClaims once a pod does not fit beside its GPU .*to have length 1|^expected Pod large to fit the node`,
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		installGPUDriver(ctx, s, gpu.Whole)
		pool, claim := draPool("pool", fixtures.InstanceTypes(fixtures.TypeWith4CPUs, gpu.TypeWith1)), fixtures.ResourceClaim("gpu", gpus(1))
		app := fixtures.Replicated("app", 3, fixtures.On(pool), fixtures.Claiming(claim), fixtures.CPU("1"))
		createPending(ctx, s, 3, claim, app)
		s.Create(ctx, pool)
		shared := sharedNode(s.AwaitAllRunning(ctx, app)...)
		s.Expect(ctx, shared.Claim, offersProvider(corev1.LabelInstanceTypeStable, gpu.TypeWith1))

		By("adding a pod with the same claim, for which that node has no CPUs left")
		large := fixtures.Pod("large", fixtures.On(pool), fixtures.Claiming(claim), fixtures.CPU("2"))
		createPending(ctx, s, 1, large)
		awaitLaterPodServed(ctx, s)
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(1), "the NodeClaims once a pod does not fit beside its GPU")

		By("making room")
		s.Update(ctx, app, fixtures.Replicas(1))
		sharedNode(shared, s.AwaitRunning(ctx, large))
	},
}))
