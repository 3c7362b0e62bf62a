package rehearse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// judge fills in the verdict from the refusals and the trials. A harm that was seen outranks a trial that broke.
func (r *Result) judge() {
	r.Differences = []Difference{}
	for _, refusal := range r.Refused {
		if len(refusal.By) == 1 {
			count := func(side Side) []float64 { return []float64{lo.Ternary(refusal.By[0] == side, 1.0, 0)} }
			r.Differences = append(r.Differences, Difference{
				Phase: applyPhase, What: refusal.Object + " refused", Effect: lo.Ternary(refusal.By[0] == To, ForWorse, ForBetter), From: count(From), To: count(To),
			})
		}
	}
	found, unconfirmed := r.compareTrials()
	// One trial on each side cannot tell a difference from chance.
	confirmed, single := lo.FilterReject(found, func(d Difference, _ int) bool { return min(len(d.From), len(d.To)) >= min(d.attempts(), 2) })
	r.Differences, r.Unconfirmed = append(lo.UniqBy(r.Differences, func(d Difference) string { return d.What }), confirmed...), slices.Concat(unconfirmed, single)
	worse := lo.CountBy(r.Differences, func(d Difference) bool { return d.Effect == ForWorse })
	doubtful, inDoubt := lo.Find(r.Trials, func(t Trial) bool { return t.doubt() != "" && !t.stopped })
	crash, crashed := lo.Find(r.Trials, func(t Trial) bool { return t.Crashed != "" })
	switch {
	case crashed:
		r.Verdict, r.Summary = Crashed, fmt.Sprintf("%s crashed in %s", crash.Crashed, crash.Folder)
	case worse > 0:
		r.Verdict, r.Summary = Worse, r.sentence("%[2]s is worse than %[1]s", "is for the worse")+" in "+text.Counted(worse, "way")
	case inDoubt:
		r.Verdict, r.Summary = Inconclusive, fmt.Sprintf("no verdict, as %s %s", doubtful.Folder, doubtful.doubt())
	case len(r.plan.Pools) == 0:
		r.Verdict, r.Summary = NothingRan, "there is no NodePool to run"
	case !slices.ContainsFunc(r.Trials, func(t Trial) bool { return t.SetUp.After.Nodes > 0 }):
		r.Verdict, r.Summary = NothingRan, "no NodePool got a node, so nothing was rehearsed"
	case len(r.Differences) > 0:
		r.Verdict, r.Summary = Different, r.sentence("%[2]s differs from %[1]s", "makes a difference")+" in "+text.Counted(len(r.Differences), "way")+", none for the worse"
	default:
		r.Verdict, r.Summary = Same, r.sentence("no difference between %s and %s", "makes no difference")
	}
	r.Remarks, r.Answers = r.problemsOnBoth(), r.answers()
	r.qualify()
}

// sentence takes the words for two releases, and those for a change of manifests.
func (r *Result) sentence(ofReleases, ofChange string) string {
	switch {
	case r.changed == nil:
		return fmt.Sprintf(ofReleases, r.label(From), r.label(To))
	case r.From.Controller == r.To.Controller:
		return fmt.Sprintf("on %s, the change %s", r.To.Controller, ofChange)
	}
	return fmt.Sprintf("with the upgrade from %s to %s, the change %s", r.From.Controller, r.To.Controller, ofChange)
}

// qualify has the summary say what it does not speak for.
func (r *Result) qualify() {
	ran := map[string]bool{}
	for _, t := range r.Trials {
		for _, w := range slices.Concat(t.SetUp.Workloads, t.Upgrade.Workloads, t.Drilled.Workloads) {
			// Pods that were exported unready stay so. Those that are refused, as by a LimitRange, are not even pending.
			planned := r.plan.Workload(w.Name)
			ran[w.Name] = ran[w.Name] || w.Ready > 0 || w.Pending == 0 && (w.Replicas == 0 || planned != nil && len(planned.Homes) > 0)
		}
	}
	for _, w := range r.plan.Workloads {
		if got, applied := ran[w.Object.Object]; applied && !got && !isPlaceholder(observe.Workload{Name: w.Object.Object}) {
			r.NotRehearsed = append(r.NotRehearsed, plan.Note{Subject: w.Subject, Text: "none of its pods got a node"})
		}
	}
	var buts []string
	if count := len(r.NotRehearsed); count > 0 {
		buts = append(buts, text.Counted(count, "workload")+lo.Ternary(count == 1, " was", " were")+" not rehearsed")
	}
	if len(r.Departures) > 0 {
		buts = append(buts, "the start departs from the export")
	}
	if len(buts) > 0 && slices.Contains([]Verdict{Same, Different, Worse}, r.Verdict) {
		r.Summary += lo.Ternary(r.Verdict == Worse, ", and ", ", but ") + strings.Join(buts, " and ")
	}
}

// problemsOnBoth keeps "no difference" from being read as "all is well".
func (r *Result) problemsOnBoth() (remarks []string) {
	refused := lo.Uniq(lo.FilterMap(r.Refused, func(refusal Refusal, _ int) (string, bool) { return refusal.Object, len(refusal.By) == 2 }))
	if len(refused) > 0 {
		remarks = append(remarks, "both refuse "+listed(refused))
	}
	onBoth := func(format string, names func(Trial, observe.Phase) []string) {
		found := map[Side][]string{}
		for _, t := range lo.Filter(r.Trials, func(t Trial, _ int) bool { return t.Error == "" }) {
			found[t.Side] = slices.Concat(found[t.Side], names(t, t.Upgrade), names(t, t.Drilled))
		}
		if shared := lo.Uniq(lo.Intersect(found[From], found[To])); len(shared) > 0 {
			remarks = append(remarks, fmt.Sprintf(format, listed(slices.Sorted(slices.Values(shared)))))
		}
	}
	workloads := func(affected func(observe.Workload) bool) func(Trial, observe.Phase) []string {
		return func(_ Trial, phase observe.Phase) []string {
			return lo.FilterMap(phase.Workloads, func(w observe.Workload, _ int) (string, bool) { return w.Name, affected(w) })
		}
	}
	onBoth("on both, nodes are blocked by %s", func(_ Trial, phase observe.Phase) []string {
		return lo.FilterMap(phase.Blocked, func(h observe.BlockedNode, _ int) (string, bool) {
			return lo.Ternary(h.By == observe.ByOther, "another cause in NodePool "+h.Pool, h.Name), h.By != observe.ByOther || h.From != observe.Consolidated
		})
	})
	onBoth("on both, pods stay pending: %s", workloads(func(w observe.Workload) bool { return w.Pending > 0 }))
	onBoth("on both, a drain permanently loses: %s", workloads(func(w observe.Workload) bool { return w.Lost != "" }))
	onBoth("on both, no pod is available for a while of %s", workloads(func(w observe.Workload) bool {
		return w.Outages > 0 && w.Replicas > 1 && !isPlaceholder(w)
	}))
	onBoth("on both, %s got no node, and went untried", func(t Trial, _ observe.Phase) (idle []string) {
		nodes := lo.Assign(t.SetUp.Spent, t.Upgrade.Spent, t.Drilled.Spent)
		for _, pool := range r.plan.Pools {
			if !lo.HasKey(nodes, pool.Name) && t.SetUp.After.Count(poolOf)[pool.Name] == 0 {
				idle = append(idle, pool.Object.Object)
			}
		}
		return idle
	})
	if r.Reserved > 0 && lo.EveryBy(r.Trials, func(t Trial) bool { return reservedIn(t.SetUp.After)+reservedIn(t.Drilled.After) == 0 }) {
		remarks = append(remarks, "on both, the reservations stay unused")
	}
	return remarks
}

// label names the release that ran on a side, and the side too where both are the same.
func (r *Result) label(side Side) string {
	name := lo.Ternary(side == From, r.From, r.To).Controller
	if r.changed != nil {
		return lo.Ternary(side == From, "old", "new") + " (" + name + ")"
	}
	if r.From.Controller == r.To.Controller {
		return fmt.Sprintf("%s (--%s)", name, side)
	}
	return cmp.Or(name, string(side))
}
