package rehearse

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/trial"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	// attempts is how often a drill that shows a difference is made on each side.
	attempts = 3
	// podsPerCore is what the clusters that run at a time may have between them, unless the user says how many may.
	podsPerCore = 3000
)

func folderOf(drill trial.Drill, side Side, attempt int) string {
	return fmt.Sprintf("%s/%s-%d", drill, side, attempt)
}

// Layout is what [Rehearsal.Run] may write into its folder.
func (r *Rehearsal) Layout() report.Layout {
	layout := report.Layout{Logs: cluster.LogNames(r.controllers[To].Provider)}
	for _, drill := range trial.Drills() {
		for i := range attempts {
			layout.Folders = append(layout.Folders, folderOf(drill, From, i+1), folderOf(drill, To, i+1))
		}
	}
	return layout
}

// Run makes the trials, and writes the result and its reports into a folder. It returns a result even with an error.
func (r *Rehearsal) Run(ctx context.Context, folder *report.Folder) (*Result, error) {
	var err error
	started := time.Now()
	if len(r.result.plan.Pools) > 0 {
		runner := &runner{Rehearsal: r, folder: folder}
		err = runner.run(ctx)
		started = runner.started
	}
	r.result.WallSeconds = results.Seconds(time.Since(started))
	r.result.judge()
	return r.result, errors.Join(err, r.result.publish(context.WithoutCancel(ctx), folder, started))
}

type runner struct {
	*Rehearsal
	folder  *report.Folder
	built   map[Side]*environment.Environment
	started time.Time

	mu sync.Mutex
	// heard says that a trial has ended.
	heard bool
}

func (r *runner) run(ctx context.Context) (err error) {
	r.started = time.Now()
	first := r.addTrials(trial.Drills(), 1, 1)
	if r.built, err = r.build(ctx); err != nil {
		for _, t := range first {
			t.stopped = t != first[0]
			t.Error = lo.Ternary(t.stopped, errStopped, err).Error()
		}
		return err
	}
	r.started = time.Now()
	if err := r.perform(ctx, first); err != nil {
		return err
	}
	differences, _ := compareTrials(r.result.Trials)
	doubtful := lo.Filter(trial.Drills(), func(drill trial.Drill, _ int) bool {
		return slices.ContainsFunc(differences, func(d Difference) bool { return d.drill() == drill })
	})
	if len(doubtful) > 0 {
		fmt.Fprintf(r.Progress, "the releases differ in %v; making that again, to tell it from chance\n", doubtful)
	}
	return r.perform(ctx, r.addTrials(doubtful, 2, attempts))
}

// addTrials adds trials to the result, and saves that, so that even a run that is killed says what it had not finished.
func (r *runner) addTrials(drills []trial.Drill, firstAttempt, lastAttempt int) []*Trial {
	earlier := len(r.result.Trials)
	for _, drill := range drills {
		for attempt := firstAttempt; attempt <= lastAttempt; attempt++ {
			for _, side := range []Side{From, To} {
				t := Trial{Side: side, Drill: drill, Attempt: attempt, Error: "it was not finished"}
				t.Folder = folderOf(drill, side, attempt)
				r.result.Trials = append(r.result.Trials, t)
			}
		}
	}
	_ = r.folder.Write(r.result.asRun(r.started)) // the last write reports what is wrong with the folder
	return lo.Map(r.result.Trials[earlier:], func(_ Trial, i int) *Trial { return &r.result.Trials[earlier+i] })
}

// perform stops the other trials when one breaks, since no verdict could follow.
func (r *runner) perform(ctx context.Context, trials []*Trial) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(r.clusters())
	boots := make(chan struct{}, runtime.GOMAXPROCS(0))
	// Those with the longest set-up start first.
	longest, others := lo.FilterReject(trials, func(t *Trial, _ int) bool { return t.Drill == trial.ShowsUpgrade })
	slices.Reverse(others)
	for _, t := range append(longest, others...) {
		boots <- struct{}{}
		group.Go(func() error {
			began := time.Now()
			outcome, err := trial.Run(running, trial.Config{
				Plan: r.result.plan, Env: r.built[t.Side], FromSettings: r.result.From.Settings, ToSettings: r.side(t.Side).Settings.Environment(),
				Drill: t.Drill, Timeout: r.Timeout,
				Booted: func() { <-boots }, Evidence: report.Evidence{Artifacts: r.folder.Path, Folder: t.Folder}, Progress: func(doing string) { r.say(t, doing) },
			})
			t.seconds = results.Seconds(time.Since(began))
			switch {
			case err == nil:
				r.take(t, outcome)
				return nil
			case outcome.Crashed != "":
				t.Crashed = outcome.Crashed
			case ctx.Err() != nil:
				err = errors.New("interrupted")
			case running.Err() != nil:
				err, t.stopped = errStopped, true
			}
			t.Error = err.Error()
			return err
		})
	}
	return group.Wait()
}

func (r *runner) clusters() int {
	if r.Parallel > 0 {
		return r.Parallel
	}
	return min(r.Env.Clusters, max(2, podsPerCore*runtime.GOMAXPROCS(0)/max(r.result.plan.Pods(), 1)))
}

func (r *runner) take(t *Trial, outcome trial.Outcome) {
	r.say(t, "done")
	r.mu.Lock()
	defer r.mu.Unlock()
	t.Error, t.SetUp, t.Upgrade, t.Drilled = "", outcome.SetUp, outcome.Upgrade, outcome.Drill
	// Every trial applies the same objects to the same release.
	if !r.heard {
		r.heard, r.result.Reserved = true, outcome.Reserved
		r.result.Substitutions = append(r.result.Substitutions, outcome.Substitutions...)
		for _, note := range outcome.Refused {
			r.result.Refused = append(r.result.Refused, Refusal{note, []Side{From, To}})
		}
	}
}

func (r *runner) say(t *Trial, doing string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.Progress, "%5.0fs  %-18s %s\n", time.Since(r.started).Seconds(), t.Folder, text.Line(doing, lineWidth))
}
