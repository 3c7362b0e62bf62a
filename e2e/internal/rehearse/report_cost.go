package rehearse

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/trial"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/kwok/aws"
)

// hoursInMonth is AWS's own figure.
const hoursInMonth = 730

// dollars has the more decimals, the smaller it is.
func dollars(amount float64) string {
	decimals := lo.If(amount >= 100 || amount == 0, 0).ElseIf(amount >= 1, 2).Else(3)
	return message.NewPrinter(language.English).Sprintf(fmt.Sprintf("$%%.%df", decimals), amount)
}

func poolOf(o observe.Offering) string { return o.Pool }

func lengthOf(seconds float64) string {
	return text.Duration(time.Duration(seconds * float64(time.Second)))
}

// prices says what the costs of a drill rest on. It goes beside each of them.
func (r *Result) prices(drill trial.Drill) string {
	phases := append(r.phases(From, drill), r.phases(To, drill)...)
	words := []string{lo.Ternary(providers.Named(r.Provider).Product().EmbedsCore(), aws.Region+" list prices", "made-up prices")}
	switch given := len(r.plan.Region.SpotPrices) > 0; {
	case slices.ContainsFunc(phases, func(p observe.Phase) bool { return p.Assumed || p.After.Assumed() }):
		words = append(words, fmt.Sprintf("%sspot assumed at %.0f%%", lo.Ternary(given, "some ", ""), 100*aws.SpotShare))
	case given:
		words = append(words, "your spot prices")
	}
	if slices.ContainsFunc(phases, func(p observe.Phase) bool { return reservedIn(p.Before)+reservedIn(p.After) > 0 }) {
		words = append(words, "reserved nodes free")
	}
	if slices.ContainsFunc(phases, func(p observe.Phase) bool { return slices.ContainsFunc(p.Workloads, isPlaceholder) }) {
		words = append(words, "with nodes for placeholders")
	}
	return strings.Join(words, ", ")
}

// monthly is by NodePool: at the rate of a duration, or else at that of the fleet which a phase leaves.
func monthly(phase observe.Phase, drill trial.Drill) map[string]float64 {
	if drill == trial.Pass {
		return lo.MapValues(phase.Spent, func(dollars float64, _ string) float64 { return dollars * hoursInMonth * 3600 / phase.Seconds })
	}
	costs := map[string]float64{}
	for _, share := range phase.After.Mix {
		costs[share.Pool] += share.HourlyCost * hoursInMonth
	}
	return costs
}

func (r *Result) costSection() results.Section {
	drill := lo.Ternary(len(r.phases(To, trial.Pass)) > 0, trial.Pass, trial.None)
	from, to := r.phases(From, drill), r.phases(To, drill)
	if len(from) == 0 || len(to) == 0 {
		return results.Section{}
	}
	a, b := monthly(from[0], drill), monthly(to[0], drill)
	section := results.Section{Title: "Cost by month (" + r.prices(drill) + ")", Columns: r.columns()}
	add := func(name string, before, after float64) {
		row := rowOf(name, dollars(before), dollars(after))
		if row.To != "" {
			row.To += fmt.Sprintf(" (%s%s)", lo.Ternary(after > before, "+", "-"), dollars(math.Abs(after-before)))
		}
		section.Rows = append(section.Rows, row)
	}
	pools := slices.Sorted(maps.Keys(lo.Assign(a, b)))
	for _, pool := range pools {
		add("NodePool "+pool, a[pool], b[pool])
	}
	if len(pools) != 1 {
		add("all", lo.Sum(lo.Values(a)), lo.Sum(lo.Values(b)))
	}
	section.Note = fmt.Sprintf("a month is %d hours %s, for instances alone", hoursInMonth,
		lo.Ternary(drill == trial.Pass, "at the rate of the "+lengthOf(to[0].Seconds)+" that passed", "of the fleet that is left after the "+r.event()))
	return section
}

func (r *Result) event() string { return lo.Ternary(r.changed == nil, "upgrade", "change") }

// answers are what a person would quote.
func (r *Result) answers() (sentences []string) {
	over := func(phases []observe.Phase, format func(float64) string, value func(observe.Phase) float64) string {
		return spanOf(lo.Map(phases, func(p observe.Phase, _ int) float64 { return value(p) }), format)
	}
	count := func(phases []observe.Phase, noun string, value func(observe.Phase) int) string {
		span := over(phases, func(n float64) string { return fmt.Sprint(n) }, func(p observe.Phase) float64 { return float64(value(p)) })
		return span + " " + noun + lo.Ternary(span == "1", "", "s")
	}
	month := func(phases []observe.Phase, drill trial.Drill) string {
		return over(phases, dollars, func(p observe.Phase) float64 { return lo.Sum(lo.Values(monthly(p, drill))) })
	}
	removals := func(p observe.Phase) int { return len(p.Removed) }
	if from, to := r.phases(From, trial.None), r.phases(To, trial.None); len(from) > 0 && len(to) > 0 {
		effect := "removes no node"
		if lo.SumBy(to, removals) > 0 {
			hit := lo.Uniq(lo.FlatMap(to, func(p observe.Phase, _ int) []string {
				return lo.FilterMap(p.Workloads, func(w observe.Workload, _ int) (string, bool) { return w.Name, w.Evicted+w.Deleted > 0 })
			}))
			effect = fmt.Sprintf("removes %s of a fleet of %d within %s, and evicts %s%s", count(to, "node", removals), to[0].Before.Nodes,
				over(to, lengthOf, func(p observe.Phase) float64 { return p.Took }), count(to, "pod", evictions), lo.Ternary(len(hit) > 0, ", of "+listed(hit), ""))
		}
		if lo.SumBy(from, removals) > 0 {
			effect += "; without it, " + count(from, "node", removals) + " would go"
		}
		sentences = append(sentences, fmt.Sprintf("the %s %s", r.event(), effect),
			fmt.Sprintf("the fleet then costs %s a month, and %s without the %s (%s)", month(to, trial.None), month(from, trial.None), r.event(), r.prices(trial.None)))
	}
	for _, side := range []Side{From, To} {
		if days := r.phases(side, trial.Pass); len(days) > 0 {
			sentences = append(sentences, fmt.Sprintf("in %s, %s removes %s, evicts %s and costs %s, or %s a month (%s)", lengthOf(days[0].Seconds), r.label(side),
				count(days, "node", removals), count(days, "pod", evictions), over(days, dollars, spent), month(days, trial.Pass), r.prices(trial.Pass)))
		}
	}
	return sentences
}
