package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// chartDir has the provider's chart, beside its CRDs.
const chartDir = "chart"

// crdsRecipe compiles nothing. Its entry lets later commands do without the network, and without Go.
func crdsRecipe(controller provider.Controller) recipe {
	p := controller.Provider
	return recipe{
		name: "CRDs-" + p.Name(), module: p.Product().Module, version: controller.Version, sourceDigest: digestOf(chartDir),
		files: []string{filepath.Join(CRDsDir, "karpenter.sh_nodepools.yaml"), filepath.Join(chartDir, "values.yaml")},
		assemble: func(_ context.Context, s *scratch) error {
			return errors.Join(copyCRDs(s, p.Source()), os.CopyFS(filepath.Join(s.output, chartDir), os.DirFS(filepath.Join(s.source, p.Source().Chart))))
		},
	}
}

// Definitions are the folders that say what a release accepts.
type Definitions struct {
	CRDs  []string
	Chart string
}

func definitionsIn(entry string) Definitions {
	return Definitions{[]string{filepath.Join(entry, CRDsDir)}, filepath.Join(entry, chartDir)}
}

// shipped is where an archive from make dist has a release's definitions, so that it needs no Go.
func shipped(controller provider.Controller) string {
	program, _ := os.Executable() // without it, there is no such folder
	if target, err := filepath.EvalSymlinks(program); err == nil {
		program = target
	}
	return filepath.Join(filepath.Dir(program), "definitions", controller.Provider.Name()+"-"+controller.Version)
}

// DefinitionsOf returns those of a release or a checkout. A release's module is downloaded once, if Go lacks it.
func DefinitionsOf(ctx context.Context, controller provider.Controller, progress io.Writer) (none Definitions, _ error) {
	if source := controller.Provider.Source(); controller.Checkout != "" {
		in := func(folder string, _ int) string { return filepath.Join(controller.Checkout, folder) }
		return Definitions{lo.Map(source.CRDs, in), in(source.Chart, 0)}, nil
	}
	r := crdsRecipe(controller)
	if r.builtIn(shipped(controller)) {
		return definitionsIn(shipped(controller)), nil
	}
	c, err := openCache(io.Discard)
	if err == nil {
		err = c.lockAgainstPruning()
	}
	if err != nil {
		return none, err
	}
	if !c.has(r) {
		fmt.Fprintf(progress, "fetching the CRDs of %s@%s, once\n", r.module, r.version)
		// Of all that a build reports, only the choice of Go is worth a line here.
		_, err := newGoCommand(ctx, progress)
		if err == nil {
			err = c.fill(ctx, r, nil)
		}
		if usererr.IsBadInput(err) {
			return none, err
		} else if err != nil {
			return none, fmt.Errorf("the CRDs of %s@%s are not cached, and fetching them takes Go and a module proxy, once: %w", r.module, r.version, err)
		}
	}
	return definitionsIn(c.entry(r)), nil
}
