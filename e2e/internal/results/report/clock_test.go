package report

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

func TestReportsNameTheClockAndBothTimes(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	run := results.Run{SchemaVersion: results.SchemaVersion, Clock: results.VirtualClock, WallSeconds: 17, Specs: []results.Result{
		{ID: "a/hour", Status: results.Passed, Seconds: 2.5, VirtualSeconds: 3600.2},
		{ID: "a/minute", Status: results.Passed, Seconds: 1, VirtualSeconds: 60},
		{ID: "a/real", Status: results.Passed, Seconds: 9},
	}}
	finish(t, dir, run)
	var printed strings.Builder
	g.Expect(Print(&printed, run)).To(Succeed())
	g.Expect(printed.String()).To(MatchRegexp(`(?s)a/hour +2.5s +3600s virtual\n.*a/real +9.0s\nnote: the specs took 1h1m0s on the virtual clock\n.* in 17s `))
	g.Expect([]string{get(t, dir, summaryFile), get(t, dir, pageFile)}).To(HaveEach(And(
		ContainSubstring("17s"), ContainSubstring("1h1m0s on the virtual clock"), ContainSubstring("2.5s (1h0m0s virtual)"), MatchRegexp(`9.0s( \||<)`))))
	g.Expect(get(t, dir, junitFile)).To(And(ContainSubstring(`name="clock" value="virtual"`), ContainSubstring(`time="2.5"`)))
	g.Expect(get(t, dir, results.File)).To(And(ContainSubstring(`"clock": "virtual"`), ContainSubstring(`"virtualSeconds": 3600.2`)))
}

func TestResultsFromBeforeTheClockReadAsReal(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	run, err := results.Read("testdata/v1")
	g.Expect(err).NotTo(HaveOccurred())
	finish(t, dir, run)
	var printed strings.Builder
	g.Expect(Print(&printed, run)).To(Succeed())
	g.Expect([]string{get(t, dir, summaryFile), get(t, dir, pageFile)}).To(HaveEach(ContainSubstring("real clock")))
	g.Expect(printed.String()).NotTo(ContainSubstring("virtual"))
	g.Expect(get(t, dir, junitFile)).To(ContainSubstring(`name="clock" value="real"`))
}

func TestGridTellsTheClocksApart(t *testing.T) {
	g := NewWithT(t)
	onReal := columnOf("v1.15.2", results.Result{ID: "a/b", Status: results.Passed})
	onVirtual := onReal
	onVirtual.Clock = results.VirtualClock
	markdown, page := written(t, t.TempDir(), Grid{Columns: []Column{onVirtual, onReal}})
	g.Expect(markdown).To(MatchRegexp(`1.35.11 local<.*1.35.11 local, virtual clock<`))
	g.Expect(page).To(And(ContainSubstring("<td>local</td>"), ContainSubstring("<td>local, virtual clock</td>")))
	markdown, _ = written(t, t.TempDir(), Grid{Columns: []Column{onVirtual}})
	g.Expect(markdown).To(ContainSubstring("| local, virtual clock |"), "it is named even if all have it")
}
