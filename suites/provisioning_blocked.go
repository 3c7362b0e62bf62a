package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "provisioning/no-type-fits",
	Title: "No node is launched for a pod that no instance type fits, or from a NodePool that matches no type, and an event says which it is",
	Takes: 25 * time.Second,
	Needs: []e2e.Capability{e2e.InstanceTypes, e2e.Metrics, e2e.NoOtherPools},
	Differences: []e2e.Difference{
		{Releases: "<=1.1", Behaviour: "A NodePool that matches no type gets no event."},
		{Releases: "1.0", Behaviour: "No metric counts the pods that cannot be scheduled."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		open, narrow := fixtures.NodePool("open"), fixtures.NodePool("narrow", fixtures.InstanceTypes("no-such-type"))
		createPoolsUntilReady(ctx, s, open, narrow)

		By("seeing Karpenter decline a pod that is larger than every type")
		giant := fixtures.Pod("giant", fixtures.On(open), fixtures.CPU("1000"))
		s.Create(ctx, giant)
		s.Await(ctx, giant, reconcile.Event("FailedScheduling", "no instance type"))
		unschedulable := e2e.Metric{Name: "karpenter_scheduler_unschedulable_pods_count"}.With("controller", "provisioner")
		if s.On(">=1.1") {
			s.AwaitMetric(ctx, unschedulable, 1)
		} else {
			_, exists := s.ReadMetric(ctx, unschedulable)
			Expect(exists).To(BeFalse(), "whether %s exists", unschedulable)
		}

		By("seeing it decline a pod of the NodePool that matches no type")
		stranded := fixtures.Pod("stranded", fixtures.On(narrow))
		s.Create(ctx, stranded)
		s.Await(ctx, stranded, reconcile.Event("FailedScheduling"))
		if s.On(">=1.2") {
			s.Await(ctx, narrow, reconcile.Warning("NoCompatibleInstanceTypes"))
		} else {
			s.Never(ctx, narrow, reconcile.Event("NoCompatibleInstanceTypes"))
		}
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(BeEmpty(), "all NodeClaims")

		By("replacing the large pod with a small one")
		small := fixtures.Pod("small", fixtures.On(open))
		s.Delete(ctx, giant)
		createAndAwait(ctx, s, small)
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(narrow))).To(BeEmpty(), "NodeClaims of the NodePool that matches no type")

		By("widening the NodePool")
		release := s.Update(ctx, narrow, fixtures.InstanceTypes(s.Small().Name))
		s.Expect(ctx, s.AwaitRunning(ctx, stranded).Claim, reconcile.InPool(narrow).After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "provisioning/skips-unready-pool",
	Title:    "A NodePool whose NodeClass is missing or not ready launches nothing until the NodeClass is ready",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		missing, broken := fixtures.KWOKNodeClass("missing"), fixtures.KWOKNodeClass("broken")
		s.Create(ctx, broken)
		s.UpdateStatus(ctx, broken, fixtures.ClassUnready("SubnetsNotFound"))
		orphan, ailing := fixtures.NodePool("orphan", fixtures.NodeClass(missing.Name)), fixtures.NodePool("ailing", fixtures.NodeClass(broken.Name))
		healthy := fixtures.NodePool("healthy")
		s.Create(ctx, orphan, ailing, healthy)

		By("seeing each NodePool say what is wrong with its NodeClass")
		s.Await(ctx, orphan, reconcile.False("NodeClassReady"), reconcile.Reason("NodeClassReady", "NodeClassNotFound"), reconcile.False("Ready"))
		s.Await(ctx, ailing, reconcile.False("NodeClassReady"), reconcile.Reason("NodeClassReady", "SubnetsNotFound"), reconcile.False("Ready"))

		By("seeing Karpenter pass over their pods, and serve a later one from a healthy NodePool")
		first, second := fixtures.Pod("first", fixtures.On(orphan)), fixtures.Pod("second", fixtures.On(ailing))
		createPending(ctx, s, 2, first, second)
		createAndAwait(ctx, s, fixtures.Pod("control", fixtures.On(healthy)))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "all NodeClaims")

		By("creating one NodeClass, and making the other ready")
		created, healed := s.Create(ctx, missing), s.UpdateStatus(ctx, broken, fixtures.ClassReady())
		s.Expect(ctx, s.AwaitRunning(ctx, first).Claim, reconcile.InPool(orphan).After(created))
		s.Expect(ctx, s.AwaitRunning(ctx, second).Claim, reconcile.InPool(ailing).After(healed))
	},
})

// awaitLaterPodServed proves that Karpenter has decided on every pod that needed a node before: each pass takes them all.
func awaitLaterPodServed(ctx context.Context, s *e2e.Scenario, options ...fixtures.PoolOption) {
	GinkgoHelper()
	// The taint keeps the earlier pods off this NodePool.
	own := corev1.Taint{Key: "plumbline.test/later", Effect: corev1.TaintEffectNoSchedule}
	pool := fixtures.NodePool("later", append(options, fixtures.TemplateTaint(own))...)
	pod := fixtures.Pod("later", fixtures.On(pool), fixtures.Tolerating(own))
	createPoolsUntilReady(ctx, s, pool)
	createAndAwait(ctx, s, pod)
}

var _ = e2e.Register(e2e.Spec{
	ID:          "provisioning/explains-refusal",
	Title:       "A pod's FailedScheduling event says whether its size, its requirements, the offerings or only their combination rules out every instance type, and hints at typos",
	Differences: []e2e.Difference{{Releases: "<=1.8", Behaviour: "A pod that Karpenter ignores, as for matchFields, gets no event."}},
	Takes:       10 * time.Second,
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.NoOtherPools},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith1CPU, fixtures.TypeWith2CPUs), fixtures.TemplateLabel(tier, "1"))
		createPoolsUntilReady(ctx, s, pool)
		withCPUs := func(count string) fixtures.PodOption {
			return fixtures.Selecting("karpenter.kwok.sh/instance-cpu", count)
		}
		const neither = "met the scheduling requirements or had enough resources"
		says := map[string][]fixtures.PodOption{
			"m vs M typo":                {fixtures.CPU("100M")},
			"met all requirements":       {withCPUs("8")},
			neither:                      {withCPUs("8"), fixtures.CPU("1000")},
			"or had a required offering": {fixtures.Selecting(corev1.LabelTopologyZone, "nowhere")},
			"which had enough resources and the required offering met the scheduling":         {withCPUs("1"), fixtures.CPU("1500m")},
			`typo of "karpenter.sh/capacity-type"`:                                            {fixtures.Selecting("capacity-type", "spot")},
			`typo of "kubernetes.io/arch"`:                                                    {fixtures.Selecting("example.com/arch", "amd64")},
			`label "tier" does not have known values (typo of "example.com/tier"`:             {fixtures.Selecting("tier", "1")},
			`label "example.org/tier" does not have known values (typo of "example.com/tier"`: {fixtures.Selecting("example.org/tier", "1")},
			"matchFields is not supported":                                                    {fixtures.Requiring(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{"absent"}}}})},
		}
		if s.On("<=1.8") {
			delete(says, "matchFields is not supported")
		} else {
			says["no valid values found in [SPOT]"] = []fixtures.PodOption{fixtures.Requiring(labelTerm(karpv1.CapacityTypeLabelKey, "SPOT"))}
		}
		pods := map[string]*corev1.Pod{}
		for text, options := range says {
			pods[text] = fixtures.Pod(fmt.Sprint("pod-", len(pods)), append(options, fixtures.On(pool))...)
			s.Create(ctx, pods[text])
		}
		for text, pod := range pods {
			s.Await(ctx, pod, reconcile.Event("FailedScheduling", text))
		}
		s.Never(ctx, pods[neither], reconcile.Event("FailedScheduling", "required offering"))
		Expect(claimsEverIn(ctx, s, pool)).To(BeEmpty(), "the NodeClaims for those pods")
		createAndAwait(ctx, s, fixtures.Pod("modest", fixtures.On(pool), withCPUs("2")))
	},
})
