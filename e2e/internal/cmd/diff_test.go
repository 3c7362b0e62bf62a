package cmd

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/results/diff"
)

func rewrite(t *testing.T, path, from, to string) {
	t.Helper()
	g, content := NewWithT(t), contentOf(t, path)
	g.Expect(content).To(ContainSubstring(from))
	g.Expect(os.WriteFile(path, []byte(strings.ReplaceAll(content, from, to)), 0o644)).To(Succeed())
}

func TestDiffReadsEachFileOfARun(t *testing.T) {
	g := NewWithT(t)
	besideStoredRun(t)
	rewrite(t, "b/results.json", `"1.0": true`, `"1.0": false`)
	rewrite(t, "b/served-crds.json", `"default": "WhenEmptyOrUnderutilized"`, `"default": "WhenEmpty"`)
	rewrite(t, "b/"+storedHistory, "ephemeral_storage", "ephemeral-storage")
	rewrite(t, "b/"+storedHistory, `"type":"NodeClassReady"`, `"type":"NodeclassReady"`)
	code, stdout, stderr := plumbline(t, "diff a b")
	g.Expect(code).To(Equal(exitFailed))
	g.Expect(stderr).To(BeEmpty())
	g.Expect(stdout).To(ContainSubstring(`
Behaviour
  Passed on both sides, by asserting different things:
    status/observed-generation: Each of a pool's conditions says which generation it is about
      A: What the spec expects of 1.0
      B: What the spec expects of releases other than 1.0

Metrics
  Label values that are spelt differently (A -> B):
    karpenter_nodepools_usage{resource_type}: ephemeral_storage -> ephemeral-storage

Conditions
  Condition types that are spelt differently (A -> B):
    NodePool: NodeClassReady -> NodeclassReady

CRDs
  Defaults that differ (A -> B):
    NodePool spec.disruption.consolidationPolicy: "WhenEmptyOrUnderutilized" -> "WhenEmpty"
`))

	code, stdout, _ = plumbline(t, "diff --format json a b")
	g.Expect(code).To(Equal(exitFailed))
	var comparison diff.Comparison
	g.Expect(json.Unmarshal([]byte(stdout), &comparison)).To(Succeed())
	g.Expect(comparison.Differences).To(HaveLen(4))
}

func TestDiffSaysWhatAnOldFolderLacks(t *testing.T) {
	g := NewWithT(t)
	besideOldRun(t, nil)
	code, stdout, stderr := plumbline(t, "diff old old")
	g.Expect(code).To(Equal(exitOK), stderr)
	g.Expect(stdout).To(And(ContainSubstring("history.jsonl is missing on A"), ContainSubstring("no served-crds.json on B")))
}

func TestDiffNamesTheBadFileAndField(t *testing.T) {
	for complaint, edit := range map[string][3]string{
		"b/results.json is not plumbline's, or is damaged: line 26: field specs.1.seconds": {"b/results.json", "0.955", `"quick"`},
		`b/results.json: "status/observed-generation" has the status "fine"`:               {"b/results.json", `"passed"`, `"fine"`},
		"it is outside the artifacts folder":                                               {"b/results.json", `"folder": "status`, `"folder": "../a/status`},
		"nothing to compare":                                                               {"b/results.json", `"id": "status`, `"id": "other`},
		"b/served-crds.json: entry 1 of definitions: it lacks its group":                   {"b/served-crds.json", `"karpenter.sh"`, `""`},
		"b/" + storedHistory + ": the history is damaged after 64 of its 65 records":       {"b/" + storedHistory, `"records":64`, `"records":65`},
	} {
		t.Run(complaint, func(t *testing.T) {
			g := NewWithT(t)
			besideStoredRun(t)
			rewrite(t, edit[0], edit[1], edit[2])
			code, stdout, stderr := plumbline(t, "diff a b")
			g.Expect(code).To(Equal(exitBadInput))
			g.Expect(stdout).To(BeEmpty())
			g.Expect(stderr).To(ContainSubstring(complaint))
		})
	}
}

func TestDiffRefusesWhatIsNoRun(t *testing.T) {
	besideStoredRun(t)
	for line, complaint := range map[string]string{
		"diff a":                "accepts 2 arg(s)",
		"diff a nowhere":        "nowhere: no such file",
		"diff a b/results.json": "b/results.json is not a folder",
		"diff . a":              "a cell of a matrix below it, such as a",
		"diff --format xml a b": "valid choices: text, json",
	} {
		t.Run(line, func(t *testing.T) {
			g := NewWithT(t)
			code, _, stderr := plumbline(t, line)
			g.Expect(code).To(Equal(exitBadInput), line)
			g.Expect(stderr).To(ContainSubstring(complaint))
		})
	}
}
