package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/matrix"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const causeWidth = 200

func matrixCommand() *cobra.Command {
	var flags matrixFlags
	command := &cobra.Command{
		Use:   "matrix",
		Short: "Run specs on many releases, and write the grid of what each does",
		Long: "Matrix makes a run for each Karpenter release on each Kubernetes release, or for each cell of --file, and writes grid.md and grid.html. " +
			"Started again, it reuses the cells that reached a verdict.\n\n" +
			"Exit codes: 0 all passed, 1 a spec failed, 2 bad input, 3 a cell broke or the matrix was interrupted.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			work, err := flags.plan()
			if err != nil {
				return badInput(errors.New(text.Printable(err.Error())))
			}
			if flags.list {
				return brokenEnvironment(work.list(command.OutOrStdout(), flags.format))
			}
			build, err := matrix.OwnBuild()
			if err != nil {
				return brokenEnvironment(fmt.Errorf("reading this program, to tell its results from another's: %w", err))
			}
			folder, err := matrix.Open(flags.artifacts, work.plan, work.shard.Index, build, func(folder *matrix.Folder) error {
				return work.checkCellFolders(folder, flags.fresh)
			})
			if err != nil {
				return badInput(fmt.Errorf("--artifacts %s cannot be used: %w", flags.artifacts, err))
			}
			defer folder.Close()
			s := shardRun{workload: work, flags: &flags, folder: folder, progress: command.ErrOrStderr()}
			return s.conclude(command.OutOrStdout(), s.runCells(command.Context()))
		},
	}
	flags.declare(command.Flags())
	return command
}

// checkCellFolders finds what is in the way of a cell that is to run.
func (w workload) checkCellFolders(folder *matrix.Folder, fresh bool) (err error) {
	for _, cell := range w.cells {
		if !fresh && folder.Outcome(cell.Cell).Settled() {
			continue
		}
		if collision := report.CheckFolder(folder.Path(cell.Cell), cell.config.Layout()); collision != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", cell.Name, collision))
		}
	}
	return err
}

// shardRun is one shard at work in its folder.
type shardRun struct {
	workload
	flags    *matrixFlags
	folder   *matrix.Folder
	progress io.Writer
}

// runCells goes on whatever becomes of a cell. Only an interruption stops it, or a folder that cannot be written.
func (s shardRun) runCells(ctx context.Context) error {
	if s.flags.fresh {
		for _, cell := range s.cells {
			if err := s.folder.Forget(cell.Cell); err != nil {
				return err
			}
		}
	}
	if len(s.cells) == 0 {
		fmt.Fprintf(s.progress, "shard %s has nothing to do: there are fewer cells than shards\n", s.shard)
	}
	var errs []error
	for i, cell := range s.cells {
		heading, earlier := fmt.Sprintf("cell %d/%d %s", i+1, len(s.cells), cell.Name), s.folder.Outcome(cell.Cell)
		switch {
		case earlier.Settled():
			fmt.Fprintf(s.progress, "%s: reusing its results (%s); --fresh runs it again\n", heading, earlier.Counts())
			continue
		case ctx.Err() != nil:
			continue
		case results.IsRunFolder(s.folder.Path(cell.Cell)) && !s.flags.fresh:
			fmt.Fprintf(s.progress, "%s: running it again, as %s\n", heading, cmp.Or(earlier.Missing, "it broke or was cut short"))
		default:
			fmt.Fprintf(s.progress, "%s: running it\n", heading)
		}
		// The grid is true at every moment, so that a killed matrix leaves none that looks finished.
		if err := errors.Join(s.folder.Forget(cell.Cell), s.folder.Publish()); err != nil {
			errs = append(errs, err)
			continue
		}
		run, broken := s.runCell(ctx, cell)
		if broken != nil {
			fmt.Fprintln(s.progress, text.Printable(heading+": "+broken.Error()))
		}
		errs = append(errs, s.folder.Finish(cell.Cell, run, broken))
	}
	return errors.Join(append(errs, context.Cause(ctx))...)
}

func (s shardRun) runCell(ctx context.Context, cell plannedCell) (_ results.Run, err error) {
	flags, config := cell.flags, cell.config
	flags.artifacts, config.Progress = s.folder.Path(cell.Cell), s.progress
	// What only a probe shows to be bad input, such as an image of another version, breaks this cell alone.
	config.Unusable = config.Env.Probe(ctx, s.progress)
	if config.Artifacts, err = openArtifacts(flags.artifacts, config.Layout()); err != nil {
		return results.Run{}, err
	}
	defer config.Artifacts.Close()
	run, broken := flags.perform(ctx, config, s.progress)
	if sources, err := s.flags.sourcesOf(cell.Karpenter); err != nil || sources != cell.Sources {
		broken = errors.Join(broken, err, errors.New("the checkout has changed since the matrix began"))
	}
	return run, broken
}

// conclude prints a line for each cell, and judges their results as those of one run.
func (s shardRun) conclude(stdout io.Writer, broken error) error {
	var own report.Grid
	var all results.Run
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	for _, cell := range s.cells {
		column := s.folder.Outcome(cell.Cell)
		own.Columns, all.Specs = append(own.Columns, column), append(all.Specs, column.Specs...)
		fmt.Fprintf(table, "%s\t%s\t%s", column.Outcome(), cell.Name, column.Counts())
		if column.Broken != "" {
			fmt.Fprint(table, ": "+text.Line(column.Broken, causeWidth))
		}
		fmt.Fprintln(table)
		if broken == nil && !column.Settled() {
			broken = fmt.Errorf("the cell %s broke; the same command tries it again", cell.Name)
		}
	}
	broken = errors.Join(broken, table.Flush(), s.folder.Publish())
	_, err := fmt.Fprintf(stdout, "%s (shard %s, %s)\n", own.Headline(), s.shard, text.Printable(filepath.Join(s.flags.artifacts, report.GridPageFile)))
	broken = errors.Join(broken, err)
	if len(s.cells) == 0 {
		return brokenEnvironment(broken)
	}
	return s.flags.outcomeOf(all, broken)
}
