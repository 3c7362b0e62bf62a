package diff_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/diff"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

func TestVerdictsDifferEvenWithinOneRelease(t *testing.T) {
	a, b := passing("v1.6.4", 3), passing("v1.6.4", 3)
	b.specs[0].Status, b.specs[0].Reason = results.Failed, "it broke"
	b.specs[1].Status, b.specs[1].KnownIssue = results.KnownIssue, &results.Issue{Number: 7, Summary: "a bug"}
	NewWithT(t).Expect(compare(t, a, b).Differences).To(say(
		"On A passed; on B failed | area/0 | Title | it broke",
		"On A passed; on B met known issue #7 | area/1 | Title | a bug"))
}

func TestRacesAndMixedAttemptsMayBeChance(t *testing.T) {
	g, a, b := NewWithT(t), passing("v1.8.2", 2), passing("v1.8.2", 2)
	b.specs[0].Status, b.specs[0].KnownIssue = results.KnownIssue, &results.Issue{Number: 7, Race: true}
	a.add("area/1").Status, b.specs[1].Status = results.Failed, results.Failed
	c := compare(t, a, b)
	g.Expect(c.Differences).To(BeEmpty())
	g.Expect(c.Text(false)).To(HaveSuffix("\n\nNo difference in 2 specs.\n2 observations on one side only may be chance; see --all.\n"))
	g.Expect(c.Text(true)).To(ContainSubstring("May be chance\n"))
	g.Expect(c.Unsure).To(say(
		"On A passed; on B met known issue #7; that bug shows only now and then | area/0 | Title",
		"On A sometimes failed and sometimes passed; on B failed | area/1 | Title"))
}

func TestAFailureOnOneSideOnlyIsADifferenceHoweverOftenItPassed(t *testing.T) {
	a, b := passing("v1.8.2", 1), passing("v1.8.2", 1)
	b.add("area/0").Status = results.Failed
	NewWithT(t).Expect(compare(t, a, b).Differences).To(say("On A passed; on B sometimes failed and sometimes passed | area/0 | Title"))
}

func TestOnlyASkipForTheReleaseIsADifference(t *testing.T) {
	g, a, b := NewWithT(t), passing("v1.0.8", 3), passing("v1.6.4", 3)
	for i, reason := range []string{
		catalog.Spec{Releases: ">=1.5"}.SkipReason("v1.0.8", nil),
		catalog.Spec{Gates: []release.Gate{release.NodeRepair}}.SkipReason("v1.0.8", nil),
		"needs a real node",
	} {
		a.specs[i].Status, a.specs[i].Reason = results.Skipped, reason
	}
	c := compare(t, a, b)
	g.Expect(c.Differences).To(say(
		"Skipped on v1.0.8, which lacks the behaviour; passed on v1.6.4 | area/0 | Title",
		"Skipped on v1.0.8, which lacks the behaviour; passed on v1.6.4 | area/1 | Title"))
	g.Expect(c.NotCompared).To(say("Skipped on v1.0.8 (needs a real node) | area/2"))
}

func TestWhatHasNoVerdictIsSaidAndNotCompared(t *testing.T) {
	g, a, b := NewWithT(t), passing("v1.6.4", 3), passing("v1.6.4", 2)
	b.specs[1].Status = results.Errored
	c := compare(t, a, b)
	g.Expect(c.Differences).To(BeEmpty())
	g.Expect(c.NotCompared).To(say("Errored or interrupted on B | area/1", "Not selected on B | area/2"))
	g.Expect(c.Text(false)).To(HaveSuffix("No difference in 1 spec that could be compared; the rest is listed above.\n"))
}

func TestNothingInCommonIsAnError(t *testing.T) {
	a, b := passing("v1.6.4", 2), passing("v1.6.4", 1)
	b.specs[0].Status = results.Errored
	NewWithT(t).Expect(diff.Compare(t.Context(), a.write(t), b.write(t))).Error().To(MatchError(And(
		ContainSubstring("nothing to compare"), ContainSubstring("Errored or interrupted on B: area/0"))))
}

func TestPassingByAssertingDifferentThings(t *testing.T) {
	g, a, b := NewWithT(t), passing("v1.0.8", 4), passing("v1.6.4", 4)
	for i := range 2 {
		a.specs[i].Boundaries[">=1.2"], b.specs[i].Boundaries[">=1.2"] = false, true
	}
	a.specs[0].Differences = []string{"It is slower"}
	a.specs[2].Boundaries[">=1.9"], b.specs[2].Boundaries[">=1.9"] = false, false
	a.specs[3].Boundaries = nil
	a.specs[0].Boundaries["1.0"], b.specs[0].Boundaries["1.0"] = true, false
	c := compare(t, a, b)
	g.Expect(c.Text(false)).To(ContainSubstring("The spec branches on: 1.0; 1.2 and later\n"))
	const statement = "Passed on both sides, by asserting different things | "
	g.Expect(c.Differences).To(say(
		statement+"area/0 | Title | It is slower | As the title says",
		statement+"area/1 | Title | What the spec expects of releases before 1.2 | What the spec expects of 1.2 and later"))
	g.Expect(c.NotCompared).To(BeEmpty())
}

func TestARewordedSpecIsNoDifference(t *testing.T) {
	a, b := passing("v1.6.4", 1), passing("v1.6.4", 1)
	a.specs[0].Differences, b.specs[0].Differences = []string{"It is slower"}, []string{"It takes longer"}
	NewWithT(t).Expect(compare(t, a, b).Text(false)).To(HaveSuffix("\n\nNo difference in 1 spec.\n"))
}

func TestTextIsSafeForATerminal(t *testing.T) {
	a, b := passing("v1.6.4", 1), passing("\x1b[2J", 1)
	b.specs[0].Status, b.specs[0].Reason = results.Failed, "\x1b[31m\nNo difference"
	NewWithT(t).Expect(compare(t, a, b).Text(true)).NotTo(Or(ContainSubstring("\x1b"), ContainSubstring("\nNo difference")))
}

func TestARunBehindAMutantIsNotTakenForItsRelease(t *testing.T) {
	g, seeded := NewWithT(t), passing("v1.15.2", 1)
	seeded.run.Mutant, seeded.specs[0].Status = "hide-pdbs", results.Failed
	c := compare(t, passing("v1.14.3", 1), seeded)
	g.Expect([]string{c.A.Mutant, c.B.Mutant}).To(Equal([]string{"", "hide-pdbs"}))
	g.Expect(c.Text(false)).To(ContainSubstring("\nv1.15.2 ran behind the mutant hide-pdbs, so a difference may be the mutant's"))
}
