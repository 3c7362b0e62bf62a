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

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/coverage"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/runner/worker"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

// Config is a run whose input has been checked.
type Config struct {
	Specs []catalog.Spec
	// Env has been probed, and Unusable is the error if that failed.
	Env       *environment.Environment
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

// Layout is what [Run] will write into the artifacts folder.
func (c Config) Layout() report.Layout {
	folders := lo.Map(longestFirst(c), func(attempt results.Result, _ int) string { return attempt.Folder })
	return report.Layout{Logs: c.Env.LogNames(), Files: c.files(), Folders: folders}
}

func (c Config) files() []string { return lo.Ternary(c.Env.Cover, []string{coverage.File}, nil) }

func (c Config) plan(attemptsEach int) worker.Plan {
	return worker.Plan{Env: c.Env, Artifacts: c.Artifacts.Path, Keep: c.Keep, Attempts: attemptsEach, Timeout: worker.TimeoutFor(c.Specs)}
}

// Run returns a result for every attempt, whatever happens. An error is a fault of the environment outside any one of them.
func Run(ctx context.Context, config Config) (results.Run, error) {
	return onBoard(ctx, config, func(board *scoreboard) error {
		if len(longestFirst(config)) == 0 {
			return cmp.Or(context.Cause(ctx), config.Unusable)
		}
		if err := buildComponents(ctx, config); err != nil {
			return err
		}
		jobs := lo.Map(longestFirst(config), func(attempt results.Result, _ int) worker.Job {
			return worker.Job{Result: attempt, Rerun: config.Rerun(attempt.ID)}
		})
		announce(config, fmt.Sprintf("running %d specs", len(jobs)), min(config.Env.Clusters, len(jobs)))
		proxied := lo.SliceToMap(config.Specs, func(spec catalog.Spec) (string, bool) { return spec.ID, slices.Contains(spec.Needs, capability.Faults) })
		queue := listed(jobs, func(job worker.Job) bool { return proxied[job.Result.ID] })
		return withPool(ctx, config, board, len(jobs), func(p *pool) { p.drain(ctx, queue) })
	})
}

// onBoard keeps the results of some work on disk, and publishes them however it ends.
func onBoard(ctx context.Context, config Config, work func(*scoreboard) error) (results.Run, error) {
	board := newScoreboard(config)
	if err := board.open(); err != nil {
		return board.close("the results could not be written"), err
	}
	err := work(board)
	run := board.close(fmt.Sprint(err))
	return run, errors.Join(err, board.publish(ctx))
}

func buildComponents(ctx context.Context, config Config) error {
	err := config.Unusable
	if err == nil {
		err = config.Env.Build(ctx, config.Progress)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func announce(config Config, doing string, workers int) {
	env := config.Env
	fmt.Fprintf(config.Progress, "%s against %s %s on Kubernetes %s, up to %d at a time, on the %s clock\n", doing, env.Product().Name, env.Karpenter, env.Kubernetes, workers, results.ClockOf(env.VirtualClock))
}

// attempts lists a run's attempts in the order of its results: by id, then by number. Those that the environment cannot run are skipped.
func attempts(config Config) []results.Result {
	results := []results.Result{}
	for _, spec := range config.Specs {
		for number := 1; number <= config.Repeat; number++ {
			result := AttemptAt(spec, config.Env)
			if config.Repeat > 1 {
				result.Attempt, result.Folder = number, path.Join(result.Folder, fmt.Sprintf("attempt-%d", number))
			}
			results = append(results, result)
		}
	}
	return results
}

// AttemptAt returns the first attempt at a spec, yet to be made, or skipped if the environment cannot run it.
func AttemptAt(spec catalog.Spec, env *environment.Environment) results.Result {
	result := results.Result{ID: spec.ID, Title: spec.Title, Caveat: spec.Caveat, Attempt: 1, Folder: spec.ID, Reason: cmp.Or(spec.SkipReason(env.Release(), env.Lacks), spec.NotFrom(env.OlderRelease()))}
	if result.Reason != "" {
		result.Status, result.SkippedFor = results.Skipped, lo.Ternary(spec.NotFor(env.Release()) != "", results.ForRelease, results.ForCluster)
	} else {
		result.Differences = spec.DifferencesOf(env.Release())
	}
	return result
}

// longestFirst orders the attempts to be made so that the short ones fill the time that the long ones take.
func longestFirst(config Config) []results.Result {
	takes := lo.SliceToMap(config.Specs, func(spec catalog.Spec) (string, time.Duration) { return spec.ID, spec.Takes })
	queue := slices.DeleteFunc(attempts(config), func(attempt results.Result) bool { return attempt.Status == results.Skipped })
	slices.SortStableFunc(queue, func(a, b results.Result) int { return cmp.Compare(takes[b.ID], takes[a.ID]) })
	return queue
}
