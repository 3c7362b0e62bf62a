package build

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// CheckoutVersion is what a Karpenter built from a checkout calls itself.
const CheckoutVersion = "v0.0.0-checkout"

// controllerRecipe builds a provider's own main package, with nothing added but its decorator or its addition.
func controllerRecipe(controller provider.Controller) (recipe, error) {
	product, source := controller.Provider.Product(), controller.Provider.Source()
	version, main := cmp.Or(controller.Version, CheckoutVersion), path.Join(product.Module, source.Main)
	addition := source.Addition.For(controller.Version)
	if source.Decorator != nil || addition != "" {
		main = scratchModule + "/karpenter"
	}
	digest, err := sourceDigest(controller)
	if err != nil {
		return recipe{}, fmt.Errorf("reading the sources of %s %s: %w", product.Name, controller, err)
	}
	return recipe{
		name: dashed(product.Name), module: product.Module, version: version, checkout: controller.Checkout, sourceDigest: digest,
		programs: map[string]string{"karpenter": main},
		stamps:   []string{release.KarpenterModule + "/pkg/operator.Version=" + version},
		prepare: func(ctx context.Context, s *scratch) error {
			if err := cmp.Or(checkCore(s, product, version), decorate(s, source), copyCRDs(s, source)); err != nil {
				return err
			}
			if addition != "" {
				if err := addToMain(s, source, "plumbline_addition.go", addition); err != nil {
					return err
				}
			}
			return addBindHost(ctx, s)
		},
		coldMinutes: source.ColdMinutes,
	}, nil
}

// addToMain adds a file to our copy of the main package, since nothing in the module cache can be added to.
func addToMain(s *scratch, source provider.Source, name, content string) error {
	copied := filepath.Join(s.dir, "karpenter")
	if _, err := os.Stat(copied); err != nil {
		if err := os.CopyFS(copied, os.DirFS(filepath.Join(s.source, source.Main))); err != nil {
			return err
		}
	}
	return s.write("karpenter/"+name, []byte(content))
}

// simulatorRecipe builds against the provider's default release, whose compiled packages the controller's build has then left in Go's cache.
func simulatorRecipe(p provider.Provider) recipe {
	simulator := p.Source().Simulator
	return recipe{
		name: dashed(simulator.Title), module: p.Product().Module, version: p.Product().Default(),
		sourceDigest: digestOf(embeddedDigest(simulator.Sources)),
		programs:     map[string]string{simulator.Program: path.Join(scratchModule, simulator.Package)},
		prepare: func(ctx context.Context, s *scratch) error {
			if err := writeOwnSources(s, simulator.Sources); err != nil {
				return err
			}
			return addBindHost(ctx, s)
		},
		coldMinutes: simulator.ColdMinutes,
	}
}

func dashed(name string) string { return strings.ReplaceAll(name, " ", "-") }

// sourceDigest covers what a controller's version does not.
func sourceDigest(controller provider.Controller) ([]byte, error) {
	var trees []fs.FS
	if decorator := controller.Provider.Source().Decorator; decorator != nil {
		trees = append(trees, decorator.Sources)
	}
	if controller.Checkout != "" {
		replacements, err := localReplacements(controller.Checkout)
		if err != nil {
			return nil, err
		}
		for _, dir := range append(replacements, controller.Checkout) {
			trees = append(trees, os.DirFS(dir))
		}
	}
	digest := sha256.New()
	digest.Write([]byte(controller.Provider.Source().Addition.For(controller.Version)))
	for _, tree := range trees {
		if err := eachSource(tree, hashInto(digest)); err != nil {
			return nil, err
		}
	}
	return digest.Sum(nil), nil
}

func checkCore(s *scratch, product release.Product, version string) error {
	if !product.EmbedsCore() {
		return nil
	}
	core, err := coreIn(s.source)
	if known := product.KnownCore(version); err == nil && known != "" && known != core {
		return fmt.Errorf("it embeds Karpenter %s, and plumbline expects %s", core, known)
	}
	return err
}

// writeOwnSources puts packages from below kwok/ where their imports expect them.
// It takes the underscore from a file that plumbline's own module is too old to compile.
func writeOwnSources(s *scratch, sources fs.FS) error {
	return eachSource(sources, func(name string, content []byte) error {
		return s.write("kwok/"+strings.Replace(name, "/_", "/", 1), content)
	})
}

func copyCRDs(s *scratch, source provider.Source) error {
	for _, dir := range source.CRDs {
		if err := os.CopyFS(filepath.Join(s.output, CRDsDir), os.DirFS(filepath.Join(s.source, dir))); err != nil {
			return fmt.Errorf("reading the CRDs in %s: %w", dir, err)
		}
	}
	return nil
}
