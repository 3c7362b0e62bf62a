package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/process"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/coverage"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/runner/worker"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// source gives a lane its next job, until it has none. Calls do not overlap.
type source func(lane int) (worker.Job, bool)

// listed gives jobs in order, except that those which need a proxy are left to the first lane that takes one, while the others have other work.
// That saves starting a cluster for each.
func listed(jobs []worker.Job, needsProxy func(worker.Job) bool) source {
	var proxyLane *int
	return func(lane int) (next worker.Job, _ bool) {
		if len(jobs) == 0 {
			return next, false
		}
		i := max(0, slices.IndexFunc(jobs, func(job worker.Job) bool { return proxyLane == nil || needsProxy(job) == (lane == *proxyLane) }))
		if next = jobs[i]; proxyLane == nil && needsProxy(next) {
			proxyLane = &lane
		}
		jobs = slices.Delete(jobs, i, i+1)
		return next, true
	}
}

type pool struct {
	config Config
	board  *scoreboard
	plan   worker.Plan
	group  *process.Group
	// booting limits how many clusters start at once. A boot is all CPU: in a
	// crowd each would end no sooner, and the longest specs would start later.
	booting chan struct{}

	mu sync.Mutex
	// covered has what the attempts have reached, and novel those that were the first to reach something.
	covered coverage.Profile
	novel   []worker.Job
	// halted says why no further job is dealt.
	halted error
}

// withPool calls use with a pool whose workers each take up to so many jobs, and cleans up after it.
func withPool(ctx context.Context, config Config, board *scoreboard, jobsEach int, use func(*pool)) error {
	group, err := process.NewGroup()
	if err != nil {
		return err
	}
	p := &pool{config: config, board: board, plan: config.plan(jobsEach), group: group, booting: make(chan struct{}, runtime.GOMAXPROCS(0))}
	board.start(config)
	defer board.goLive()()
	defer context.AfterFunc(ctx, func() {
		board.interrupt("interrupted; cleaning up, which a second interrupt would leave to `" + config.Env.Driver.CleanUpCommand() + "`")
	})()
	use(p)
	group.Kill()
	// What could not be cleaned up must be said even after an interruption.
	return errors.Join(context.Cause(ctx), p.halted, p.saveCoverage(), config.Env.CleanUp(ctx))
}

// on returns a pool whose workers have another environment, and whose results go onto the same board.
func (p *pool) on(env *environment.Environment) *pool {
	other := &pool{config: p.config, board: p.board, plan: p.plan, group: p.group, booting: p.booting}
	other.config.Env, other.plan.Env = env, env
	return other
}

func (p *pool) cover(job worker.Job, message worker.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.covered.Add(message.Coverage) > 0 && message.Result.Status == results.Passed {
		p.novel = append(p.novel, job)
	}
}

func (p *pool) saveCoverage() error {
	reached, all := p.covered.Statements()
	if all == 0 {
		return nil
	}
	top := report.Evidence{Artifacts: p.config.Artifacts.Path}
	fmt.Fprintf(p.config.Progress, "coverage: %.1f%% of %d statements, in %s\n", 100*float64(reached)/float64(all), all, text.Printable(top.Path(coverage.File)))
	return top.WriteFile(coverage.File, p.covered.Bytes())
}

// drain runs a source's jobs, in its order as far as workers are free.
func (p *pool) drain(ctx context.Context, jobs source) {
	next := func(lane int) (job worker.Job, more bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.halted != nil || ctx.Err() != nil {
			return job, false
		}
		return jobs(lane)
	}
	var lanes sync.WaitGroup
	for i := range p.config.Env.Clusters {
		lanes.Go(func() {
			lane := &Lane{Plan: p.plan, Group: p.group, WorkerArgs: p.config.WorkerArgs, Number: i + 1}
			defer lane.Close()
			for more := true; more; {
				more = p.runNext(ctx, lane, next)
			}
		})
	}
	lanes.Wait()
}

func (p *pool) halt(why error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.halted = cmp.Or(p.halted, why)
}

// runNext reports whether there was a job to run.
func (p *pool) runNext(ctx context.Context, lane *Lane, next source) bool {
	booted := func() {}
	if lane.worker == nil {
		p.booting <- struct{}{}
		booted = sync.OnceFunc(func() { <-p.booting })
	}
	defer booted()
	job, more := next(lane.Number)
	if !more {
		return false
	}
	p.board.assigned(job.Result)
	p.board.enter(lane.Run(ctx, job, func(message worker.Message) {
		switch {
		case message.Halt != "":
			p.halt(errors.New(message.Halt))
		case message.Started:
			booted()
			p.board.begin(job.Result)
		case message.Coverage != "":
			p.cover(job, message)
		case message.Result == nil:
			p.board.show(job.Result, message.Progress)
		}
	}))
	return true
}
