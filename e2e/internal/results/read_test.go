package results

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestStoredSkipsGetTheirCause(t *testing.T) {
	for stored, want := range map[string]SkipCause{
		`"status": "skipped", "reason": "is for Karpenter 1.15 and later, and this is v1.14.3"`:                 ForRelease,
		`"status": "skipped", "reason": "needs the feature gate NodeOverlay of Karpenter 1.7 and later"`:        ForRelease,
		`"status": "skipped", "reason": "needs real-kubelet (only --cluster kind has one)"`:                     ForCluster,
		`"status": "skipped", "reason": "is for Karpenter on Tuesdays, says the spec", "skippedFor": "cluster"`: ForCluster,
		`"status": "failed", "reason": "is for Karpenter 1.15"`:                                                 "",
	} {
		t.Run(stored, func(t *testing.T) {
			g, dir := NewWithT(t), t.TempDir()
			g.Expect(os.WriteFile(filepath.Join(dir, File), []byte(`{"schemaVersion": 1, "specs": [{"id": "a/b", `+stored+`}]}`), 0o644)).To(Succeed())
			g.Expect(Read(dir)).To(HaveField("Specs", ConsistOf(HaveField("SkippedFor", want))))
		})
	}
}
