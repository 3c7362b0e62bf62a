package matrix

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

func TestNightlyHasEveryKnownRelease(t *testing.T) {
	g := NewWithT(t)
	entries, err := ReadFile("../../../../matrix.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	karpenters := map[release.Provider][]string{}
	var kuberneteses []string
	for _, entry := range entries {
		provider := release.Provider(lo.FirstOr(entry.Fields[FieldProvider].Values, string(release.KWOK)))
		for _, value := range entry.Fields[FieldKarpenter].Values {
			karpenter, err := provider.Parse(value)
			g.Expect(err).NotTo(HaveOccurred())
			karpenters[provider] = append(karpenters[provider], karpenter.Version)
		}
		for _, value := range entry.Fields[FieldKubernetes].Values {
			if version, err := release.ParseKubernetes(value); err == nil {
				kuberneteses = append(kuberneteses, version)
			}
		}
	}
	g.Expect(karpenters).To(HaveLen(2))
	for provider, versions := range karpenters {
		t.Run(string(provider), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(versions).To(ContainElements(provider.Versions()))
		})
	}
	g.Expect(kuberneteses).To(ContainElements(release.KubernetesVersions()))
}
