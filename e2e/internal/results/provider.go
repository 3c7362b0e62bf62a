package results

import (
	"cmp"

	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// Product is what the run's Karpenter is a version of.
func (r Run) Product() release.Product { return providers.Named(r.Provider).Product() }

// Shared reports whether the run was on a user's own cluster.
func (r Run) Shared() bool { return r.Cluster == "existing" }

// Cloud names what Karpenter ran against.
func (r Run) Cloud() string {
	if simulator := providers.Named(r.Provider).Source().Simulator; simulator != nil {
		return simulator.Title
	}
	return r.Provider + " provider"
}

// Cores returns the versions of the core that the provider embeds, before an upgrade and under test, as far as they are known.
// Both are empty for a provider whose numbers are the core's.
func (r Run) Cores() (older, core string) {
	product := r.Product()
	if r.Shared() {
		return "", r.Core
	}
	core = cmp.Or(r.Core, product.KnownCore(r.Karpenter))
	if core == "" || !product.EmbedsCore() {
		return "", ""
	}
	return product.KnownCore(r.UpgradeFrom.Karpenter), core
}

// ExpectedRelease returns the release of the core whose behaviour the specs expect of the run.
func (r Run) ExpectedRelease() string {
	if _, core := r.Cores(); core != "" {
		return release.Expected(release.Tagged(core))
	}
	return release.Expected(r.Karpenter)
}
