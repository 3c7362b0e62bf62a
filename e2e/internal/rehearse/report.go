package rehearse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/trial"
	"github.com/plumbline/plumbline/e2e/internal/results"
)

// sections are the report below its verdict: what is wrong, then the figures, and last how the rehearsal differs from the user's cluster.
func (r *Result) sections() []results.Section {
	harms, others := lo.FilterReject(r.Differences, func(d Difference, _ int) bool { return d.Effect == ForWorse })
	sections := slices.Concat([]results.Section{
		{Tone: results.Failed, Lines: r.differenceLines(harms)},
		{Lines: slices.Concat(r.differenceLines(others), r.Answers)},
		{Title: "Wrong on both sides", Tone: results.Errored, Lines: r.Remarks},
		{Title: "Not rehearsed", Tone: results.Errored, Lines: noteLines(r.NotRehearsed)},
		{Title: "How the start departs from the export", Tone: results.Errored, Lines: r.Departures},
	}, r.refusalSections(), r.brokenSections(), []results.Section{
		{Title: "Found by check, on " + r.label(To), Lines: findingLines(r.Findings)},
		{Title: "What changes", Lines: r.changeLines()},
		r.costSection(),
	}, lo.Map(append([]trial.Drill{trial.None, trial.Pass}, trial.Drills()...), func(drill trial.Drill, _ int) results.Section { return r.phaseSection(drill) }), []results.Section{
		{Title: "Seen in some trials only, and so not judged", Folded: true, Lines: r.differenceLines(r.Unconfirmed)},
		{Title: "What ran", Lines: r.settingLines()},
		{Title: "Left out", Folded: true, Lines: noteLines(lo.Without(r.LeftOut, r.NotRehearsed...))},
		{Title: "Substituted", Folded: true, Lines: noteLines(r.Substitutions)},
	})
	return lo.Filter(sections, func(s results.Section, _ int) bool { return len(s.Rows)+len(s.Lines) > 0 })
}

func (r *Result) columns() []string { return []string{r.label(From), r.label(To)} }

// rowOf folds a row whose sides are the same.
func rowOf(name, from, to string) results.Row {
	return results.Row{Name: name, From: cmp.Or(from, "none"), To: lo.Ternary(from == to, "", cmp.Or(to, "none"))}
}

func (r *Result) settingLines() []string {
	lines := []string{fmt.Sprintf("%s, on Kubernetes %s, as of %s",
		strings.Join(lo.Uniq([]string{controllerName(r.Provider, r.From), controllerName(r.Provider, r.To)}), " and "), r.Kubernetes, r.At.Format("Mon 2 Jan 2006 15:04 UTC"))}
	lines = append(lines, lo.Ternary(r.Clock == results.VirtualClock, "the virtual clock, whose times these are", "the real clock, with the short cuts that are listed below"))
	for _, side := range []Side{From, To} {
		if settings := lo.Ternary(side == From, r.From, r.To).Settings; len(settings) > 0 {
			lines = append(lines, r.label(side)+" has "+strings.Join(lo.Map(slices.Sorted(maps.Keys(settings)), func(name string, _ int) string { return name + "=" + settings[name] }), " "))
		}
	}
	if slices.ContainsFunc(r.Trials, func(t Trial) bool { return t.Attempt > 1 }) {
		lines = append(lines, "some trials were repeated: tables and charts show the first of each, and a range such as 3 to 5 covers them all")
	}
	return lines
}

func (r *Result) changeLines() []string {
	if r.changed == nil {
		return nil
	}
	lines := lo.CoalesceSliceOrEmpty(slices.Clone(r.Changes), []string{"nothing: the manifests are the same"})
	if slices.ContainsFunc(r.Changes, func(change string) bool {
		return strings.HasPrefix(change, "EC2NodeClass ")
	}) {
		lines = append(lines, "if a selector is changed, it is taken to find other subnets, security groups or images than before")
	}
	return lines
}

// noteLines gives the objects of which there is the same to say one line.
func noteLines(notes []plan.Note) []string {
	return lo.Map(lo.PartitionBy(notes, func(n plan.Note) string { return n.Text }), func(alike []plan.Note, _ int) string {
		names := lo.Map(alike, func(n plan.Note, _ int) string { return cmp.Or(n.Object, n.String()) })
		return strings.Join(lo.Compact([]string{listed(lo.Uniq(names)), alike[0].Text}), ": ")
	})
}

func findingLines(findings []check.Finding) []string {
	return lo.Map(lo.PartitionBy(findings, func(f check.Finding) string { return f.ID + f.Message }), func(alike []check.Finding, _ int) string {
		objects := lo.Uniq(lo.Map(alike, func(f check.Finding, _ int) string { return f.Object }))
		return fmt.Sprintf("%s: %s %s: %s: %s", alike[0].Position, alike[0].Severity, alike[0].ID, listed(objects), alike[0].Message)
	})
}

func (r *Result) refusalSections() []results.Section {
	return lo.Map(lo.PartitionBy(r.Refused, func(refusal Refusal) string { return fmt.Sprint(refusal.By) }), func(alike []Refusal, _ int) results.Section {
		return results.Section{
			Title: "Refused by " + strings.Join(lo.Map(alike[0].By, func(side Side, _ int) string { return r.label(side) }), " and "), Tone: results.Errored,
			Lines: lo.Map(alike, func(refusal Refusal, _ int) string {
				return strings.Join(lo.Compact([]string{refusal.String(), refusal.Object, refusal.Text}), ": ")
			}),
		}
	})
}

func (r *Result) brokenSections() []results.Section {
	broken := lo.Filter(r.Trials, func(t Trial, _ int) bool { return t.Error != "" && !t.stopped })
	return lo.Map(lo.PartitionBy(broken, func(t Trial) string { return t.Error }), func(alike []Trial, _ int) results.Section {
		return results.Section{
			Title: listed(lo.Map(alike, func(t Trial, _ int) string { return t.Folder })) + " broke", Tone: results.Errored, Lines: lo.Compact(strings.Split(alike[0].Error, "\n")),
		}
	})
}

func (r *Result) differenceLines(differences []Difference) []string {
	plain := func(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
	return lo.Map(differences, func(d Difference, _ int) string {
		if d.Phase == applyPhase {
			return fmt.Sprintf("%s: %s by %s alone", d.Effect, d.What, r.label(lo.Ternary(d.Effect == ForWorse, To, From)))
		}
		drill := lo.Ternary(d.Phase == upgradePhase, trial.None, trial.Drill(d.Phase))
		line := fmt.Sprintf("%s, in %s: %s: %s on %s, %s on %s", d.Effect, lo.Ternary(drill == trial.None && r.changed != nil, "the change", d.Phase), d.What,
			spanOf(d.From, plain), r.label(From), spanOf(d.To, plain), r.label(To))
		return line + lo.Ternary(d.priced, " ("+r.prices(drill)+")", "")
	})
}

// spanOf is like "3", or "3 to 5".
func spanOf(values []float64, format func(float64) string) string {
	return strings.Join(slices.Compact([]string{format(slices.Min(values)), format(slices.Max(values))}), " to ")
}

func controllerName(name string, side Release) string {
	if product := providers.Named(name).Product(); product.EmbedsCore() {
		return fmt.Sprintf("the %s %s (core %s)", product.Name, side.Controller, side.Core)
	}
	return "the " + name + " provider " + side.Controller
}
