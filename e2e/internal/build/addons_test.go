package build

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
)

func TestAnEditedAWSChartIsAssembledAgainAndNotCompiled(t *testing.T) {
	g, checkout := NewWithT(t), t.TempDir()
	chart := filepath.Join(checkout, "charts", "karpenter")
	g.Expect(errors.Join(
		os.WriteFile(filepath.Join(checkout, "go.mod"), []byte("module "+providers.Named("aws").Product().Module), 0o644),
		os.MkdirAll(filepath.Join(chart, "templates"), 0o755), os.Mkdir(filepath.Join(chart, "crds"), 0o755),
		os.Symlink("../../../nowhere.yaml", filepath.Join(chart, "crds", "class.yaml")),
	)).To(Succeed())
	withRole := func(role string) recipe {
		g.Expect(os.WriteFile(filepath.Join(chart, "templates", "role.yaml"), []byte(role), 0o644)).To(Succeed())
		addons, err := addonsRecipe(provider.Controller{Provider: providers.Named("aws"), Checkout: checkout})
		g.Expect(err).NotTo(HaveOccurred())
		return addons
	}
	before, after := withRole("verbs: [get]"), withRole("verbs: [list]")
	g.Expect(after.key()).NotTo(Equal(before.key()))
	g.Expect(after.parts[0].key()).To(Equal(before.parts[0].key()))
}
