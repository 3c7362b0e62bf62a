package matrix

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"
)

func readYAML(t *testing.T, content string) ([]Entry, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	NewWithT(t).Expect(os.WriteFile("m.yaml", []byte(content), 0o644)).To(Succeed())
	return ReadFile("m.yaml")
}

func TestVersionsKeepTheirText(t *testing.T) {
	NewWithT(t).Expect(readYAML(t, "\ufeffcells:\r\n- karpenter: &old [1.0, 1.10]\r\n  suite: all\r\n- karpenter: *old\r\n")).To(Equal([]Entry{
		{Place: "m.yaml:2", Fields: map[string]Field{
			FieldKarpenter: {Values: []string{"1.0", "1.10"}, Source: "m.yaml:2: karpenter"}, FieldSuite: {Values: []string{"all"}, Source: "m.yaml:3: suite"},
		}},
		{Place: "m.yaml:4", Fields: map[string]Field{FieldKarpenter: {Values: []string{"1.0", "1.10"}, Source: "m.yaml:2: karpenter"}}},
	}))
}

func TestMalformedFileIsNamedWithItsField(t *testing.T) {
	for content, complaint := range map[string]string{
		"":                                    "m.yaml is empty",
		"cells: [":                            "m.yaml: yaml: line 1",
		"- karpenter: 1.15":                   "m.yaml:1: the file: must be a mapping",
		"cell:\n- suite: all":                 `m.yaml:1: "cell": unknown field; valid choices: cells`,
		"cells: []":                           "m.yaml: cells: must be a list of at least one",
		"cells:\n  suite: all":                "m.yaml: cells: must be a list",
		"cells:\n- 1.15":                      "m.yaml:2: an entry of cells: must be a mapping",
		"cells:\n- upgrade-from: 1.14":        `m.yaml:2: "upgrade-from": unknown field; valid choices: karpenter, kubernetes, upgradeFrom`,
		"cells:\n- suite: all\n  suite: all":  "m.yaml:3: suite: is given twice",
		"cells:\n- suite: [all]":              "m.yaml:2: suite: must be one value",
		"cells:\n- provider: [aws]":           "m.yaml:2: provider: must be one value",
		"cells:\n- karpenter:":                "m.yaml:2: karpenter: must be one value, or a list",
		"cells:\n- kubernetes: []":            "m.yaml:2: kubernetes: must be one value, or a list",
		"cells:\n- suite: all\n---\ncells: 1": "m.yaml has more than one YAML document",
	} {
		t.Run(complaint, func(t *testing.T) {
			NewWithT(t).Expect(readYAML(t, content)).Error().To(MatchError(ContainSubstring(complaint)), content)
		})
	}
}
