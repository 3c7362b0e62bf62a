package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// control is the mutant that changes nothing.
const control = "none"

// catchers are the specs that each mutant must fail. Others may fail too.
var catchers = map[string][]string{
	"hide-budgets":               {"budgets/by-reason", "expiration/ignores-budgets"},
	"hide-budget-reasons":        {"budgets/by-reason"},
	"hide-budget-schedules":      {"budgets/schedule"},
	"budget-off-by-one":          {"budgets/most-restrictive-wins"},
	"hide-consolidate-after":     {"consolidation/consolidate-after"},
	"hide-consolidation-policy":  {"consolidation/when-empty-spares-busy"},
	"hide-template-annotations":  {"drift/template-fields"},
	"drop-expire-after":          {"expiration/stalls-without-tgp"},
	"hide-pdbs":                  {"pdb/blocks-disruption"},
	"hide-pod-do-not-disrupt":    {"do-not-disrupt/holds-manual-drain"},
	"hide-node-do-not-disrupt":   {"do-not-disrupt/node-blocks"},
	"evictions-as-deletes":       {"drain/node-delete-honours-pdb"},
	"drop-grace-period":          {"tgp/bounds-drain"},
	"hide-pod-priority":          {"drain/order"},
	"hide-volume-attachments":    {"drain/waits-for-volumes"},
	"drop-disrupted-taint":       {"drain/claim-delete"},
	"drop-node-finalizer":        {"drain/node-delete-honours-pdb"},
	"drop-finalizer-removal":     {"drain/claim-delete"},
	"duplicate-claims":           {"provisioning/launches-for-pending-pod"},
	"hide-limits":                {"gpu/advertised-capacity", "limits/burst-keeps-resource-limits"},
	"hide-weights":               {"weights/highest-first"},
	"hide-startup-taints":        {"lifecycle/startup-taints"},
	"hide-daemonsets":            {"regression/daemonset-or-terms"},
	"hide-topology-spread":       {"scheduling/spread-honours-taints"},
	"hide-gpu-requests":          {"gpu/selects-gpu-type"},
	"freeze-observed-generation": {"status/observed-generation"},
	"drop-events":                {"events/disruption-sequence"},
	"reservations-never-fill":    {"reserved/fallback-when-full"},
	"reservations-never-offered": {"reserved/preferred"},
	"images-never-drift":         {"drift/node-class"},
	"instances-never-end":        {"provisioning/launches-for-pending-pod"},
}

type listedMutant struct {
	Name, Fault string
	InProvider  bool
}

func proveMutants(ctx context.Context, p plumbline, selected *regexp.Regexp) error {
	mutants, mutantsErr := p.list[listedMutant](ctx, "--mutants")
	smoke, smokeErr := p.list[listedSpec](ctx, "--suite=smoke")
	mutants = lo.Reject(mutants, func(m listedMutant, _ int) bool { return m.Name == control })
	err := cmp.Or(mutantsErr, smokeErr, checkCatchers(mutants, smoke))
	mutants = lo.Filter(mutants, func(m listedMutant, _ int) bool { return selected.MatchString(m.Name) })
	if err != nil || len(mutants) == 0 {
		return cmp.Or(err, errNoRow)
	}
	behind := func(name string, specs []string) *run {
		return &run{folder: filepath.Join("artifacts", "mutants", name), flags: []string{"--mutant=" + name}, specs: specs}
	}
	runs := lo.Map(mutants, func(m listedMutant, _ int) *run { return behind(m.Name, catchers[m.Name]) })
	unchanged := behind(control, lo.Uniq(lo.FlatMap(runs, func(r *run, _ int) []string { return r.specs })))
	if err := p.warm(ctx); err != nil {
		return err
	}
	if err := p.runAll(ctx, append([]*run{unchanged}, runs...)); err != nil {
		return err
	}
	printHead("Mutant", "Fault", "Fails")
	for i, m := range mutants {
		outcomes := lo.Map(runs[i].specs, func(spec string, _ int) string {
			err = errors.Join(err, runs[i].expect(spec, "failed"))
			return outcomeOf(runs[i].results[spec])
		})
		printRow("`"+m.Name+"`", lo.Ternary(m.InProvider, "in the provider: ", "")+m.Fault, strings.Join(outcomes, ", "))
	}
	for _, spec := range unchanged.specs {
		err = errors.Join(err, unchanged.expect(spec, "passed"))
	}
	passed := lo.CountBy(lo.Values(unchanged.results), func(r result) bool { return r.Status == "passed" })
	printRow("`"+control+"`", "the proxy changes nothing", fmt.Sprintf("%d of these %d specs", len(unchanged.specs)-passed, len(unchanged.specs)))
	return err
}

func outcomeOf(r result) string {
	switch {
	case r.Status != "failed":
		return fmt.Sprintf("**not** `%s`, which is %s", r.ID, r.Status)
	case r.Failure.Invariant != "":
		return fmt.Sprintf("`%s`, by the invariant `%s`", r.ID, r.Failure.Invariant)
	}
	return "`" + r.ID + "`"
}

func checkCatchers(mutants []listedMutant, smoke []listedSpec) (err error) {
	var named []string
	for _, m := range mutants {
		named = append(named, catchers[m.Name]...)
		if len(catchers[m.Name]) == 0 {
			err = errors.Join(err, fmt.Errorf("no spec is to catch the mutant %s", m.Name))
		}
	}
	for _, spec := range smoke {
		if !slices.Contains(named, spec.ID) {
			err = errors.Join(err, fmt.Errorf("no mutant is to fail the smoke spec %s", spec.ID))
		}
	}
	return err
}
