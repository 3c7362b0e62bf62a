package rehearse

import (
	"cmp"
	"fmt"
	"maps"
	"math"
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

// phaseSection shows the first trial of each side that has the phase.
func (r *Result) phaseSection(drill trial.Drill) results.Section {
	from, to := lo.FirstOrEmpty(r.phases(From, drill)), lo.FirstOrEmpty(r.phases(To, drill))
	if from.Seconds == 0 || to.Seconds == 0 {
		return results.Section{}
	}
	title := map[trial.Drill]string{trial.None: "The " + r.event() + ", beside a cluster that only restarts Karpenter", trial.Pass: lengthOf(to.Seconds) + " of running"}[drill]
	workloads, omitted := workloadRows(from.Workloads, to.Workloads, drill == trial.Pass)
	section := results.Section{
		Title: cmp.Or(title, "Drill: "+drill.Doing()), Columns: r.columns(), Charts: chartsOf(from, to, drill),
		Rows: slices.Concat(r.fleetRows(from, to, drill), workloads, []results.Row{costRow(from, to, drill)}), Note: "at " + r.prices(drill),
	}
	if omitted > 0 {
		section.Lines = append(section.Lines, fmt.Sprintf("%s, none of them worse off, in %s", text.Counted(omitted, "more workload"), results.RehearsalFile))
	}
	if never := lo.FilterMap(r.planOf(To).Pools, func(pool *plan.Pool, _ int) (string, bool) { return pool.Object.Object, !pool.Expires }); drill == trial.Expire && len(never) > 0 {
		section.Lines = append(section.Lines, listed(never)+": expireAfter is Never")
	}
	section.Lines = append(section.Lines, r.troubleLines(troublesOf(from), troublesOf(to))...)
	return section
}

func (r *Result) fleetRows(from, to observe.Phase, drill trial.Drill) (rows []results.Row) {
	row := func(name string, cell func(observe.Phase) string) {
		if a, b := cell(from), cell(to); a != "" || b != "" {
			rows = append(rows, rowOf(name, a, b))
		}
	}
	some := func(count int) string { return lo.Ternary(count == 0, "", strconv.Itoa(count)) }
	types := func(fleet observe.Fleet) map[string]int {
		return fleet.Count(func(o observe.Offering) string { return o.InstanceType })
	}
	row("nodes removed", func(phase observe.Phase) string { return tally(lo.CountValuesBy(phase.Removed, reasonOf)) })
	if drill != trial.Pass {
		row("the last gone after", func(phase observe.Phase) string { return lo.Ternary(phase.Took == 0, "", lengthOf(phase.Took)) })
	}
	row("at once", func(phase observe.Phase) string { return some(phase.AtOnce) })
	if drill == trial.Drift {
		rows = append(rows, rowOf("budgets allow at first", allowances(r.planOf(From), from.Before), allowances(r.planOf(To), to.Before)))
	}
	row("pods evicted", func(phase observe.Phase) string { return some(evictions(phase)) })
	row("pods left pending", func(phase observe.Phase) string {
		return some(lo.SumBy(phase.Workloads, func(w observe.Workload) int { return w.Pending }))
	})
	row("longest pending", func(phase observe.Phase) string {
		longest := lo.Max(lo.Map(phase.Workloads, func(w observe.Workload, _ int) float64 { return w.LongestPending }))
		return lo.Ternary(longest < 1, "", lengthOf(longest))
	})
	row("nodes", fleets(func(f observe.Fleet) string {
		return tally(f.Count(func(o observe.Offering) string { return o.CapacityType }))
	}))
	row("instance types after", func(phase observe.Phase) string { return tally(types(phase.After)) })
	row("change in types", func(phase observe.Phase) string { return change(types(phase.Before), types(phase.After)) })
	if r.Reserved > 0 {
		row("reservations used", fleets(func(f observe.Fleet) string { return fmt.Sprintf("%d of %d", reservedIn(f), r.Reserved) }))
	}
	return rows
}

func fleets(describe func(observe.Fleet) string) func(observe.Phase) string {
	return func(phase observe.Phase) string {
		return strings.Join(slices.Compact([]string{describe(phase.Before), describe(phase.After)}), " -> ")
	}
}

func costRow(from, to observe.Phase, drill trial.Drill) results.Row {
	if drill == trial.Pass {
		return rowOf("cost", dollars(spent(from)), dollars(spent(to)))
	}
	hourly := fleets(func(f observe.Fleet) string { return dollars(f.HourlyCost) })
	return rowOf("hourly cost", hourly(from), hourly(to))
}

// chartsOf has none for a phase in which nothing happened. It leaves out most of the quiet at the end of one.
func chartsOf(from, to observe.Phase, drill trial.Drill) []results.Chart {
	length := 1.1 * max(lo.LastOrEmpty(from.Samples).Second, lo.LastOrEmpty(to.Samples).Second)
	if drill == trial.Pass {
		length = to.Seconds
	} else if len(from.Samples) < 2 && len(to.Samples) < 2 {
		return nil
	}
	chart := func(title, unit string, value func(observe.Sample) float64) results.Chart {
		points := func(phase observe.Phase) []results.Point {
			all := lo.Map(phase.Samples, func(s observe.Sample, _ int) results.Point { return results.Point{s.Second, value(s)} })
			return slices.CompactFunc(all, func(a, b results.Point) bool { return a[1] == b[1] })
		}
		return results.Chart{Title: title, Unit: unit, Seconds: math.Round(length), From: points(from), To: points(to)}
	}
	return []results.Chart{
		chart("Nodes", "", func(s observe.Sample) float64 { return float64(s.Nodes) }),
		chart("Hourly cost", "$", func(s observe.Sample) float64 { return s.HourlyCost }),
		chart("Replicas that are ready", "%", func(s observe.Sample) float64 { return s.Available }),
	}
}

// workloadsShown keeps a drill's table to about a screen.
const workloadsShown = 25

// workloadRows has a row for each workload that lost pods, the worst off first, and one row for all that fared the same.
// Where the workloads are scaled meanwhile, the fewest pods that were up says nothing.
func workloadRows(from, to []observe.Workload, scaled bool) (rows []results.Row, omitted int) {
	nameOf := func(w observe.Workload) string { return w.Name }
	a, b := lo.KeyBy(from, nameOf), lo.KeyBy(to, nameOf)
	share := func(w observe.Workload) float64 {
		return lo.Ternary(w.Lowest >= w.Replicas || scaled, 1, float64(w.Lowest)/float64(max(w.Replicas, 1)))
	}
	hit := lo.Filter(lo.Uniq(lo.Map(slices.Concat(from, to), func(w observe.Workload, _ int) string { return w.Name })), func(name string, _ int) bool {
		return lo.SomeBy([]observe.Workload{a[name], b[name]}, func(w observe.Workload) bool { return w.Evicted+w.Deleted > 0 || share(w) < 1 })
	})
	slices.SortStableFunc(hit, func(x, y string) int {
		return cmp.Or(cmp.Compare(min(share(a[x]), share(b[x])), min(share(a[y]), share(b[y]))), a[y].Evicted+b[y].Evicted-a[x].Evicted-b[x].Evicted)
	})
	fate := func(w observe.Workload) string {
		words := []string{fmt.Sprintf("%d evicted", w.Evicted+w.Deleted)}
		switch {
		case w.Name == "":
			return "not there"
		case scaled && w.Outages > 0:
			words = append(words, "all down "+text.Counted(w.Outages, "time"))
		case !scaled && w.Replicas > 0:
			words = append(words, fmt.Sprintf("at least %d of %d up", w.Lowest, w.Replicas))
		}
		return strings.Join(words, ", ")
	}
	for i, alike := range lo.PartitionBy(hit, func(name string) results.Row { return rowOf("", fate(a[name]), fate(b[name])) }) {
		if i >= workloadsShown {
			omitted += len(alike)
			continue
		}
		rows = append(rows, rowOf(listedUpTo(alike, 2)+lo.Ternary(len(alike) > 1, ", each", ""), fate(a[alike[0]]), fate(b[alike[0]])))
	}
	return rows, omitted
}

func reservedIn(fleet observe.Fleet) int {
	return fleet.Count(func(o observe.Offering) string { return o.CapacityType })[karpv1.CapacityTypeReserved]
}

func allowances(p *plan.Plan, fleet observe.Fleet) string {
	nodes := fleet.Count(poolOf)
	return listed(lo.FilterMap(p.Pools, func(pool *plan.Pool, _ int) (string, bool) {
		allowed := budget.Allowed(pool.Spec().Disruption.Budgets, lo.Ternary(p.ShortCuts, time.Now(), p.At), nodes[pool.Name], karpv1.DisruptionReasonDrifted)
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
