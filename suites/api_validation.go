package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "api/restricted-labels",
	Title: "A NodePool may not set or require kubernetes.io/hostname, karpenter.sh/nodepool or a label of its own under karpenter.sh",
	Takes: 5 * time.Second,
	Differences: []e2e.Difference{
		{Releases: "<=1.8", Behaviour: "Labels of its own under kubernetes.io and k8s.io are refused too, but for those under node-restriction.kubernetes.io."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		for _, label := range []struct {
			key     string
			allowed bool
		}{
			{karpv1.NodePoolLabelKey, false},
			{"karpenter.sh/custom", false},
			{corev1.LabelHostname, false},
			{"node-restriction.kubernetes.io/x", true},
			{"team.node-restriction.kubernetes.io/x", true},
			{"kubernetes.io/custom", s.On(">=1.9")},
			{"k8s.io/custom", s.On(">=1.9")},
		} {
			By("using the label " + label.key)
			refusal := refusedUnless(label.allowed, "is restricted")
			expectPoolAnswers(ctx, s, "spec.template.metadata.labels", poolCase{"the template label " + label.key, fixtures.TemplateLabel(label.key, "value"), refusal})
			expectPoolAnswers(ctx, s, requirementsField, poolCase{"a requirement on " + label.key, fixtures.Require(label.key, "value"), refusal})
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "api/requirement-validation",
	Title: "The API server refuses a NodePool with a malformed requirement, while a duplicate taint is accepted and leaves the NodePool not Ready",
	Takes: 5 * time.Second,
	Differences: []e2e.Difference{
		{Releases: "<=1.8", Behaviour: "The operators Gte and Lte are refused outright."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const label = "example.com/size"
		require := func(operator corev1.NodeSelectorOperator, minValues *int, values ...string) fixtures.PoolOption {
			return fixtures.Requirements(karpv1.NodeSelectorRequirementWithMinValues{Key: label, Operator: operator, Values: values, MinValues: minValues})
		}

		By("trying operators and minValues")
		expectPoolAnswers(ctx, s, requirementsField,
			poolCase{"In and no values", require(corev1.NodeSelectorOpIn, nil), "must have a value defined"},
			poolCase{"an unknown operator", require("Near", nil, "1"), `Unsupported value: "Near"`},
			poolCase{"minValues -1", require(corev1.NodeSelectorOpExists, new(-1)), "greater than or equal to 1"},
			poolCase{"minValues 0", require(corev1.NodeSelectorOpExists, new(0)), "greater than or equal to 1"},
			poolCase{"minValues 1", require(corev1.NodeSelectorOpExists, new(1)), poolAccepted},
			poolCase{"minValues 50", require(corev1.NodeSelectorOpExists, new(50)), poolAccepted},
			poolCase{"minValues 51", require(corev1.NodeSelectorOpExists, new(51)), "less than or equal to 50"},
			poolCase{"minValues 2 of two values", require(corev1.NodeSelectorOpIn, new(2), "a", "b"), poolAccepted},
			poolCase{"minValues 3 of two values", require(corev1.NodeSelectorOpIn, new(3), "a", "b"), "must have at least that many values"})

		for _, operator := range []corev1.NodeSelectorOperator{corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, karpv1.NodeSelectorOpGte, karpv1.NodeSelectorOpLte} {
			By("trying bounds for " + string(operator))
			valid, invalid := poolAccepted, "must have a single positive integer value"
			if s.On("<=1.8") && (operator == karpv1.NodeSelectorOpGte || operator == karpv1.NodeSelectorOpLte) {
				valid, invalid = "Unsupported value", "Unsupported value"
			}
			expectPoolAnswers(ctx, s, requirementsField,
				poolCase{"one bound", require(operator, nil, "1"), valid},
				poolCase{"two bounds", require(operator, nil, "1", "2"), invalid},
				poolCase{"a negative bound", require(operator, nil, "-1"), invalid})
		}

		By("creating a NodePool that has the same taint twice")
		taint := fixtures.TemplateTaint(corev1.Taint{Key: "example.com/dedicated", Effect: corev1.TaintEffectNoSchedule})
		pool := fixtures.NodePool("pool", taint, taint)
		s.Create(ctx, pool)
		s.Await(ctx, pool, reconcile.False("ValidationSucceeded"), reconcile.Reason("ValidationSucceeded", "NodePoolValidationFailed"),
			reconcile.Message("ValidationSucceeded", "duplicate taint"), reconcile.False("Ready"))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "api/disruption-validation",
	Title: "The API server refuses a malformed disruption block or a budget for expiry, and accepts the policy Balanced and a budget for Unhealthy",
	Takes: 5 * time.Second,
	Differences: []e2e.Difference{
		{Releases: "<=1.13", Behaviour: "The policy Balanced is refused."},
		{Releases: "<=1.14", Behaviour: "A budget for Unhealthy is refused."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		By("trying consolidation settings")
		expectPoolAnswers(ctx, s, "spec.disruption.consolidat",
			poolCase{"the policy WhenUnderutilized", fixtures.ConsolidationPolicy("WhenUnderutilized"), `Unsupported value: "WhenUnderutilized"`},
			poolCase{"the policy Balanced", fixtures.ConsolidationPolicy("Balanced"), refusedUnless(s.On(">=1.14"), `Unsupported value: "Balanced"`)},
			poolCase{"a negative consolidateAfter", fixtures.ConsolidateAfter(-time.Second), "consolidateAfter in body should match"},
			poolCase{"WhenEmptyOrUnderutilized after a minute", func(pool *karpv1.NodePool) {
				fixtures.ConsolidationPolicy(karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized)(pool)
				fixtures.ConsolidateAfter(time.Minute)(pool)
			}, poolAccepted})

		By("trying budgets")
		window := func(schedule *string, duration *metav1.Duration) fixtures.PoolOption {
			return func(pool *karpv1.NodePool) {
				pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "1", Schedule: schedule, Duration: duration}}
			}
		}
		daily, hour := new("@daily"), &metav1.Duration{Duration: time.Hour}
		expectPoolAnswers(ctx, s, "spec.disruption.budgets",
			poolCase{"a schedule and a duration", window(daily, hour), poolAccepted},
			poolCase{"a schedule and no duration", window(daily, nil), "'schedule' must be set with 'duration'"},
			poolCase{"a duration and no schedule", window(nil, hour), "'schedule' must be set with 'duration'"},
			poolCase{"a duration of 30s", window(daily, &metav1.Duration{Duration: 30 * time.Second}), "duration in body should match"},
			poolCase{"a budget of 101%", fixtures.Budget("101%"), "nodes in body should match"},
			poolCase{"a budget of -1", fixtures.Budget("-1"), "nodes in body should match"},
			poolCase{"a budget for Expired", fixtures.Budget("1", "Expired"), `Unsupported value: "Expired"`},
			poolCase{"a budget for Unhealthy", fixtures.Budget("1", "Unhealthy"), refusedUnless(s.On(">=1.15"), `Unsupported value: "Unhealthy"`)})
	},
})

// poolCase is a NodePool with one peculiarity, and a text of the API server's refusal of it, or poolAccepted.
type poolCase struct {
	with    string
	option  fixtures.PoolOption
	refusal string
}

const (
	poolAccepted      = ""
	requirementsField = "spec.template.spec.requirements"
)

func refusedUnless(accepted bool, refusal string) string {
	if accepted {
		return poolAccepted
	}
	return refusal
}

// expectPoolAnswers wants each refusal to name a field whose path begins like this.
func expectPoolAnswers(ctx context.Context, s *e2e.Scenario, field string, cases ...poolCase) {
	GinkgoHelper()
	for _, c := range cases {
		_, answer := s.DryRun(ctx, fixtures.NodePool("trial", c.option), "")
		if c.refusal == poolAccepted {
			Expect(answer).To(Succeed(), "the answer to a NodePool with %s", c.with)
		} else {
			expectInvalid(answer, "a NodePool with "+c.with, field, c.refusal)
		}
	}
}

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/bad-duration-accepted",
	Area:  "api",
	Title: "The API server refuses an expireAfter or consolidateAfter that only begins like a duration, or only ends like Never",
	Takes: 5 * time.Second,
	KnownIssues: []e2e.KnownIssue{{
		Number: 2055, Releases: "<=1.3", Summary: "A duration such as 1hr is stored, and the controller can then decode no object of that kind",
		Symptom: `^expected the API server to accept only a NodePool that Karpenter can decode, but .*1hr`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool, claim := fixtures.NodePool("pool"), fixtures.NodeClaim("claim")
		for _, field := range []struct {
			path string
			try  func(value string) error
		}{
			{"spec.template.spec.expireAfter", trying(ctx, s, pool, `{"spec":{"template":{"spec":{"expireAfter":%q}}}}`)},
			{"spec.disruption.consolidateAfter", trying(ctx, s, pool, `{"spec":{"disruption":{"consolidateAfter":%q}}}`)},
			{"spec.expireAfter", trying(ctx, s, claim, `{"spec":{"expireAfter":%q}}`)},
		} {
			By("trying values for " + field.path)
			for _, value := range []string{"1h", "1h30m", "Never"} {
				Expect(field.try(value)).To(Succeed(), "the answer to %s: %s", field.path, value)
			}
			for _, value := range []string{"1hr", "1h30", "30m later", "1dNever"} {
				expectInvalid(field.try(value), field.path+": "+value, field.path)
			}
		}
	},
})

// trying returns a dry run of an object, with a value put into the patch.
func trying[T client.Object](ctx context.Context, s *e2e.Scenario, object T, patch string) func(value string) error {
	return func(value string) error {
		GinkgoHelper()
		_, answer := s.DryRun(ctx, object, fmt.Sprintf(patch, value))
		return answer
	}
}

var _ = e2e.Register(e2e.Spec{
	ID:          "api/duplicate-budget-reasons",
	Title:       "The API server refuses a budget that names one reason twice",
	Takes:       5 * time.Second,
	Differences: []e2e.Difference{{Releases: "<=1.12", Behaviour: "It is accepted."}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		expectPoolAnswers(ctx, s, "spec.disruption.budgets",
			poolCase{"two reasons", fixtures.Budget("1", karpv1.DisruptionReasonDrifted, karpv1.DisruptionReasonEmpty), poolAccepted},
			poolCase{"one reason twice", fixtures.Budget("1", karpv1.DisruptionReasonDrifted, karpv1.DisruptionReasonDrifted), refusedUnless(s.On("<=1.12"), "Duplicate value")})
	},
})
