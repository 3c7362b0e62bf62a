package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/runner"
	"github.com/plumbline/plumbline/e2e/internal/runner/worker"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

// windDown is the time left to an interrupted run before `go test` would kill it.
const windDown = 20 * time.Second

// Test is `plumbline run` for `ginkgo` and `go test`. Package cli describes it.
func Test(t *testing.T, args ...string) {
	t.Helper()
	worker.ServeIfWorker()

	var flags runFlags
	set := pflag.NewFlagSet("run", pflag.ContinueOnError)
	suite := catalog.SuiteAll
	if testing.Short() {
		suite = catalog.SuiteSmoke
	}
	flags.declare(set, suite)
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	config, err := flags.config()
	if err != nil {
		t.Fatal(err)
	}
	config.WorkerArgs = []string{"-test.run=^" + regexp.QuoteMeta(t.Name()) + "$"}
	switch {
	case hasGinkgoFlags():
		runGinkgo(t, &flags, config)
	case startedByGinkgo():
		t.Fatal(`ginkgo has dropped its flags, as it knows a suite by an import; add this to the test's file: import _ "github.com/onsi/ginkgo/v2"`)
	default:
		runSubtests(t, &flags, config)
	}
}

func runSubtests(t *testing.T, flags *runFlags, config runner.Config) {
	t.Helper()
	// A subtest that -run selects enters its spec, and resumes once this function has run them all and returned.
	var run results.Run
	offered := config.Specs
	config.Specs = nil
	for _, spec := range offered {
		t.Run(spec.ID, func(t *testing.T) {
			config.Specs = append(config.Specs, spec)
			t.Parallel()
			reportTo(t, run, spec.ID, flags.gate)
		})
	}
	if len(config.Specs) == 0 {
		return
	}
	ctx, cancel := beforeDeadline(t.Context(), t)
	defer cancel()
	config.Progress = t.Output()
	if err := flags.prepareTest(ctx, t, &config); err != nil {
		t.Fatal(err)
	}
	defer config.Artifacts.Close()
	config.Rerun = func(id string) string {
		subtest := "^" + strings.ReplaceAll(t.Name()+"/"+id, "/", "$/^") + "$"
		return fmt.Sprintf("go test %s -run %s -args -- %s", testedPackage(), shellescape.Quote(subtest), flags.target.rerunFlags(config.Env, id))
	}
	run, err := runner.Run(ctx, config)
	if err := errors.Join(err, flags.differences(run)); err != nil {
		t.Error(err)
	}
}

func reportTo(t *testing.T, run results.Run, id string, g gate) {
	t.Helper()
	results := lo.Filter(run.Specs, func(result results.Result, _ int) bool { return result.ID == id })
	if len(results) == 0 {
		t.Error("not run")
	}
	skipped := false
	for _, result := range results {
		outcome := g.testOutcome(result)
		skipped = skipped || outcome.skips
		if outcome.fails {
			t.Error(outcome.message)
		} else if outcome.message != "" {
			t.Log(outcome.message)
		}
	}
	if skipped {
		t.SkipNow()
	}
}

// testOutcome is what a result is to a test, which has no status for a known issue or a broken environment.
type testOutcome struct {
	fails, skips bool
	message      string
}

func (g gate) testOutcome(result results.Result) (outcome testOutcome) {
	switch result.Status {
	case results.Passed:
	case results.Failed, results.Errored:
		outcome = testOutcome{fails: result.Status != g.expected[result.ID], message: fmt.Sprintf("%s: %s\n%s", result.Status, result.Reason, result.Explanation)}
	case results.Skipped, results.KnownIssue:
		fails := g.failOnSkip && result.Status == results.Skipped
		outcome = testOutcome{fails: fails, skips: !fails, message: fmt.Sprintf("%s: %s", result.Status, result.Reason)}
	}
	if result.Kubeconfig != "" {
		outcome.message += "\nexport KUBECONFIG=" + shellescape.Quote(result.Kubeconfig)
	}
	return outcome
}

// prepareTest probes the environment, and opens the artifacts folder. Unless one was named, it is temporary, and stays only if the test fails.
func (f *runFlags) prepareTest(ctx context.Context, t *testing.T, config *runner.Config) (err error) {
	t.Helper()
	if err := probe(ctx, config); err != nil {
		return err
	}
	if !f.flags.Changed("artifacts") {
		if f.artifacts, err = os.MkdirTemp("", "plumbline-artifacts-"); err != nil {
			return err
		}
		t.Cleanup(func() {
			if !t.Failed() {
				_ = os.RemoveAll(f.artifacts)
			}
		})
	}
	config.Artifacts, err = openArtifacts(f.artifacts, config.Layout())
	return err
}

// beforeDeadline ends a run while it can still clean up.
func beforeDeadline(ctx context.Context, t *testing.T) (context.Context, context.CancelFunc) {
	t.Helper()
	if deadline, limited := t.Deadline(); limited {
		return context.WithDeadlineCause(ctx, deadline.Add(-windDown), errors.New("go test's -timeout is about to expire; a first build or a long run needs -timeout 0"))
	}
	return context.WithCancel(ctx)
}

func testedPackage() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return strings.TrimSuffix(info.Path, ".test")
	}
	return "."
}
