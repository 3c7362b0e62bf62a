package release

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"
)

func TestPinnedVersionsAreThoseInGoMod(t *testing.T) {
	g := NewWithT(t)
	g.Expect(os.ReadFile("../../../go.mod")).To(And(ContainSubstring("sigs.k8s.io/kind "+Kind+"\n"), ContainSubstring("k8s.io/kubelet "+KubeletAPI+"\n")))
	for _, kubernetes := range KubernetesVersions() {
		g.Expect(Etcd(kubernetes)).To(HavePrefix("v3."), kubernetes)
	}
}
