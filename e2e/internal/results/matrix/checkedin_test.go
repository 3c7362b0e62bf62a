package matrix

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

func TestNightlyHasEveryKnownRelease(t *testing.T) {
	g := NewWithT(t)
	entries, err := ReadFile("../../../../matrix.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	karpenters := map[provider.Provider][]string{}
	var kuberneteses []string
	for _, entry := range entries {
		p := providers.Named(lo.FirstOr(entry.Fields[FieldProvider].Values, ""))
		for _, value := range entry.Fields[FieldKarpenter].Values {
			karpenter, err := providers.Parse(p, value)
			g.Expect(err).NotTo(HaveOccurred())
			karpenters[p] = append(karpenters[p], karpenter.Version)
		}
		for _, value := range entry.Fields[FieldKubernetes].Values {
			if version, err := release.ParseKubernetes(value); err == nil {
				kuberneteses = append(kuberneteses, version)
			}
		}
	}
	g.Expect(karpenters).To(HaveLen(2))
	for p, versions := range karpenters {
		t.Run(p.Name(), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(versions).To(ContainElements(p.Product().Versions()))
		})
	}
	g.Expect(kuberneteses).To(ContainElements(release.KubernetesVersions()))
}
