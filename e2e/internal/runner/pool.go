package runner

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/plumbline/plumbline/e2e/internal/process"
	"github.com/plumbline/plumbline/e2e/internal/runner/worker"
)

// Source gives the next job, until it has none. Calls do not overlap.
type Source func() (worker.Job, bool)

// Listed gives these jobs.
func Listed(jobs []worker.Job) Source {
	return func() (next worker.Job, _ bool) {
		if len(jobs) == 0 {
			return next, false
		}
		next, jobs = jobs[0], jobs[1:]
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
	return errors.Join(context.Cause(ctx), p.halted, config.Env.CleanUp(ctx))
}

// drain runs a source's jobs, in its order as far as workers are free.
func (p *pool) drain(ctx context.Context, source Source) {
	next := func() (job worker.Job, more bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.halted != nil || ctx.Err() != nil {
			return job, false
		}
		return source()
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
func (p *pool) runNext(ctx context.Context, lane *Lane, next Source) bool {
	booted := func() {}
	if lane.worker == nil {
		p.booting <- struct{}{}
		booted = sync.OnceFunc(func() { <-p.booting })
	}
	defer booted()
	job, more := next()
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
		case message.Result == nil:
			p.board.show(job.Result, message.Progress)
		}
	}))
	return true
}
