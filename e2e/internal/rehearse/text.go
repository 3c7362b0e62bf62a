package rehearse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	lineWidth = 400
	// namesListed is how many things of one sort a line names. The JSON has them all.
	namesListed = 5
)

// page is a report in the making. All that goes in is made one printable line.
type page struct{ strings.Builder }

func (p *page) line(indent int, format string, args ...any) {
	fmt.Fprintf(p, "%*s%s\n", 2*indent, "", text.Line(fmt.Sprintf(format, args...), lineWidth))
}

func (p *page) heading(format string, args ...any) {
	p.WriteString("\n")
	p.line(0, format, args...)
}

func (p *page) table(rows [][]string) {
	table := tabwriter.NewWriter(p, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, "  "+strings.Join(lo.Map(row, func(cell string, _ int) string { return text.Line(cell, lineWidth) }), "\t"))
	}
	_ = table.Flush() // a builder takes everything
}

// Text is the result for a person. The verdict comes last, where a terminal leaves it in view.
func (r *Result) Text() string {
	p := &page{}
	p.line(0, "Rehearsal from %s to %s, on Kubernetes %s", controllerName(r.Provider, r.From), controllerName(r.Provider, r.To), r.Kubernetes)
	if r.Clock == results.VirtualClock {
		p.line(0, "Its times are those of the virtual clock")
	}
	for _, side := range []Side{From, To} {
		if settings := lo.Ternary(side == From, r.From, r.To).Settings; len(settings) > 0 {
			p.line(1, "%s has %s", r.label(side), strings.Join(lo.Map(slices.Sorted(maps.Keys(settings)), func(name string, _ int) string { return name + "=" + settings[name] }), " "))
		}
	}
	p.notes("Substituted", r.Substitutions)
	p.notes("Left out", r.LeftOut)
	r.writeRefusals(p)
	if len(r.Findings) > 0 {
		p.heading("Found by check, on %s", r.label(To))
		for _, f := range r.Findings {
			p.line(1, "%s: %s %s: %s: %s", f.Position, f.Severity, f.ID, f.Object, f.Message)
		}
	}
	r.writePhases(p)
	if len(r.Unconfirmed) > 0 {
		p.heading("Seen in some trials only, and so not judged")
		r.writeDifferences(p, r.Unconfirmed)
	}
	p.heading("Verdict: %s", r.Summary)
	r.writeDifferences(p, r.Differences)
	for _, remark := range r.Remarks {
		p.line(1, "%s", remark)
	}
	return p.String()
}

// notes gives the objects of which there is the same to say one line.
func (p *page) notes(heading string, notes []plan.Note) {
	if len(notes) > 0 {
		p.heading("%s", heading)
	}
	for _, alike := range lo.PartitionBy(notes, func(n plan.Note) string { return n.Text }) {
		names := lo.Map(alike, func(n plan.Note, _ int) string { return cmp.Or(n.Object, n.String()) })
		p.line(1, "%s", strings.Join(lo.Compact([]string{listed(lo.Uniq(names)), alike[0].Text}), ": "))
	}
}

func (r *Result) writeRefusals(p *page) {
	for _, alike := range lo.PartitionBy(r.Refused, func(refusal Refusal) string { return fmt.Sprint(refusal.By) }) {
		p.heading("Refused by %s", strings.Join(lo.Map(alike[0].By, func(side Side, _ int) string { return r.label(side) }), " and "))
		for _, refusal := range alike {
			p.line(1, "%s", strings.Join(lo.Compact([]string{refusal.String(), refusal.Object, refusal.Text}), ": "))
		}
	}
}

func (r *Result) writeDifferences(p *page, differences []Difference) {
	span := func(values []float64) string {
		low, high := strconv.FormatFloat(slices.Min(values), 'f', -1, 64), strconv.FormatFloat(slices.Max(values), 'f', -1, 64)
		return lo.Ternary(low == high, low, low+" to "+high)
	}
	for _, d := range differences {
		if d.Phase == applyPhase {
			p.line(1, "%s: %s by %s alone", d.Effect, d.What, r.label(lo.Ternary(d.Effect == ForWorse, To, From)))
		} else {
			p.line(1, "%s, in %s: %s: %s on %s, %s on %s", d.Effect, d.Phase, d.What, span(d.From), r.label(From), span(d.To), r.label(To))
		}
	}
}

func controllerName(name string, side Release) string {
	if product := providers.Named(name).Product(); product.EmbedsCore() {
		return fmt.Sprintf("the %s %s (core %s)", product.Name, side.Controller, side.Core)
	}
	return "the " + name + " provider " + side.Controller
}

func listed(names []string) string {
	if len(names) <= namesListed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:namesListed], ", "), len(names)-namesListed)
}
