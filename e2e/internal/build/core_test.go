package build

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
)

func awsCheckout(t *testing.T, directives string) provider.Controller {
	t.Helper()
	dir := t.TempDir()
	NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module "+providers.Named("aws").Product().Module+"\n"+directives), 0o644)).To(Succeed())
	return provider.Controller{Provider: providers.Named("aws"), Checkout: dir}
}

const requiresCore = "require sigs.k8s.io/karpenter v1.14.3\n"

func TestTheCoreOfACheckoutIsTheOneThatItBuilds(t *testing.T) {
	g := NewWithT(t)
	for name, test := range map[string]struct{ directives, core string }{
		"required":              {requiresCore, "v1.14.3"},
		"replaced by a release": {requiresCore + "replace sigs.k8s.io/karpenter => sigs.k8s.io/karpenter v1.15.0\n", "v1.15.0"},
		"replaced by a fork":    {requiresCore + "replace sigs.k8s.io/karpenter => example.test/fork v1.2.3\n", CheckoutVersion},
		"replaced by a folder":  {requiresCore + "replace sigs.k8s.io/karpenter => ../core\n", CheckoutVersion},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(CoreOf(t.Context(), awsCheckout(t, test.directives), io.Discard)).To(Equal(test.core), test.directives)
		})
	}
	_, err := CoreOf(t.Context(), awsCheckout(t, ""), io.Discard)
	g.Expect(err).To(MatchError(ContainSubstring("does not require sigs.k8s.io/karpenter")))
}

func TestAnEditOfAReplacedCoreRebuildsTheProvider(t *testing.T) {
	g := NewWithT(t)
	core := t.TempDir()
	checkout := awsCheckout(t, requiresCore+"replace sigs.k8s.io/karpenter => "+core+"\n")
	keyWith := func(source string) string {
		g.Expect(os.WriteFile(filepath.Join(core, "core.go"), []byte(source), 0o644)).To(Succeed())
		r, err := controllerRecipe(checkout)
		g.Expect(err).NotTo(HaveOccurred())
		return r.key()
	}
	g.Expect(keyWith("package one")).NotTo(Equal(keyWith("package two")))
}
