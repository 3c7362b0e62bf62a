// Package runner builds what a run needs, deals its attempts out to workers, and keeps its results on disk.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/plumbline/plumbline/e2e/internal/catalog"
	"github.com/plumbline/plumbline/e2e/internal/report"
	"github.com/plumbline/plumbline/e2e/internal/site"
	"github.com/plumbline/plumbline/e2e/internal/worker"
)

// Config is a run whose input has been checked.
type Config struct {
	Specs []catalog.Spec
	// Site has been surveyed, and Unusable is the error if that failed.
	Site      *site.Site
	Unusable  error
	Repeat    int
	Keep      bool
	Artifacts *report.Folder
	Progress  io.Writer
	// WorkerArgs make this program reach [worker.ServeIfWorker] when it is started again.
	WorkerArgs []string
	// Rerun returns the command that runs one spec again.
	Rerun func(id string) string
}

// Run returns a result for every attempt, whatever happens. An error is a fault of the environment outside any one of them.
func Run(ctx context.Context, config Config) (report.Run, error) {
	board := newScoreboard(config)
	if err := board.save(); err != nil {
		return board.close("the results could not be written"), err
	}
	for _, remark := range board.run.Remarks() {
		fmt.Fprintln(config.Progress, "note:", remark)
	}
	err := buildAndDrain(ctx, config, board)
	run := board.close(fmt.Sprint(err))
	return run, errors.Join(err, board.publish(ctx))
}

func buildAndDrain(ctx context.Context, config Config, board *scoreboard) error {
	err, queue := config.Unusable, longestFirst(config)
	if err == nil && len(queue) > 0 {
		err = config.Site.Build(ctx, config.Progress)
	}
	if err != nil || len(queue) == 0 {
		return cmp.Or(context.Cause(ctx), err)
	}
	board.startClock()
	err = newPool(config, board, worker.Plan{Site: config.Site, Artifacts: config.Artifacts.Path, Keep: config.Keep, Attempts: len(queue)}).drain(ctx, queue)
	// What could not be cleaned up must be said even after an interruption.
	return errors.Join(context.Cause(ctx), err)
}

// attempts lists a run's attempts in the order of its results: by id, then by number. Those that the site cannot run are skipped.
func attempts(config Config) []report.Result {
	var results []report.Result
	for _, spec := range config.Specs {
		for number := 1; number <= config.Repeat; number++ {
			folder := spec.ID
			if config.Repeat > 1 {
				folder = path.Join(folder, fmt.Sprintf("attempt-%d", number))
			}
			result := report.Result{ID: spec.ID, Title: spec.Title, Caveat: spec.Caveat, Attempt: number, Folder: folder}
			if result.Reason = spec.SkipReason(config.Site.Release(), config.Site.Lacks); result.Reason != "" {
				result.Status = report.Skipped
			} else {
				result.Differences = spec.DifferencesOf(config.Site.Release())
			}
			results = append(results, result)
		}
	}
	return results
}

// longestFirst orders the attempts to be made so that the short ones fill the time that the long ones take.
func longestFirst(config Config) []report.Result {
	takes := map[string]time.Duration{}
	for _, spec := range config.Specs {
		takes[spec.ID] = spec.Takes
	}
	queue := slices.DeleteFunc(attempts(config), func(attempt report.Result) bool { return attempt.Status == report.Skipped })
	slices.SortStableFunc(queue, func(a, b report.Result) int { return cmp.Compare(takes[b.ID], takes[a.ID]) })
	return queue
}
