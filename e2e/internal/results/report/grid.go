package report

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/mod/semver"

	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// The files that show a [Grid].
const (
	GridSummaryFile = "grid.md"
	GridPageFile    = "grid.html"
)

// Grid is many runs side by side: a row for each behaviour, and a column for each run.
type Grid struct {
	Columns []Column
	// Gaps name what should be there and is not. A grid that has any is incomplete.
	Gaps []string
	// Notes are what else a reader must know about the whole.
	Notes []string
}

// Column is a cell of a matrix, or a run of its own. If it has no results, its Run still says what was to be tested.
type Column struct {
	results.Run
	// Folder holds the results, if there are any.
	Folder string
	// Selection says which specs were chosen, and Planned has their ids. Only a matrix knows them.
	Selection string
	Planned   []string
	// Broken is what went wrong outside any one spec. Missing says why there is no outcome at all.
	Broken, Missing string
}

// The outcomes of a column, the worst first.
const (
	columnMissing = "missing"
	columnFailed  = "failed"
	columnBroken  = "broken"
	columnSkipped = "skipped"
	columnPassed  = "passed"
)

// Outcome ranks a failure above a broken environment, as the exit codes do.
func (c Column) Outcome() string {
	switch {
	case c.Missing != "":
		return columnMissing
	case c.Count(results.Failed) > 0:
		return columnFailed
	case !c.Settled():
		return columnBroken
	case c.Count(results.Skipped) == len(c.Specs):
		return columnSkipped
	}
	return columnPassed
}

// Settled reports whether every spec of the column has a verdict, and nothing broke.
func (c Column) Settled() bool {
	return c.Missing == "" && c.Broken == "" && c.Count(results.Errored) == 0
}

// Counts is the column's results in words, or why it has none.
func (c Column) Counts() string {
	if len(c.Specs) == 0 {
		return cmp.Or(c.Missing, "no results")
	}
	return digestOf(c.Run).Headline()
}

// Headline counts the columns by their outcome.
func (g Grid) Headline() string {
	counts := lo.CountValuesBy(g.Columns, Column.Outcome)
	parts := lo.FilterMap([]string{columnMissing, columnFailed, columnBroken, columnSkipped, columnPassed}, func(outcome string, _ int) (string, bool) {
		return fmt.Sprintf("%d %s", counts[outcome], outcome), counts[outcome] > 0
	})
	headline := fmt.Sprintf("%s: %s", text.Counted(len(g.Columns), "cell"), cmp.Or(strings.Join(parts, ", "), "nothing to do"))
	if len(g.Gaps) > 0 {
		return "INCOMPLETE, " + headline
	}
	return headline
}

// CheckGridFolder refuses a folder in which a grid would replace someone else's file.
func CheckGridFolder(dir string) error {
	return errors.Join(checkSignature(filepath.Join(dir, GridSummaryFile), beginning(summarySignature)), checkSignature(filepath.Join(dir, GridPageFile), beginning(pageSignature)))
}

// Write replaces grid.md and grid.html in a folder, each in one step. It marks the errors that are the folder's fault as bad input.
func (g Grid) Write(dir string) error {
	err := os.MkdirAll(dir, 0o755)
	if err == nil {
		err = CheckGridFolder(dir)
	}
	if err != nil {
		return usererr.BadInput(fmt.Errorf("the grid cannot go into %s: %w", dir, err))
	}
	layout := layoutOf(g)
	page, err := layout.page(dir)
	if err != nil {
		return err
	}
	return errors.Join(text.WriteFile(filepath.Join(dir, GridSummaryFile), layout.markdown()), text.WriteFile(filepath.Join(dir, GridPageFile), page))
}

// byRelease puts the oldest first, and a checkout last. The AWS provider has its own numbers, and follows the others.
func byRelease(columns []Column) []Column {
	compare := func(a, b string) int {
		if semver.IsValid(a) != semver.IsValid(b) {
			return semver.Compare(b, a)
		}
		return cmp.Or(semver.Compare(a, b), cmp.Compare(a, b))
	}
	return slices.SortedStableFunc(slices.Values(columns), func(a, b Column) int {
		return cmp.Or(cmp.Compare(rankOfProvider(a), rankOfProvider(b)), semver.Compare(a.UpgradeFrom.Kubernetes, b.UpgradeFrom.Kubernetes), compare(a.Karpenter, b.Karpenter),
			compare(a.UpgradeFrom.Karpenter, b.UpgradeFrom.Karpenter), compare(a.Kubernetes, b.Kubernetes), cmp.Compare(a.where(), b.where()))
	})
}

func rankOfProvider(c Column) int { return slices.Index(providers.All(), providers.Named(c.Provider)) }
