package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/samber/lo"
)

// regression is a spec, a release that has its bug, and one that has the fix.
type regression struct{ spec, buggy, clean string }

var regressions = []regression{
	{"regression/daemonset-evicted-early", "v1.0.8", "v1.1.5"},
	{"regression/daemonset-or-terms", "v1.0.8", "v1.1.5"},
	{"regression/false-budget-events", "v1.0.8", "v1.1.5"},
	{"regression/bad-duration-accepted", "v1.2.0", "v1.5.5"},
	{"regression/preferred-hostname-affinity", "v1.2.0", "v1.5.5"},
	{"regression/spare-node-for-blocked-pod", "v1.2.0", "v1.5.5"},
	{"regression/terminating-pod-outlives-tgp", "v1.5.5", "v1.6.2"},
	{"regression/min-values-merge", "v1.6.4", "v1.8.2"},
	{"regression/volume-zone-spread", "v1.8.2", "v1.9.0"},
	{"regression/spread-counts-other-pools", "v1.10.0", "v1.11.0"},
	{"scheduling/volume-or-terms", "v1.11.0", "v1.13.0"},
	{"regression/daemonset-overhead", "v1.13.0", "v1.14.0"},
	{"regression/best-effort-min-values", "v1.14.1", "v1.14.3"},
	{"reserved/full-falls-to-next-pool", "v1.15.0", "v1.15.2"},
}

func proveRegressions(ctx context.Context, p plumbline, selected *regexp.Regexp) error {
	specs, err := p.list[listedSpec](ctx, "--focus=^regression/")
	for _, spec := range specs {
		if len(spec.KnownIssues) > 0 && !slices.ContainsFunc(regressions, func(row regression) bool { return row.spec == spec.ID }) {
			err = errors.Join(err, fmt.Errorf("%s has no row", spec.ID))
		}
	}
	rows := lo.Filter(regressions, func(row regression, _ int) bool { return selected.MatchString(row.spec) })
	if err != nil || len(rows) == 0 {
		return cmp.Or(err, errNoRow)
	}
	var runs []*run
	on := map[string]*run{}
	for _, row := range rows {
		for _, release := range []string{row.buggy, row.clean} {
			if on[release] == nil {
				on[release] = &run{folder: filepath.Join("artifacts", "regressions", release), flags: []string{"--karpenter=" + release}}
				runs = append(runs, on[release])
			}
			on[release].specs = append(on[release].specs, row.spec)
		}
	}
	for _, r := range runs {
		if err := p.warm(ctx, r.flags...); err != nil {
			return err
		}
	}
	if err := p.runAll(ctx, runs); err != nil {
		return err
	}
	printHead("Spec", "Upstream", "With the bug", "With the fix")
	for _, row := range rows {
		buggy, clean := on[row.buggy].results[row.spec], on[row.clean].results[row.spec]
		upstream := fmt.Sprintf("[#%d](https://github.com/kubernetes-sigs/karpenter/issues/%[1]d)", buggy.KnownIssue.Number)
		printRow("`"+row.spec+"`", lo.Ternary(buggy.KnownIssue.Number == 0, "none", upstream), row.buggy+": "+buggy.Status, row.clean+": "+clean.Status)
		err = errors.Join(err, on[row.buggy].expect(row.spec, "known-issue"), on[row.clean].expect(row.spec, "passed"))
	}
	return err
}
