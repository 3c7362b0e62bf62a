package release

import (
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/mod/semver"
)

func TestTableIsInOrder(t *testing.T) {
	for i, row := range table {
		t.Run(row.since, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(row.onwards().Validate()).To(Succeed())
			if i > 0 {
				g.Expect(semver.Compare("v"+row.since, "v"+table[i-1].since)).To(Equal(-1))
			}
			if row.measured != "" {
				g.Expect(row.measured).To(HavePrefix("v" + row.since + "."))
			}
		})
	}
}

func TestReasonsComeAndGo(t *testing.T) {
	disrupted := Condition{"NodeClaim", "DisruptionReason", "True"}
	for version, want := range map[string][]string{
		"v1.1.5":  nil,
		"v1.4.0":  {"DisruptionReason", "Drifted", "Empty", "Underutilized"},
		"v1.5.5":  {"Drifted", "Empty", "Underutilized"},
		"v1.15.2": {"Drifted", "Empty", "Underutilized", "Unhealthy"},
	} {
		t.Run(version, func(t *testing.T) { NewWithT(t).Expect(Conditions(version)[disrupted]).To(ConsistOf(want)) })
	}
}
