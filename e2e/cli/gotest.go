package cli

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

	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/catalog"
	"github.com/plumbline/plumbline/e2e/internal/report"
	"github.com/plumbline/plumbline/e2e/internal/runner"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/e2e/internal/worker"
)

// windDown is the time left to an interrupted run before `go test` would kill it.
const windDown = 20 * time.Second

// Test is `plumbline run` for `go test`: it runs the registered specs in parallel, as subtests of t named by their ids.
// Args are run's flags. By default it runs all specs, or with -short the smoke suite. Call it from a top-level test.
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

	// A subtest that -run selects enters its spec, and resumes once this function has run them all and returned.
	var run report.Run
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
	config.Progress = t.Output()
	if err := survey(t.Context(), &config); err != nil {
		t.Fatal(err)
	}
	if !set.Changed("artifacts") {
		flags.artifacts = evidenceKeptOnFailure(t)
	}
	if config.Artifacts, err = openArtifacts(flags.artifacts, config.Layout()); err != nil {
		t.Fatal(err)
	}
	defer config.Artifacts.Close()
	config.WorkerArgs = []string{"-test.run=^" + regexp.QuoteMeta(t.Name()) + "$"}
	config.Rerun = func(id string) string {
		return rerunTest(t, id) + " -args -- " + flags.target.rerunFlags(config.Site, id)
	}

	ctx := t.Context()
	if deadline, ok := t.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, deadline.Add(-windDown), errors.New("go test's -timeout is about to expire; a first build needs -timeout 0"))
		defer cancel()
	}
	if run, err = runner.Run(ctx, config); err != nil {
		t.Error(err)
	}
	if changes := flags.expected.Changes(run); len(changes) > 0 {
		t.Errorf("the run differs from --expect:\n%s", strings.Join(changes, "\n"))
	}
}

func reportTo(t *testing.T, run report.Run, id string, g gate) {
	t.Helper()
	var ran bool
	var skip string
	for _, result := range run.Specs {
		if result.ID != id {
			continue
		}
		ran = true
		switch result.Status {
		case report.Passed:
		case report.Failed, report.Errored:
			say := t.Errorf
			if result.Status == g.expected[id] {
				say = t.Logf
			}
			say("%s: %s\n%s", result.Status, result.Reason, result.Explanation)
		case report.Skipped, report.KnownIssue:
			skip = fmt.Sprintf("%s: %s", result.Status, result.Reason)
		}
		if result.Kubeconfig != "" {
			t.Log("export KUBECONFIG=" + text.ShellWord(result.Kubeconfig))
		}
	}
	switch {
	case !ran:
		t.Error("not run")
	case skip != "" && g.failOnSkip:
		t.Error(skip)
	case skip != "":
		t.Skip(skip)
	}
}

func evidenceKeptOnFailure(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "plumbline-artifacts-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if !t.Failed() {
			_ = os.RemoveAll(dir)
		}
	})
	return dir
}

func rerunTest(t *testing.T, id string) string {
	t.Helper()
	pkg := "."
	if info, ok := debug.ReadBuildInfo(); ok {
		pkg = strings.TrimSuffix(info.Path, ".test")
	}
	return fmt.Sprintf("go test %s -run %s", pkg, text.ShellWord("^"+strings.ReplaceAll(t.Name()+"/"+id, "/", "$/^")+"$"))
}
