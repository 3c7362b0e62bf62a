package results

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func readExpectations(t *testing.T, content string) (Expectations, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "expect.yaml")
	NewWithT(t).Expect(os.WriteFile(path, []byte(content), 0o644)).To(Succeed())
	return ReadExpectations(path)
}

func TestExpectationsAreReadAsPeopleWriteThem(t *testing.T) {
	for name, content := range map[string]string{
		"YAML from Windows": "\ufeff# why\r\na/b: passed # here too\r\n\r\na/c:   failed",
		"JSON":              `{"a/b": "passed", "a/c": "failed"}`,
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(readExpectations(t, content)).To(Equal(Expectations{"a/b": Passed, "a/c": Failed}))
		})
	}
}

func TestBadExpectationsAreNamed(t *testing.T) {
	for content, complaint := range map[string]string{
		"":                               "lists no spec",
		"{}":                             "lists no spec",
		"a/b passed":                     "lists no spec",
		"a/b: [":                         "line 1",
		"a/b: passed\na/b: skipped":      `expect.yaml:2: "a/b" is listed twice`,
		"a/b: passed\na/c: errored":      `expect.yaml:2: "errored" cannot be expected; valid choices: passed, failed, skipped, known-issue`,
		"a/b:":                           `expect.yaml:1: "" cannot be expected`,
		"a/b: passed\n---\na/c: skipped": "has more than one YAML document",
	} {
		t.Run(complaint, func(t *testing.T) {
			_, err := readExpectations(t, content)
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring(complaint)), content)
		})
	}
}

func TestEveryChangeIsListed(t *testing.T) {
	expected := Expectations{"a/same": Failed, "a/worse": Passed, "a/better": Skipped, "a/dropped": Passed, "a/broken": Passed}
	NewWithT(t).Expect(expected.Changes(Run{Specs: []Result{
		{ID: "a/same", Status: Failed}, {ID: "a/worse", Status: Skipped}, {ID: "a/better", Status: Passed}, {ID: "a/new", Status: Passed}, {ID: "a/broken", Status: Errored},
	}})).To(Equal([]string{
		"a/worse: skipped, and passed was expected", "a/better: passed, and skipped was expected",
		"a/new: passed, and is not listed", "a/dropped: was not run, and passed was expected",
	}))
}
