package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:          "api/defaults",
	Title:       "By default a NodePool consolidates at once, disrupts 10% of its nodes at a time, expires them after 720h, and lets a drain take forever",
	Takes:       5 * time.Second,
	Differences: []e2e.Difference{{Releases: "<=1.14", Behaviour: "A disruption block that leaves out consolidateAfter is refused."}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		By("leaving out the disruption block and expireAfter")
		stored, err := s.DryRun(ctx, fixtures.NodePool("pool"), `{"spec": {"disruption": null, "template": {"spec": {"expireAfter": null}}}}`)
		Expect(err).To(Succeed(), "the answer to a NodePool without them")
		disruption, template := stored.Spec.Disruption, stored.Spec.Template.Spec
		Expect(disruption.ConsolidateAfter.Duration).To(HaveValue(BeZero()), "consolidateAfter")
		Expect(disruption.ConsolidationPolicy).To(Equal(karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized), "consolidationPolicy")
		Expect(disruption.Budgets).To(Equal([]karpv1.Budget{{Nodes: "10%"}}), "budgets")
		Expect(template.ExpireAfter.Duration).To(HaveValue(Equal(720*time.Hour)), "expireAfter")
		Expect(template.TerminationGracePeriod).To(BeNil(), "terminationGracePeriod")

		By("giving only a consolidationPolicy")
		stored, err = s.DryRun(ctx, fixtures.NodePool("pool", fixtures.ConsolidateWhenEmpty()), `{"spec": {"disruption": {"consolidateAfter": null, "budgets": null}}}`)
		if s.On(">=1.15") {
			Expect(err).To(Succeed(), "the answer to a NodePool without consolidateAfter")
			Expect(stored.Spec.Disruption.ConsolidateAfter.Duration).To(HaveValue(BeZero()), "consolidateAfter")
		} else {
			expectInvalid(err, "a NodePool without consolidateAfter", "consolidateAfter: Required value")
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "api/required-and-immutable",
	Title:       "The group and kind of a NodePool's nodeClassRef must be given and cannot change, and neither can a NodeClaim's spec",
	Takes:       5 * time.Second,
	Differences: []e2e.Difference{{Releases: "1.0", Behaviour: "The group and kind may be empty, and may be changed."}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		start := s.Create(ctx, pool, fixtures.Deployment("app", fixtures.On(pool)))
		withRef := func(pool *karpv1.NodePool, field, value string) error {
			GinkgoHelper()
			_, err := s.DryRun(ctx, pool, fmt.Sprintf(`{"spec": {"template": {"spec": {"nodeClassRef": {%q: %s}}}}}`, field, value))
			return err
		}

		for _, field := range []string{"group", "kind"} {
			By("omitting, emptying and changing nodeClassRef." + field)
			expectInvalid(withRef(fixtures.NodePool("new"), field, "null"), "a NodePool without it", "nodeClassRef."+field+": Required value")
			emptied, changed := withRef(fixtures.NodePool("new"), field, `""`), withRef(pool, field, `"other"`)
			if s.On(">=1.1") {
				expectInvalid(emptied, "a NodePool in which it is empty", field+" may not be empty")
				expectInvalid(changed, "a change of it", "nodeClassRef."+field+" is immutable")
			} else {
				Expect(emptied).To(Succeed(), "the answer to a NodePool in which it is empty")
				Expect(changed).To(Succeed(), "the answer to a change of it")
			}
		}
		Expect(withRef(pool, "name", `"other"`)).To(Succeed(), "the answer to a change of nodeClassRef.name")

		By("editing a NodeClaim")
		claim := s.AwaitNew[*karpv1.NodeClaim](ctx, start)
		_, err := s.DryRun(ctx, claim, `{"spec": {"expireAfter": "1h"}}`)
		expectInvalid(err, "an edit of the NodeClaim's spec", "spec is immutable")
		_, err = s.DryRun(ctx, claim, `{"metadata": {"labels": {"example.com/team": "payments"}}}`)
		Expect(err).To(Succeed(), "the answer to an edit of the NodeClaim's labels")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "api/served-versions",
	Title: "NodePools and NodeClaims are served and stored as v1 only, beside NodeOverlays as v1alpha1 and CapacityBuffers as v1beta1",
	Takes: 5 * time.Second,
	Differences: []e2e.Difference{
		{Releases: "1.0", Behaviour: "NodePools and NodeClaims are also served as v1beta1."},
		{Releases: "<=1.6", Behaviour: "There are no NodeOverlays."},
		{Releases: "<=1.13", Behaviour: "There are no CapacityBuffers."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// This skips the spec on an existing cluster, whose CRDs need not be the release's own.
		s.Record[*apiextensionsv1.CustomResourceDefinition](ctx)

		By("reading discovery")
		for _, api := range []struct {
			group, version, kind string
			served               bool
		}{
			{"karpenter.sh", "v1", "NodePool", true},
			{"karpenter.sh", "v1", "NodeClaim", true},
			{"karpenter.sh", "v1beta1", "NodePool", s.On("1.0")},
			{"karpenter.sh", "v1beta1", "NodeClaim", s.On("1.0")},
			{"karpenter.sh", "v1alpha1", "NodeOverlay", s.On(">=1.7")},
			{"autoscaling.x-k8s.io", "v1beta1", "CapacityBuffer", s.On(">=1.14")},
		} {
			kind := schema.GroupVersionKind{Group: api.group, Version: api.version, Kind: api.kind}
			Expect(s.Serves(kind)).To(Equal(api.served), "whether %s is served", kind)
		}

		By("reading which versions are stored")
		stored := map[string][]string{}
		for _, crd := range s.Ever[*apiextensionsv1.CustomResourceDefinition](ctx) {
			stored[crd.Name] = crd.Status.StoredVersions
		}
		for _, name := range []string{"nodepools.karpenter.sh", "nodeclaims.karpenter.sh"} {
			Expect(stored[name]).To(ConsistOf("v1"), "the stored versions of %s", name)
		}
	},
})

// expectInvalid asserts that the API server answered 422, with all these texts.
func expectInvalid(answer error, request string, texts ...string) {
	GinkgoHelper()
	Expect(answer != nil).To(BeTrue(), "whether the API server refused %s", request)
	Expect(apierrors.ReasonForError(answer)).To(Equal(metav1.StatusReasonInvalid), "the answer to %s: %v", request, answer)
	for _, text := range texts {
		Expect(answer.Error()).To(ContainSubstring(text), "the answer to %s", request)
	}
}
