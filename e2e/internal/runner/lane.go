package runner

import (
	"context"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/process"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/explain"
	"github.com/plumbline/plumbline/e2e/internal/runner/worker"
)

// Lane makes attempts one after another, on one worker and so on one cluster. Every way of running specs goes through it.
type Lane struct {
	Plan  worker.Plan
	Group *process.Group
	// WorkerArgs make this program reach [worker.ServeIfWorker] when it is started again.
	WorkerArgs []string
	Number     int

	worker *workerProcess
	// made counts the worker's attempts.
	made int
}

// Run returns a result whatever happens. It starts a worker if there is none, and gives up one that is lost or used up.
func (l *Lane) Run(ctx context.Context, job worker.Job, notify func(worker.Message)) results.Result {
	if l.worker == nil {
		started, err := startWorker(l.Group, l.WorkerArgs, l.Plan, l.Number)
		if err != nil {
			return lost(ctx, job.Result, err)
		}
		l.worker, l.made = started, 0
	}
	result, err := l.worker.run(ctx, job, notify)
	l.made++
	if err != nil || ctx.Err() != nil || l.made == l.Plan.Attempts {
		l.Close()
	}
	if err != nil {
		return lost(ctx, job.Result, err)
	}
	return result
}

// Close ends the worker, which removes its cluster.
func (l *Lane) Close() {
	if l.worker != nil {
		l.worker.dismiss()
		l.worker = nil
	}
}

// lost is the result of an attempt whose worker gave none.
func lost(ctx context.Context, attempt results.Result, err error) results.Result {
	attempt.Status, attempt.Reason = results.Errored, "interrupted"
	if ctx.Err() == nil {
		attempt.Reason, _, _ = strings.Cut(err.Error(), "\n")
		attempt.Explanation = explain.Explanation{Headline: "ERRORED " + attempt.ID, Observed: err.Error(), Fault: explain.FaultEnvironment}.String()
	}
	return attempt
}
