package cmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

const upgradeArea = "upgrade/"

// planUpgrade gives the environment the releases in --upgrade-from, and returns the specs to run.
func (f *runFlags) planUpgrade(env *environment.Environment) ([]catalog.Spec, error) {
	if f.upgradeFrom == "" || f.flags.Changed("profile") {
		return f.specs(env.Provider)
	}
	from, err := env.Product().ParseOrigin(f.upgradeFrom)
	if err == nil {
		err = env.Driver.CheckUpgrade(from)
	}
	if err != nil {
		return nil, fmt.Errorf("--upgrade-from %q: %w", f.upgradeFrom, err)
	}
	env.UpgradeFrom = from

	asked := map[capability.Capability]bool{capability.KarpenterUpgrade: from.Karpenter != "", capability.KubernetesUpgrade: from.Kubernetes != ""}
	upgrades := func(spec catalog.Spec) bool {
		return slices.ContainsFunc(spec.Needs, func(need capability.Capability) bool { return asked[need] })
	}
	specs, err := f.specs(env.Provider)
	if !f.narrowed() && !f.flags.Changed("suite") {
		specs, err = f.selectIn(env.Provider, catalog.SuiteAll)
		specs = slices.DeleteFunc(specs, func(spec catalog.Spec) bool {
			if spec.UpgradeFrom != "" && cmp.Or(spec.NotFrom(env.OlderRelease()), spec.NotFor(env.Release())) != "" {
				return true
			}
			return !upgrades(spec) && (capability.Upgrades(spec.Needs) || !strings.HasPrefix(spec.ID, upgradeArea))
		})
	}
	if err == nil && !slices.ContainsFunc(specs, upgrades) {
		err = fmt.Errorf("--upgrade-from %q: none of the selected specs makes that upgrade; without --suite and --focus, those that do are run", f.upgradeFrom)
	}
	return specs, err
}
