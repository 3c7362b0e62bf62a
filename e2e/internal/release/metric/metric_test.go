package metric

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

func TestTheTablesAgreeWithTheSource(t *testing.T) {
	g := NewWithT(t)
	g.Expect(len(Of(release.DefaultKarpenter))).To(BeNumerically(">", 50), "run hack/metrics for the new release")
	for was, now := range successors {
		g.Expect(releasesOf()).To(And(HaveKey(prefix+was), HaveKey(prefix+now)))
		g.Expect(Exists(prefix+was, release.DefaultKarpenter)).To(BeFalse(), was)
	}
	for _, change := range changes {
		for _, name := range change.Metrics {
			g.Expect(Exists(name, change.Since)).To(BeTrue(), name)
		}
	}
}

func TestARenameTakesEffectInItsRelease(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Successor("karpenter_pods_pods_drained_total", "v1.7.0")).To(Equal("karpenter_pods_drained_total"))
	g.Expect(Successor("karpenter_pods_pods_drained_total", "v1.6.4")).To(BeEmpty())
	g.Expect(Successor("karpenter_nodeclaims_launched", "v1.0.0")).To(BeEmpty())
}
