package behaviours

import (
	"flag"
	"os"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	_ "github.com/plumbline/plumbline/suites"
)

const stored = "../../../../docs/behaviours.md"

var update = flag.Bool("update", false, "rewrite docs/behaviours.md")

func allSpecs(g Gomega) []catalog.Spec {
	specs, err := catalog.Registered.Select(catalog.SuiteAll, "")
	g.Expect(err).NotTo(HaveOccurred())
	return specs
}

func TestStoredPageIsCurrent(t *testing.T) {
	g := NewWithT(t)
	page, err := Page(allSpecs(g))
	g.Expect(err).NotTo(HaveOccurred())
	if *update {
		g.Expect(os.WriteFile(stored, []byte(page), 0o644)).To(Succeed())
	}
	content, err := os.ReadFile(stored)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(string(content)).To(Equal(page), "docs/behaviours.md is stale; run: make docs")
}

func TestNoSpecIsLeftOutOrMadeUp(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Page(append(allSpecs(g), catalog.Spec{ID: "new-area/name"}))).Error().To(MatchError(HaveSuffix("no section for the area of new-area/name")))
	withoutOne := slices.DeleteFunc(allSpecs(g), func(spec catalog.Spec) bool { return spec.ID == "expiration/ignores-budgets" })
	g.Expect(Page(withoutOne)).Error().To(MatchError(HaveSuffix("there is no spec expiration/ignores-budgets")))
}

func TestANewerReleaseIsAssumedToBehaveLikeTheNewestKnown(t *testing.T) {
	g := NewWithT(t)
	const newer = "v1.99.0"
	for _, spec := range allSpecs(g) {
		g.Expect(spec.Releases.Has(newer)).To(Equal(spec.Releases.Has(release.DefaultKarpenter)), spec.ID)
		g.Expect(spec.DifferencesOf(newer)).To(Equal(spec.DifferencesOf(release.DefaultKarpenter)), spec.ID)
		g.Expect(spec.IssuesOf(newer)).To(Equal(spec.IssuesOf(release.DefaultKarpenter)), spec.ID)
	}
}

func TestASpecOfOneProviderSaysSo(t *testing.T) {
	g := NewWithT(t)
	g.Expect(preconditions(catalog.Spec{ID: "a/b", Needs: []capability.Capability{capability.KWOKProvider}})).To(Equal("all, kwok only"))
	g.Expect(preconditions(catalog.Spec{ID: "a/b", Needs: []capability.Capability{capability.SimulatedAWS}})).To(Equal("all, AWS only"))
	g.Expect(preconditions(catalog.Spec{ID: "aws/b", Needs: []capability.Capability{capability.SimulatedAWS}})).To(Equal("all"))
}
