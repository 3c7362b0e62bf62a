// Package runner builds what a run needs, deals its attempts out to workers, and keeps its results on disk.
package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/plumbline/plumbline/e2e/internal/catalog"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/report"
	"github.com/plumbline/plumbline/e2e/internal/toolchain"
	"github.com/plumbline/plumbline/e2e/internal/worker"
)

// Config is a run whose input has been checked.
type Config struct {
	Specs      []catalog.Spec
	Karpenter  release.Karpenter
	Kubernetes string
	Cluster    string
	Provider   string
	// Workers is the most clusters at a time. Zero follows the machine's size.
	Workers   int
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
	binaries, err := toolchain.Binaries{}.Complete(ctx, config.Kubernetes, config.Karpenter, config.Progress)
	if err == nil {
		board.startClock()
		err = newPool(config, board, worker.Plan{
			Karpenter: config.Karpenter.String(), Kubernetes: config.Kubernetes, Binaries: binaries,
			Artifacts: config.Artifacts.Path, Keep: config.Keep, Attempts: len(config.Specs) * config.Repeat,
		}).drain(ctx, longestFirst(config))
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	run := board.close(fmt.Sprint(err))
	return run, cmp.Or(err, board.save())
}

// attempts lists a run's attempts in the order of its results: by id, then by number.
func attempts(config Config) []report.Result {
	var results []report.Result
	for _, spec := range config.Specs {
		for number := 1; number <= config.Repeat; number++ {
			folder := spec.ID
			if config.Repeat > 1 {
				folder = path.Join(folder, fmt.Sprintf("attempt-%d", number))
			}
			results = append(results, report.Result{ID: spec.ID, Title: spec.Title, Attempt: number, Folder: folder})
		}
	}
	return results
}

// longestFirst orders attempts so that the short ones fill the time that the long ones take.
func longestFirst(config Config) []report.Result {
	takes := map[string]time.Duration{}
	for _, spec := range config.Specs {
		takes[spec.ID] = spec.Takes
	}
	queue := attempts(config)
	slices.SortStableFunc(queue, func(a, b report.Result) int { return cmp.Compare(takes[b.ID], takes[a.ID]) })
	return queue
}
