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
	// attempts is how often a drill that shows a difference is made on each side, and attemptsForChance how often if chance decides much of it.
	attempts, attemptsForChance = 3, 5
	// podsPerCore is what the clusters that run at a time may have between them, unless the user says how many may.
	podsPerCore = 3000
)

func folderOf(drill trial.Drill, side Side, attempt int) string {
	return fmt.Sprintf("%s/%s-%d", drill, side, attempt)
}

// drills has first the one whose trials show the upgrade.
func (r *Rehearsal) drills() []trial.Drill {
	chosen := lo.Filter([]trial.Drill{trial.ScaleDown, trial.Drift, trial.Expire}, func(drill trial.Drill, _ int) bool { return slices.Contains(r.Drills, drill) })
	if len(chosen) == 0 {
		chosen = []trial.Drill{trial.None}
	}
	if r.Duration > 0 {
		chosen = append(chosen, trial.Pass)
	}
	return chosen
}

// Layout is what [Rehearsal.Run] may write into its folder.
func (r *Rehearsal) Layout() report.Layout {
	layout := report.Layout{Logs: cluster.LogNames(r.controllers[To].Provider)}
	for _, drill := range r.drills() {
		for i := range attemptsForChance {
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
	mu      sync.Mutex
}

func (r *runner) run(ctx context.Context) (err error) {
	r.started = time.Now()
	first := r.addTrials(r.drills(), 1)
	if r.built, err = r.build(ctx); err != nil {
		for _, t := range first {
			t.stopped = t != first[0]
			t.Error = lo.Ternary(t.stopped, errStopped, err).Error()
		}
		return err
	}
	r.started = time.Now()
	for attempt, due := 1, first; len(due) > 0; attempt++ {
		if err := r.perform(ctx, due); err != nil {
			return err
		}
		differences, _ := r.result.compareTrials()
		doubtful := lo.Filter(r.drills(), func(drill trial.Drill, i int) bool {
			return slices.ContainsFunc(differences, func(d Difference) bool {
				return d.shownBy(Trial{Drill: drill, ShowsUpgrade: i == 0}) && attempt < d.attempts()
			})
		})
		if due = r.addTrials(doubtful, attempt+1); len(due) > 0 {
			fmt.Fprintf(r.Progress, "the sides differ in the trials %v; making those again, to tell it from chance\n", doubtful)
		}
	}
	return nil
}

// addTrials adds trials to the result, and saves that, so that even a run that is killed says what it had not finished.
func (r *runner) addTrials(drills []trial.Drill, attempt int) []*Trial {
	earlier := len(r.result.Trials)
	for _, drill := range drills {
		for _, side := range []Side{From, To} {
			r.result.Trials = append(r.result.Trials, Trial{
				Side: side, Drill: drill, Attempt: attempt, ShowsUpgrade: drill == r.drills()[0], Folder: folderOf(drill, side, attempt), Error: "it was not finished",
			})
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
	for _, t := range trials {
		boots <- struct{}{}
		group.Go(func() error {
			began := time.Now()
			outcome, err := trial.Run(running, trial.Config{
				Plan: r.result.plan, Changed: lo.Ternary(t.Side == To, r.result.changed, nil), Env: r.built[t.Side], FromSettings: r.result.From.Settings, ToSettings: r.side(t.Side).Settings.Environment(),
				Drill: t.Drill, ShowsUpgrade: t.ShowsUpgrade, Duration: r.Duration, Timeout: r.timeout(),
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
	// Trials come in pairs that take about as long.
	return min(r.Env.Clusters+r.Env.Clusters%2, max(2, podsPerCore*runtime.GOMAXPROCS(0)/max(r.result.plan.Pods(), 1)))
}

func (r *runner) take(t *Trial, outcome trial.Outcome) {
	r.say(t, "done")
	r.mu.Lock()
	defer r.mu.Unlock()
	t.Error, t.SetUp, t.Upgrade, t.Drilled = "", outcome.SetUp, outcome.Upgrade, outcome.Drill
	result := r.result
	result.Reserved, result.Departures = max(result.Reserved, outcome.Reserved), lo.Union(result.Departures, outcome.Departures)
	result.Substitutions = lo.Union(result.Substitutions, outcome.Substitutions)
	// Every trial begins with the same objects on the same release.
	for _, note := range outcome.Refused {
		result.refuse(note, From)
		result.refuse(note, To)
	}
	for _, note := range outcome.RefusedLater {
		result.refuse(note, t.Side)
	}
}

func (r *runner) say(t *Trial, doing string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.Progress, "%5.0fs  %-18s %s\n", time.Since(r.started).Seconds(), t.Folder, text.Line(doing, lineWidth))
}
