package cmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	"github.com/samber/lo"
	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/plumbline/plumbline/e2e/internal/process"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/runner"
	"github.com/plumbline/plumbline/e2e/internal/runner/worker"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

const (
	suiteName = "Karpenter conformance"
	// resultEntry names the report entry that carries a result to the first process.
	resultEntry = "result"
	// stopGrace outlasts the time that an interrupted worker gets.
	stopGrace = 70 * time.Second
)

// hasGinkgoFlags reports whether the test was given any of Ginkgo's flags, as the ginkgo command does to a suite.
func hasGinkgoFlags() (given bool) {
	flag.Visit(func(f *flag.Flag) { given = given || strings.HasPrefix(f.Name, "ginkgo.") })
	return given
}

func startedByGinkgo() bool {
	parent, err := (&ps.Process{Pid: int32(os.Getppid())}).Name()
	return err == nil && parent == "ginkgo"
}

// ginkgoSuite is one of Ginkgo's processes. An It has its body run by the process's worker, as `plumbline run` does:
// Ginkgo cannot take back a failure, which a known issue or a hung component calls for.
type ginkgoSuite struct {
	t      *testing.T
	flags  *runFlags
	config runner.Config
	lane   *runner.Lane
	// suite is set in the first process alone.
	suite *runner.Suite
}

func runGinkgo(t *testing.T, flags *runFlags, config runner.Config) {
	t.Helper()
	suiteConfig, _ := ginkgo.GinkgoConfiguration()
	switch {
	case flags.flags.Changed("parallel") || flags.flags.Changed("repeat"):
		t.Fatal("under Ginkgo, its own -p and --repeat take the place of plumbline's")
	case suiteConfig.FlakeAttempts > 1:
		t.Fatal("a spec is never retried, so --flake-attempts does not apply")
	case config.Env.Shared && suiteConfig.ParallelTotal > 1:
		t.Fatal("on an existing cluster specs run one at a time, so -p does not apply")
	}
	g := &ginkgoSuite{t: t, flags: flags, config: config}
	g.declare()
	selected := selectedByGinkgo()
	g.config.Specs = lo.Filter(config.Specs, func(spec catalog.Spec, _ int) bool { return slices.Contains(selected, itText(spec)) })
	g.config.Env.Clusters = suiteConfig.ParallelTotal
	ginkgo.RunSpecs(t, suiteName)
}

func itText(spec catalog.Spec) string { return spec.ID + ": " + spec.Title }

func selectedByGinkgo() (texts []string) {
	for _, spec := range ginkgo.PreviewSpecs(suiteName).SpecReports {
		if spec.State.Is(types.SpecStatePassed) {
			texts = append(texts, spec.LeafNodeText)
		}
	}
	return texts
}

func (g *ginkgoSuite) declare() {
	ginkgo.SynchronizedBeforeSuite(g.build, g.openLane)
	byArea := lo.GroupBy(g.config.Specs, catalog.Spec.About)
	for _, area := range slices.Sorted(maps.Keys(byArea)) {
		ginkgo.Describe(area, byArea[area][0].Location, func() {
			for _, spec := range byArea[area] {
				// The longest start first, so that the short ones fill the time that those take.
				ginkgo.It(itText(spec), ginkgo.Label(spec.Labels()...), spec.Location, ginkgo.SpecPriority(spec.Takes.Seconds()), ginkgo.GracePeriod(stopGrace),
					func(ctx context.Context) { g.run(ctx, spec) })
			}
		})
	}
	ginkgo.ReportAfterSuite("writes plumbline's reports", g.publish)
}

// build runs in the first process, and returns the plan for all.
func (g *ginkgoSuite) build(ctx context.Context) []byte {
	ctx, cancel := beforeDeadline(ctx, g.t)
	defer cancel()
	// Ginkgo shows what its writer gets only after a failure, and a first build takes minutes.
	g.config.Progress = os.Stderr
	must(g.flags.prepareTest(ctx, g.t, &g.config))
	var err error
	g.suite, err = runner.OpenSuite(ctx, g.config)
	must(err)
	plan, err := json.Marshal(g.suite.Plan())
	must(err)
	return plan
}

func (g *ginkgoSuite) openLane(plan []byte) {
	group, err := process.NewGroup()
	must(err)
	ginkgo.DeferCleanup(group.Kill)
	g.lane = &runner.Lane{Group: group, WorkerArgs: g.config.WorkerArgs, Number: ginkgo.GinkgoParallelProcess()}
	ginkgo.DeferCleanup(g.lane.Close)
	must(json.Unmarshal(plan, &g.lane.Plan))
}

func (g *ginkgoSuite) run(ctx context.Context, spec catalog.Spec) {
	ctx, cancel := beforeDeadline(ctx, g.t)
	defer cancel()
	env := g.lane.Plan.Env
	result, halt := runner.AttemptAt(spec, env), ""
	if result.Status != results.Skipped {
		rerun := fmt.Sprintf("go test %s -ginkgo.focus %s -args -- %s", testedPackage(), shellescape.Quote(" "+spec.ID+":"), g.flags.target.rerunFlags(env, spec.ID))
		result = g.lane.Run(ctx, worker.Job{Result: result, Rerun: rerun}, func(message worker.Message) {
			if message.Progress != "" {
				ginkgo.By(message.Progress)
			}
			halt = cmp.Or(message.Halt, halt)
		})
	}
	// Only text comes whole from one process to another.
	entry, err := json.Marshal(result)
	must(err)
	ginkgo.AddReportEntry(resultEntry, string(entry), ginkgo.ReportEntryVisibilityNever)
	outcome := g.flags.testOutcome(result)
	if ctx.Err() != nil {
		halt = context.Cause(ctx).Error()
	}
	switch {
	case halt != "":
		ginkgo.AbortSuite(halt + "\n" + outcome.message)
	case outcome.fails:
		ginkgo.Fail(outcome.message)
	case outcome.skips:
		ginkgo.Skip(outcome.message)
	}
	ginkgo.GinkgoWriter.Print(outcome.message)
}

// publish runs in the first process, once all have ended.
func (g *ginkgoSuite) publish(ctx ginkgo.SpecContext, ginkgoReport ginkgo.Report) {
	if g.suite == nil {
		return
	}
	defer g.config.Artifacts.Close()
	var all []results.Result
	for _, spec := range ginkgoReport.SpecReports {
		for _, entry := range spec.ReportEntries {
			var result results.Result
			must(json.Unmarshal([]byte(entry.StringRepresentation()), &result))
			all = append(all, result)
		}
	}
	run, err := g.suite.Close(ctx, all)
	must(errors.Join(err, g.flags.differences(run)))
}

func must(err error) {
	ginkgo.GinkgoHelper()
	if err != nil {
		ginkgo.Fail(err.Error())
	}
}
