package build

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// crdsRecipe compiles nothing. Its entry lets later commands do without the network, and without Go.
func crdsRecipe(controller provider.Controller) recipe {
	p := controller.Provider
	return recipe{
		name: "CRDs-" + p.Name(), module: p.Product().Module, version: controller.Version,
		files:    []string{filepath.Join(CRDsDir, "karpenter.sh_nodepools.yaml")},
		assemble: func(_ context.Context, s *scratch) error { return copyCRDs(s, p.Source()) },
	}
}

// CRDs returns the folders that hold the CRDs of a release or a checkout. A release's module is downloaded once, if Go lacks it.
func CRDs(ctx context.Context, controller provider.Controller, progress io.Writer) (folders []string, _ error) {
	if controller.Checkout != "" {
		for _, folder := range controller.Provider.Source().CRDs {
			folders = append(folders, filepath.Join(controller.Checkout, folder))
		}
		return folders, nil
	}
	c, err := openCache(io.Discard)
	if err == nil {
		err = c.lockAgainstPruning()
	}
	if err != nil {
		return nil, err
	}
	r := crdsRecipe(controller)
	if !c.has(r) {
		fmt.Fprintf(progress, "fetching the CRDs of %s@%s, once\n", r.module, r.version)
		// Of all that a build reports, only the choice of Go is worth a line here.
		_, err := newGoCommand(ctx, progress)
		if err == nil {
			err = c.fill(ctx, r, nil)
		}
		if usererr.IsBadInput(err) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("the CRDs of %s@%s are not cached, and fetching them takes Go and a module proxy, once: %w", r.module, r.version, err)
		}
	}
	return []string{filepath.Join(c.entry(r), CRDsDir)}, nil
}
