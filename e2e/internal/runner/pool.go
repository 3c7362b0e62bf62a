package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/plumbline/plumbline/e2e/internal/explain"
	"github.com/plumbline/plumbline/e2e/internal/process"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/report"
	"github.com/plumbline/plumbline/e2e/internal/worker"
)

type pool struct {
	config Config
	board  *scoreboard
	plan   worker.Plan
	group  *process.Group
	queue  chan report.Result
	// booting limits how many clusters start at once. A boot is all CPU: in a
	// crowd each would end no sooner, and the longest specs would start later.
	booting chan struct{}
	// halted says why the rest of the queue was dropped.
	halted atomic.Pointer[string]
}

func newPool(config Config, board *scoreboard, plan worker.Plan) *pool {
	return &pool{config: config, board: board, plan: plan, booting: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

// drain runs the attempts, in this order as far as workers are free.
func (p *pool) drain(ctx context.Context, attempts []report.Result) (err error) {
	if p.group, err = process.NewGroup(); err != nil {
		return err
	}
	p.queue = make(chan report.Result, len(attempts))
	for _, attempt := range attempts {
		p.queue <- attempt
	}
	close(p.queue)

	site := p.config.Site
	workers := min(site.Clusters, len(attempts))
	fmt.Fprintf(p.config.Progress, "running %d specs against %s %s on Kubernetes %s, up to %d at a time\n",
		len(attempts), release.Provider(site.Provider).Product(), site.Karpenter, site.Kubernetes, workers)
	defer p.board.goLive()()
	defer context.AfterFunc(ctx, func() {
		p.board.interrupt("interrupted; cleaning up, which a second interrupt would leave to `" + site.CleanUpCommand() + "`")
	})()
	var lanes sync.WaitGroup
	for lane := range workers {
		lanes.Go(func() {
			for len(p.queue) > 0 && ctx.Err() == nil {
				p.employ(ctx, lane+1)
			}
		})
	}
	lanes.Wait()
	p.group.Kill()
	if why := p.halted.Load(); why != nil {
		err = errors.New(*why)
	}
	if untidy := site.TidyUp(ctx); untidy != nil {
		err = errors.Join(err, fmt.Errorf("cleaning up: %w", untidy))
	}
	return err
}

func (p *pool) halt(why string) {
	p.halted.CompareAndSwap(nil, &why)
	for len(p.queue) > 0 {
		<-p.queue
	}
}

// employ starts a worker, and feeds it attempts until there are none left or it dies.
func (p *pool) employ(ctx context.Context, lane int) {
	p.booting <- struct{}{}
	booted := sync.OnceFunc(func() { <-p.booting })
	defer booted()

	var w *workerProcess
	for attempt := range p.queue {
		if ctx.Err() != nil {
			return
		}
		p.board.deal(attempt)
		var err error
		if w == nil {
			if w, err = startWorker(p.group, p.config.WorkerArgs, p.plan, lane); err == nil {
				defer w.dismiss()
			}
		}
		var result report.Result
		if err == nil {
			result, err = w.run(ctx, worker.Order{Result: attempt, Rerun: p.config.Rerun(attempt.ID)}, func(message worker.Message) {
				switch {
				case message.Halt != "":
					p.halt(message.Halt)
				case message.Started:
					booted()
					p.board.begin(attempt)
				case message.Result == nil:
					p.board.show(attempt, message.Progress)
				}
			})
		}
		booted()
		if err != nil {
			p.board.enter(lost(ctx, attempt, err))
			return
		}
		p.board.enter(result)
	}
}

// lost is the result of an attempt whose worker gave none.
func lost(ctx context.Context, attempt report.Result, err error) report.Result {
	attempt.Status, attempt.Reason = report.Errored, "interrupted"
	if ctx.Err() == nil {
		attempt.Reason, _, _ = strings.Cut(err.Error(), "\n")
		attempt.Explanation = explain.Story{Headline: "ERRORED " + attempt.ID, Observed: err.Error(), Fault: explain.FaultEnvironment}.String()
	}
	return attempt
}
