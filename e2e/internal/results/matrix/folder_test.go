package matrix

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
)

const build = "this build"

func threeCells(shards int) Plan {
	plan, _ := Distribute([]Cell{cellOf("v1.0.8", 3), cellOf("v1.6.4", 2), cellOf("v1.15.2", 1)}, shards)
	return plan
}

func writeResults(t *testing.T, dir string, cell Cell, status results.Status, started int64) results.Run {
	t.Helper()
	g, run := NewWithT(t), cell.missing("").Run
	run.SchemaVersion, run.Started, run.Specs = results.SchemaVersion, time.Unix(started, 0), []results.Result{{ID: cell.Specs[0], Status: status}}
	folder, err := report.OpenFolder(dir, report.Layout{})
	g.Expect(err).NotTo(HaveOccurred())
	defer folder.Close()
	g.Expect(folder.Write(run)).To(Succeed())
	return run
}

func open(t *testing.T, dir string, plan Plan, shard int, build string) *Folder {
	t.Helper()
	folder, err := Open(dir, plan, shard, build)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(folder.Close)
	return folder
}

// finished leaves a shard in dir whose cells have all passed.
func finished(t *testing.T, dir string, plan Plan, shard int) {
	t.Helper()
	folder := open(t, dir, plan, shard, build)
	defer folder.Close()
	for _, cell := range plan.Share(shard) {
		NewWithT(t).Expect(folder.Finish(cell, writeResults(t, folder.Path(cell), cell, results.Passed, 1), nil)).To(Succeed())
	}
}

func edit(t *testing.T, path, old, replacement string) {
	t.Helper()
	g := NewWithT(t)
	content, err := os.ReadFile(path)
	g.Expect(string(content), err).To(ContainSubstring(old))
	g.Expect(os.WriteFile(path, []byte(strings.Replace(string(content), old, replacement, 1)), 0o644)).To(Succeed())
}

func TestOnlyAVerdictOnTheSameTestIsSettled(t *testing.T) {
	g, plan := NewWithT(t), threeCells(1)
	folder, cell := open(t, t.TempDir(), plan, 1, build), plan.Cells[0]
	g.Expect(folder.Outcome(cell).Missing).To(Equal("it has not finished"))
	for status, settled := range map[results.Status]bool{results.Passed: true, results.Failed: true, results.Skipped: true, results.Errored: false} {
		t.Run(string(status), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(folder.Forget(cell)).To(Succeed())
			run := writeResults(t, folder.Path(cell), cell, status, 1)
			g.Expect(folder.Outcome(cell).Missing).To(Equal("it has not finished"))
			g.Expect(folder.Finish(cell, run, errors.New("disk full"))).To(Succeed())
			g.Expect(folder.Outcome(cell).Settled()).To(BeFalse())
			g.Expect(folder.Finish(cell, run, nil)).To(Succeed())
			g.Expect(folder.Outcome(cell).Settled()).To(Equal(settled), "%s", status)
		})
	}
	writeResults(t, folder.Path(cell), cell, results.Passed, 2)
	g.Expect(folder.Outcome(cell).Missing).To(Equal("its results have been replaced"))
	g.Expect(folder.Finish(cell, results.Run{}, errors.New("it could not start"))).To(Succeed())
	g.Expect(folder.Outcome(cell)).To(And(HaveField("Specs", BeEmpty()), HaveField("Outcome()", "broken")), "what the folder still holds is not this run's")
}

func TestResultsOfAnythingElseAreNotReused(t *testing.T) {
	g, dir, plan := NewWithT(t), t.TempDir(), threeCells(1)
	finished(t, dir, plan, 1)
	rebuilt := open(t, dir, plan, 1, "another build")
	g.Expect(rebuilt.Outcome(plan.Cells[0])).To(And(HaveField("Missing", ContainSubstring("another build")), HaveField("Specs", BeEmpty())))
	rebuilt.Close()

	folder := open(t, dir, threeCells(2), 1, build)
	g.Expect(recordPaths(dir)).To(ConsistOf(HaveSuffix("shard-1-of-2.json")))
	g.Expect(folder.Outcome(plan.Cells[0]).Settled()).To(BeTrue(), "the cell is the same, however the plan is split")
	for name, change := range map[string]func(*Cell){
		"specs":      func(c *Cell) { c.Specs = []string{"a/one", "a/two"} },
		"repeat":     func(c *Cell) { c.Repeat = 2 },
		"sources":    func(c *Cell) { c.Sources = "edited" },
		"node image": func(c *Cell) { c.NodeImage = "build" },
		"clock":      func(c *Cell) { c.VirtualClock = true },
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			cell := plan.Cells[0]
			change(&cell)
			g.Expect(folder.Outcome(cell).Missing).To(ContainSubstring("other specs, flags or sources"))
		})
	}
}

func TestOpenLeavesWhatIsNotItsOwn(t *testing.T) {
	g := NewWithT(t)
	for name, complaint := range map[string]string{"results.json": "single run", "grid.md": "did not write", "shard-1-of-9.json": "not plumbline's"} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			dir := t.TempDir()
			g.Expect(os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o644)).To(Succeed())
			g.Expect(Open(dir, threeCells(1), 1, build)).Error().To(MatchError(ContainSubstring(complaint)))
			g.Expect(os.ReadDir(dir)).To(HaveLen(1))
		})
	}
	dir := t.TempDir()
	open(t, dir, threeCells(2), 1, build)
	g.Expect(Open(dir, threeCells(2), 2, build)).Error().To(MatchError(ContainSubstring("another plumbline")))
}

func TestMergeNamesWhatIsMissing(t *testing.T) {
	g, plan := NewWithT(t), threeCells(4)
	t.Chdir(t.TempDir())
	finished(t, "all/one/artifacts/matrix", plan, 1)
	open(t, "all/three", plan, 3, "another build").Close()
	merged, err := Merge(Find("all"))
	g.Expect(merged.Gaps, err).To(Equal([]string{
		"cell v1.6.4-on-v1.35.11-local-smoke: shard 2/4 is missing", "cell v1.15.2-on-v1.35.11-local-smoke: it has not finished", "shard 4/4 is missing; it has no cell",
	}))
	g.Expect(merged.Headline()).To(Equal("INCOMPLETE, 3 cells: 2 missing, 1 passed"))
	g.Expect(merged.Notes).To(ConsistOf(ContainSubstring("1/4 and 3/4 were run by different builds")))

	for shard := 2; shard <= 4; shard++ {
		finished(t, "all/three", plan, shard)
	}
	sources := Find("all")
	sources.Records, sources.Runs = append(sources.Records, Find("./all/three").Records...), []string{"all/three/" + plan.Cells[1].Name}
	merged, err = Merge(sources)
	g.Expect(merged.Headline(), err).To(Equal("3 cells: 3 passed"), "what is named twice counts once")
}

func TestMergeRefusesShardsThatDoNotBelongTogether(t *testing.T) {
	otherSpecs := threeCells(2)
	otherSpecs.Cells[1].Specs = []string{"b/other"}
	for complaint, plan := range map[string]Plan{
		"a/shard-1-of-2.json and b/shard-1-of-2.json are both shard 1/2":                 threeCells(2),
		"different plans: plan.shards is 2 in one and 3 in the other":                    threeCells(3),
		"different plans: plan.cells.1 (v1.6.4-on-v1.35.11-local-smoke) has other specs": otherSpecs,
	} {
		t.Run(complaint, func(t *testing.T) {
			t.Chdir(t.TempDir())
			finished(t, "a", threeCells(2), 1)
			finished(t, "b", plan, 1)
			NewWithT(t).Expect(Merge(Find("."))).Error().To(MatchError(ContainSubstring(complaint)))
		})
	}
}

func TestMalformedFilesAreNamedWithTheirField(t *testing.T) {
	const record, cell = "shard-1-of-2.json", "v1.0.8-on-v1.35.11-local-smoke/"
	for _, test := range [][4]string{
		{record, `"shard": 1`, `"shard": "1"`, "line 3: field shard: found a JSON string"},
		{record, `"shard": 1`, `"shard": 3`, "the field shard is 3"},
		{record, `"schemaVersion": 1`, `"schemaVersion": 2`, "the field schemaVersion"},
		{record, `"shards": 2`, `"shards": 2000000000`, "the field plan.shards"},
		{record, `"name": "v1.6`, `"name": "../v1.6`, "the field plan.cells.1.name"},
		{record, `"karpenter"`, `"Carpenter"`, "the field plan.cells.0.karpenter is missing"},
		{cell + "cell.json", `"attempts": 1`, `"attempts": []`, "field attempts"},
		{cell + "results.json", `"seconds": 0`, `"seconds": "0"`, "field specs.0.seconds: found a JSON string"},
		{cell + "results.json", `"started": "1`, `"started": "x`, "field started: parsing time"},
		{cell + "results.json", `"karpenter"`, `"Carpenter"`, "the field karpenter is missing"},
		{cell + "results.json", `"passed"`, `"ok"`, `has the status "ok"`},
	} {
		t.Run(test[3], func(t *testing.T) {
			g := NewWithT(t)
			t.Chdir(t.TempDir())
			finished(t, "m", threeCells(2), 1)
			finished(t, "m", threeCells(2), 2)
			edit(t, "m/"+test[0], test[1], test[2])
			complaint := MatchError(And(ContainSubstring("m/"+test[0]), ContainSubstring(test[3])))
			merged, err := Merge(Find("m"))
			g.Expect(merged.Damage, err).To(ConsistOf(complaint))
			g.Expect(lo.Map(merged.Columns, func(c report.Column, _ int) string { return c.Outcome() })).To(Equal([]string{"missing", "passed", "passed"}))
			g.Expect(Open("m", threeCells(2), 1, build)).Error().To(complaint)
		})
	}
}

func TestACellThatIsNamedWithoutItsShardStaysBroken(t *testing.T) {
	g, plan := NewWithT(t), threeCells(1)
	folder, cell := open(t, t.TempDir(), plan, 1, build), plan.Cells[0]
	g.Expect(folder.Finish(cell, writeResults(t, folder.Path(cell), cell, results.Passed, 1), errors.New("the checkout has changed"))).To(Succeed())
	g.Expect(Merge(Sources{Runs: []string{folder.Path(cell)}})).To(HaveField("Columns", ConsistOf(HaveField("Broken", "the checkout has changed"))))
}

// The digest in the stored cell.json is of a test that had no field for the clock.
func TestAShardFromBeforeTheClockKeepsItsVerdicts(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(os.CopyFS(dir, os.DirFS("testdata/before-the-clock"))).To(Succeed())
	merged, err := Merge(Find(dir))
	g.Expect(merged.Headline(), err).To(Equal("1 cell: 1 passed"))
	plan, _ := Distribute([]Cell{cellOf("v1.0.8", 3)}, 1)
	g.Expect(open(t, dir, plan, 1, build).Outcome(plan.Cells[0]).Settled()).To(BeTrue())
}
