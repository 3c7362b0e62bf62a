package rehearse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/mod/semver"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/settings"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// SideOptions is one side as the user gave it.
type SideOptions struct {
	// Karpenter is a release or a checkout, of the core or of a provider.
	Karpenter provider.Controller
	// AnyPatch says that only a minor version was given.
	AnyPatch bool
	Settings *settings.Settings
}

// ParseRelease reads a version of Karpenter, or the path of a checkout of the core or of a provider.
func ParseRelease(input string) (_ SideOptions, first error) {
	minor := "v" + strings.TrimPrefix(input, "v")
	anyPatch := semver.MajorMinor(minor) == minor
	for _, p := range providers.All() {
		controller, err := providers.Parse(p, cmp.Or(lo.Ternary(anyPatch, p.Product().OfMinor(minor), ""), input))
		if err == nil {
			return SideOptions{Karpenter: controller, AnyPatch: anyPatch}, nil
		}
		first = cmp.Or(first, err)
	}
	return SideOptions{}, first
}

// untried are the AWS provider's releases that have never met the simulated AWS, and so run only if they are asked for.
const untried release.Set = "1.1 - 1.5"

// chooseControllers runs the provider that was asked for, or that a checkout is of. Otherwise it runs the manifests' own if that
// has both releases, and the default if not, for which a release of the manifests' provider stands for its core.
func chooseControllers(from, to SideOptions, asked string, needsAWS bool) (a, b provider.Controller, _ error) {
	cloud, core := awsprovider.Provider, providers.Default()
	checkedOut, _ := lo.Find([]provider.Provider{from.Karpenter.Provider, to.Karpenter.Provider}, func(p provider.Provider) bool { return p != core })
	a, fromErr := controllerOf(cloud, from)
	b, toErr := controllerOf(cloud, to)
	var chosen provider.Provider
	switch {
	case asked != "":
		chosen = providers.Named(asked)
	case checkedOut != nil:
		chosen = checkedOut
	case needsAWS && fromErr == nil && toErr == nil && !untried.Has(a.Version) && !untried.Has(b.Version):
		chosen = cloud
	default:
		return coreIn(cloud, from.Karpenter), coreIn(cloud, to.Karpenter), nil
	}
	a, fromErr = controllerOf(chosen, from)
	b, toErr = controllerOf(chosen, to)
	return a, b, cmp.Or(fromErr, toErr)
}

// controllerOf returns a provider's controller for a side. A version is the provider's own, which is what its users know.
func controllerOf(p provider.Provider, side SideOptions) (provider.Controller, error) {
	product, requested, version := p.Product(), side.Karpenter, side.Karpenter.Version
	switch {
	case requested.Checkout != "" && requested.Provider != p:
		return requested, fmt.Errorf("--provider %s cannot run the checkout %s, which is of %s", p.Name(), requested, requested.Provider.Product().Module)
	case requested.Checkout != "":
		return requested, nil
	case side.AnyPatch:
		version = product.OfMinor(version)
	}
	controller, err := providers.Parse(p, version)
	if err != nil {
		return controller, fmt.Errorf("the %s cannot run for %s: %w", product.Name, requested, err)
	}
	return controller, nil
}

// coreIn takes a number that is not a known release of the core for one of a provider's.
func coreIn(p provider.Provider, requested provider.Controller) provider.Controller {
	if !slices.Contains(release.Core().Versions(), requested.Version) {
		requested.Version = cmp.Or(p.Product().KnownCore(requested.Version), requested.Version)
	}
	return requested
}
