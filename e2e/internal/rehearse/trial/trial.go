// Package trial takes one cluster through a rehearsal: the set-up on the first release, the upgrade, and one drill.
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/cluster/local"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
	"github.com/plumbline/plumbline/kwok/aws"
)

// maxClockJump is far less than the quiet that makes a cluster count as settled.
const maxClockJump = 5 * time.Second

// Release is a controller that is built, and how it is set up.
type Release struct {
	// Version is what it must report, and Core the release of Karpenter's core in it.
	Version, Core string
	Binaries      build.Binaries
	Settings      map[string]string
}

// Order is what a trial is to do. One that stays on its release has the same in From and To, and restarts it.
type Order struct {
	Plan       *plan.Plan
	Kubernetes string
	From, To   Release
	Drill      Drill
	// Timeout bounds each phase.
	Timeout time.Duration
	// Booted is called once the cluster has started, or failed to.
	Booted func()
	// Evidence is the folder for the history and the logs.
	Evidence report.Evidence
	Progress func(string)
}

// Outcome is what came of a trial.
type Outcome struct {
	SetUp, Upgrade, Drill observe.Phase
	// Refused has what the API server would not store.
	Refused, Substitutions []plan.Note
	// Reserved is how many nodes the reservations have room for.
	Reserved int
	// Crashed is the version of a controller that ended by itself while all else worked. It comes with an error.
	Crashed string
}

type trial struct {
	Order
	cluster   *local.Cluster
	health    *health.Monitor
	api       client.Client
	recorder  *history.Recorder
	state     *observe.State
	running   Release
	catalogue []aws.InstanceType
	stock     plan.Stock
	goal      observe.Goal
	// paused has the consolidation policy that each pool is to get back.
	paused map[string]karpv1.ConsolidationPolicy
	// over, if there is one, ends the phase at hand before it has settled.
	over    func() bool
	spans   []observe.Span
	refused []plan.Note
}

// Run makes the trial on a cluster of its own, and leaves nothing of that behind.
func Run(ctx context.Context, order Order) (outcome Outcome, err error) {
	t := &trial{
		Order: order, cluster: local.NewProvider(), state: observe.NewState(order.Plan),
		goal: observe.Goal{Replicas: map[string]int{}}, paused: map[string]karpv1.ConsolidationPolicy{},
	}
	defer func() { err = errors.Join(err, t.cluster.Destroy(context.WithoutCancel(ctx))) }()
	if err := t.boot(ctx); err != nil {
		return outcome, errors.Join(err, t.saveEvidence(nil))
	}
	t.health = health.Watch(t.cluster)
	alive, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.health.Alive(), cancel)()
	if err = t.prepare(alive); err == nil {
		err = t.perform(alive)
	}
	outcome.Crashed, err = t.diagnose(ctx, err)
	if t.recorder == nil {
		return outcome, errors.Join(err, t.saveEvidence(nil))
	}
	h := t.recorder.Stop()
	if jump := attempt.ClockJump(h.Start, time.Now()); err == nil && jump > maxClockJump {
		err = fmt.Errorf("the machine slept, or its clock was set, for %s", jump.Round(time.Second))
	}
	if err = errors.Join(err, t.saveEvidence(h)); err != nil {
		return outcome, err
	}
	phases, err := observe.Measure(h, t.Plan, t.catalogue, t.spans)
	outcome = Outcome{SetUp: phases[0], Upgrade: lo.NthOrEmpty(phases, 1), Drill: lo.NthOrEmpty(phases, 2), Refused: t.refused, Substitutions: t.stock.Substitutions}
	for _, reservation := range t.stock.Account.Reservations {
		outcome.Reserved += reservation.Count
	}
	return outcome, err
}

func (t *trial) boot(ctx context.Context) (err error) {
	defer t.Booted()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	t.Progress("starting a cluster")
	t.cluster.WithName("rehearse-"+rand.String(6)).WithVersion(t.Kubernetes).WithPath(t.From.Binaries.ControlPlane).WithOpts(local.WithKarpenterBuild(t.From.Binaries.Karpenter), local.WithRetain())
	if t.Plan.Provider == release.AWS {
		t.cluster.WithOpts(local.WithAWS())
	}
	t.running = t.From
	_, err = t.cluster.Create(ctx)
	return err
}

// diagnose returns the death or the hang of a component if there was one, and otherwise err, which is likely just its echo.
func (t *trial) diagnose(ctx context.Context, err error) (crashed string, _ error) {
	switch report := t.health.Stop(ctx); {
	case ctx.Err() != nil || usererr.IsBadInput(err):
		return "", cmp.Or(err, context.Cause(ctx))
	case report.Crash == nil:
		return "", cmp.Or(report.Broken, err)
	default:
		if unimplemented := attempt.UnimplementedCall(ctx, t.cluster.AWS()); unimplemented != nil {
			return "", unimplemented
		}
		return t.running.Version, report.Crash
	}
}

// prepare seeds the cloud, starts the first release with its settings, and starts recording.
func (t *trial) prepare(ctx context.Context) (err error) {
	if t.api, err = kube.NewClient(t.cluster.KubernetesRestConfig()); err != nil {
		return err
	}
	if err := t.stockCloud(ctx); err != nil {
		return fmt.Errorf("seeding the simulated cloud: %w", err)
	}
	// The controller asks for instance types only as it starts.
	if err := t.stop(ctx); err != nil {
		return err
	}
	if err := t.start(ctx, t.From); err != nil {
		return err
	}
	options := history.Options{AuditLog: t.cluster.AuditLog(), AWS: t.cluster.AWS(), Upgraded: true}
	if options.AWS != nil {
		options.NodeClass = aws.NodeClassKind()
	}
	t.recorder, err = options.Start(ctx, t.cluster.KubernetesRestConfig())
	return err
}

func (t *trial) perform(ctx context.Context) error {
	t.recorder.SetRelease(t.To.Core)
	if t.From.Core != t.To.Core {
		t.recorder.SetUpgradedFrom(t.From.Core)
	}
	if err := t.recorder.Watch(ctx, batchv1.SchemeGroupVersion.WithKind("Job")); err != nil {
		return err
	}
	upgrade := "upgrading to " + t.To.Version
	if t.To.Version == t.From.Version {
		upgrade = "restarting " + t.To.Version
	}
	if err := t.phase(ctx, "applying the manifests on "+t.From.Version, t.setUp); err != nil {
		return err
	}
	if err := t.phase(ctx, upgrade, t.upgrade); err != nil {
		return err
	}
	return t.phase(ctx, t.Drill.Doing(), t.drill)
}

// phase does nothing after one that did not settle, whose effects could not be told from its own.
func (t *trial) phase(ctx context.Context, doing string, act func(context.Context) error) error {
	if lo.LastOrEmpty(t.spans).Unsettled != "" {
		return nil
	}
	span := observe.Span{From: time.Now()}
	t.step(doing)
	err := act(ctx)
	span.Goal = t.goal
	if err == nil {
		err = t.settle(ctx, &span)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", doing, err)
	}
	span.To = time.Now()
	t.spans = append(t.spans, span)
	return nil
}

func (t *trial) step(doing string) {
	t.Progress(doing)
	t.recorder.Add(history.Record{Time: time.Now(), Step: doing})
}

// saveEvidence leaves out the audit log, whose writes the history has.
func (t *trial) saveEvidence(h *history.History) error {
	var errs []error
	for _, path := range t.cluster.Logs() {
		errs = append(errs, t.saveLog(path))
	}
	if h != nil {
		errs = append(errs, t.Evidence.WriteHistory(h))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("saving the evidence: %w", err)
	}
	return nil
}

func (t *trial) saveLog(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return t.Evidence.WriteFile(filepath.Base(path), content)
}
