package suites

import (
	"context"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// tier is a label that no provider knows, so that Karpenter itself must choose its value.
const tier = "example.com/tier"

func tierIs(operator corev1.NodeSelectorOperator, values ...string) karpv1.NodeSelectorRequirementWithMinValues {
	return karpv1.NodeSelectorRequirementWithMinValues{Key: tier, Operator: operator, Values: values}
}

var _ = e2e.Register(e2e.Spec{
	ID:    "known/bound-crash",
	Area:  "scheduling",
	Title: "A NodePool whose bound on a custom label no value meets does not stop Karpenter from serving other NodePools",
	Takes: 10 * time.Second,
	// Karpenter is not to be crashed on someone else's cluster.
	Needs: []e2e.Capability{e2e.KarpenterControl},
	KnownIssues: []e2e.KnownIssue{{
		Summary: "Karpenter panics as it picks a value for the label from an empty range. Older releases, such as 1.6, recover and leak the instance",
		Symptom: `invalid argument to Intn|invariant leak`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Requirements(tierIs(corev1.NodeSelectorOpLt, "0")))
		if s.TryCreate(ctx, pool) == nil {
			s.Await(ctx, pool, reconcile.HasCondition("Ready"))
		}
		createPending(ctx, s, 1, fixtures.Pod("app", fixtures.On(pool)))
		awaitLaterPodServed(ctx, s)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "known/not-in-with-bounds",
	Area:  "scheduling",
	Title: "A node's custom label has a value that its NodePool allows, where that has both bounds and a NotIn",
	Takes: 10 * time.Second,
	KnownIssues: []e2e.KnownIssue{{
		Summary: "Karpenter picks any value within the bounds, although NotIn excludes it", Symptom: `^expected the values of the label |to meet its own requirement example.com/tier NotIn`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Only 100 is left. A blind choice gets three nodes right once in a million times.
		var excluded []string
		for value := 1; value < 100; value++ {
			excluded = append(excluded, strconv.Itoa(value))
		}
		pool := fixtures.NodePool("pool", fixtures.Budget("0"),
			fixtures.Requirements(tierIs(corev1.NodeSelectorOpGt, "0"), tierIs(corev1.NodeSelectorOpLt, "101"), tierIs(corev1.NodeSelectorOpNotIn, excluded...)))
		_, nodes := runAppOnNodes(ctx, s, pool, 3)
		Expect(podsByNodeLabel(nodes, tier)).To(Equal(map[string]int{"100": 3}), "the values of the label")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "scheduling/custom-labels",
	Title:       "A custom label takes the value that both the NodePool and the pod allow, and a pod gets no node if they allow none in common",
	Caveat:      "Where only the pod names the label, with NotIn, the node gets it with a random number for its value.",
	Differences: []e2e.Difference{{Releases: "<=1.8", Behaviour: "A NodeClaim keeps only the lower of two bounds, so its label may miss the upper. Such cases are left out."}},
	Takes:       15 * time.Second,
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const in, notIn, exists, absent, above, below = corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt
		type terms = []karpv1.NodeSelectorRequirementWithMinValues
		asking := func(name string, pool *karpv1.NodePool, asked terms) *corev1.Pod {
			var term corev1.NodeSelectorTerm
			for _, r := range asked {
				term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values})
			}
			return fixtures.Pod(name, fixtures.On(pool), fixtures.Requiring(term))
		}
		exactly := func(value string) terms {
			return terms{tierIs(karpv1.NodeSelectorOpGte, value), tierIs(karpv1.NodeSelectorOpLte, value)}
		}
		cases := []struct {
			name            string
			pool, bad, good terms
			value           string
			// kept is what the NodeClaim requires.
			kept terms
		}{
			{"listed", terms{tierIs(in, "1", "2", "gold")}, terms{tierIs(above, "2")}, terms{tierIs(notIn, "1"), tierIs(below, "9")}, "2", terms{tierIs(in, "2")}},
			{"any", terms{tierIs(exists)}, terms{tierIs(absent)}, terms{tierIs(in, "gold")}, "gold", terms{tierIs(in, "gold")}},
			{"all-but", terms{tierIs(notIn, "1")}, terms{tierIs(in, "1")}, terms{tierIs(in, "1", "2")}, "2", terms{tierIs(in, "2")}},
			{"neither", terms{tierIs(notIn, "1")}, terms{tierIs(in, "1")}, terms{tierIs(notIn, "2")}, `\d{2,}`, terms{tierIs(notIn, "1", "2")}},
			{"range-and-list", terms{tierIs(below, "9")}, terms{tierIs(in, "9", "gold")}, terms{tierIs(in, "8", "9")}, "8", terms{tierIs(in, "8")}},
			{"unset", nil, terms{tierIs(exists)}, terms{tierIs(notIn, "1")}, `\d{2,}`, terms{tierIs(notIn, "1")}},
			{"forbidden", terms{tierIs(absent)}, terms{tierIs(in, "1")}, terms{tierIs(absent)}, "", terms{tierIs(absent)}},
			// These two have both bounds.
			{"range", terms{tierIs(above, "1"), tierIs(below, "9")}, terms{tierIs(above, "8")}, terms{tierIs(above, "3"), tierIs(below, "5")}, "4", exactly("4")},
			{"crossed", terms{tierIs(above, "6")}, terms{tierIs(below, "5")}, terms{tierIs(below, "8")}, "7", exactly("7")},
		}
		if s.On("<=1.8") {
			cases = cases[:len(cases)-2]
		}
		var pools []*karpv1.NodePool
		var bad, good []*corev1.Pod
		for _, c := range cases {
			pool := fixtures.NodePool(c.name, fixtures.Requirements(c.pool...))
			pools, bad, good = append(pools, pool), append(bad, asking(c.name+"-bad", pool, c.bad)), append(good, asking(c.name, pool, c.good))
		}
		createPoolsUntilReady(ctx, s, pools...)

		By("seeing Karpenter decline the pods that want what their NodePool does not allow")
		for _, pod := range bad {
			s.Create(ctx, pod)
		}
		for _, pod := range bad {
			s.Await(ctx, pod, reconcile.Event("FailedScheduling"))
			s.Delete(ctx, pod)
		}
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(BeEmpty(), "the NodeClaims for those pods")

		By("running the pods that agree with it on one value")
		for _, pod := range good {
			s.Create(ctx, pod)
		}
		for i, c := range cases {
			running := s.AwaitRunning(ctx, good[i])
			Expect(running.Node.Labels[tier]).To(MatchRegexp("^"+c.value+"$"), "the label in the NodePool %s", c.name)
			Expect(running.Claim.Spec.Requirements).To(ContainElements(c.kept), "the requirements of %s", running.Claim.Name)
		}
	},
})

// notKarpenters selects the nodes that belong to no NodePool.
var notKarpenters = corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: karpv1.NodePoolLabelKey, Operator: corev1.NodeSelectorOpDoesNotExist}}}

var _ = e2e.Register(e2e.Spec{
	ID:    "known/prefers-other-nodes",
	Area:  "preferences",
	Title: "A pod that only prefers nodes which are not Karpenter's gets one of Karpenter's if there is no other",
	Takes: 10 * time.Second,
	KnownIssues: []e2e.KnownIssue{{
		Number: 1265, Summary: "The preference is taken for a requirement, and the pod is ignored without an event", Symptom: `^expected the NodeClaims for the pod .*to have length 1|^expected Pod app to get a node`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.TemplateLabel(tier, "1"))
		pod := fixtures.Pod("app", fixtures.Selecting(tier, "1"), fixtures.Preferring(notKarpenters))
		createPoolsUntilReady(ctx, s, pool)
		createPending(ctx, s, 1, pod)
		awaitLaterPodServed(ctx, s)
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(1), "the NodeClaims for the pod")
		s.AwaitRunning(ctx, pod)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "known/relaxed-annotation-is-shared",
	Area:     "min-values",
	Title:    "Of the NodeClaims of one batch, only those whose minValues was lowered are annotated as relaxed",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	Releases: ">=1.6",
	Settings: []e2e.Setting{{Name: "MIN_VALUES_POLICY", Value: "BestEffort"}},
	KnownIssues: []e2e.KnownIssue{{
		Summary: "The NodeClaims of one NodePool and batch all get the annotation of the last", Symptom: `to have the annotation karpenter.sh/nodeclaim-min-values-relaxed=false, but it has`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Requirements(karpv1.NodeSelectorRequirementWithMinValues{
			Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{fixtures.TypeWith1CPU, fixtures.TypeWith2CPUs, fixtures.TypeWith4CPUs}, MinValues: new(2),
		}))
		// Karpenter takes the larger pod first. It fits two types, and the other allows one.
		flexible := fixtures.Pod("flexible", fixtures.On(pool), fixtures.CPU("1"))
		choosy := fixtures.Pod("choosy", fixtures.On(pool), fixtures.Selecting(corev1.LabelInstanceTypeStable, fixtures.TypeWith1CPU), fixtures.CPU("500m"))
		createPending(ctx, s, 2, flexible, choosy)
		s.Create(ctx, pool)
		s.Expect(ctx, s.AwaitRunning(ctx, choosy).Claim, reconcile.Annotated(karpv1.NodeClaimMinValuesRelaxedAnnotationKey, "true"))
		s.Expect(ctx, s.AwaitRunning(ctx, flexible).Claim, offersProvider(corev1.LabelInstanceTypeStable, fixtures.TypeWith2CPUs, fixtures.TypeWith4CPUs),
			reconcile.Annotated(karpv1.NodeClaimMinValuesRelaxedAnnotationKey, "false"))
	},
})
