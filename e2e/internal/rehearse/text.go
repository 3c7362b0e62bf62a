package rehearse

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	lineWidth = 400
	// nameWidth keeps one long name from pushing a table's figures off the screen.
	nameWidth = 72
	// namesListed is how many things of one sort a line names. The JSON has them all.
	namesListed = 5
)

// Text is the report for a terminal. All that goes in is made one printable line.
func (r *Result) Text() string {
	var page strings.Builder
	fmt.Fprintf(&page, "Verdict: %s\n", text.Line(r.Summary, lineWidth))
	for _, section := range r.sections() {
		if section.Title != "" {
			fmt.Fprintf(&page, "\n%s\n", text.Line(section.Title, lineWidth))
		}
		table := tabwriter.NewWriter(&page, 0, 0, 3, ' ', 0)
		row := func(name, from, to string) {
			fmt.Fprintf(table, "  %s\t%s\t%s\n", text.Line(name, nameWidth), text.Line(from, lineWidth), text.Line(to, lineWidth))
		}
		if len(section.Rows) > 0 {
			row("", section.Columns[0], section.Columns[1])
		}
		for _, each := range section.Rows {
			row(each.Name, each.From, cmp.Or(each.To, "same"))
		}
		_ = table.Flush() // a builder takes everything
		for _, line := range lo.Compact(append([]string{lo.Ternary(section.Note == "", "", "("+section.Note+")")}, section.Lines...)) {
			fmt.Fprintf(&page, "  %s\n", text.Line(line, lineWidth))
		}
	}
	return page.String()
}

func listed(names []string) string { return listedUpTo(names, namesListed) }

func listedUpTo(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
