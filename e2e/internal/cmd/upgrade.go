package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/cluster/site"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

const upgradeArea = "upgrade/"

// planUpgrade gives the site the releases in --upgrade-from, and returns the specs to run.
func (f *runFlags) planUpgrade(place *site.Site) ([]catalog.Spec, error) {
	if f.upgradeFrom == "" {
		return f.specs(place.Provider)
	}
	from, err := release.Provider(place.Provider).ParseOrigin(f.upgradeFrom)
	switch {
	case err != nil:
	case place.Existing != nil:
		err = errors.New("plumbline does not upgrade a cluster that is not its own")
	case place.Kind != nil && from.Kubernetes != "":
		err = errors.New("a Kubernetes upgrade takes --cluster local")
	}
	if err != nil {
		return nil, fmt.Errorf("--upgrade-from %q: %w", f.upgradeFrom, err)
	}
	place.UpgradeFrom = from

	asked := map[capability.Capability]bool{capability.KarpenterUpgrade: from.Karpenter != "", capability.KubernetesUpgrade: from.Kubernetes != ""}
	upgrades := func(spec catalog.Spec) bool {
		return slices.ContainsFunc(spec.Needs, func(need capability.Capability) bool { return asked[need] })
	}
	specs, err := f.specs(place.Provider)
	if !f.narrowed() && !f.flags.Changed("suite") {
		specs, err = f.selectIn(place.Provider, catalog.SuiteAll)
		specs = slices.DeleteFunc(specs, func(spec catalog.Spec) bool {
			return !upgrades(spec) && (capability.Upgrades(spec.Needs) || !strings.HasPrefix(spec.ID, upgradeArea))
		})
	}
	if err == nil && !slices.ContainsFunc(specs, upgrades) {
		err = fmt.Errorf("--upgrade-from %q: none of the selected specs makes that upgrade; without --suite and --focus, those that do are run", f.upgradeFrom)
	}
	return specs, err
}
