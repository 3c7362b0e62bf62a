// Package conformance holds the profiles that a provider can pass, and writes the report that it can publish.
package conformance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

// All stands for every profile.
const All = "all"

// Profile is a fixed list of the built-in specs, so that a program with other specs cannot change what a pass means.
type Profile struct {
	Name  string
	Specs []string
}

// Names lists the profiles, core first.
func Names() []string { return lo.Map(profiles, func(p Profile, _ int) string { return p.Name }) }

// Select returns the named profiles, core first, and their specs by id.
func Select(names []string, registered *catalog.Catalog) (selected []Profile, specs []catalog.Spec, _ error) {
	if unknown := lo.Without(names, append(Names(), All)...); len(unknown) > 0 || len(names) == 0 {
		return nil, nil, fmt.Errorf("--profile %q is not available; valid choices: %s, %s", lo.FirstOrEmpty(unknown), strings.Join(Names(), ", "), All)
	}
	selected = lo.Filter(profiles, func(p Profile, _ int) bool { return lo.Some(names, []string{p.Name, All}) })
	for _, id := range slices.Sorted(slices.Values(lo.FlatMap(selected, func(p Profile, _ int) []string { return p.Specs }))) {
		spec, found := registered.Find(id)
		if !found {
			return nil, nil, fmt.Errorf("--profile needs the built-in specs, and this program lacks %s; import plumbline's package suites", id)
		}
		specs = append(specs, spec)
	}
	return selected, specs, nil
}
