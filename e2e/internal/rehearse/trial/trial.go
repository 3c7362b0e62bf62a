// Package trial takes one cluster through a rehearsal: the set-up on the first release, the upgrade, and one drill.
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
	"github.com/plumbline/plumbline/kwok/aws"
)

// maxClockJump is far less than the quiet that makes a cluster count as settled.
const maxClockJump = 5 * time.Second

// Config is what a trial is to do.
type Config struct {
	Plan *plan.Plan
	// Env has the releases. One that upgrades to the release that it starts on restarts it.
	Env                      *environment.Environment
	FromSettings, ToSettings map[string]string
	Drill                    Drill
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
	Config
	*cluster.Session
	state *observe.State
	// settings are those of the controller that runs.
	settings  map[string]string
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
func Run(ctx context.Context, config Config) (outcome Outcome, err error) {
	needs := []capability.Capability{capability.KarpenterUpgrade}
	c, err := config.open(ctx, needs)
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, c.Destroy(context.WithoutCancel(ctx))) }()
	t := &trial{
		Config: config, Session: cluster.NewSession(c, config.releases(needs), config.Env.Lacks, needs), state: observe.NewState(config.Plan),
		goal: observe.Goal{Replicas: map[string]int{}}, paused: map[string]karpv1.ConsolidationPolicy{},
	}
	alive, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.Alive(), cancel)()

	if err = t.prepare(alive); err == nil {
		err = t.perform(alive)
	}
	outcome.Crashed, err = t.diagnose(ctx, err)
	h := t.StopRecording()
	if h == nil {
		return outcome, errors.Join(err, t.saveEvidence(nil))
	}
	if jump := cluster.ClockJump(h.Start, t.Clock.Now()); err == nil && jump > maxClockJump {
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

// releases treats both sides alike: a core between two releases counts as the newest.
func (c Config) releases(needs []capability.Capability) cluster.Releases {
	releases := c.Env.Releases(needs)
	if c.Env.OlderCore != "" {
		releases.OriginCore = release.Tagged(c.Env.OlderCore)
	}
	return releases
}

func (c Config) open(ctx context.Context, needs []capability.Capability) (cluster.Cluster, error) {
	defer c.Booted()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	c.Progress("starting a cluster")
	return c.Env.Open(ctx, "rehearse-"+rand.String(6), needs...)
}

// diagnose returns the death or the hang of a component if there was one, and otherwise err, which is likely just its echo.
func (t *trial) diagnose(ctx context.Context, err error) (crashed string, _ error) {
	report := t.StopWatching(ctx)
	switch {
	case ctx.Err() != nil || usererr.IsBadInput(err):
		return "", cmp.Or(err, context.Cause(ctx))
	case report.Crash == nil:
		return "", cmp.Or(report.Broken, err)
	default:
		return t.Running().Karpenter, report.Crash
	}
}

// prepare seeds the cloud, starts the first release with its settings, and starts recording.
func (t *trial) prepare(ctx context.Context) (err error) {
	if err := t.Connect(ctx); err != nil {
		return err
	}
	if t.catalogue, t.stock, err = t.Plan.Seed(ctx, t.Cluster.Cloud()); err != nil {
		return fmt.Errorf("seeding the simulated cloud: %w", err)
	}
	// The controller asks for instance types only as it starts.
	if err := t.StopKarpenter(ctx); err != nil {
		return err
	}
	if err := t.start(ctx, t.FromSettings, t.StartKarpenter); err != nil {
		return err
	}
	return t.Record(ctx, history.Options{Upgraded: true})
}

func (t *trial) perform(ctx context.Context) error {
	if err := t.Recorder.Watch(ctx, batchv1.SchemeGroupVersion.WithKind("Job")); err != nil {
		return err
	}
	upgrade := "upgrading to " + t.Target.Karpenter
	if t.Target.Karpenter == t.Origin.Karpenter {
		upgrade = "restarting " + t.Target.Karpenter
	}
	if err := t.phase(ctx, "applying the manifests on "+t.Origin.Karpenter, t.setUp); err != nil {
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
	span := observe.Span{From: t.Clock.Now()}
	t.step(doing)
	err := act(ctx)
	span.Goal = t.goal
	if err == nil {
		err = t.settle(ctx, &span)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", doing, err)
	}
	span.To = t.Clock.Now()
	t.spans = append(t.spans, span)
	return nil
}

func (t *trial) step(doing string) {
	t.Progress(doing)
	t.Recorder.Add(history.Record{Time: t.Clock.Now(), Step: doing})
}

// saveEvidence leaves out the audit log, whose writes the history has.
func (t *trial) saveEvidence(h *history.History) error {
	_, err := cluster.LogsOf(t.Cluster).Save(t.Evidence.Write, cluster.AuditLog)
	if h != nil {
		err = errors.Join(err, t.Evidence.WriteHistory(h))
	}
	if err != nil {
		return fmt.Errorf("saving the evidence: %w", err)
	}
	return nil
}
