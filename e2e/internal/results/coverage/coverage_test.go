package coverage_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/results/coverage"
)

func TestProfilesMergeAsASet(t *testing.T) {
	g := NewWithT(t)
	var merged coverage.Profile
	g.Expect(merged.Add("mode: atomic\na.go:1.1,2.2 3 10\na.go:3.1,4.2 1 0\nb.go:1.1,2.2 4 0\n")).To(Equal(1))
	g.Expect(merged.Add("mode: atomic\na.go:1.1,2.2 3 0\na.go:3.1,4.2 1 2\nb.go:1.1,2.2 4 0\n")).To(Equal(1))
	g.Expect(merged.Add("mode: atomic\na.go:1.1,2.2 3 7\n")).To(BeZero())
	g.Expect(string(merged.Bytes())).To(Equal("mode: set\na.go:1.1,2.2 3 1\na.go:3.1,4.2 1 1\nb.go:1.1,2.2 4 0\n"))
	reached, all := merged.Statements()
	g.Expect([]int{reached, all}).To(Equal([]int{4, 8}))
}
