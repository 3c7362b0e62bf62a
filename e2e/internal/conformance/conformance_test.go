package conformance

import (
	"encoding/xml"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

func TestOnlyPassesAndKnownIssuesPassAProfile(t *testing.T) {
	for attempts, want := range map[string]string{
		"passed":             "core: passed (2 passed)",
		"passed known-issue": "core: passed (1 passed, 1 known-issue)",
		"":                   "core: partial (1 passed, 1 skipped)",
		"passed skipped":     "core: partial (1 passed, 1 skipped)",
		"errored passed":     "core: partial (1 passed, 1 errored)",
		"errored failed":     "core: failed (1 passed, 1 failed)",
	} {
		run := results.Run{Specs: []results.Result{{ID: "a/steady", Status: results.Passed}, {ID: "of/another-profile", Status: results.Failed}}}
		for status := range strings.FieldsSeq(attempts) {
			run.Specs = append(run.Specs, results.Result{ID: "a/varied", Status: results.Status(status)})
		}
		NewWithT(t).Expect(Profile{"core", []string{"a/steady", "a/varied"}}.judge(run).String()).To(Equal(want), attempts)
	}
}

func TestBadgeShowsTheWorstResult(t *testing.T) {
	for want, outcomes := range map[string][]Result{
		"core passed":            {Passed},
		"core and 2 more passed": {Passed, Passed, Passed},
		"spot partial":           {Passed, Partial},
		"<gpus> failed":          {Passed, Partial, Failed},
	} {
		g := NewWithT(t)
		report := Report{Subject: Subject{Core: "v1.15.2", Simulated: true}, Profiles: lo.Map(outcomes, func(result Result, i int) ProfileReport {
			return ProfileReport{Name: []string{"core", "spot", "<gpus>"}[i], Result: result}
		})}
		var written strings.Builder
		g.Expect(report.writeBadge(&written)).To(Succeed())
		var image struct {
			Texts []string `xml:"text"`
		}
		g.Expect(xml.Unmarshal([]byte(written.String()), &image)).To(Succeed())
		g.Expect(image.Texts).To(Equal([]string{"Karpenter v1.15 conformance", want + " (simulated)"}))
	}
}

func TestSelectionIsRefusedWithItsCause(t *testing.T) {
	g := NewWithT(t)
	_, _, err := Select([]string{"core", "sport"}, &catalog.Catalog{})
	g.Expect(err).To(MatchError(HavePrefix(`--profile "sport" is not available; valid choices: core, `)))
	_, _, err = Select([]string{"core"}, &catalog.Catalog{})
	g.Expect(err).To(MatchError(ContainSubstring("this program lacks api/defaults")))
}
