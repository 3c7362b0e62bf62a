package cmd

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
)

// storedRun is a real artifacts folder, trimmed. It must open, unchanged, in every later release.
const (
	storedRun     = "testdata/stored-run"
	storedHistory = "status/observed-generation/history.jsonl"
)

// besideStoredRun changes to a folder in which a/ and b/ are copies of the stored run.
func besideStoredRun(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"a", "b"} {
		NewWithT(t).Expect(os.CopyFS(filepath.Join(dir, name), os.DirFS(storedRun))).To(Succeed())
	}
	t.Chdir(dir)
}

func contentOf(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(content)
}

func TestStoredRunLosesNoField(t *testing.T) {
	g := NewWithT(t)
	run, err := results.ReadValid(storedRun)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(run.Specs[0].SkippedFor).To(Equal(results.ForRelease), "it is filled in")
	run.Specs[0].SkippedFor = ""
	g.Expect(json.Marshal(run)).To(MatchJSON(contentOf(t, storedRun, "results.json")))

	crds, err := results.ReadCRDs(storedRun)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Marshal(crds)).To(MatchJSON(contentOf(t, storedRun, results.CRDsFile)))

	root, err := os.OpenRoot(storedRun)
	g.Expect(err).NotTo(HaveOccurred())
	defer root.Close()
	h, err := report.HistoryOf(run.Specs[1], root)
	g.Expect(err).NotTo(HaveOccurred())
	var written bytes.Buffer
	g.Expect(h.Write(&written)).To(Succeed())
	asArray := func(lines string) string { return "[" + strings.ReplaceAll(strings.TrimSpace(lines), "\n", ",") + "]" }
	g.Expect(asArray(written.String())).To(MatchJSON(asArray(contentOf(t, storedRun, storedHistory))))
}

func TestReportAndDiffOpenTheStoredRunWhole(t *testing.T) {
	g := NewWithT(t)
	besideStoredRun(t)
	code, _, stderr := plumbline(t, "report a")
	g.Expect(code).To(Equal(exitOK), stderr)
	g.Expect(contentOf(t, "a/summary.md")).To(ContainSubstring("1 skipped, 1 passed"))
	g.Expect(contentOf(t, "a/report.html")).To(ContainSubstring("<figure"))

	code, stdout, stderr := plumbline(t, "diff a b")
	g.Expect(code).To(Equal(exitOK), stderr)
	g.Expect(stdout).To(Equal(`A: a (Karpenter v1.0.8, Kubernetes v1.35.11, local cluster, kwok provider)
B: b (Karpenter v1.0.8, Kubernetes v1.35.11, local cluster, kwok provider)

Not compared
  Skipped on both sides: reserved/preferred

No difference in 1 spec that could be compared; the rest is listed above.
`))
}
