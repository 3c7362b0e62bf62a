package diff

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	// lineLimit cuts a failure's reason, or a default, that would fill the screen.
	lineLimit = 400
	listWidth = 110
	// specsNamed is how many of the specs that were not compared are named in brief.
	specsNamed = 4
)

var headings = map[Topic]string{
	Verdicts: "Verdicts", Assertions: "Behaviour", Performance: "Performance", Metrics: "Metrics", Conditions: "Conditions", Events: "Events", AWSCalls: "Calls to AWS", CRDs: "CRDs",
}

// page is lines of text, each safe for a terminal.
type page struct{ strings.Builder }

func (p *page) line(depth int, content string) {
	p.WriteString(strings.Repeat("  ", depth) + text.Line(content, lineLimit) + "\n")
}

// list breaks lines only between entries.
func (p *page) list(lead string, entries []string) {
	line, depth := lead, 2
	for i, entry := range entries {
		if i > 0 && len(line)+len(entry) > listWidth {
			p.line(depth, line)
			line, depth = "", lo.Ternary(lead == "", 2, 3)
		}
		line += entry + lo.Ternary(i < len(entries)-1, ", ", "")
	}
	if len(entries) > 0 {
		p.line(depth, line)
	}
}

// Text is the comparison for a reader. Unless all is set, it shortens the lists of what was not compared,
// and shows what may be chance only beside a difference, where much of it is real.
func (c Comparison) Text(all bool) string {
	var p page
	for i, side := range []Side{c.A, c.B} {
		p.line(0, fmt.Sprintf("%c: %s (%s)", 'A'+i, side.Folder, side.setting()))
	}
	for _, remark := range c.Remarks {
		p.line(0, remark+".")
	}
	for _, topic := range lo.PartitionBy(c.Differences, func(f Finding) Topic { return f.Topic }) {
		c.section(&p, headings[topic[0].Topic], topic)
	}
	unsureShown := all || len(c.Differences) > 0
	if unsureShown {
		c.section(&p, "May be chance", c.Unsure)
	}
	if all {
		c.section(&p, "Not compared", c.NotCompared)
	} else if len(c.NotCompared) > 0 {
		p.WriteString("\nNot compared\n" + c.notComparedInBrief() + "\n")
	}
	p.WriteString("\n" + c.conclusion(unsureShown) + "\n")
	return p.String()
}

func (s Side) setting() string {
	product := providers.Named(s.Provider).Product()
	if !product.EmbedsCore() {
		return fmt.Sprintf("Karpenter %s, Kubernetes %s, %s cluster, %s provider", s.Karpenter, s.Kubernetes, s.Cluster, s.Provider)
	}
	return fmt.Sprintf("%s %s, Karpenter core %s, Kubernetes %s, %s cluster", product.Name, s.Karpenter, cmp.Or(s.Core, "unknown"), s.Kubernetes, s.Cluster)
}

func (c Comparison) section(p *page, heading string, findings Findings) {
	if len(findings) == 0 {
		return
	}
	p.WriteString("\n" + heading + "\n")
	for _, finding := range findings {
		p.line(1, finding.Statement+lo.Ternary(len(finding.Items) > 0, ":", ""))
		if lo.EveryBy(finding.Items, func(item Item) bool { return item.Detail+item.A+item.B == "" }) {
			p.list("", subjects(finding.Items))
			continue
		}
		for _, same := range lo.PartitionBy(finding.Items, func(item Item) string { return item.Subject }) {
			c.subject(p, same)
		}
	}
}

// subject shows together the items that have one.
func (c Comparison) subject(p *page, items []Item) {
	first := items[0]
	details := lo.Compact(lo.Map(items, func(item Item, _ int) string { return item.Detail }))
	if len(details) == 0 {
		p.line(2, first.Subject)
	}
	p.list(first.Subject+": ", details)
	if first.A != "" {
		p.line(3, c.A.Name+": "+first.A)
	}
	if first.B != "" {
		p.line(3, c.B.Name+": "+first.B)
	}
	// The sentences may cover only one of several.
	if len(first.Boundaries) > 1 {
		p.line(3, "The spec branches on: "+strings.Join(lo.Map(first.Boundaries, func(set release.Set, _ int) string { return inWords(set) }), "; "))
	}
}

func subjects(items []Item) []string {
	return lo.Map(items, func(item Item, _ int) string { return item.Subject })
}

func (c Comparison) notComparedInBrief() string {
	var p page
	for _, finding := range c.NotCompared {
		specs := subjects(finding.Items)
		if len(specs) > specsNamed {
			specs = append(specs[:specsNamed-1], fmt.Sprintf("and %d more", len(specs)-specsNamed+1))
		}
		p.line(1, strings.Join(lo.Compact([]string{finding.Statement, strings.Join(specs, ", ")}), ": "))
	}
	return strings.TrimSuffix(p.String(), "\n")
}

func (c Comparison) conclusion(unsureShown bool) string {
	differences := lo.Ternary(len(c.Differences) == 0, "No difference", text.Counted(c.Differences.Count(), "difference"))
	conclusion := differences + " in " + text.Counted(c.Compared, "spec")
	if len(c.NotCompared) > 0 {
		conclusion += " that could be compared; the rest is listed above"
	}
	if unsure := c.Unsure.Count(); unsure > 0 {
		conclusion += fmt.Sprintf(".\n%s on one side only may be chance", text.Counted(unsure, "observation")) + lo.Ternary(unsureShown, "", "; see --all")
	}
	return conclusion + "."
}
