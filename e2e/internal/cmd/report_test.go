package cmd

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
)

const reportsOfOld = "old/summary.md\nold/report.html\nold/junit.xml\n"

// besideOldRun changes to a folder in which old/ has the results of the first release, and these files.
func besideOldRun(t *testing.T, files map[string]string) {
	t.Helper()
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(os.CopyFS(filepath.Join(dir, "old"), os.DirFS("../results/report/testdata/v1"))).To(Succeed())
	t.Chdir(dir)
	for path, content := range files {
		g.Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
		g.Expect(os.WriteFile(path, []byte(content), 0o644)).To(Succeed())
	}
}

func TestReportOpensAnOldFolderWhole(t *testing.T) {
	g := NewWithT(t)
	history, err := os.ReadFile("../../history/testdata/v1.jsonl")
	g.Expect(err).NotTo(HaveOccurred())
	besideOldRun(t, map[string]string{"old/example/breaks/history.jsonl": string(history)})
	code, stdout, stderr := plumbline(t, "report old")
	g.Expect([]string{stdout, stderr}).To(Equal([]string{reportsOfOld, ""}))
	g.Expect(code).To(Equal(exitOK), "a failed spec is not a failure of the report")
	g.Expect(os.ReadFile("old/summary.md")).To(ContainSubstring("1 failed, 1 passed"))
	g.Expect(os.ReadFile("old/report.html")).To(And(ContainSubstring("<figure"), ContainSubstring("never to be deleted")))
}

func TestReportNamesABadFolderAndGoesOn(t *testing.T) {
	besideOldRun(t, map[string]string{
		"empty/other":         "",
		"cut/results.json":    "{\n\"schemaVersion\": 1,\n\"specs\": [",
		"newer/results.json":  `{"schemaVersion": 2, "specs": []}`,
		"status/results.json": `{"schemaVersion": 1, "specs": [{"id": "a/b", "status": "FAILED"}]}`,
		"no-id/results.json":  `{"schemaVersion": 1, "specs": [null]}`,
		"type/results.json":   `{"schemaVersion": 1, "specs": [{"id": 7}]}`,
		"whose/results.json":  `{"schemaVersion": 1, "specs": []}`,
	})
	g := NewWithT(t)
	locked, err := report.OpenFolder("locked", report.Layout{})
	g.Expect(err).NotTo(HaveOccurred())
	defer locked.Close()
	for dir, complaint := range map[string]string{
		"nowhere":          "nowhere: no such file",
		"old/results.json": "it is not a folder",
		"empty":            "empty/results.json: no such file",
		"cut":              "cut/results.json is not plumbline's, or is damaged: line 3: unexpected EOF",
		"newer":            "is from a newer one",
		"status":           `results.json: "a/b" has the status "FAILED"`,
		"no-id":            "results.json: entry 1 of specs has no id",
		"type":             "type/results.json is not plumbline's, or is damaged: line 1: field specs.0.id: found a JSON number",
		"whose":            "whose/results.json: the field karpenter is missing",
		"locked":           "locked: another plumbline is writing to it",
	} {
		t.Run(dir, func(t *testing.T) {
			g := NewWithT(t)
			code, stdout, stderr := plumbline(t, "report "+dir+" old")
			g.Expect(stderr).To(ContainSubstring(complaint))
			g.Expect(code).To(Equal(exitBadInput), dir)
			g.Expect(stdout).To(Equal(reportsOfOld))
		})
	}
	g.Expect("nowhere").NotTo(BeADirectory())
}

func TestReportIsWrittenDespiteADamagedHistory(t *testing.T) {
	besideOldRun(t, map[string]string{"old/example/holds/history.jsonl": `{"schemaVersion":1,"records":3}`})
	code, stdout, stderr := plumbline(t, "report old")
	g := NewWithT(t)
	g.Expect(code).To(Equal(exitBadInput))
	g.Expect(stdout).To(Equal(reportsOfOld))
	g.Expect(stderr).To(HavePrefix("plumbline: old: example/holds/history.jsonl: the history is damaged after 0 of its 3 records"))
}

func TestBrokenRunWritesWhatReportRebuilds(t *testing.T) {
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	t.Setenv(build.CacheVariable, t.TempDir())
	t.Setenv("PATH", t.TempDir())
	code, _, _ := plumbline(t, "run")
	g.Expect(code).To(Equal(exitBroken))
	g.Expect(os.CopyFS("written", os.DirFS("artifacts"))).To(Succeed())
	code, _, _ = plumbline(t, "report artifacts")
	g.Expect(code).To(Equal(exitOK))
	for _, name := range []string{"summary.md", "report.html", "junit.xml", "results.json"} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			written, err := os.ReadFile(filepath.Join("written", name))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(os.ReadFile(filepath.Join("artifacts", name))).To(Equal(written), name)
		})
	}
}
