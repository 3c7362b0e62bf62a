package runner

import (
	"encoding/json"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/runner/worker"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

// TestActAsWorker is the process that the other tests start. It passes each job, unless its id says otherwise.
func TestActAsWorker(t *testing.T) {
	if os.Getenv(worker.RoleVariable) == "" {
		t.Skip("it is not a test")
	}
	jobs, messages := json.NewDecoder(os.NewFile(3, "jobs")), json.NewEncoder(os.NewFile(4, "messages"))
	lo.Must0(jobs.Decode(&worker.Plan{}))
	for job := (worker.Job{}); jobs.Decode(&job) == nil; {
		job.Result.Status, job.Result.Reason = results.Passed, strconv.Itoa(os.Getpid())
		message := worker.Message{Result: &job.Result}
		switch job.Result.ID {
		case "a/dies":
			os.Exit(7)
		case "a/halts":
			message.Halt = "the wrong version runs"
		}
		lo.Must0(messages.Encode(message))
	}
	os.Exit(0)
}

// runOnOneWorker runs specs in the order given, and returns their results by id.
func runOnOneWorker(t *testing.T, ids ...string) (map[string]results.Result, error) {
	t.Helper()
	run, err := runSpecs(t, environment.Options{}, lo.Map(ids, func(id string, _ int) catalog.Spec { return catalog.Spec{ID: id} })...)
	return lo.KeyBy(run.Specs, func(result results.Result) string { return result.ID }), err
}

func runSpecs(t *testing.T, options environment.Options, specs ...catalog.Spec) (results.Run, error) {
	t.Helper()
	t.Setenv(build.CacheVariable, t.TempDir())
	built := build.Binaries{ControlPlane: "built", Kwok: "built", Karpenter: "built"}
	config := Config{
		Specs:  specs,
		Env:    &environment.Environment{Info: environment.Info{Cluster: environment.TypeLocal, Karpenter: "v1.15.2", Kubernetes: "v1.37.2", Clusters: 1}, Options: options, Driver: &environment.Local{Binaries: built}},
		Repeat: 1, Progress: io.Discard, WorkerArgs: []string{"-test.run=^TestActAsWorker$"}, Rerun: func(string) string { return "" },
	}
	config.Artifacts = lo.Must(report.OpenFolder(t.TempDir(), config.Layout()))
	defer config.Artifacts.Close()
	return Run(t.Context(), config)
}

func TestAWorkerThatDiesCostsOneSpec(t *testing.T) {
	g := NewWithT(t)
	byID, err := runOnOneWorker(t, "a/first", "a/second", "a/dies", "a/last")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(byID["a/dies"]).To(And(HaveField("Status", results.Errored), HaveField("Reason", ContainSubstring("exit status 7"))))
	g.Expect(byID["a/last"].Status).To(Equal(results.Passed))
	g.Expect(byID["a/second"].Reason).To(Equal(byID["a/first"].Reason), "one process runs both")
	g.Expect(byID["a/last"].Reason).NotTo(Equal(byID["a/first"].Reason))
}

func TestNoSpecRunsAfterAHalt(t *testing.T) {
	g := NewWithT(t)
	byID, err := runOnOneWorker(t, "a/halts", "a/next")
	g.Expect(err).To(MatchError("the wrong version runs"))
	g.Expect(byID["a/next"]).To(And(HaveField("Status", results.Errored), HaveField("Reason", ContainSubstring("the wrong version runs"))))
}

func TestComponentsThatCannotFollowTheClockGetTheRealOne(t *testing.T) {
	run, err := runSpecs(t, environment.Options{VirtualClock: true}, catalog.Spec{ID: "a/any"}, catalog.Spec{ID: "a/day", Needs: []capability.Capability{capability.VirtualClock}})
	NewWithT(t).Expect(run, err).To(And(HaveField("Clock", results.RealClock), HaveField("Specs", HaveExactElements(
		HaveField("Status", results.Passed), And(HaveField("Status", results.Skipped), HaveField("Reason", ContainSubstring("it would wait too long")))))))
}

func TestTheLongestStartFirstAndSkipsSayWhy(t *testing.T) {
	g := NewWithT(t)
	config := Config{
		Repeat: 1, Env: &environment.Environment{Info: environment.Info{Provider: "kwok", Karpenter: "v1.14.3", Lacks: capability.Lacks{capability.RealKubelet: "no"}}},
		Specs: []catalog.Spec{
			{ID: "a/short"}, {ID: "a/long", Takes: time.Minute},
			{ID: "a/newer", Releases: ">=1.15"}, {ID: "a/kubelet", Needs: []capability.Capability{capability.RealKubelet}},
		},
	}
	g.Expect(longestFirst(config)).To(HaveExactElements(HaveField("ID", "a/long"), HaveField("ID", "a/short")))
	g.Expect(attempts(config)[2:]).To(HaveExactElements(HaveField("SkippedFor", results.ForRelease), HaveField("SkippedFor", results.ForCluster)))
}

func TestSpecsThatNeedAProxyShareALaneUntilOthersAreIdle(t *testing.T) {
	jobs := lo.Map([]string{"a", "proxy-1", "proxy-2", "b", "c", "proxy-3"}, func(id string, _ int) worker.Job { return worker.Job{Result: results.Result{ID: id}} })
	next := listed(jobs, func(job worker.Job) bool { return strings.HasPrefix(job.Result.ID, "proxy") })
	dealt := lo.Map([]int{1, 2, 1, 2, 1, 1, 2}, func(lane, _ int) string {
		job, _ := next(lane)
		return job.Result.ID
	})
	NewWithT(t).Expect(dealt).To(HaveExactElements("a", "proxy-1", "b", "proxy-2", "c", "proxy-3", ""))
}
