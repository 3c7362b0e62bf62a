package conformance_test

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/conformance"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/role"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	_ "github.com/plumbline/plumbline/suites"
)

func TestAProvidersOwnClusterCanPassEveryProfile(t *testing.T) {
	g := NewWithT(t)
	profiles, specs, err := conformance.Select([]string{conformance.All}, &catalog.Registered)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(lo.FindDuplicatesBy(specs, func(spec catalog.Spec) string { return spec.ID })).To(BeEmpty())
	everyCloud := []capability.Capability{capability.Metrics, capability.NoOtherPools, capability.KarpenterControl, capability.InstanceTypes}
	for _, spec := range specs {
		further := lo.Without(spec.Needs, everyCloud...)
		if slices.Contains(profiles[0].Specs, spec.ID) {
			g.Expect(further).To(BeEmpty(), spec.ID)
			g.Expect(spec.NotFor("v1.0.0")).To(BeEmpty(), spec.ID)
			g.Expect(spec.NotFor("")).To(BeEmpty(), spec.ID)
		}
		g.Expect(lo.Keys(role.Cloud{}.Lacks())).To(ContainElements(further), spec.ID)
	}
}
