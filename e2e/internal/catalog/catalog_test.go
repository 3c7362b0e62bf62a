package catalog

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/attempt"
)

func TestAddRejectsMalformedSpecs(t *testing.T) {
	g := NewWithT(t)
	var c Catalog
	run := func(context.Context, *attempt.Attempt) {}
	g.Expect(c.Add(Spec{ID: "area/a-name", Title: "t", Run: run})).To(Succeed())
	g.Expect(c.Add(Spec{ID: "area/a-name", Title: "t", Run: run})).To(MatchError("two specs have the id area/a-name"))
	g.Expect(c.Add(Spec{ID: "area/no-body", Title: "t"})).To(MatchError(ContainSubstring("needs a Title and a Run")))
	for _, id := range []string{"", "name", "../up", "a/b/c", "Area/name", "area/name ", "area/name\n"} {
		g.Expect(c.Add(Spec{ID: id, Title: "t", Run: run})).To(MatchError(ContainSubstring("not of the form area/name")), id)
	}
	g.Expect(c.Select(SuiteSmoke, "")).Error().To(MatchError("the suite smoke has no specs"))
}
