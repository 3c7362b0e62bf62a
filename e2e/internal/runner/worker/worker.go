// Package worker is a Ginkgo process that runs the specs it is sent, one at a time, on a cluster of its own.
package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/formatter"
	"github.com/onsi/ginkgo/v2/types"
	"github.com/onsi/gomega"
	"github.com/onsi/gomega/format"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/internal/spectime"
)

// TimeoutFor only ends a spec that hangs by itself: every wait has a shorter limit of its own.
func TimeoutFor(specs []catalog.Spec) time.Duration {
	timeout := 30 * time.Minute
	for _, spec := range specs {
		timeout = max(timeout, 4*spec.Takes)
	}
	return timeout
}

// concludeGrace is how long an interrupted worker may take over a spec's evidence, within the minute that the runner gives it.
const concludeGrace = 50 * time.Second

// memoryAtScale is where garbage is collected early. By default the heap would grow to twice the size of a large history.
const memoryAtScale = 800 << 20

type worker struct {
	plan     Plan
	jobs     *json.Decoder
	clusters *clusterManager

	sending  sync.Mutex
	messages *json.Encoder

	current *assignment
}

// assignment is the job that the worker is on.
type assignment struct {
	Job
	// attempt is nil if the cluster could not be readied, and unready then says why.
	attempt *attempt.Attempt
	unready error
	// began is on the machine's clock, and beganInCluster on the cluster's.
	began, beganInCluster time.Time
	// issues are the upstream bugs by which the spec may fail on this release.
	issues []catalog.KnownIssue
}

// ServeIfWorker runs the worker and exits, if this process was started as one. Otherwise it returns.
func ServeIfWorker() {
	if os.Getenv(RoleVariable) == "" {
		return
	}
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve() error {
	// Neither the role nor the pipes are for our children: a kept cluster would hold the pipes open.
	if err := os.Unsetenv(RoleVariable); err != nil {
		return err
	}
	syscall.CloseOnExec(jobsFD)
	syscall.CloseOnExec(messagesFD)
	w := &worker{jobs: json.NewDecoder(os.NewFile(jobsFD, "jobs")), messages: json.NewEncoder(os.NewFile(messagesFD, "messages"))}
	if err := w.jobs.Decode(&w.plan); err != nil {
		return fmt.Errorf("%s is set, but no plan came: %w", RoleVariable, err)
	}
	w.clusters = &clusterManager{env: w.plan.Env}
	go func() {
		for range time.Tick(HeartbeatInterval) {
			w.send(Message{Heartbeat: true})
		}
	}()

	log.SetLogger(logr.Discard())
	formatter.ColorableStdOut = io.Discard // the parent does the reporting
	gomega.RegisterFailHandler(ginkgo.Fail)
	format.RegisterCustomFormatter(nameOnly)
	// Ginkgo fixes its specs before the first one runs, so each of these is a slot for the next job.
	for range w.plan.Attempts {
		ginkgo.It("runs the next job", w.runNext, ginkgo.NodeTimeout(w.plan.Timeout))
	}
	ginkgo.ReportAfterEach(w.conclude, ginkgo.GracePeriod(concludeGrace))
	suiteConfig, reporterConfig := types.NewDefaultSuiteConfig(), types.NewDefaultReporterConfig()
	suiteConfig.Timeout = time.Duration(w.plan.Attempts+1) * w.plan.Timeout
	ginkgo.RunSpecs(ignoredOutcome{}, "plumbline", suiteConfig, reporterConfig)
	return w.clusters.destroy()
}

// ignoredOutcome replaces testing.T. Each verdict has gone to the parent by the time Ginkgo calls it.
type ignoredOutcome struct{}

func (ignoredOutcome) Fail() {}

// nameOnly keeps Gomega from printing whole objects, whose history the failure shows anyway.
func nameOnly(value any) (string, bool) {
	if object, ok := value.(client.Object); ok {
		return history.RefOf(object).String(), true
	}
	return "", false
}

func (w *worker) runNext(ctx context.Context) {
	j := &assignment{}
	if w.jobs.Decode(&j.Job) != nil {
		ginkgo.Skip("no more jobs")
	}
	w.current = j
	spec, found := catalog.Registered.Find(j.Result.ID)
	if j.Case != nil {
		spec = j.Case.Spec()
	} else if !found {
		j.unready = fmt.Errorf("the worker has no spec %s: register specs at package level", j.Result.ID)
		return
	}
	if spec.Scale {
		debug.SetMemoryLimit(memoryAtScale)
	}
	if j.attempt, j.unready = w.clusters.begin(ctx, spec, w.progress); j.unready != nil {
		return
	}
	w.saveCRDs(ctx, j.attempt)
	spectime.Now = j.attempt.Clock.Now
	j.began, j.beganInCluster, j.issues = time.Now(), spectime.Now(), spec.IssuesOf(w.plan.Env.Release())
	w.send(Message{Started: true})

	// The context outlives the body, as a DeferCleanup may use it.
	running, end := context.WithCancelCause(reconcile.WithDefaultTimeout(context.WithoutCancel(ctx), w.plan.Env.WaitLimit))
	ginkgo.DeferCleanup(func() { end(nil) })
	alive := j.attempt.Alive()
	stopWatching := context.AfterFunc(alive, func() { end(context.Cause(alive)) })
	ginkgo.DeferCleanup(func() { stopWatching() })
	defer context.AfterFunc(ctx, func() { end(context.Cause(ctx)) })()
	defer j.attempt.NoteSteps()
	spec.Run(running, j.attempt)
}

func (w *worker) progress(line string) { w.send(Message{Progress: line}) }

func (w *worker) send(message Message) {
	w.sending.Lock()
	defer w.sending.Unlock()
	_ = w.messages.Encode(message) // a parent that is gone takes us with it
}
