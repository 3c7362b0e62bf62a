package rehearse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check/budget"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/trial"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// writePhases shows the first trial of each side that has the phase.
func (r *Result) writePhases(p *page) {
	first := func(side Side, drill trial.Drill) (Trial, bool) {
		return lo.Find(r.Trials, func(t Trial) bool {
			return t.Side == side && t.Drill == cmp.Or(drill, trial.ShowsUpgrade) && lo.Ternary(drill == "", t.Upgrade, t.Drilled).Seconds > 0
		})
	}
	for _, drill := range append([]trial.Drill{""}, trial.Drills()...) {
		from, hasFrom := first(From, drill)
		to, hasTo := first(To, drill)
		switch {
		case !hasFrom || !hasTo:
		case drill == "":
			p.heading("Upgrade, beside a cluster that only restarts Karpenter")
			r.writePhase(p, from.Upgrade, to.Upgrade, drill)
		default:
			p.heading("Drill: %s", drill.Doing())
			r.writePhase(p, from.Drilled, to.Drilled, drill)
		}
	}
	broken := lo.Filter(r.Trials, func(t Trial, _ int) bool { return t.Error != "" && !t.stopped })
	for _, alike := range lo.PartitionBy(broken, func(t Trial) string { return t.Error }) {
		p.heading("%s broke", listed(lo.Map(alike, func(t Trial, _ int) string { return t.Folder })))
		for line := range strings.Lines(alike[0].Error) {
			p.line(1, "%s", line)
		}
	}
}

func (r *Result) writePhase(p *page, from, to observe.Phase, drill trial.Drill) {
	rows := [][]string{{"", r.label(From), r.label(To)}}
	row := func(name string, cell func(observe.Phase) string) {
		if a, b := cell(from), cell(to); a != "" || b != "" {
			rows = append(rows, []string{name, cmp.Or(a, "none"), cmp.Or(b, "none")})
		}
	}
	pods := func(count func(observe.Workload) int) func(observe.Phase) string {
		return func(phase observe.Phase) string { return strconv.Itoa(lo.SumBy(phase.Workloads, count)) }
	}
	fleets := func(describe func(observe.Fleet) string) func(observe.Phase) string {
		return func(phase observe.Phase) string {
			return strings.Join(slices.Compact([]string{describe(phase.Before), describe(phase.After)}), " -> ")
		}
	}
	types := func(fleet observe.Fleet) map[string]int {
		return fleet.Count(func(o observe.Offering) string { return o.InstanceType })
	}
	row("nodes removed", func(phase observe.Phase) string { return tally(lo.CountValuesBy(phase.Removed, reasonOf)) })
	row("at once", func(phase observe.Phase) string {
		return lo.Ternary(phase.AtOnce == 0, "", fmt.Sprintf("%d of %d", phase.AtOnce, phase.Before.Nodes))
	})
	if drill == trial.Drift {
		row("budgets allow", func(phase observe.Phase) string { return r.allowances(phase.Before) })
	}
	row("pods evicted", pods(func(w observe.Workload) int { return w.Evicted }))
	row("pods left pending", pods(func(w observe.Workload) int { return w.Pending }))
	row("longest pending", func(phase observe.Phase) string {
		longest := lo.Max(lo.Map(phase.Workloads, func(w observe.Workload, _ int) float64 { return w.LongestPending }))
		return lo.Ternary(longest == 0, "", fmt.Sprintf("%.1fs", longest))
	})
	row("instance types after", func(phase observe.Phase) string { return tally(types(phase.After)) })
	row("change in types", func(phase observe.Phase) string { return change(types(phase.Before), types(phase.After)) })
	row("capacity types", fleets(func(f observe.Fleet) string {
		return tally(f.Count(func(o observe.Offering) string { return o.CapacityType }))
	}))
	if r.Reserved > 0 {
		row("reservations used", fleets(func(f observe.Fleet) string { return fmt.Sprintf("%d of %d", reservedIn(f), r.Reserved) }))
	}
	row("hourly cost", fleets(func(f observe.Fleet) string { return fmt.Sprintf("$%.3f", f.HourlyCost) }))
	workloads, omitted := availabilities(from.Workloads, to.Workloads, drill != "")
	p.table(append(rows, workloads...))
	if omitted > 0 {
		p.line(1, "%s, none of them worse off, in %s", text.Counted(omitted, "more workload"), results.RehearsalFile)
	}
	if never := lo.FilterMap(r.plan.Pools, func(pool *plan.Pool, _ int) (string, bool) { return pool.Object.Object, !pool.Expires }); drill == trial.Expire && len(never) > 0 {
		p.line(1, "%s: expireAfter is Never", listed(never))
	}
	r.writeTroubles(p, troublesOf(from), troublesOf(to))
}

// workloadsShown keeps a drill's table to about a screen.
const workloadsShown = 25

// availabilities has a row for each workload, or for those that lost pods. Of too many it keeps those that were worst off on either side.
func availabilities(from, to []observe.Workload, all bool) (rows [][]string, omitted int) {
	share := func(w observe.Workload) float64 {
		return lo.Ternary(w.Lowest >= w.Replicas, 1, float64(w.Lowest)/float64(max(w.Replicas, 1)))
	}
	worst := func(i int) float64 { return min(share(from[i]), share(lo.NthOrEmpty(to, i))) }
	shown := lo.Filter(lo.Range(len(from)), func(i, _ int) bool { return all || worst(i) < 1 })
	if omitted = max(len(shown)-workloadsShown, 0); omitted > 0 {
		slices.SortStableFunc(shown, func(a, b int) int { return cmp.Compare(worst(a), worst(b)) })
	}
	return lo.Map(shown[:len(shown)-omitted], func(i, _ int) []string {
		return []string{from[i].Name, availability(from[i]), availability(lo.NthOrEmpty(to, i))}
	}), omitted
}

func availability(w observe.Workload) string {
	return fmt.Sprintf("at least %d of %d up", w.Lowest, w.Replicas)
}

func reservedIn(fleet observe.Fleet) int {
	return fleet.Count(func(o observe.Offering) string { return o.CapacityType })[karpv1.CapacityTypeReserved]
}

func (r *Result) allowances(fleet observe.Fleet) string {
	nodes := fleet.Count(func(o observe.Offering) string { return o.Pool })
	return listed(lo.FilterMap(r.plan.Pools, func(pool *plan.Pool, _ int) (string, bool) {
		allowed := budget.Allowed(pool.BudgetsApplied(), time.Now(), nodes[pool.Name], karpv1.DisruptionReasonDrifted)
		return lo.Ternary(allowed == budget.Unlimited, "no limit", strconv.Itoa(allowed)) + " in " + pool.Name, nodes[pool.Name] > 0
	}))
}

// tally puts the most frequent first.
func tally(counts map[string]int) string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	return cmp.Or(listed(lo.Map(names, func(name string, _ int) string { return fmt.Sprintf("%d %s", counts[name], name) })), "none")
}

// change is like "+2 m5.large, -1 c5.large", and empty if the counts are the same.
func change(before, after map[string]int) string {
	return listed(lo.FilterMap(slices.Sorted(maps.Keys(lo.Assign(before, after))), func(name string, _ int) (string, bool) {
		return fmt.Sprintf("%+d %s", after[name]-before[name], name), after[name] != before[name]
	}))
}
