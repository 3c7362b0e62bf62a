package results

import (
	"slices"
	"strings"

	"github.com/samber/lo"
)

// releaseSkips begin the reasons by which results without skippedFor tell that cause. They are part of that format, and never reworded.
var releaseSkips = []string{"is for Karpenter ", "needs the feature gate "}

// migrate fills in what stored results may lack.
func (r Run) migrate() {
	for i, result := range r.Specs {
		if result.Status == Skipped && result.SkippedFor == "" {
			forRelease := slices.ContainsFunc(releaseSkips, func(prefix string) bool { return strings.HasPrefix(result.Reason, prefix) })
			r.Specs[i].SkippedFor = lo.Ternary(forRelease, ForRelease, ForCluster)
		}
	}
}
