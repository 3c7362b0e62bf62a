package diff

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	// lineLimit cuts a failure's reason, or a default, that would fill the screen.
	lineLimit = 400
	// specsNamed is how many of the specs that were not compared are named in brief.
	specsNamed = 4
)

var headings = map[Topic]string{
	Verdicts: "Verdicts", Assertions: "Behaviour", Metrics: "Metrics", Conditions: "Conditions", Events: "Events", CRDs: "CRDs",
}

// page is lines of text, each safe for a terminal.
type page struct{ strings.Builder }

func (p *page) line(depth int, content string) {
	p.WriteString(strings.Repeat("  ", depth) + text.Line(content, lineLimit) + "\n")
}

// Text is the comparison for a reader. With all, it also lists what may be chance, and every spec that was not compared.
func (c Comparison) Text(all bool) string {
	var p page
	for i, side := range []Side{c.A, c.B} {
		p.line(0, fmt.Sprintf("%c: %s (Karpenter %s, Kubernetes %s, %s cluster, %s provider)",
			'A'+i, side.Folder, side.Karpenter, side.Kubernetes, side.Cluster, side.Provider))
	}
	for _, topic := range lo.PartitionBy(c.Differences, func(f Finding) Topic { return f.Topic }) {
		c.section(&p, headings[topic[0].Topic], topic)
	}
	if all {
		c.section(&p, "May be chance", c.Unsure)
		c.section(&p, "Not compared", c.NotCompared)
	} else if len(c.NotCompared) > 0 {
		p.WriteString("\nNot compared\n" + c.notComparedInBrief() + "\n")
	}
	p.WriteString("\n" + c.conclusion(all) + "\n")
	return p.String()
}

func (c Comparison) section(p *page, heading string, findings Findings) {
	if len(findings) == 0 {
		return
	}
	p.WriteString("\n" + heading + "\n")
	for _, finding := range findings {
		p.line(1, finding.Statement+lo.Ternary(len(finding.Items) > 0, ":", ""))
		for _, row := range rows(finding.Items) {
			p.line(2, strings.Join(lo.Compact([]string{row.Subject, row.Detail}), ": "))
			if row.A != "" {
				p.line(3, c.A.Name+": "+row.A)
			}
			if row.B != "" {
				p.line(3, c.B.Name+": "+row.B)
			}
		}
	}
}

// rows puts the items of one subject on one line.
func rows(items []Item) []Item {
	return lo.Map(lo.PartitionBy(items, func(item Item) string { return item.Subject }), func(same []Item, _ int) Item {
		row := same[0]
		row.Detail = strings.Join(lo.Map(same, func(item Item, _ int) string { return item.Detail }), ", ")
		return row
	})
}

func (c Comparison) notComparedInBrief() string {
	var p page
	for _, finding := range c.NotCompared {
		specs := lo.Map(finding.Items, func(item Item, _ int) string { return item.Subject })
		if len(specs) > specsNamed {
			specs = append(specs[:specsNamed-1], fmt.Sprintf("and %d more", len(specs)-specsNamed+1))
		}
		p.line(1, strings.Join(lo.Compact([]string{finding.Statement, strings.Join(specs, ", ")}), ": "))
	}
	return strings.TrimSuffix(p.String(), "\n")
}

func (c Comparison) conclusion(all bool) string {
	conclusion := fmt.Sprintf("%s in %s", cmp.Or(counted(c.Differences.Count(), "difference"), "No difference"), counted(c.Compared, "spec"))
	if len(c.NotCompared) > 0 {
		conclusion += " that could be compared; the rest is listed above"
	}
	if unsure := c.Unsure.Count(); unsure > 0 {
		conclusion += fmt.Sprintf(".\n%s on one side only may be chance", counted(unsure, "observation")) + lo.Ternary(all, "", "; see --all")
	}
	return conclusion + "."
}

// counted is empty for none.
func counted(n int, noun string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%d %s%s", n, noun, lo.Ternary(n == 1, "", "s"))
}
