package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"al.essio.dev/pkg/shellescape"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const reasonWidth = 300

// Print writes the explanations, a line for each attempt, and a last line that counts them.
func Print(w io.Writer, r results.Run) error {
	for _, result := range r.Specs {
		if result.Explanation != "" && result.Status != results.KnownIssue {
			fmt.Fprintln(w, result.Explanation)
		}
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, result := range r.Specs {
		fmt.Fprintf(table, "%s\t%s\t%5.1fs", result.Status, r.Name(result), result.Seconds)
		if result.VirtualSeconds > 0 {
			fmt.Fprintf(table, " %6.0fs virtual", result.VirtualSeconds)
		}
		if result.Reason != "" {
			fmt.Fprint(table, "  "+text.Line(result.Reason, reasonWidth))
		}
		fmt.Fprintln(table)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if r.Clock == results.VirtualClock {
		fmt.Fprintln(w, "note: the specs took", r.ClockUsed())
	}
	for _, remark := range r.Remarks() {
		fmt.Fprintln(w, "note:", text.Printable(remark))
	}
	for _, caveat := range digestOf(r).caveats() {
		ids := lo.Uniq(lo.Map(caveat.Entries, func(e *entry, _ int) string { return e.ID }))
		fmt.Fprintln(w, "note:", text.Printable(fmt.Sprintf("%s (%s)", caveat.Text, strings.Join(ids, ", "))))
	}
	for _, result := range r.Specs {
		if result.Kubeconfig != "" {
			fmt.Fprintf(w, "kept the cluster of %s, until `plumbline down`:\n  export KUBECONFIG=%s\n", r.Name(result), shellescape.Quote(result.Kubeconfig))
		}
	}
	for _, result := range r.Specs {
		if notice := result.StaleIssue(); notice != "" {
			fmt.Fprintln(w, "NOTICE:", r.Name(result), notice)
		}
	}
	_, err := fmt.Fprintf(w, "%d passed, %d failed, %d errored, %d skipped, %d known issues in %.0fs (%s, %s)\n",
		r.Count(results.Passed), r.Count(results.Failed), r.Count(results.Errored), r.Count(results.Skipped), r.Count(results.KnownIssue), r.WallSeconds, strings.Join(r.Releases(), ", "), r.Cluster)
	return err
}
