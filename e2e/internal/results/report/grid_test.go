package report

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

func columnOf(karpenter string, specs ...results.Result) Column {
	return Column{Run: results.Run{Karpenter: karpenter, Kubernetes: "v1.35.11", Cluster: "local", Specs: specs}}
}

func written(t *testing.T, dir string, grid Grid) (markdown, page string) {
	t.Helper()
	NewWithT(t).Expect(grid.Write(dir)).To(Succeed())
	return get(t, dir, GridSummaryFile), get(t, dir, GridPageFile)
}

func TestGridSaysWhatEachReleaseDoes(t *testing.T) {
	g := NewWithT(t)
	noUpgrade := results.Result{ID: "upgrade/keeps", Title: "Keeps", Status: results.Skipped, Reason: "not asked for"}
	oldest := columnOf("v1.2.0", noUpgrade,
		results.Result{ID: "a/smoke", Title: "Smokes", Status: results.Passed, Differences: []string{"It only smoulders"}},
		results.Result{ID: "b/bug", Title: "Works", Status: results.KnownIssue, KnownIssue: &results.Issue{Number: 42, Summary: "It sticks"}},
		results.Result{ID: "b/new", Title: "Is new", Status: results.Skipped, Reason: "is for Karpenter 1.9 and later, and this is v1.2.0"})
	oldest.Unsupported, oldest.Notices = "The table wants 1.9", []string{"It is old"}
	newest := columnOf("v1.15.2", noUpgrade, results.Result{ID: "a/smoke", Status: results.Passed}, results.Result{ID: "b/new", Status: results.Passed},
		results.Result{ID: "b/bug", Status: results.Passed}, results.Result{ID: "b/bug", Status: results.Failed, Reason: "it went"})
	broken := columnOf("/home/me/fork", results.Result{ID: "a/smoke", Status: results.Errored, Reason: "no /home/me/.cache/go"})
	broken.Broken = "building from /home/me/fork: it does not compile"
	missing := columnOf("v1.9.0")
	missing.Planned, missing.Missing = []string{"a/smoke"}, "shard 2/2 is missing"
	upgrade := columnOf("v1.15.2", results.Result{ID: "upgrade/keeps", Title: "Keeps", Status: results.Passed})
	upgrade.UpgradeFrom.Karpenter = "v1.14.3"

	markdown, page := written(t, t.TempDir(), Grid{Columns: []Column{broken, newest, upgrade, missing, oldest}, Gaps: []string{"cell x: shard 2/2 is missing"}})
	const issue = "https://github.com/kubernetes-sigs/karpenter/issues/42"
	g.Expect(strings.Split(markdown, "\n")).To(ContainElements(
		"**INCOMPLETE, 5 cells: 1 missing, 1 failed, 1 broken, 2 passed**",
		"> - cell x: shard 2/2 is missing",
		"† The table wants 1.9.",
		"- It is old",
		"| checkout fork | 1.35.11 | local | 1 | ⚠️ broken | 1 errored<br>building from …/fork: it does not compile |  |",
		"| Behaviour | 1.14.3 → 1.15.2<br><sub>1.35.11</sub> |",
		"| Behaviour | 1.2.0<br><sub>1.35.11 †</sub> | 1.9.0<br><sub>1.35.11</sub> | 1.15.2<br><sub>1.35.11</sub> | checkout fork<br><sub>1.35.11</sub> |",
		"| Smokes<br><sub>a/smoke</sub><br>**a** It only smoulders<br>**b** errored: no …/go | 🔷a | ❓ | ✅ | ⚠️b |",
		"| Behaviour | 1.2.0<br><sub>1.35.11 †</sub> | 1.15.2<br><sub>1.35.11</sub> |",
		"| Works<br><sub>b/bug</sub><br>**a** [#42]("+issue+") It sticks<br>**b** failed: it went<br>**c** In 1 of 2 attempts | 🐞a | ❌b,c |",
		"| Is new<br><sub>b/new</sub><br>**a** skipped: is for Karpenter 1.9 and later | ➖a | ✅ |",
	))
	for _, file := range []string{markdown, page} {
		g.Expect(strings.Count(file, "upgrade/keeps")).To(Equal(1))
		g.Expect(file).NotTo(ContainSubstring("/home/me"))
		for _, words := range []string{"INCOMPLETE", "shard 2/2 is missing", "The table wants 1.9", "It is old", "It only smoulders", issue} {
			g.Expect(file).To(ContainSubstring(words))
		}
	}
}

func TestGridTellsRunsOfOnePairApart(t *testing.T) {
	local, onKind := columnOf("v1.15.2", results.Result{ID: "a/b", Status: results.Passed}), columnOf("v1.15.2", results.Result{ID: "a/b", Status: results.Passed})
	onKind.Cluster = "kind"
	markdown, _ := written(t, t.TempDir(), Grid{Columns: []Column{local, onKind, local}})
	NewWithT(t).Expect(markdown).To(MatchRegexp(`1.35.11 kind<.*1.35.11 local \(1\)<.*1.35.11 local \(2\)<`))
}

func TestGridDoesNotTakeAMutantForItsRelease(t *testing.T) {
	seeded := columnOf("v1.15.2", results.Result{ID: "a/b", Status: results.Failed})
	seeded.Mutant = "hide-pdbs"
	markdown, page := written(t, t.TempDir(), Grid{Columns: []Column{seeded}})
	NewWithT(t).Expect([]string{markdown, page}).To(HaveEach(ContainSubstring("1.15.2 with the mutant hide-pdbs")))
}

func TestGridLinksOnlyToReportsThatExist(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	with, without := columnOf("v1.0.8", results.Result{ID: "a/b", Status: results.Passed}), columnOf("v1.1.5", results.Result{ID: "a/b", Status: results.Passed})
	with.Folder, without.Folder = filepath.Join(dir, "run #1"), filepath.Join(dir, "bare")
	put(t, filepath.Join(with.Folder, pageFile), "")
	markdown, page := written(t, filepath.Join(dir, "grid"), Grid{Columns: []Column{with, without}})
	g.Expect(page).To(And(ContainSubstring(`href="../run%20%231/report.html#a%2fb"`), Not(ContainSubstring("bare"))))
	g.Expect(markdown).NotTo(ContainSubstring(pageFile))
}

func TestGridKeepsTextAsText(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	column := Column{Run: sample(t, dir, hostile), Selection: hostile, Broken: hostile}
	column.Cluster, column.Mutant, column.Unsupported, column.Notices, column.Specs[0].Differences = hostile, hostile, hostile, []string{hostile}, []string{hostile}
	markdown, page := written(t, dir, Grid{Columns: []Column{column, columnOf("v1.0.8")}, Gaps: []string{hostile}})
	var rendered bytes.Buffer
	g.Expect(goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(markdown), &rendered)).To(Succeed())
	for _, shown := range []string{rendered.String(), page} {
		g.Expect(shown).To(And(ContainSubstring("&lt;img src=x"), Not(ContainSubstring("<img")), Not(ContainSubstring(`href="x"`))))
	}
}

func TestGridFitsAJobSummary(t *testing.T) {
	var grid Grid
	for minor := range 30 {
		column := columnOf(fmt.Sprintf("v1.%d.0", minor))
		for spec := range 200 {
			column.Specs = append(column.Specs, results.Result{ID: fmt.Sprint("a/", spec), Status: results.Failed, Reason: strings.Repeat(fmt.Sprint(minor, " "), 200)})
		}
		grid.Columns = append(grid.Columns, column)
	}
	markdown, _ := written(t, t.TempDir(), grid)
	g := NewWithT(t)
	g.Expect(len(markdown)).To(BeNumerically("<", 1<<20))
	g.Expect(markdown).To(HaveSuffix("grid.html has it all.\n"))
}

func TestGridLeadsWithWhatChanged(t *testing.T) {
	g := NewWithT(t)
	passed := func(id string, differences ...string) results.Result {
		return results.Result{ID: id, Title: "Works", Status: results.Passed, Differences: differences}
	}
	ended := func(id string, status results.Status, reason string) results.Result {
		return results.Result{ID: id, Title: "Works", Status: status, Reason: reason}
	}
	raced := results.Result{ID: "a/race", Status: results.KnownIssue, KnownIssue: &results.Issue{Number: 7, Summary: "It races", Race: true}}
	onKind := columnOf("v1.9.0", passed("a/same", "It is slow"))
	onKind.Cluster = "kind"
	markdown, page := written(t, t.TempDir(), Grid{Columns: []Column{
		columnOf("v1.2.0", passed("a/same"), passed("a/mended", "It smoulders"), passed("a/rare"), passed("a/slow"), raced,
			ended("a/new", results.Skipped, "is for Karpenter 1.9 and later, and this is v1.2.0"), ended("a/fails", results.Failed, "pod-1 went")),
		columnOf("v1.9.0", passed("a/same"), passed("a/mended"), passed("a/new"), passed("a/race"),
			ended("a/slow", results.Skipped, "it would wait too long"), ended("a/rare", results.Errored, "etcd ended"), ended("a/fails", results.Failed, "pod-2 went")),
		columnOf("v1.15.2", passed("a/same"), passed("a/rare", "It stalls")),
		onKind,
	}})
	_, changes, _ := strings.Cut(markdown, "## What changed\n\n")
	changes, _, _ = strings.Cut(changes, "## Cells")
	g.Expect(changes).To(Equal(`### From 1.2.0 to 1.15.2

| Behaviour | 1.2.0 | 1.15.2 |
|---|---|---|
| Works<br><sub>a/rare</sub> | ✅ | It stalls |

### From 1.2.0 to 1.9.0

| Behaviour | 1.2.0 | 1.9.0 |
|---|---|---|
| Works<br><sub>a/mended</sub> | It smoulders | ✅ |
| Works<br><sub>a/new</sub> | skipped: is for Karpenter 1.9 and later | ✅ |

`))
	g.Expect(page).To(MatchRegexp(`(?s)From 1.2.0 to 1.15.2.*It stalls.*From 1.2.0 to 1.9.0.*It smoulders.*<h2>Cells`))
}
