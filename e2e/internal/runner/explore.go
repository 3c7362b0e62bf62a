package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/explore"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/runner/worker"
)

// casesEach is how many cases a worker runs before it and its cluster are replaced.
const casesEach = 50

const (
	casesFolder = "cases"
	replayID    = "explore/replay"
)

// Exploration says which cases to run.
type Exploration struct {
	// Seed is the first case's. Each further one has the next.
	Seed uint64
	// Duration is how long new cases are begun after the first, and Shrinking how long smaller ones then are.
	Duration, Shrinking time.Duration
	// Replay is run alone instead, and is not shrunk.
	Replay *explore.Case
	// Sweep plays each case once for every point at which a fault can strike.
	Sweep bool
	// Against is another release, on which each case is played too.
	Against *environment.Environment
	// Rerun returns the command that runs a saved case again.
	Rerun func(on *environment.Environment, file string) string
}

// Target is what the cases must suit.
func (e Exploration) Target(env *environment.Environment) explore.Target {
	target := explore.Target{Releases: []string{env.Release()}, Lacks: env.Lacks}
	if e.Against != nil {
		target.Releases = append(target.Releases, e.Against.Release())
	}
	return target
}

// caseFolder matches the folder of a generated case, or of a further try at it.
var caseFolder = regexp.MustCompile(`^(?:explore|shrink|sweep|against)/seed-(\d+)(?:-[a-z0-9-]+)?$`)

// Layout is what [Explore] may write. How far the seeds will go is not known, so of their folders it names those that exist.
func (e Exploration) Layout(config Config, artifacts string) report.Layout {
	layout := report.Layout{Logs: config.Env.LogNames(), Files: config.files(), Folders: []string{casesFolder, replayID}}
	if e.Replay != nil && !e.Sweep && e.Against == nil {
		return layout
	}
	layout.Folders = append(layout.Folders, "shrink", "sweep", "against")
	existing, _ := fs.Glob(os.DirFS(artifacts), "*/seed-*") // the pattern is valid
	for _, folder := range existing {
		if match := caseFolder.FindStringSubmatch(folder); match != nil {
			if seed, err := strconv.ParseUint(match[1], 10, 64); err == nil && (seed == e.Seed || seed > e.Seed && e.Duration > 0) {
				layout.Folders = append(layout.Folders, folder)
			}
		}
	}
	return layout
}

// Explored is what came of an exploration.
type Explored struct {
	results.Run
	// Cases are the results that were no step in shrinking.
	Cases       []results.Result
	Findings    []*Finding
	Differences []Difference
}

type explorer struct {
	Exploration
	pool   *pool
	target explore.Target
	// cases has the case of each of the run's results, by its id.
	cases map[string]explore.Case
	// generated and varied count the cases so far, and deadline is when the last may begin.
	generated, varied int
	deadline          time.Time
	// tries counts the smaller cases of each seed.
	tries map[uint64]int
	// kept has the file that this run has made for each name.
	kept map[string]string
	err  error
}

// Explore runs cases. It saves each that fails, and shrinks one for each rule that broke.
func Explore(ctx context.Context, config Config, plan Exploration) (explored Explored, err error) {
	explored.Run, err = onBoard(ctx, config, func(board *scoreboard) error {
		if err := buildComponents(ctx, config); err != nil {
			return err
		}
		if plan.Against != nil {
			if err := plan.Against.Build(ctx, config.Progress); err != nil {
				return err
			}
		}
		announce(config, lo.Ternary(plan.Replay == nil, fmt.Sprintf("exploring from the seed %d for %s", plan.Seed, plan.Duration), "replaying a case"), config.Env.Clusters)
		e := &explorer{Exploration: plan, target: plan.Target(config.Env), cases: map[string]explore.Case{}, tries: map[uint64]int{}, kept: map[string]string{}}
		err := withPool(ctx, config, board, casesEach, func(p *pool) {
			e.pool, e.deadline = p, time.Now().Add(plan.Duration)
			switch {
			case plan.Sweep:
				explored.Cases, explored.Differences = e.sweep(ctx)
			case plan.Against != nil:
				explored.Cases, explored.Differences = e.compare(ctx)
			default:
				explored.Cases = e.runCases(ctx, p, e.nextCase)
			}
			explored.Findings = e.gather(explored.Cases)
			deadline := time.Now().Add(plan.Shrinking)
			for i, finding := range explored.Findings {
				// Each has an equal share of the time that is left.
				e.shrink(ctx, finding, time.Now().Add(time.Until(deadline)/time.Duration(len(explored.Findings)-i)))
			}
		})
		return errors.Join(err, e.err)
	})
	return explored, err
}

// play is a case under the id of its result.
type play struct {
	id string
	explore.Case
}

// nextCase gives every third turn to a variation of a case that was the first to reach some of Karpenter's code.
// The seeds of the others stay consecutive among themselves, so that no pair of features is left out.
func (e *explorer) nextCase() (_ play, more bool) {
	turn := e.generated
	if e.Replay != nil && turn == 0 {
		e.generated++
		return play{replayID, *e.Replay}, true
	}
	if e.Replay != nil || turn > 0 && !time.Now().Before(e.deadline) {
		return play{}, false
	}
	if novel := e.pool.novel; len(novel) > 0 && e.varied < turn/2 {
		e.varied++
		// The later ones reached what was harder to reach.
		like := *novel[len(novel)-1-rand.IntN(1+rand.IntN(len(novel)))].Case
		c := explore.Vary(like, rand.Uint64(), e.target)
		c.Seed = like.Seed
		return play{fmt.Sprintf("explore/seed-%d-varied-%d", like.Seed, e.varied), c}, true
	}
	e.generated++
	seed := e.Seed + uint64(turn)
	return play{fmt.Sprintf("explore/seed-%d", seed), explore.Generate(seed, e.target)}, true
}

// runCases returns the results of the cases that next gives, in their order. Each case is on disk before it begins.
func (e *explorer) runCases(ctx context.Context, p *pool, next func() (_ play, more bool)) []results.Result {
	first := len(e.cases)
	p.drain(ctx, func(int) (job worker.Job, _ bool) {
		c, more := next()
		if !more || e.err != nil {
			return job, false
		}
		evidence := report.Evidence{Artifacts: p.config.Artifacts.Path, Folder: c.id}
		if e.err = evidence.WriteFile(report.CaseFile, c.JSON()); e.err != nil {
			return job, false
		}
		e.cases[c.id] = c.Case
		job = worker.Job{
			Result: results.Result{ID: c.id, Title: "A random case of " + c.Size(), Attempt: 1, Folder: c.id},
			Case:   &c.Case, Rerun: e.Rerun(p.config.Env, evidence.Path(report.CaseFile)),
		}
		p.board.addAttempt(job.Result)
		return job, true
	})
	return p.board.since(first)
}

func (e *explorer) runAll(ctx context.Context, p *pool, plays []play) []results.Result {
	return e.runCases(ctx, p, func() (next play, more bool) {
		next, more = lo.First(plays)
		plays = lo.Drop(plays, 1)
		return next, more
	})
}
