package report

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/ginkgo/v2/reporters"
	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

func put(t *testing.T, path, content string) {
	t.Helper()
	g := NewWithT(t)
	g.Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
	g.Expect(os.WriteFile(path, []byte(content), 0o644)).To(Succeed())
}

// The file in testdata must open, unchanged, in every later release.
func TestSchemaVersion1OpensWhole(t *testing.T) {
	g := NewWithT(t)
	run, err := results.Read("testdata/v1")
	g.Expect(err).NotTo(HaveOccurred())
	stored, err := os.ReadFile("testdata/v1/results.json")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Marshal(run)).To(MatchJSON(stored))
}

func TestJUnitKeepsTextAsText(t *testing.T) {
	g := NewWithT(t)
	const hostile = `]]></failure><b a="1">&amp;`
	content, err := junit(results.Run{Specs: []results.Result{
		{ID: "a/passed", Status: results.Passed, Seconds: 1.5, Attempt: 1},
		{ID: "a/failed", Status: results.Failed, Reason: hostile, Explanation: hostile + "\x00", Attempt: 2},
		{ID: "a/errored", Status: results.Errored, Reason: "died"},
		{ID: "a/skipped", Status: results.Skipped, Reason: "lacks"},
		{ID: "a/known", Status: results.KnownIssue},
	}})
	g.Expect(err).NotTo(HaveOccurred())
	var parsed reporters.JUnitTestSuites
	g.Expect(xml.Unmarshal(content, &parsed)).To(Succeed())
	suite := parsed.TestSuites[0]
	g.Expect([]int{suite.Tests, suite.Failures, suite.Errors, suite.Skipped}).To(Equal([]int{5, 1, 1, 2}))
	g.Expect(suite.TestCases).To(HaveExactElements(
		And(HaveField("Name", "a/passed #1"), HaveField("Time", 1.5), HaveField("Failure", BeNil())),
		And(HaveField("Failure.Message", hostile), HaveField("Failure.Description", hostile+"\uFFFD")),
		HaveField("Error.Message", "died"), HaveField("Skipped.Message", "lacks"), HaveField("Skipped", Not(BeNil()))))
}

func TestOtherProgramsResultsAreNotOverwritten(t *testing.T) {
	for _, test := range [][2]string{{results.File, `{"score":1}`}, {results.File, "text"}, {results.File, `{"schemaVersion":2,"specs":[]}`}, {junitFile, "<x/>"}, {results.CRDsFile, "{}"}} {
		t.Run(strings.TrimSuffix(test[0], filepath.Ext(test[0]))+" holds "+test[1], func(t *testing.T) {
			dir := t.TempDir()
			put(t, filepath.Join(dir, test[0]), test[1])
			NewWithT(t).Expect(OpenFolder(dir, Layout{})).Error().To(MatchError(ContainSubstring(test[0])))
		})
	}
}

func TestResultsSavedOnWindowsReadAlike(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	want, err := results.Read("testdata/v1")
	g.Expect(err).NotTo(HaveOccurred())
	put(t, filepath.Join(dir, results.File), "\ufeff"+strings.ReplaceAll(get(t, "testdata/v1", results.File), "\n", "\r\n"))
	g.Expect(results.Read(dir)).To(Equal(want))
}
