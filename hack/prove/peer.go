package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/onsi/ginkgo/v2/types"
	"github.com/samber/lo"
)

// pairing is one of upstream's specs, and those of ours that assert what it does.
type pairing struct {
	area string
	// theirs is the end of the spec's full text.
	theirs string
	ours   []string
	// timeout says that the spec waits out Karpenter's 10 minutes for a replacement, as ours does on the virtual clock.
	timeout bool
}

var pairings = []pairing{
	{area: "drift", theirs: "budgets for empty drift", ours: []string{"budgets/caps-concurrency", "budgets/percent-rounds-up"}},
	{area: "drift", theirs: "budgets for non-empty delete drift", ours: []string{"budgets/caps-concurrency", "budgets/percent-rounds-up"}},
	{area: "drift", theirs: "budgets for non-empty replace drift", ours: []string{"budgets/caps-concurrency"}},
	{area: "drift", theirs: "drift if the budget is fully blocking", ours: []string{"budgets/zero-blocks-all"}},
	{area: "drift", theirs: "drift if the budget is fully blocking during a scheduled time", ours: []string{"budgets/schedule"}},
	{area: "drift", theirs: "Drift Annotations", ours: []string{"drift/template-fields"}},
	{area: "drift", theirs: "Drift Labels", ours: []string{"drift/template-fields"}},
	{area: "drift", theirs: "Drift Taints", ours: []string{"drift/template-fields"}},
	{area: "drift", theirs: "Drift Start-up Taints", ours: []string{"drift/template-fields"}},
	{area: "drift", theirs: "Drift NodeRequirements", ours: []string{"drift/requirements"}},
	{area: "drift", theirs: "does not match the controller hash version", ours: []string{"drift/hash-version"}},
	{area: "drift", theirs: "PodDisruptionBudgets are unhealthy", ours: []string{"pdb/unhealthy-default"}},
	{area: "drift", theirs: "replacement node never registers", ours: []string{"drift/gives-up-on-unregistered"}, timeout: true},
	{area: "drift", theirs: "registers but never initialized", ours: []string{"drift/gives-up-on-uninitialized"}, timeout: true},
	{area: "expiration", theirs: "after the expiration is reached", ours: []string{"expiration/ignores-budgets"}},
	{area: "expiration", theirs: "with a single node and schedule all pods", ours: []string{"expiration/stalls-without-tgp", "expiration/ignores-budgets"}},
	{area: "consolidation", theirs: "emptiness if the budget is fully blocking", ours: []string{"budgets/zero-blocks-all"}},
	{area: "consolidation", theirs: "emptiness if the budget is fully blocking during a scheduled time", ours: []string{"budgets/schedule"}},
	{area: "consolidation", theirs: "terminate an empty node", ours: []string{"consolidation/empty"}},
	{area: "termination", theirs: "do-not-disrupt when it reaches its terminationGracePeriodSeconds", ours: []string{"tgp/bounds-drain"}},
	{area: "termination", theirs: "pre-stop hook after termination grace period seconds", ours: []string{"tgp/deletes-pod-early"}},
	{area: "termination", theirs: "the node and the instance on deletion", ours: []string{"drain/node-delete-honours-pdb"}},
	{area: "termination", theirs: "drain pods on a node in order", ours: []string{"drain/order"}},
}

// provePeer times upstream's specs and their counterparts, one suite after the other.
func provePeer(ctx context.Context, p plumbline, selected *regexp.Regexp) error {
	rows := lo.Filter(pairings, func(row pairing, _ int) bool { return selected.MatchString(row.area + " " + row.theirs) })
	if len(rows) == 0 {
		return errNoRow
	}
	folder := filepath.Join("artifacts", "peer")
	if err := errors.Join(p.warm(ctx), p.warm(ctx, onKind...)); err != nil {
		return err
	}
	theirs, err := p.runUpstream(ctx, filepath.Join(folder, "upstream"), rows)
	if err != nil {
		return err
	}
	specs := lo.Uniq(lo.FlatMap(rows, func(row pairing, _ int) []string { return row.ours }))
	local := &run{folder: filepath.Join(folder, "local"), flags: []string{"--karpenter=" + upstreamRelease}, specs: specs}
	if err := p.run(ctx, local); err != nil {
		return err
	}

	printHead("Area", "Upstream's spec, by the end of its name", "Its time", "Ours")
	var all, withoutTimeouts float64
	for _, row := range rows {
		report := theirs[row.theirs]
		if report.State != types.SpecStatePassed {
			err = errors.Join(err, fmt.Errorf("upstream's %q is %q; see %s. %s", row.theirs, report.State, folder, report.Failure.Message))
		}
		all += report.RunTime.Seconds()
		withoutTimeouts += lo.Ternary(row.timeout, 0, report.RunTime.Seconds())
		printRow(row.area, row.theirs, seconds(report.RunTime.Seconds()), strings.Join(lo.Map(row.ours, func(spec string, _ int) string {
			return "`" + spec + "` " + seconds(local.results[spec].Seconds)
		}), ", "))
	}
	fmt.Println()
	printHead("Ours", "Time", "Upstream's "+seconds(all)+" is", "Without its timeouts, "+seconds(withoutTimeouts)+" is")
	compare := func(what string, ours float64) {
		printRow(what, seconds(ours), fmt.Sprintf("%.1f times that", all/ours), fmt.Sprintf("%.1f times that", withoutTimeouts/ours))
	}
	compare("the run", local.seconds)
	compare("the sum of its specs", lo.SumBy(specs, func(spec string) float64 { return local.results[spec].Seconds }))
	for _, spec := range specs {
		err = errors.Join(err, local.expect(spec, "passed"))
	}
	return err
}

func seconds(s float64) string { return fmt.Sprintf("%.0f s", s) }
