package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "preferences/respected-then-relaxed",
	Title:    "A pod's preference is treated as a requirement, even at the cost of more nodes, and is dropped only if it cannot be met",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.Zones},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		hosts, everywhere := fixtures.NodePool("hosts"), fixtures.NodePool("everywhere")
		oneZone := fixtures.NodePool("one-zone", fixtures.Require(corev1.LabelTopologyZone, s.Zone(1)))
		preferOther := fixtures.Preferring(labelTerm(corev1.LabelTopologyZone, s.Zone(2)))
		shy := fixtures.Replicated("shy", 3, fixtures.On(hosts), preferOwnNode)
		granted, denied := fixtures.Pod("granted", fixtures.On(everywhere), preferOther), fixtures.Pod("denied", fixtures.On(oneZone), preferOther)
		createPending(ctx, s, 5, shy, granted, denied)
		s.Create(ctx, hosts, everywhere, oneZone)

		By("seeing a NodeClaim for each pod that prefers to be alone")
		s.AwaitAllRunning(ctx, shy)
		Expect(podsPlannedIn(ctx, s, hosts)).To(ConsistOf(1, 1, 1), "the pods that each NodeClaim was made for")

		By("seeing a preferred zone granted where the NodePool has it, and dropped where it does not")
		s.Expect(ctx, s.AwaitRunning(ctx, granted).Claim, reconcile.PinnedTo(corev1.LabelTopologyZone, s.Zone(2)))
		s.Expect(ctx, s.AwaitRunning(ctx, denied).Node, reconcile.HasLabel(corev1.LabelTopologyZone, s.Zone(1)))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "preferences/ignored",
	Title:    "With PREFERENCE_POLICY=Ignore, pods that only prefer to be apart share a node, and those that require it still get one each",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.KarpenterControl},
	Releases: ">=1.5",
	Settings: []e2e.Setting{{Name: "PREFERENCE_POLICY", Value: "Ignore"}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		preferred, required := fixtures.NodePool("preferred", fixtures.Require(tier, "1", "2")), fixtures.NodePool("required")
		shy := fixtures.Replicated("shy", 3, fixtures.On(preferred), preferOwnNode, preferSpread(corev1.LabelHostname), fixtures.Preferring(labelTerm(tier, "1")))
		loners := fixtures.Replicated("loners", 3, fixtures.On(required), fixtures.OnePerNode())

		By("creating the NodePools once all pods are pending")
		createPending(ctx, s, 6, shy, loners)
		s.Create(ctx, preferred, required)
		s.AwaitAllRunning(ctx, shy)
		s.AwaitAllRunning(ctx, loners)

		By("counting the NodeClaims")
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(preferred))).To(HaveLen(1), "NodeClaims for the pods that prefer to be apart")
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(required))).To(HaveLen(3), "NodeClaims for the pods that must be apart")
		s.Expect(ctx, s.AwaitAllRunning(ctx, shy)[0].Claim, offersProvider(tier, "1", "2"))
	},
})

// preferSpread is fixtures.Spread as a mere preference.
func preferSpread(label string) fixtures.PodOption {
	return func(pod *corev1.PodTemplateSpec) {
		fixtures.Spread(label, 1, 1)(pod)
		pod.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable, pod.Spec.TopologySpreadConstraints[0].MinDomains = corev1.ScheduleAnyway, nil
	}
}

// preferOwnNode is fixtures.OnePerNode as a mere preference.
func preferOwnNode(pod *corev1.PodTemplateSpec) {
	term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(pod.Labels)}
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: term}},
	}}
}

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/preferred-hostname-affinity",
	Area:  "preferences",
	Title: "A pod that only prefers a node which does not exist, by hostname, name or a restricted label, still gets a node",
	Takes: 15 * time.Second,
	KnownIssues: []e2e.KnownIssue{{
		Number: 2182, Releases: "<=1.4", Summary: "A pod is ignored for a restricted label in a mere preference",
		Symptom: `^expected the NodeClaims for the pod that prefers a hostname .*to have length 1`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		absent := func(key string) []corev1.NodeSelectorRequirement {
			return []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{"absent"}}}
		}
		preferences := []corev1.NodeSelectorTerm{
			{MatchExpressions: absent(corev1.LabelHostname)}, {MatchFields: absent(metav1.ObjectNameField)}, {MatchExpressions: absent("karpenter.sh/favourite")},
		}
		names := []string{"hostname", "name", "label"}
		var pools []*karpv1.NodePool
		var pods []*corev1.Pod
		for i, name := range names {
			pools = append(pools, fixtures.NodePool(name))
			createPoolsUntilReady(ctx, s, pools[i])
			pods = append(pods, fixtures.Pod(name, fixtures.On(pools[i]), fixtures.Preferring(preferences[i])))
		}
		for _, pod := range pods {
			s.Create(ctx, pod)
			s.First(ctx, pod, unschedulable())
		}

		By("seeing a NodeClaim for each, by the time that a later pod is served")
		awaitLaterPodServed(ctx, s)
		for i, name := range names {
			Expect(claimsEverIn(ctx, s, pools[i])).To(HaveLen(1), "the NodeClaims for the pod that prefers a %s", name)
			s.AwaitRunning(ctx, pods[i])
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "preferences/each-kind-gives-way",
	Title:    "A pod gets a node although its preferred affinity, anti-affinity or spread cannot be met, or its NodePool has a PreferNoSchedule taint",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.Zones},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		preferring := func(term corev1.PodAffinityTerm) []corev1.WeightedPodAffinityTerm {
			return []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: term}}
		}
		wishes := map[string]fixtures.PodOption{
			"affinity": func(pod *corev1.PodTemplateSpec) {
				absent := ownPods(&fixtures.Deployment("absent").Spec.Template, corev1.LabelTopologyZone)
				pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: preferring(absent)}}
			},
			"anti-affinity": func(pod *corev1.PodTemplateSpec) {
				own := ownPods(pod, corev1.LabelTopologyZone)
				pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: preferring(own)}}
			},
			"spread": preferSpread("example.com/rack"),
			"taint":  func(*corev1.PodTemplateSpec) {},
		}
		var apps []*appsv1.Deployment
		for name, wish := range wishes {
			// Each pod needs a node of its own, in the one zone.
			pool := fixtures.NodePool(name, fixtures.Require(corev1.LabelTopologyZone, s.Zone(0)), fixtures.InstanceTypes(s.Small().Name))
			if name == "taint" {
				fixtures.TemplateTaint(corev1.Taint{Key: "example.com/reluctant", Effect: corev1.TaintEffectPreferNoSchedule})(pool)
			}
			apps = append(apps, fixtures.Replicated(name, 2, fixtures.On(pool), fixtures.CPU(s.Small().CPU(60)), wish))
			s.Create(ctx, pool, apps[len(apps)-1])
		}
		for _, app := range apps {
			s.AwaitAllRunning(ctx, app)
		}

		By("seeing Karpenter decline a pod that fits nowhere, once it has nothing left to give up")
		giant := fixtures.Pod("giant", fixtures.CPU("1000"))
		s.Create(ctx, giant)
		s.Await(ctx, giant, reconcile.Event("FailedScheduling"))
	},
})
