package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/spread-counts-other-pools",
	Title: "A zone that only another pool offers does not count in the spread of pods that select their pool",
	Takes: 15 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2671, Releases: "<=1.10 || >=1.11.1", Symptom: `^expected the zones of the claims .*len:2`,
		Summary: "Another pool's zone counts as empty, so the spread stops at one pod in each zone. The fix in 1.11.0 was reverted",
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		expectSpreadWithout(ctx, s, fixtures.NodePool("other"), fixtures.Selecting(karpv1.NodePoolLabelKey, twoZones))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "scheduling/spread-honours-taints",
	Title: "With nodeTaintsPolicy: Honor, a zone that only a tainted pool offers does not count in a spread",
	Takes: 15 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld},
	// Karpenter does not read the field before.
	Releases: ">=1.3",
	Run: func(ctx context.Context, s *e2e.Scenario) {
		tainted := fixtures.NodePool("other", fixtures.TemplateTaint(corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}))
		expectSpreadWithout(ctx, s, tainted, func(pod *corev1.PodTemplateSpec) {
			pod.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
		})
	},
})

const twoZones = "two-zones"

// expectSpreadWithout spreads four pods that each fill a node over the pool [twoZones], beside another pool in a third zone which the option keeps them from.
func expectSpreadWithout(ctx context.Context, s *e2e.Scenario, other *karpv1.NodePool, keepOut fixtures.PodOption) {
	GinkgoHelper()
	fixtures.Require(corev1.LabelTopologyZone, fixtures.ZoneC)(other)
	own := fixtures.NodePool(twoZones, fixtures.InstanceTypes(fixtures.TypeWith1CPU), fixtures.Require(corev1.LabelTopologyZone, fixtures.Zone, fixtures.ZoneB))
	app := fixtures.Replicated("app", 4, fixtures.CPU("600m"), spreadEvenly(corev1.LabelTopologyZone, 1, 1), keepOut)
	createPoolsUntilReady(ctx, s, other)
	s.Create(ctx, app)
	awaitUnschedulablePods(ctx, s, 4)

	By("creating the pods' pool, and seeing one pass plan two nodes for each of its zones")
	s.Create(ctx, own)
	s.AwaitEver[*karpv1.NodeClaim](ctx, 2, reconcile.InPool(own), reconcile.True("Initialized"))
	Expect(zonesPinnedIn(ctx, s, own)).To(ConsistOf(fixtures.Zone, fixtures.Zone, fixtures.ZoneB, fixtures.ZoneB), "the zones of the claims")
	Expect(podsByNodeLabel(s.AwaitAllRunning(ctx, app), corev1.LabelTopologyZone)).To(HaveEach(2), "pods in each zone")
}

var _ = e2e.Register(e2e.Spec{
	ID:       "regression/best-effort-min-values",
	Title:    "With MIN_VALUES_POLICY=BestEffort, a pool's minValues for zones is lowered for a pod that a volume, a selector or a spread ties to one zone",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Releases: ">=1.6",
	Settings: []e2e.Setting{{Name: "MIN_VALUES_POLICY", Value: "BestEffort"}},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2999, Releases: "1.6 - 1.14.1", Summary: "The claim keeps a minValues that its one zone cannot meet, so the API server refuses it and the pod stays pending",
		Symptom: `^expected the claims for the pod that is tied by-volume .*to have length 1`,
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		threeZones := fixtures.Requirements(karpv1.NodeSelectorRequirementWithMinValues{
			Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{fixtures.Zone, fixtures.ZoneB, fixtures.ZoneC}, MinValues: new(3),
		})
		ties := []fixtures.PodOption{
			mountingVolumeIn(ctx, s, fixtures.ZoneB), fixtures.Selecting(corev1.LabelTopologyZone, fixtures.ZoneB), spreadEvenly(corev1.LabelTopologyZone, 1, 1),
		}
		pools := []*karpv1.NodePool{fixtures.NodePool("by-volume", threeZones), fixtures.NodePool("by-selector", threeZones), fixtures.NodePool("by-spread", threeZones)}
		var pods []*corev1.Pod
		for i, pool := range pools {
			pods = append(pods, fixtures.Pod(pool.Name, fixtures.On(pool), ties[i]))
			s.Create(ctx, pods[i])
		}
		awaitUnschedulablePods(ctx, s, len(pods))
		createPoolsUntilReady(ctx, s, pools...)

		By("seeing a relaxed claim for each, by the time that a later pod is served")
		awaitLaterPodServed(ctx, s)
		for i, pool := range pools {
			Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(1), "the claims for the pod that is tied %s", pool.Name)
			claim := s.AwaitRunning(ctx, pods[i]).Claim
			Expect(requirementOn(claim.Spec.Requirements, corev1.LabelTopologyZone).MinValues).To(HaveValue(Equal(1)), "the minValues of %s", claim.Name)
			s.Expect(ctx, claim, reconcile.Annotated(karpv1.NodeClaimMinValuesRelaxedAnnotationKey, "true"))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/preferred-hostname-affinity",
	Title: "A pod that only prefers a node which does not exist, by hostname, name or a restricted label, still gets a node",
	Takes: 15 * time.Second,
	KnownIssues: []e2e.KnownIssue{{
		Number: 2182, Releases: "<=1.4", Summary: "A pod is ignored for a restricted label in a mere preference",
		Symptom: `^expected the claims for the pod that prefers a hostname .*to have length 1`,
	}},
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
			pods = append(pods, fixtures.Pod(name, fixtures.On(pools[i]), preferring(preferences[i])))
		}
		for _, pod := range pods {
			s.Create(ctx, pod)
			s.First(ctx, pod, unschedulable())
		}

		By("seeing a claim for each, by the time that a later pod is served")
		awaitLaterPodServed(ctx, s)
		for i, name := range names {
			Expect(claimsEverIn(ctx, s, pools[i])).To(HaveLen(1), "the claims for the pod that prefers a %s", name)
			s.AwaitRunning(ctx, pods[i])
		}
	},
})
