package runner

import (
	"context"
	"errors"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/runner/worker"
)

// Suite is a run whose attempts someone else deals out, as Ginkgo does. Each of its processes has a [Lane].
type Suite struct {
	config Config
	board  *scoreboard
	// unready says why no attempt can be made.
	unready error
}

// OpenSuite builds what the run needs. The suite must be closed even if there is an error, so that its results say why.
func OpenSuite(ctx context.Context, config Config) (*Suite, error) {
	s := &Suite{config: config, board: newScoreboard(config), unready: config.Unusable}
	if err := s.board.open(); err != nil {
		s.unready = err
	} else if len(longestFirst(config)) > 0 {
		s.unready = buildComponents(ctx, config)
	}
	s.board.start(config)
	return s, s.unready
}

// Plan is what each lane is to be given.
func (s *Suite) Plan() worker.Plan { return s.config.plan(len(s.config.Specs)) }

// Close takes the lanes' results, cleans up after them, and writes the reports.
func (s *Suite) Close(ctx context.Context, results []results.Result) (results.Run, error) {
	for _, result := range results {
		s.board.record(result)
	}
	if s.unready != nil {
		return s.board.close(s.unready.Error()), s.board.publish(ctx)
	}
	cleanupErr := s.config.Env.CleanUp(ctx)
	run := s.board.close("Ginkgo stopped before it")
	return run, errors.Join(cleanupErr, s.board.publish(ctx))
}
