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
	ID:          "min-values/kept-on-claim",
	Title:       "A pool's minValues stays on its claims, which offer the provider that much variety and are marked as not relaxed",
	Takes:       5 * time.Second,
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	Differences: []e2e.Difference{{Releases: "<=1.5", Behaviour: "Claims are not marked, since minValues is never relaxed."}},
	Caveat:      "The simulated cloud has too few types for a claim's list to be cut, so it spans every family with or without minValues.",
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Requirements(karpv1.NodeSelectorRequirementWithMinValues{
			Key: kwokv1.InstanceFamilyLabelKey, Operator: corev1.NodeSelectorOpIn, Values: []string{"c", "s", "m"}, MinValues: new(2),
		}))
		app := fixtures.Deployment("app", fixtures.On(pool))
		s.Create(ctx, pool, app)
		claim := s.AwaitRunning(ctx, app).Claim

		By("reading the claim's requirements")
		Expect(familyMinValues(claim.Spec.Requirements)).To(HaveValue(Equal(2)), "the claim's minValues")
		families := sets.New[string]()
		for _, instanceType := range requirementOn(claim.Spec.Requirements, corev1.LabelInstanceTypeStable).Values {
			family, _, _ := strings.Cut(instanceType, "-")
			families.Insert(family)
		}
		Expect(families.Len()).To(BeNumerically(">=", 2), "the number of families among the claim's instance types")
		if s.On(">=1.6") {
			s.Expect(ctx, claim, reconcile.Annotated(karpv1.NodeClaimMinValuesRelaxedAnnotationKey, "false"))
		} else {
			s.Never(ctx, claim, reconcile.HasAnnotation(karpv1.NodeClaimMinValuesRelaxedAnnotationKey))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "min-values/strict-blocks",
	Title: "By default, a pool whose minValues cannot be met launches nothing, and an event on the pool names minValues as the cause",
	Takes: 20 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	Differences: []e2e.Difference{
		{Releases: "<=1.1", Behaviour: "The pool gets no event."},
		{Releases: "1.2 - 1.5", Behaviour: "The event does not name minValues."},
	},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool, other := fixtures.NodePool("pool", atLeastFamilies(simulatedFamilies+1)), fixtures.NodePool("other")
		createPoolsUntilReady(ctx, s, pool, other)
		app, control := fixtures.Pod("app", fixtures.On(pool)), fixtures.Pod("control", fixtures.On(other))

		By("seeing Karpenter pass over the pool's pod, and serve a later one from another pool")
		s.Create(ctx, app)
		s.First(ctx, app, reconcile.False("PodScheduled").WithoutGeneration())
		s.Create(ctx, control)
		s.AwaitRunning(ctx, control)
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool))).To(BeEmpty(), "the pool's claims")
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
	Title:    "With MIN_VALUES_POLICY=BestEffort, a minValues that cannot be met is lowered on the claim, and stays as it is on the pool",
	Takes:    5 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl},
	Releases: ">=1.6",
	Settings: []e2e.Setting{{Name: "MIN_VALUES_POLICY", Value: "BestEffort"}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", atLeastFamilies(simulatedFamilies+1))
		app := fixtures.Deployment("app", fixtures.On(pool))
		s.Create(ctx, pool, app)
		claim := s.AwaitRunning(ctx, app).Claim

		By("seeing the claim relaxed, and the pool not")
		Expect(familyMinValues(claim.Spec.Requirements)).To(HaveValue(Equal(simulatedFamilies)), "the claim's minValues")
		s.Expect(ctx, claim, reconcile.Annotated(karpv1.NodeClaimMinValuesRelaxedAnnotationKey, "true"))
		s.AwaitMetric(ctx, e2e.Metric{Name: "karpenter_nodeclaims_created_total"}.Of(pool).With("min_values_relaxed", "true"), 1)
		Expect(familyMinValues(s.Latest(ctx, pool).Spec.Template.Spec.Requirements)).To(HaveValue(Equal(simulatedFamilies+1)), "the pool's minValues")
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
