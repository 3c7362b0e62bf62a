package report

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

func TestARehearsalGetsTablesAndChartsInWhichTextStaysText(t *testing.T) {
	const sly = "<script>|*"
	g, dir := NewWithT(t), t.TempDir()
	run := sample(t, dir, "")
	run.Rehearsal = &results.Rehearsal{Verdict: "worse", Sections: []results.Section{
		{
			Title: "Drill" + sly, Columns: []string{"old", "new" + sly}, Rows: []results.Row{{Name: "nodes" + sly, From: "3"}, {Name: "cost", From: "1", To: "2" + sly}},
			Charts: []results.Chart{{Title: "Nodes" + sly, Seconds: 60, From: []results.Point{{0, 2}}, To: []results.Point{{0, 2}, {30, 4}}}},
		},
		{Title: "Substituted", Folded: true, Lines: []string{sly}},
		{Title: "Long", Lines: strings.Fields(strings.Repeat("line ", commentLimit/5))},
	}}
	finish(t, dir, run)
	g.Expect(get(t, dir, pageFile)).To(And(
		ContainSubstring(`<td colspan="2">3 <small>on both`), ContainSubstring(`<path class="from" d="M52 78H348"/><path class="to" d="M52 78H200V10H348"/>`), Not(ContainSubstring(sly))))
	g.Expect(get(t, dir, summaryFile)).To(And(
		ContainSubstring("| nodes\\<script\\>\\|\\* | 3 | same |\n"), ContainSubstring("<details><summary>Substituted</summary>"), HaveSuffix("Long is too long for a comment; report.html has it.\n")))
}

func TestARehearsalOfAnEarlierReleaseKeepsItsText(t *testing.T) {
	dir := t.TempDir()
	run := sample(t, dir, "")
	run.Rehearsal = &results.Rehearsal{Verdict: "worse", Text: "all that it printed"}
	finish(t, dir, run)
	NewWithT(t).Expect([]string{get(t, dir, pageFile), get(t, dir, summaryFile)}).To(HaveEach(ContainSubstring("all that it printed")))
}
