package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/results/matrix"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

func reportCommand() *cobra.Command {
	var out string
	command := &cobra.Command{
		Use:   "report DIR...",
		Short: "Rebuild the reports of artifacts folders, or merge shards into a grid",
		Long: "Report rebuilds summary.md, report.html and junit.xml in each run's folder from its results.json and histories, and prints their paths. " +
			"It merges the shards of a matrix, in the folders or below them, into one grid.md and grid.html. With --out, single runs go into that grid too.\n\n" +
			"Exit codes: 0 all were written, whatever the results; 2 a folder cannot be used, a history is damaged and is shown in part, " +
			"or the grid lacks a shard or a cell; 3 a report could not be written.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, dirs []string) error {
			merging := command.Flags().Changed("out")
			if merging && out == "" {
				return badInput(errors.New("--out is empty; name a folder"))
			}
			code := exitOK
			var sources matrix.Sources
			var homes []string
			for _, dir := range dirs {
				switch found := matrix.Find(dir); {
				case merging && len(found.Records) == 0:
					// If it holds nothing, reading it says why.
					sources.Runs = append(sources.Runs, lo.CoalesceSliceOrEmpty(found.Runs, []string{dir})...)
				case merging:
					sources.Records, sources.Runs = append(sources.Records, found.Records...), append(sources.Runs, found.Runs...)
				case len(found.Records) > 0:
					sources.Records, homes = append(sources.Records, found.Records...), append(homes, dir)
				default:
					code = max(code, rebuild(command, dir))
				}
				if command.Context().Err() != nil {
					return &exitError{code: exitBroken}
				}
			}
			if len(homes) == 1 {
				out = homes[0]
			}
			if merging || len(homes) > 0 {
				code = max(code, writeGrid(command, sources, cmp.Or(out, sharedGridFolder)))
			}
			if code == exitOK {
				return nil
			}
			return &exitError{code: code}
		},
	}
	command.Flags().StringVar(&out, "out", "", "the `folder` for the grid (default: the one that holds the shards or, if several are named, "+sharedGridFolder+")")
	return command
}

const sharedGridFolder = "artifacts/grid"

// writeGrid says what became of the grid, and returns its exit code.
func writeGrid(command *cobra.Command, sources matrix.Sources, dir string) int {
	complain := func(what string) { fmt.Fprintln(command.ErrOrStderr(), text.Printable("plumbline: "+what)) }
	merged, err := matrix.Merge(sources)
	if err != nil {
		complain(err.Error())
		return exitBadInput
	}
	for _, damage := range merged.Damage {
		complain(damage.Error())
	}
	for _, remark := range slices.Concat(merged.Gaps, merged.Notes) {
		complain(remark)
	}
	if err = merged.Write(dir); err == nil {
		fmt.Fprintln(command.ErrOrStderr(), merged.Headline())
		_, err = fmt.Fprintf(command.OutOrStdout(), "%s\n%s\n", filepath.Join(dir, report.GridSummaryFile), filepath.Join(dir, report.GridPageFile))
	}
	if err != nil {
		complain(err.Error())
		return lo.Ternary(usererr.IsBadInput(err), exitBadInput, exitBroken)
	}
	return lo.Ternary(len(merged.Gaps) > 0, exitBadInput, exitOK)
}

// rebuild says what became of one folder, and returns its exit code.
func rebuild(command *cobra.Command, dir string) int {
	published, err := report.Rebuild(command.Context(), dir)
	complain := func(what string) { fmt.Fprintln(command.ErrOrStderr(), text.Printable("plumbline: "+dir+": "+what)) }
	for _, damage := range published.Damage {
		complain(damage)
	}
	for _, name := range published.Files {
		_, printErr := fmt.Fprintln(command.OutOrStdout(), filepath.Join(dir, name))
		err = errors.Join(err, printErr)
	}
	if err != nil {
		complain(err.Error())
	}
	switch {
	case err != nil && !usererr.IsBadInput(err):
		return exitBroken
	case err != nil || len(published.Damage) > 0:
		return exitBadInput
	}
	return exitOK
}
