package suites

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// The simulated cloud's instance families are c, s, m and g.
const simulatedFamilies = 4

var _ = e2e.Register(e2e.Spec{
	ID:       "min-values/kept-on-claim",
	Title:    "A NodePool's minValues stays on its NodeClaims, and pods are split over more NodeClaims where sharing one would leave it too little variety",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// One pod fits a type of either family, and two together only the largest type.
		types := fixtures.InstanceTypes(fixtures.TypeWith2CPUs, "s-2x-amd64-linux", fixtures.TypeWith4CPUs)
		pool, control := fixtures.NodePool("pool", types, atLeastFamilies(2)), fixtures.NodePool("control", types)
		varied := fixtures.Replicated("varied", 2, fixtures.On(pool), fixtures.CPU("1500m"))
		packed := fixtures.Replicated("packed", 2, fixtures.On(control), fixtures.CPU("1500m"))
		createPending(ctx, s, 4, varied, packed)
		s.Create(ctx, pool, control)
		s.AwaitAllRunning(ctx, varied)
		s.AwaitAllRunning(ctx, packed)

		By("seeing the NodePool without minValues put both pods on a NodeClaim of one family")
		claims := s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(control))
		Expect(claims).To(HaveLen(1), "the NodeClaims without minValues")
		Expect(familiesOffered(claims[0])).To(ConsistOf("c"), "the families of %s", claims[0].Name)

		By("seeing the NodePool with minValues give each pod a NodeClaim of two")
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(2), "the NodeClaims with minValues")
		for _, claim := range s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool)) {
			Expect(familiesOffered(claim)).To(ConsistOf("c", "s"), "the families of %s", claim.Name)
			Expect(familyMinValues(claim.Spec.Requirements)).To(HaveValue(Equal(2)), "the minValues of %s", claim.Name)
		}

		By("seeing it decline a pod that fits only one family")
		large := fixtures.Pod("large", fixtures.On(pool), fixtures.CPU("3"))
		s.Create(ctx, large)
		s.Await(ctx, large, reconcile.Event("FailedScheduling", "minValues requirement is not met", kwokv1.InstanceFamilyLabelKey+" Exists minValues 2"))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "min-values/strict-blocks",
	Title: "By default, a NodePool whose minValues cannot be met launches nothing, and an event on the NodePool names minValues as the cause",
	Takes: 20 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	Differences: []e2e.Difference{
		{Releases: "<=1.1", Behaviour: "The NodePool gets no event."},
		{Releases: "1.2 - 1.5", Behaviour: "The event does not name minValues."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool, other := fixtures.NodePool("pool", atLeastFamilies(simulatedFamilies+1)), fixtures.NodePool("other")
		createPoolsUntilReady(ctx, s, pool, other)
		app, control := fixtures.Pod("app", fixtures.On(pool)), fixtures.Pod("control", fixtures.On(other))

		By("seeing Karpenter pass over the NodePool's pod, and serve a later one from another NodePool")
		s.Create(ctx, app)
		s.First(ctx, app, reconcile.False("PodScheduled").WithoutGeneration())
		createAndAwait(ctx, s, control)
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool))).To(BeEmpty(), "the NodePool's NodeClaims")
		namesCause := reconcile.Warning("NoCompatibleInstanceTypes", "due to minValues incompatibility")
		switch {
		case s.On(">=1.6"):
			s.Await(ctx, pool, namesCause)
		case s.On(">=1.2"):
			s.Await(ctx, pool, reconcile.Warning("NoCompatibleInstanceTypes"))
			s.Never(ctx, pool, namesCause)
		default:
			s.Never(ctx, pool, reconcile.Event("NoCompatibleInstanceTypes"))
		}

		By("asking for no more families than there are")
		release := s.Update(ctx, pool, atLeastFamilies(simulatedFamilies))
		s.Expect(ctx, s.AwaitRunning(ctx, app).Claim, reconcile.InPool(pool).After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "min-values/best-effort-relaxes",
	Title:    "With MIN_VALUES_POLICY=BestEffort, a minValues that cannot be met is lowered on the NodeClaim, and stays as it is on the NodePool",
	Takes:    5 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl},
	Releases: ">=1.6",
	Settings: []e2e.Setting{{Name: "MIN_VALUES_POLICY", Value: "BestEffort"}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", atLeastFamilies(simulatedFamilies+1))
		_, running := runApp(ctx, s, pool)
		claim := running.Claim

		By("seeing the NodeClaim relaxed, and the NodePool not")
		Expect(familyMinValues(claim.Spec.Requirements)).To(HaveValue(Equal(simulatedFamilies)), "the NodeClaim's minValues")
		s.Expect(ctx, claim, reconcile.Annotated(karpv1.NodeClaimMinValuesRelaxedAnnotationKey, "true"))
		s.AwaitMetric(ctx, e2e.Metric{Name: "karpenter_nodeclaims_created_total"}.Of(pool).With("min_values_relaxed", "true"), 1)
		Expect(familyMinValues(s.Latest(ctx, pool).Spec.Template.Spec.Requirements)).To(HaveValue(Equal(simulatedFamilies+1)), "the NodePool's minValues")

		By("seeing a minValues that can be met marked as not relaxed")
		_, met := runOneAppOn(ctx, s, fixtures.NodePool("met", atLeastFamilies(simulatedFamilies)))
		s.Expect(ctx, met.Claim, reconcile.Annotated(karpv1.NodeClaimMinValuesRelaxedAnnotationKey, "false"))
	},
})

func atLeastFamilies(count int) fixtures.PoolOption {
	return fixtures.Requirements(karpv1.NodeSelectorRequirementWithMinValues{
		Key: kwokv1.InstanceFamilyLabelKey, Operator: corev1.NodeSelectorOpExists, MinValues: &count,
	})
}

func familyMinValues(requirements []karpv1.NodeSelectorRequirementWithMinValues) *int {
	return requirementOn(requirements, kwokv1.InstanceFamilyLabelKey).MinValues
}

// familiesOffered names the families of the instance types among which a NodeClaim lets the provider choose.
func familiesOffered(claim *karpv1.NodeClaim) []string {
	families := sets.New[string]()
	for _, instanceType := range requirementOn(claim.Spec.Requirements, corev1.LabelInstanceTypeStable).Values {
		family, _, _ := strings.Cut(instanceType, "-")
		families.Insert(family)
	}
	return sets.List(families)
}

var _ = e2e.Register(e2e.Spec{
	ID:       "regression/best-effort-min-values",
	Area:     "min-values",
	Title:    "With MIN_VALUES_POLICY=BestEffort, a NodePool's minValues for zones is lowered for a pod that a volume, a selector or a spread ties to one zone",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Releases: ">=1.6",
	Settings: []e2e.Setting{{Name: "MIN_VALUES_POLICY", Value: "BestEffort"}},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2999, Releases: "1.6 - 1.14.1", Summary: "The NodeClaim keeps a minValues that its one zone cannot meet, so the API server refuses it and the pod stays pending",
		Symptom: `^expected the NodeClaims for the pod that is tied by-volume .*to have length 1`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		threeZones := fixtures.Requirements(karpv1.NodeSelectorRequirementWithMinValues{
			Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{fixtures.Zone, fixtures.ZoneB, fixtures.ZoneC}, MinValues: new(3),
		})
		ties := []fixtures.PodOption{
			mountingVolumeIn(ctx, s, fixtures.ZoneB), fixtures.Selecting(corev1.LabelTopologyZone, fixtures.ZoneB), fixtures.Spread(corev1.LabelTopologyZone, 1, 1),
		}
		pools := []*karpv1.NodePool{fixtures.NodePool("by-volume", threeZones), fixtures.NodePool("by-selector", threeZones), fixtures.NodePool("by-spread", threeZones)}
		var pods []*corev1.Pod
		for i, pool := range pools {
			pods = append(pods, fixtures.Pod(pool.Name, fixtures.On(pool), ties[i]))
			s.Create(ctx, pods[i])
		}
		awaitUnschedulablePods(ctx, s, len(pods))
		createPoolsUntilReady(ctx, s, pools...)

		By("seeing a relaxed NodeClaim for each, by the time that a later pod is served")
		awaitLaterPodServed(ctx, s)
		for i, pool := range pools {
			Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(1), "the NodeClaims for the pod that is tied %s", pool.Name)
			claim := s.AwaitRunning(ctx, pods[i]).Claim
			Expect(requirementOn(claim.Spec.Requirements, corev1.LabelTopologyZone).MinValues).To(HaveValue(Equal(1)), "the minValues of %s", claim.Name)
			s.Expect(ctx, claim, reconcile.Annotated(karpv1.NodeClaimMinValuesRelaxedAnnotationKey, "true"))
		}
	},
})
