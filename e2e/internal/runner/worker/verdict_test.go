package worker

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2/types"
	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/explain"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

func TestOnlyAValidHistoryGetsAVerdict(t *testing.T) {
	assertion := fmt.Errorf("wrapped: %w", &reconcile.Failure{Expected: "x", Observed: errors.New("y")})
	noGeneration := func(kind string) attempt.Ending {
		return attempt.Ending{Cause: &reconcile.Failure{Subject: history.Ref{Kind: kind}, Observed: reconcile.ErrNoObservedGeneration}}
	}
	for name, test := range map[string]struct {
		state  types.SpecState
		ending attempt.Ending
		status results.Status
		fault  string
	}{
		"a pass":                   {types.SpecStatePassed, attempt.Ending{}, results.Passed, ""},
		"a pass with a gap":        {types.SpecStatePassed, attempt.Ending{InfraError: history.ErrGap}, results.Errored, explain.FaultEnvironment},
		"a skip with a gap":        {types.SpecStateSkipped, attempt.Ending{InfraError: history.ErrGap}, results.Errored, explain.FaultEnvironment},
		"an assertion":             {types.SpecStateFailed, attempt.Ending{Cause: assertion}, results.Failed, explain.FaultProduct},
		"an assertion with a gap":  {types.SpecStateFailed, attempt.Ending{Cause: assertion, InfraError: history.ErrGap}, results.Errored, explain.FaultEnvironment},
		"a swallowed assertion":    {types.SpecStatePassed, attempt.Ending{Cause: assertion}, results.Failed, explain.FaultProduct},
		"one of Gomega's":          {types.SpecStateFailed, attempt.Ending{}, results.Failed, explain.FaultProduct},
		"a request that broke off": {types.SpecStateFailed, attempt.Ending{Cause: errors.New("EOF")}, results.Errored, explain.FaultEnvironment},
		"an assertion after sleep": {types.SpecStateFailed, attempt.Ending{Cause: assertion, ClockJump: time.Minute}, results.Errored, explain.FaultEnvironment},
		"no generation on a pool":  {types.SpecStateFailed, noGeneration("NodePool"), results.Failed, explain.FaultProduct},
		"no generation on a Node":  {types.SpecStateFailed, noGeneration("Node"), results.Errored, explain.FaultSpec},
		"a misuse":                 {types.SpecStateFailed, attempt.Ending{Cause: reconcile.ErrMisuse}, results.Errored, explain.FaultSpec},
		"a panic":                  {types.SpecStatePanicked, attempt.Ending{}, results.Errored, explain.FaultSpec},
		"a hang":                   {types.SpecStateTimedout, attempt.Ending{}, results.Errored, explain.FaultSpec},
		"an interrupt":             {types.SpecStateInterrupted, attempt.Ending{Cause: assertion}, results.Errored, ""},
	} {
		t.Run(name, func(t *testing.T) {
			v := judge(types.SpecReport{State: test.state}, test.ending)
			NewWithT(t).Expect([]string{string(v.status), v.fault}).To(Equal([]string{string(test.status), test.fault}), name)
		})
	}
}
