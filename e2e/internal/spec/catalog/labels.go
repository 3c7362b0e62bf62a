package catalog

import (
	"cmp"
	"path"
	"strings"

	"github.com/samber/lo"
)

// About is the area of Karpenter that the spec checks.
func (s Spec) About() string { return cmp.Or(s.Area, path.Dir(s.ID)) }

// Labels are the spec's for Ginkgo and for --label-filter. A label cannot have a slash, so that of the id has a dot.
func (s Spec) Labels() []string {
	labels := []string{strings.ReplaceAll(s.ID, "/", "."), s.About(), path.Dir(s.ID)}
	if s.Smoke {
		labels = append(labels, SuiteSmoke)
	}
	if s.Scale {
		labels = append(labels, SuiteScale)
	}
	if len(s.KnownIssues) > 0 {
		labels = append(labels, "known-issue")
	}
	for _, need := range s.AttemptConfig("", nil).Needs {
		labels = append(labels, "needs:"+string(need))
	}
	return lo.Uniq(labels)
}
