package catalog

import (
	"context"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
)

func TestAddRejectsMalformedSpecs(t *testing.T) {
	g := NewWithT(t)
	var c Catalog
	run := func(context.Context, *attempt.Attempt) {}
	g.Expect(c.Add(Spec{ID: "area/a-name", Title: "t", Run: run})).To(Succeed())
	g.Expect(c.Add(Spec{ID: "area/a-name", Title: "t", Run: run})).To(MatchError("two specs have the id area/a-name"))
	g.Expect(c.Add(Spec{ID: "area/no-body", Title: "t"})).To(MatchError(ContainSubstring("needs a Title and a Run")))
	for _, id := range []string{"", "name", "../up", "a/b/c", "Area/name", "area/name ", "area/name\n"} {
		t.Run(strconv.Quote(id), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(c.Add(Spec{ID: id, Title: "t", Run: run})).To(MatchError(ContainSubstring("not of the form area/name")), id)
		})
	}
	g.Expect(c.Select(SuiteSmoke, "")).Error().To(MatchError("the suite smoke has no specs"))
}

func TestAddRejectsMalformedDeclarations(t *testing.T) {
	for complaint, spec := range map[string]Spec{
		`have the range ">1.5"`:       {Releases: ">1.5"},
		`"Drift" is not a known gate`: {Gates: []release.Gate{"Drift"}},
		"a difference needs":          {Differences: []Difference{{Behaviour: "b"}}},
		"needs a Summary":             {KnownIssues: []KnownIssue{{Symptom: "x"}}},
		"that is not negative":        {KnownIssues: []KnownIssue{{Number: -1, Summary: "s", Symptom: "x"}}},
		"cannot be in both":           {Smoke: true, Scale: true},
		"would excuse any failure":    {KnownIssues: []KnownIssue{{Number: 1, Summary: "s", Symptom: ".*"}}},
		"missing closing )":           {KnownIssues: []KnownIssue{{Number: 1, Summary: "s", Symptom: "("}}},
		`have the range "old"`:        {KnownIssues: []KnownIssue{{Number: 1, Summary: "s", Symptom: "x", Releases: "old"}}},
	} {
		t.Run(complaint, func(t *testing.T) {
			spec.ID, spec.Title, spec.Run = "area/name", "t", func(context.Context, *attempt.Attempt) {}
			NewWithT(t).Expect(new(Catalog).Add(spec)).To(MatchError(And(HavePrefix("the spec area/name: "), ContainSubstring(complaint))))
		})
	}
}

func TestReleasesAndGatesDecideSkipsAndSettings(t *testing.T) {
	g := NewWithT(t)
	shared := capability.Lacks{capability.KarpenterControl: "it is not ours"}
	reserved := Spec{Releases: ">=1.5", Gates: []release.Gate{release.ReservedCapacity}}
	g.Expect(reserved.SkipReason("v1.2.0", nil)).To(Equal("is for Karpenter 1.5 and later, and this is v1.2.0"))
	g.Expect(reserved.SkipReason("v1.5.5", shared)).To(Equal("needs karpenter-control (it is not ours)"))
	g.Expect(reserved.AttemptConfig("v1.5.5", nil).Settings).To(Equal(map[string]string{"FEATURE_GATES": "ReservedCapacity=true"}))
	g.Expect(reserved.SkipReason("v1.6.4", shared)).To(BeEmpty(), "the gate is on by default")
	g.Expect(reserved.AttemptConfig("v1.6.4", nil).Settings).To(BeEmpty())

	static := Spec{Gates: []release.Gate{release.StaticCapacity, release.NodeRepair}, Settings: map[string]string{"FEATURE_GATES": "Drift=false"}}
	g.Expect(static.SkipReason("v1.6.4", nil)).To(Equal("needs the feature gate StaticCapacity of Karpenter 1.8 and later, and this is v1.6.4"))
	g.Expect(static.AttemptConfig("v1.8.2", nil).Settings).To(Equal(map[string]string{"FEATURE_GATES": "Drift=false,StaticCapacity=true,NodeRepair=true"}))
	g.Expect(static.Settings).To(HaveKeyWithValue("FEATURE_GATES", "Drift=false"), "the spec itself")

	buggy := Spec{KnownIssues: []KnownIssue{{Number: 1, Releases: "1.2.0"}, {Number: 2}}}
	g.Expect(buggy.IssuesOf("v1.2.0")).To(HaveLen(2))
	g.Expect(buggy.IssuesOf("v1.5.5")).To(ConsistOf(HaveField("Number", 2)))
}
