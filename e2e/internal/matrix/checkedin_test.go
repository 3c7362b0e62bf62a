package matrix

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

func TestNightlyHasEveryKnownRelease(t *testing.T) {
	g := NewWithT(t)
	entries, err := ReadFile("../../../matrix.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	var karpenters, kuberneteses []string
	for _, entry := range entries {
		for _, value := range entry.Fields[FieldKarpenter].Values {
			karpenter, err := release.KWOK.Parse(value)
			g.Expect(err).NotTo(HaveOccurred())
			karpenters = append(karpenters, karpenter.Version)
		}
		for _, value := range entry.Fields[FieldKubernetes].Values {
			if version, err := release.ParseKubernetes(value); err == nil {
				kuberneteses = append(kuberneteses, version)
			}
		}
	}
	g.Expect(karpenters).To(ContainElements(release.KarpenterVersions()))
	g.Expect(kuberneteses).To(ContainElements(release.KubernetesVersions()))
}
