package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// commentLimit is the most that GitHub takes in a comment, less some room.
const commentLimit = 60_000

// rehearsalMarkdown fits into a comment on a pull request.
func rehearsalMarkdown(r *results.Rehearsal) []byte {
	page := fmt.Sprintf("%s\n# Plumbline: %s\n", summarySignature, prose(r.Verdict))
	if len(r.Sections) == 0 {
		return []byte(page + "\n" + text.CodeBlock(r.Text))
	}
	for _, section := range r.Sections {
		var body strings.Builder
		if len(section.Rows) > 0 {
			fmt.Fprintf(&body, "\n| | %s | %s |\n|---|---|---|\n", prose(lo.FirstOrEmpty(section.Columns)), prose(lo.LastOrEmpty(section.Columns)))
		}
		for _, row := range section.Rows {
			fmt.Fprintf(&body, "| %s | %s | %s |\n", prose(row.Name), prose(row.From), lo.Ternary(row.To == "", "same", "**"+prose(row.To)+"**"))
		}
		if section.Note != "" {
			fmt.Fprintf(&body, "\n(%s)\n", prose(section.Note))
		}
		for i, line := range section.Lines {
			fmt.Fprintf(&body, "%s- %s\n", lo.Ternary(i == 0, "\n", ""), prose(line))
		}
		part := body.String()
		switch {
		case section.Folded:
			part = fmt.Sprintf("\n<details><summary>%s</summary>\n%s\n</details>\n", prose(section.Title), part)
		case section.Title != "":
			part = fmt.Sprintf("\n## %s\n%s", prose(section.Title), part)
		}
		if len(page)+len(part) > commentLimit {
			part = fmt.Sprintf("\n%s is too long for a comment; %s has it.\n", prose(cmp.Or(section.Title, "This part")), pageFile)
		}
		page += part
	}
	return []byte(page)
}

// The plot's place in a drawing of 360 by 170, which page/rehearsal.html has too.
const plotLeft, plotRight, plotTop, plotBottom = 52.0, 348.0, 10.0, 146.0

// drawing is a chart in the units of its SVG.
type drawing struct {
	From, To     string
	Times, Marks []tick
}

type tick struct {
	At    float64
	Label string
}

// plot draws each side as steps, on an axis from zero.
func plot(chart results.Chart) (d drawing) {
	highest := lo.Max(lo.Map(slices.Concat(chart.From, chart.To), func(p results.Point, _ int) float64 { return p[1] }))
	step, length := roundStep(cmp.Or(highest, 1)/4), max(chart.Seconds, 1)
	if chart.Unit == "" {
		step = math.Ceil(step)
	}
	steps := max(min(math.Ceil(highest/step), 4), 1)
	tenth := func(v float64) float64 { return math.Round(10*v) / 10 }
	x := func(second float64) float64 { return tenth(plotLeft + (plotRight-plotLeft)*min(second/length, 1)) }
	y := func(value float64) float64 { return tenth(plotBottom - (plotBottom-plotTop)*value/(step*steps)) }
	for i := range int(steps) + 1 {
		label := strconv.FormatFloat(float64(i)*step, 'g', 6, 64)
		d.Marks = append(d.Marks, tick{y(float64(i) * step), lo.Ternary(chart.Unit == "$", "$"+label, label+chart.Unit)})
	}
	for _, share := range []float64{0, 0.5, 1} {
		d.Times = append(d.Times, tick{x(share * length), text.Duration(time.Duration(share * length * float64(time.Second)))})
	}
	path := func(points []results.Point) string {
		if len(points) == 0 {
			return ""
		}
		var path strings.Builder
		fmt.Fprintf(&path, "M%g %g", plotLeft, y(points[0][1]))
		for _, p := range points[1:] {
			fmt.Fprintf(&path, "H%gV%g", x(p[0]), y(p[1]))
		}
		return fmt.Sprintf("%sH%g", &path, plotRight)
	}
	d.From, d.To = path(chart.From), path(chart.To)
	return d
}

// roundStep is the least of 1, 2, 2.5 or 5 times a power of ten that is no smaller.
func roundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	return power * lo.FindOrElse([]float64{1, 2, 2.5, 5}, 10, func(factor float64) bool { return factor*power >= least })
}
