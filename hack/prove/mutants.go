package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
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
	"hide-running-requests":      {"consolidation/keeps-full-nodes"},
	"freeze-observed-generation": {"status/observed-generation"},
	"drop-events":                {"events/disruption-sequence"},
	"reservations-never-fill":    {"reserved/fallback-when-full"},
	"reservations-never-offered": {"reserved/preferred"},
	"images-never-drift":         {"drift/node-class"},
	"instances-never-end":        {"provisioning/launches-for-pending-pod"},
}

// breaks has the mutants that are there for one rule of the invariants, which the spec's history must break.
var breaks = map[string]struct{ rule, spec string }{
	"panic-on-pool":          {"controller/no-panic", "drift/template-fields"},
	"rehash-for-ever":        {"controller/no-spin", "provisioning/launches-for-pending-pod"},
	"pods-from-the-future":   {"metrics/not-negative", "provisioning/launches-for-pending-pod"},
	"counters-fall":          {"metrics/counters-rise", "provisioning/launches-for-pending-pod"},
	"hide-pod-deletions":     {"metrics/no-stale-series", "provisioning/launches-for-pending-pod"},
	"double-usage":           {"metrics/gauges-agree", "provisioning/launches-for-pending-pod"},
	"price-all-as-spot":      {"metrics/gauges-agree", "consolidation/condition-withdrawn"},
	"launch-too-small":       {"plans/fits", "provisioning/init-and-sidecars"},
	"hide-host-ports":        {"plans/scheduled", "scheduling/host-ports"},
	"hide-pool-deletion":     {"plans/live-pool", "provisioning/not-for-deleted-pool"},
	"invalid-node-label":     {"plans/valid-requests", "provisioning/launches-for-pending-pod"},
	"delete-without-grace":   {"plans/valid-requests", "tgp/bounds-drain"},
	"hide-pending-pods":      {"progress", "provisioning/launches-for-pending-pod"},
	"launch-too-large":       {"waste/cheaper", "consolidation/replaces-with-cheaper"},
	"hide-running-selectors": {"waste/not-undone", "consolidation/respects-selectors"},
	"always-drifted":         {"waste/bounded-launches", "consolidation/pool-per-zone"},
	"evict-tolerating-pods":  {"waste/bounded-evictions", "drain/admits-tolerating-pods"},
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
	runs := lo.Map(mutants, func(m listedMutant, _ int) *run { return behind(m.Name, catchersOf(m)) })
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
			if rule := breaks[m.Name].rule; rule != "" {
				broken := expectBroken(runs[i], spec, rule)
				err = errors.Join(err, broken)
				return fmt.Sprintf("%s`%s`, by the invariant `%s`", lo.Ternary(broken == nil, "", "**not** "), spec, rule)
			}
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

func catchersOf(m listedMutant) []string {
	if broken, is := breaks[m.Name]; is {
		return []string{broken.spec}
	}
	return catchers[m.Name]
}

// expectBroken judges the history itself, as the spec may have failed first at something of its own.
func expectBroken(r *run, spec, rule string) error {
	file, err := os.Open(filepath.Join(r.folder, spec, "history.jsonl"))
	if err != nil {
		return err
	}
	defer file.Close()
	h, err := history.Read(file)
	if err == nil && !slices.ContainsFunc(invariant.Check(h), func(v invariant.Violation) bool { return v.Invariant == rule }) {
		return fmt.Errorf("%s: %s did not break %s", r, spec, rule)
	}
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
		named = append(named, catchersOf(m)...)
		if len(catchersOf(m)) == 0 {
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
