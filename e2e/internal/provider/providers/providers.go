// Package providers lists the providers that plumbline can build and run.
package providers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/mod/modfile"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/kwok"
)

// All has the default first.
func All() []provider.Provider { return []provider.Provider{kwok.Provider, aws.Provider} }

// Default is the provider that is released with the core.
func Default() provider.Provider { return All()[0] }

// Names are the values of --provider.
func Names() []string {
	return lo.Map(All(), func(p provider.Provider, _ int) string { return p.Name() })
}

// Named returns the provider of that name. Any other name, such as an existing cluster gives, gets the default, whose releases are the core's.
func Named(name string) provider.Provider {
	return lo.FindOrElse(All(), Default(), func(p provider.Provider) bool { return p.Name() == name })
}

// Lacks returns what a run of one provider does not offer, as only others do.
func Lacks(p provider.Provider) capability.Lacks {
	return lo.SliceToMap(lo.Without(All(), p), provider.Provider.Capability)
}

// Parse reads one of a provider's versions, or the path of a checkout of it.
func Parse(p provider.Provider, input string) (provider.Controller, error) {
	version, err := p.Product().Parse(input)
	if err == nil {
		return provider.Controller{Provider: p, Version: version}, nil
	}
	if _, statErr := os.Stat(input); statErr != nil && !strings.ContainsRune(input, filepath.Separator) {
		return provider.Controller{}, fmt.Errorf("%w, or the path of a checkout", err)
	}
	dir, err := findCheckout(p, input)
	if err != nil {
		return provider.Controller{}, fmt.Errorf("%s is not a checkout of %s (%w); valid choices: such a checkout, %s",
			input, p.Product().Module, err, strings.Join(p.Product().Versions(), ", "))
	}
	return provider.Controller{Provider: p, Checkout: dir}, nil
}

func findCheckout(p provider.Provider, path string) (string, error) {
	dir, err := filepath.Abs(path)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", err
	}
	goMod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil {
		return "", err
	}
	module := modfile.ModulePath(goMod)
	switch owner, known := lo.Find(All(), func(other provider.Provider) bool { return other.Product().Module == module }); {
	case !known:
		return "", fmt.Errorf("its go.mod declares the module %q", module)
	case owner != p:
		return "", fmt.Errorf("its go.mod declares the module %q, which takes --provider %s", module, owner.Name())
	}
	_, err = os.Stat(filepath.Join(dir, p.Source().Main, "main.go"))
	return dir, err
}
