package check

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/check/budget"
	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// WriteText writes the report for a person. What needs acting on comes last, where a terminal leaves it in view.
func (r *Report) WriteText(w io.Writer, verbose bool) error {
	// It keeps the first error, and Flush returns that.
	out := bufio.NewWriter(w)
	for _, week := range r.Weeks {
		fmt.Fprintf(out, "NodePool %s (%s): how many of %d nodes may be disrupted at once, in the week of %s, %s\n",
			week.pool, week.Position, week.nodes, week.days[0][0].From.Format("2 Jan 2006"), r.Timezone)
		week.writeTable(out)
		fmt.Fprintln(out)
	}
	r.writeOmissions(out, verbose)
	if r.Upgrade != nil {
		r.Upgrade.write(out, r.Karpenter)
	}
	for _, f := range r.Findings {
		fmt.Fprintf(out, "%s: %s %s: %s%s\n", f.Position, f.Severity, f.ID, asPrefix(f.Object), f.Message)
		for _, detail := range f.details() {
			fmt.Fprintf(out, "  %-5s %s\n", detail[0], detail[1])
		}
		fmt.Fprintln(out)
	}
	for _, notice := range r.Notices {
		fmt.Fprintln(out, "notice:", notice)
	}
	fmt.Fprintln(out, r.summary())
	return out.Flush()
}

func (f Finding) details() [][2]string {
	return lo.Filter([][2]string{{"in", f.In}, {"so", f.Consequence}, {"fix", f.Fix}, {"spec", f.Spec}, {"see", f.Source}}, func(detail [2]string, _ int) bool { return detail[1] != "" })
}

func (r *Report) summary() string {
	return fmt.Sprintf("%s against Karpenter %s%s and Kubernetes %s: %s, %s, %s%s%s",
		text.Counted(r.Objects, "object"), r.Karpenter, prefixed(", the AWS provider ", r.AWSProvider), r.Kubernetes,
		text.Counted(r.Count(Error), "error"), text.Counted(r.Count(Warning), "warning"), text.Counted(r.Count(Note), "note"),
		when(len(r.Ignored) > 0, fmt.Sprintf(", %d ignored", len(r.Ignored))), when(len(r.NotChecked) > 0, fmt.Sprintf("; %d not checked", len(r.NotChecked))))
}

func (r *Report) writeOmissions(out io.Writer, verbose bool) {
	counted, listed := lo.FilterReject(r.LeftOut, func(o manifest.Omission, _ int) bool { return o.Routine && !verbose })
	for _, omission := range listed {
		fmt.Fprintf(out, "%s: left out: %s%s\n", omission.Position, asPrefix(omission.Object), omission.Reason)
	}
	if len(counted) > 0 {
		objects := lo.CountBy(counted, func(o manifest.Omission) bool { return o.Object != "" })
		fmt.Fprintf(out, "left out: %s and %s of other kinds; --verbose lists them\n", text.Counted(len(counted)-objects, "other file"), text.Counted(objects, "object"))
	}
	for _, ignored := range lo.Ternary(verbose, r.Ignored, nil) {
		fmt.Fprintf(out, "%s: ignored %s: %s%s\n", ignored.Position, ignored.ID, asPrefix(ignored.Object), ignored.Reason)
	}
	for _, omission := range r.NotChecked {
		fmt.Fprintf(out, "%s: not checked: %s: %s\n", omission.Position, omission.Object, omission.Reason)
	}
	if len(r.LeftOut)+len(r.NotChecked) > 0 || verbose && len(r.Ignored) > 0 {
		fmt.Fprintln(out)
	}
}

func (u *Upgrade) write(out io.Writer, to string) {
	if len(u.Differences) > 0 {
		fmt.Fprintf(out, "What specs see change from %s to %s:\n", u.From, to)
		for _, d := range u.Differences {
			fmt.Fprintf(out, "  %s: %s%s%s\n", d.Spec, d.Behaviour, prefixed("\n    On "+u.From+" only: ", d.Before), prefixed("\n    On "+to+" only: ", d.After))
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintf(out, "Steps from %s to %s, by %s:\n", u.From, to, upgradeGuide)
	for _, step := range u.Steps {
		fmt.Fprintf(out, "  %-4s  %s.\n        To do: %s.\n", cmp.Or(step.Release, "all"), step.Change, step.Action)
	}
	fmt.Fprintln(out)
}

// writeTable gives days that follow each other and are alike one set of rows.
func (w Week) writeTable(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "  days\thours")
	for _, reason := range w.reasons {
		fmt.Fprintf(table, "\t%s", reason)
	}
	fmt.Fprintln(table)
	for first := 0; first < len(w.days); {
		rows, last := rowsOf(w.days[first]), first
		for last+1 < len(w.days) && slices.Equal(rowsOf(w.days[last+1]), rows) {
			last++
		}
		days := w.days[first][0].From.Format("Mon")
		if last > first {
			days += w.days[last][0].From.Format("-Mon")
		}
		for _, row := range rows {
			fmt.Fprintf(table, "  %s\t%s\n", days, row)
			days = ""
		}
		first = last + 1
	}
	_ = table.Flush() // out keeps the error
}

func rowsOf(day []budget.Period) (rows []string) {
	for i, period := range day {
		end := period.To.Format("15:04")
		if i == len(day)-1 {
			end = "24:00"
		}
		cells := []string{period.From.Format("15:04-") + end}
		for _, nodes := range period.Allowed {
			cells = append(cells, lo.Ternary(nodes == budget.Unlimited, "all", strconv.Itoa(nodes)))
		}
		rows = append(rows, strings.Join(cells, "\t"))
	}
	return rows
}

// asPrefix is empty if s is.
func asPrefix(s string) string {
	if s == "" {
		return ""
	}
	return s + ": "
}
