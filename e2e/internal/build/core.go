package build

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// CoreOf returns the version of Karpenter's core that a provider embeds. Only for a release that is not known does it download anything.
func CoreOf(ctx context.Context, controller provider.Controller, progress io.Writer) (string, error) {
	product := controller.Provider.Product()
	if known := product.KnownCore(controller.Version); known != "" {
		return known, nil
	}
	source := controller.Checkout
	if source == "" {
		work, err := os.MkdirTemp("", "plumbline-module-")
		if err != nil {
			return "", err
		}
		defer os.RemoveAll(work)
		s, err := newScratch(ctx, recipe{module: product.Module, version: controller.Version}, work, progress)
		if err != nil {
			return "", err
		}
		source = s.source
	}
	return coreIn(source)
}

// coreIn gives [CheckoutVersion] for a core that is replaced by a folder or a fork.
func coreIn(source string) (string, error) {
	file, err := readGoMod(source)
	if err != nil {
		return "", err
	}
	for _, replace := range file.Replace {
		if replace.Old.Path == release.KarpenterModule && replace.New.Path == replace.Old.Path {
			return replace.New.Version, nil
		} else if replace.Old.Path == release.KarpenterModule {
			return CheckoutVersion, nil
		}
	}
	for _, require := range file.Require {
		if require.Mod.Path == release.KarpenterModule {
			return require.Mod.Version, nil
		}
	}
	return "", fmt.Errorf("the go.mod in %s does not require %s", source, release.KarpenterModule)
}

// localReplacements lists the folders outside the module cache that a checkout's go.mod builds from, such as a checkout of the core.
func localReplacements(checkout string) (dirs []string, _ error) {
	file, err := readGoMod(checkout)
	if err != nil {
		return nil, err
	}
	for _, replace := range file.Replace {
		if target := replace.New.Path; filepath.IsAbs(target) {
			dirs = append(dirs, target)
		} else if modfile.IsDirectoryPath(target) {
			dirs = append(dirs, filepath.Join(checkout, target))
		}
	}
	return dirs, nil
}
