package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/explore"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/runner/worker"
	"github.com/plumbline/plumbline/e2e/internal/text"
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
	// Rerun returns the command that runs a saved case again.
	Rerun func(file string) string
}

// caseFolder matches the folder of a generated case, or of a try at shrinking it.
var caseFolder = regexp.MustCompile(`^(?:explore|shrink)/seed-(\d+)(?:-try-\d+)?$`)

// Layout is what [Explore] may write. How far the seeds will go is not known, so of their folders it names those that exist.
func (e Exploration) Layout(config Config, artifacts string) report.Layout {
	layout := report.Layout{Logs: config.Env.LogNames(), Folders: []string{casesFolder, replayID}}
	if e.Replay != nil {
		return layout
	}
	layout.Folders = []string{casesFolder, "explore", "shrink"}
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

// Finding is one way in which cases failed.
type Finding struct {
	// Rule is the invariant that broke, [explore.Settles] or [explore.KeepsRunning].
	Rule  string
	Seeds []uint64
	// Smallest is the lightest case that was seen to fail in this way, File holds it, and Result is how it failed.
	Smallest explore.Case
	File     string
	Result   results.Result
}

// Explored is what came of an exploration.
type Explored struct {
	results.Run
	// Cases are the results that were no step in shrinking.
	Cases    []results.Result
	Findings []*Finding
}

type explorer struct {
	Exploration
	pool *pool
	// cases has the case of each of the run's results.
	cases []explore.Case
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
		announce(config, lo.Ternary(plan.Replay == nil, fmt.Sprintf("exploring from the seed %d for %s", plan.Seed, plan.Duration), "replaying a case"), config.Env.Clusters)
		e := &explorer{Exploration: plan, kept: map[string]string{}}
		err := withPool(ctx, config, board, casesEach, func(p *pool) {
			e.pool = p
			explored.Cases = e.search(ctx)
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

func (e *explorer) search(ctx context.Context) []results.Result {
	if e.Replay != nil {
		return e.runCases(ctx, func(i int) (string, explore.Case, bool) { return replayID, *e.Replay, i == 0 })
	}
	deadline := time.Now().Add(e.Duration)
	return e.runCases(ctx, func(i int) (string, explore.Case, bool) {
		seed := e.Seed + uint64(i)
		return fmt.Sprintf("explore/seed-%d", seed), explore.Generate(seed), i == 0 || time.Now().Before(deadline)
	})
}

// runCases returns the results of the cases that next gives, in their order. Each case is on disk before it begins.
func (e *explorer) runCases(ctx context.Context, next func(i int) (id string, _ explore.Case, more bool)) []results.Result {
	first := len(e.cases)
	e.pool.drain(ctx, func() (job worker.Job, _ bool) {
		id, c, more := next(len(e.cases) - first)
		if !more || e.err != nil {
			return job, false
		}
		evidence := report.Evidence{Artifacts: e.pool.config.Artifacts.Path, Folder: id}
		if e.err = evidence.WriteFile(report.CaseFile, c.JSON()); e.err != nil {
			return job, false
		}
		e.cases = append(e.cases, c)
		job = worker.Job{Result: results.Result{ID: id, Title: "A random case of " + c.Size(), Attempt: 1, Folder: id}, Case: &c, Rerun: e.Rerun(evidence.Path(report.CaseFile))}
		e.pool.board.addAttempt(job.Result)
		return job, true
	})
	return e.pool.board.since(first)
}

// ruleOf names what a case broke, and is empty if it did not fail.
func ruleOf(result results.Result) string {
	if result.Status != results.Failed {
		return ""
	}
	if result.Failure.Crash {
		return explore.KeepsRunning
	}
	return cmp.Or(result.Failure.Invariant, explore.Settles)
}

func (e *explorer) gather(results []results.Result) (findings []*Finding) {
	for i, result := range results {
		rule, c := ruleOf(result), e.cases[i]
		if rule == "" {
			continue
		}
		finding, known := lo.Find(findings, func(f *Finding) bool { return f.Rule == rule })
		if !known {
			finding = &Finding{Rule: rule}
			findings = append(findings, finding)
		}
		file := e.keep(c, lo.Ternary(e.Replay == nil, fmt.Sprintf("seed-%d", c.Seed), "replay"))
		finding.Seeds = append(finding.Seeds, c.Seed)
		if !known || c.IsLighterThan(finding.Smallest) {
			finding.Smallest, finding.File, finding.Result = c, file, result
		}
	}
	return findings
}

// keep saves a case where no later run clears it away, or replaces it.
func (e *explorer) keep(c explore.Case, name string) string {
	cases, content := report.Evidence{Artifacts: e.pool.config.Artifacts.Path, Folder: casesFolder}, c.JSON()
	if earlier, superseded := e.kept[name]; superseded {
		e.err = cmp.Or(e.err, os.Remove(earlier))
		delete(e.kept, name)
	}
	file := name + ".json"
	if stored, err := text.ReadJSON[explore.Case](cases.Path(file)); err != nil || !bytes.Equal(stored.JSON(), content) {
		file = cases.FreeName(file)
		e.err, e.kept[name] = cmp.Or(e.err, cases.Keep(file, content)), cases.Path(file)
	}
	return cases.Path(file)
}

func (e *explorer) shrink(ctx context.Context, finding *Finding, deadline time.Time) {
	if e.Replay != nil {
		return
	}
	tries := 0
	explore.Shrink(finding.Smallest, e.pool.config.Env.Clusters, func(batch []explore.Case) []bool {
		if !time.Now().Before(deadline) {
			return nil
		}
		tried := e.runCases(ctx, func(i int) (string, explore.Case, bool) {
			return fmt.Sprintf("shrink/seed-%d-try-%d", batch[0].Seed, tries+i+1), lo.NthOrEmpty(batch, i), i < len(batch)
		})
		tries += len(tried)
		return lo.Map(tried, func(result results.Result, i int) bool {
			same := ruleOf(result) == finding.Rule
			if same && batch[i].IsLighterThan(finding.Smallest) {
				finding.Smallest, finding.Result = batch[i], result
				finding.File = e.keep(batch[i], fmt.Sprintf("seed-%d-shrunk", batch[i].Seed))
			}
			return same
		})
	})
}
