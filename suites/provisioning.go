package suites

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "provisioning/launches-for-pending-pod",
	Title:    "A pending pod gets exactly one node, and runs on it",
	Smoke:    true,
	Takes:    5 * time.Second,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		s.Create(ctx, pool)
		s.Await(ctx, pool, reconcile.True("Ready"))

		By("creating a pod that no node can run")
		app := fixtures.Deployment("app", fixtures.On(pool))
		pending := s.Create(ctx, app)
		running := s.AwaitRunning(ctx, app)

		By("following the NodeClaim and its Node from launch to readiness")
		for _, stage := range []string{"Launched", "Registered", "Initialized", "Ready"} {
			s.Expect(ctx, running.Claim, reconcile.True(stage).After(pending))
		}
		s.Await(ctx, running.Node, reconcile.Tainted(karpv1.UnregisteredNoExecuteTaint).After(pending))
		s.Expect(ctx, running.Node,
			reconcile.HasLabel(karpv1.NodePoolLabelKey, pool.Name),
			reconcile.HasLabel(karpv1.NodeRegisteredLabelKey, "true"),
			reconcile.HasLabel(karpv1.NodeInitializedLabelKey, "true"),
			reconcile.Untainted(karpv1.UnregisteredNoExecuteTaint))
		s.Await(ctx, running.Pod, reconcile.Event("Nominated", "Pod should schedule on: nodeclaim/"+running.Claim.Name))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "provisioning/bin-packs-batch",
	Title: "Pods that are pending together share one node, sized by their requests and not by their limits",
	Takes: 5 * time.Second,
	// On a real cloud, the cluster's own DaemonSets add to the sum.
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app := fixtures.Replicated("app", 3, fixtures.On(pool), fixtures.CPU("250m"), fixtures.Memory("256Mi"), func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("4Gi"),
			}
		})

		By("creating the NodePool once three pods are pending")
		createPending(ctx, s, 3, app)
		s.Create(ctx, pool)
		running := s.AwaitAllRunning(ctx, app)

		By("seeing one NodeClaim for the sum of their requests")
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "all NodeClaims")
		s.Expect(ctx, running[0].Claim,
			reconcile.Requests(corev1.ResourceCPU, "750m"), reconcile.Requests(corev1.ResourceMemory, "768Mi"), reconcile.Requests(corev1.ResourcePods, "3"))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "provisioning/cheapest-fit",
	Title:       "A pod gets the cheapest instance type that fits it after overhead, out of a list of up to 600 that fit",
	Takes:       5 * time.Second,
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	Differences: []e2e.Difference{{Releases: "<=1.7", Behaviour: "The list holds only the 60 cheapest types that fit."}},
	Caveat:      "The simulated cloud has fewer than 600 types, so a pass shows that 120 are all listed, and not where the list is cut. Karpenter lists them; the cloud picks the cheapest.",
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", anyPlatform, fixtures.Require(kwokv1.InstanceFamilyLabelKey, "c", "s", "m"))
		_, running := runApp(ctx, s, pool, fixtures.CPU("2"))

		By("seeing that overhead rules out the types with 2 CPUs")
		s.Expect(ctx, running.Node, reconcile.HasLabel(kwokv1.InstanceFamilyLabelKey, "c"), reconcile.HasLabel(kwokv1.InstanceCPULabelKey, "4"))

		By("reading the types that the NodeClaim offers to the provider")
		listed := stockTypesWithCPUs(4, 8, 16, 32, 48)
		if s.On(">=1.8") {
			listed = append(listed, stockTypesWithCPUs(64, 96, 128, 192, 256)...)
		}
		Expect(requirementOn(running.Claim.Spec.Requirements, corev1.LabelInstanceTypeStable).Values).To(ConsistOf(listed), "the NodeClaim's instance types")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "provisioning/reuses-in-flight-node",
	Title:    "A pod that fits on a node that is still starting waits for it, and gets no node of its own",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(s.Large().Name), fixtures.TemplateStartupTaint())
		// The small pod fits beside either of the others, so two nodes do wherever kube-scheduler puts it.
		first := fixtures.Pod("first", fixtures.On(pool), fixtures.CPU(s.Large().CPU(55)))
		small := fixtures.Pod("small", fixtures.On(pool), fixtures.CPU(s.Large().CPU(5)))
		large := fixtures.Pod("large", fixtures.On(pool), fixtures.CPU(s.Large().CPU(55)))
		starting := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, pool, first))

		By("adding a pod that fits on the starting node")
		s.Create(ctx, small)
		s.Await(ctx, small, reconcile.Event("Nominated", "nodeclaim/"+starting.Name))
		s.Never(ctx, starting, reconcile.True("Initialized"))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "all NodeClaims")

		By("adding a pod that does not")
		s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, large))

		By("letting both nodes finish starting")
		s.AwaitCount[*karpv1.NodeClaim](ctx, 2, reconcile.True("Registered"))
		for _, node := range s.AwaitCount[*corev1.Node](ctx, 2, reconcile.Tainted(fixtures.StartupTaint())) {
			s.Update(ctx, node, fixtures.RemoveStartupTaint())
		}
		for _, pod := range []*corev1.Pod{first, small, large} {
			s.AwaitRunning(ctx, pod)
		}
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(2), "all NodeClaims")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "provisioning/template-propagates",
	Title:       "A node gets the labels, annotations, taints and durations of its NodePool's template, and a label that names its NodeClass",
	Takes:       20 * time.Second,
	Differences: []e2e.Difference{{Releases: "1.0", Behaviour: "No label names the NodeClass."}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		taint := corev1.Taint{Key: "example.com/dedicated", Value: "payments", Effect: corev1.TaintEffectNoSchedule}
		pool := fixtures.NodePool("pool",
			fixtures.TemplateLabel("example.com/team", "payments"), fixtures.TemplateAnnotation("example.com/owner", "alice"),
			fixtures.TemplateTaint(taint), fixtures.ExpireAfter(48*time.Hour), fixtures.TerminationGracePeriod(10*time.Minute))
		_, running := runApp(ctx, s, pool, fixtures.Tolerating(taint))

		By("finding the template on the NodeClaim and its Node")
		class := pool.Spec.Template.Spec.NodeClassRef
		namesClass := reconcile.HasLabel(class.Group+"/"+strings.ToLower(class.Kind), class.Name)
		if s.On("1.0") {
			namesClass = reconcile.Not(namesClass)
		}
		for _, object := range []client.Object{running.Claim, running.Node} {
			s.Expect(ctx, object, reconcile.HasLabel("example.com/team", "payments"), reconcile.Annotated("example.com/owner", "alice"), namesClass)
		}
		s.Expect(ctx, running.Node, reconcile.Tainted(taint))
		Expect(running.Claim.Spec.Taints).To(ContainElement(taint), "the NodeClaim's taints")
		Expect(running.Claim.Spec.ExpireAfter.Duration).To(HaveValue(Equal(48*time.Hour)), "the NodeClaim's expireAfter")
		Expect(running.Claim.Spec.TerminationGracePeriod).To(HaveValue(HaveField("Duration", 10*time.Minute)), "the NodeClaim's terminationGracePeriod")

		By("comparing the NodePool's hash of its template with the NodeClaim's")
		version := reconcile.Annotated(karpv1.NodePoolHashVersionAnnotationKey, "v3")
		s.Expect(ctx, running.Claim, version, reconcile.HasAnnotation(karpv1.NodePoolHashAnnotationKey))
		s.Await(ctx, pool, version, sameHashAs(running.Claim))
	},
})

// anyPlatform opens a NodePool to every system and architecture of the simulated cloud.
func anyPlatform(pool *karpv1.NodePool) {
	fixtures.Require(corev1.LabelOSStable, string(corev1.Linux), string(corev1.Windows))(pool)
	fixtures.Require(corev1.LabelArchStable, karpv1.ArchitectureAmd64, karpv1.ArchitectureArm64)(pool)
}

// stockTypesWithCPUs names the twelve simulated types of each size that have no GPU.
func stockTypesWithCPUs(sizes ...int) (names []string) {
	for _, cpus := range sizes {
		for _, family := range []string{"c", "s", "m"} {
			for _, platform := range []string{"amd64-linux", "amd64-windows", "arm64-linux", "arm64-windows"} {
				names = append(names, fmt.Sprintf("%s-%dx-%s", family, cpus, platform))
			}
		}
	}
	return names
}

// unschedulable wants kube-scheduler to have given up on a pod.
func unschedulable() reconcile.Condition {
	return reconcile.Reason("PodScheduled", corev1.PodReasonUnschedulable).WithoutGeneration()
}

// awaitUnschedulablePods waits until kube-scheduler has given up on so many pods. A NodePool that comes afterwards gets them in one batch.
func awaitUnschedulablePods(ctx context.Context, s *e2e.Scenario, count int) []*corev1.Pod {
	GinkgoHelper()
	return s.AwaitCount[*corev1.Pod](ctx, count, unschedulable())
}

// createPending creates workloads, and waits until so many pods are unschedulable: see [awaitUnschedulablePods].
func createPending(ctx context.Context, s *e2e.Scenario, pods int, workloads ...client.Object) {
	GinkgoHelper()
	s.Create(ctx, workloads...)
	awaitUnschedulablePods(ctx, s, pods)
}

// createPoolsUntilReady is for a spec that reads a pod's first event, or has NodePools compete: Karpenter leaves out a NodePool that is not yet Ready.
func createPoolsUntilReady(ctx context.Context, s *e2e.Scenario, pools ...*karpv1.NodePool) {
	GinkgoHelper()
	for _, pool := range pools {
		s.Create(ctx, pool)
	}
	for _, pool := range pools {
		s.Await(ctx, pool, reconcile.True("Ready"))
	}
}

// requirementOn returns the first requirement on a label, or an empty one.
func requirementOn(requirements []karpv1.NodeSelectorRequirementWithMinValues, label string) karpv1.NodeSelectorRequirementWithMinValues {
	for _, requirement := range requirements {
		if requirement.Key == label {
			return requirement
		}
	}
	return karpv1.NodeSelectorRequirementWithMinValues{}
}
