package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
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
	ID:    "provisioning/explains-refusal",
	Title: "A pod's FailedScheduling event says whether its size, its requirements, the offerings or only their combination rules out every instance type, and hints at typos",
	Differences: []e2e.Difference{
		{Releases: "<=1.13", Behaviour: "For a lack of capacity, the event names only the offering, and not the resources too."},
		{Releases: "<=1.8", Behaviour: "A pod that Karpenter ignores, as for matchFields, gets no event."},
		{Releases: "<=1.6", Behaviour: "The event does not say that no NodePool matches any type."},
	},
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.NoOtherPools},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		if s.On(">=1.7") {
			By("asking the only NodePool, which matches no type")
			empty := fixtures.NodePool("empty", fixtures.InstanceTypes("no-such-type"))
			createPoolsUntilReady(ctx, s, empty)
			stranded := fixtures.Pod("stranded", fixtures.On(empty))
			s.Create(ctx, stranded)
			s.Await(ctx, stranded, reconcile.Event("FailedScheduling", "nodepool requirements filtered out all available instance types"))
			s.Delete(ctx, stranded)
		}

		By("asking for what no type has")
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith1CPU, fixtures.TypeWith2CPUs), fixtures.TemplateLabel(tier, "1"))
		createPoolsUntilReady(ctx, s, pool)
		const cpus = kwokv1.InstanceCPULabelKey
		withCPUs := func(count string) fixtures.PodOption { return fixtures.Selecting(cpus, count) }
		elsewhere := fixtures.Pod("elsewhere", fixtures.Requiring(notKarpenters))
		createPending(ctx, s, 1, elsewhere)
		const neither = "met the scheduling requirements or had enough resources"
		says := map[string][]fixtures.PodOption{
			"m vs M typo":                {fixtures.CPU("100M")},
			"met all requirements":       {withCPUs("8")},
			neither:                      {withCPUs("8"), fixtures.CPU("1000")},
			"or had a required offering": {fixtures.Selecting(corev1.LabelTopologyZone, "nowhere")},
			"which had enough resources and the required offering met the scheduling":         {withCPUs("1"), fixtures.CPU("1500m")},
			"In [11 12 13 14 15 and 2 others]":                                                {fixtures.Requiring(labelTerm(cpus, "11", "12", "13", "14", "15", "16", "17"))},
			`typo of "topology.kubernetes.io/`:                                                {fixtures.Selecting("topology.kubernetes", "a")},
			`label "example.com/zone" does not have known values (typo of`:                    {fixtures.Selecting("example.com/zone", "a")},
			`label "example.com/ti" does not have known values (typo of "example.com/tier"`:   {fixtures.Selecting("example.com/ti", "1")},
			`typo of "karpenter.sh/capacity-type"`:                                            {fixtures.Selecting("capacity-type", "spot")},
			`typo of "kubernetes.io/arch"`:                                                    {fixtures.Selecting("example.com/arch", "amd64")},
			`label "tier" does not have known values (typo of "example.com/tier"`:             {fixtures.Selecting("tier", "1")},
			`label "example.org/tier" does not have known values (typo of "example.com/tier"`: {fixtures.Selecting("example.org/tier", "1")},
			"matchFields is not supported":                                                    {fixtures.Requiring(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{"absent"}}}})},
		}
		bounds := cpus + " Exists >=101 <=199"
		if s.On("<=1.8") {
			bounds = cpus + " Exists >100 <200"
			delete(says, "matchFields is not supported")
		} else {
			says["no valid values found in [SPOT]"] = []fixtures.PodOption{fixtures.Requiring(labelTerm(karpv1.CapacityTypeLabelKey, "SPOT"))}
		}
		says[bounds] = []fixtures.PodOption{fixtures.Requiring(corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: cpus, Operator: corev1.NodeSelectorOpGt, Values: []string{"100"}}, {Key: cpus, Operator: corev1.NodeSelectorOpLt, Values: []string{"200"}},
		}})}
		pods := map[string]*corev1.Pod{}
		for text, options := range says {
			pods[text] = fixtures.Pod(fmt.Sprint("pod-", len(pods)), append(options, fixtures.On(pool))...)
			s.Create(ctx, pods[text])
		}
		for text, pod := range pods {
			s.Await(ctx, pod, reconcile.Event("FailedScheduling", text))
		}
		s.Never(ctx, pods[neither], reconcile.Event("FailedScheduling", "required offering"), reconcile.Event("FailedScheduling", corev1.LabelHostname))
		Expect(claimsEverIn(ctx, s, pool)).To(BeEmpty(), "the NodeClaims for those pods")
		createAndAwait(ctx, s, fixtures.Pod("modest", fixtures.On(pool), withCPUs("2")))
		// A pod that wants none of Karpenter's nodes is not its to warn about.
		s.Never(ctx, elsewhere, reconcile.Event("FailedScheduling"))

		By("asking for a zone in which the launch finds no capacity")
		s.Steer(ctx, cloud.RunOutOf(cloud.Shortage{Zone: fixtures.ZoneD}))
		unlucky := fixtures.Pod("unlucky", fixtures.On(pool), fixtures.CPU("1850m"), fixtures.Selecting(corev1.LabelTopologyZone, fixtures.ZoneD))
		s.Create(ctx, unlucky)
		noOffering := "no instance type had enough resources or had a required offering"
		if s.On("<=1.13") {
			noOffering = "no instance type has the required offering"
		}
		s.Await(ctx, unlucky, reconcile.Event("FailedScheduling", noOffering))
	},
})
