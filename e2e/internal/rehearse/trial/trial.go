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

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/agent"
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
	// Changed, if there is one, is applied with the upgrade.
	Plan, Changed *plan.Plan
	// Env has the releases. One that upgrades to the release that it starts on restarts it.
	Env                      *environment.Environment
	FromSettings, ToSettings map[string]string
	Drill                    Drill
	// ShowsUpgrade has the upgrade meet a fleet that is fully consolidated. Other trials need not wait for that, as their drill replaces every node.
	ShowsUpgrade bool
	// Duration is that of [Pass]. Timeout bounds any other phase, but for the time that it skips.
	Duration, Timeout time.Duration
	// Booted is called once the cluster has started, or failed to.
	Booted func()
	// Evidence is the folder for the history and the logs, if they are wanted.
	Evidence report.Evidence
	Progress func(string)
}

// Outcome is what came of a trial.
type Outcome struct {
	SetUp, Upgrade, Drill observe.Phase
	// Refused has what the API server would not store, and RefusedLater what it would not change.
	Refused, RefusedLater, Substitutions []plan.Note
	// Departures says how the start differs from the export.
	Departures []string
	// Explanations are those of a snapshot.
	Explanations []observe.Explanation
	// Reserved is how many nodes the reservations have room for.
	Reserved int
	// Crashed is the version of a controller that ended by itself while all else worked. It comes with an error.
	Crashed string
}

type trial struct {
	Config
	*cluster.Session
	state *observe.State
	// plan and settings are those of the moment.
	plan     *plan.Plan
	settings map[string]string
	stock    plan.Stock
	goal     observe.Goal
	// over, if there is one, ends the phase at hand before it has settled.
	over func() bool
	// claimsChange says that the CRD lets the spec of a NodeClaim change.
	claimsChange bool
	spans        []observe.Span
	skips        []skip
	refused      []plan.Note
	// podNames has the exported name of each pod that was put back on its node.
	podNames map[string]string
	putBack  int
	outcome  Outcome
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
		plan: config.Plan, goal: observe.Goal{Replicas: map[string]int{}}, podNames: map[string]string{},
	}
	alive, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.Alive(), cancel)()

	if err = t.prepare(alive); err == nil {
		err = t.withAgents(alive, t.perform)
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
	return t.conclude(h)
}

func (t *trial) conclude(h *history.History) (Outcome, error) {
	phases, err := observe.Measure(h, t.stock, t.spans)
	outcome := t.outcome
	outcome.SetUp, outcome.Upgrade, outcome.Drill = phases[0], lo.NthOrEmpty(phases, 1), lo.NthOrEmpty(phases, 2)
	outcome.RefusedLater, outcome.Substitutions = t.refused, t.stock.Substitutions
	outcome.Reserved = lo.SumBy(t.stock.Account.Reservations, func(r aws.Reservation) int { return r.Count })
	if err == nil && t.plan.Snapshot && len(t.spans) > 1 {
		outcome.Explanations, err = observe.Explain(h, t.stock, t.spans[1], t.podNames)
	}
	return outcome, err
}

func (t *trial) withAgents(ctx context.Context, work func(context.Context) error) error {
	served, stop, err := agent.Start(ctx, t.Cluster.KubernetesRestConfig(), t.API, t.Clock, lo.Compact([]*plan.Plan{t.Plan, t.Changed})...)
	if err != nil {
		return err
	}
	err = work(served)
	return cmp.Or(stop(), err)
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
	env := *c.Env
	env.ClockStart = c.Plan.At.Add(-4 * week)
	return env.Open(ctx, "rehearse-"+rand.String(6), needs...)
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
	t.Clock.Coarsen()
	if t.stock, err = t.Plan.Seed(ctx, t.Cluster.Cloud()); err != nil {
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
	if t.Changed != nil {
		upgrade += ", and applying the new manifests"
	}
	if err := t.phase(ctx, "applying the manifests on "+t.Origin.Karpenter, time.Time{}, t.setUp, t.settle); err != nil {
		return err
	}
	t.outcome.Refused, t.refused, t.outcome.Departures = t.refused, nil, t.departures()
	if t.Plan.Snapshot {
		return t.phase(ctx, "letting the controller act", t.Plan.At, t.release, t.settle)
	}
	// What the trial is to show begins at the plan's moment. A drill after that begins at the same time of a later week.
	if err := t.phase(ctx, upgrade, t.Plan.At.Add(lo.Ternary(t.ShowsUpgrade, 0, -2*week)), t.upgrade, t.settle); err != nil || t.Drill == None {
		return err
	}
	begins := t.Plan.At
	for t.Clock != nil && begins.Before(t.Clock.Now()) {
		begins = begins.Add(week)
	}
	return t.phase(ctx, t.Drill.Doing(), begins, t.drill, lo.Ternary(t.Drill == Pass, t.pass, t.settle))
}

// phase does nothing after one that did not settle, whose effects could not be told from its own.
func (t *trial) phase(ctx context.Context, doing string, begins time.Time, act func(context.Context) error, follow func(context.Context, *observe.Span) error) error {
	if lo.LastOrEmpty(t.spans).Unsettled != "" {
		return nil
	}
	err := t.skipTo(ctx, begins, "the next phase")
	span := observe.Span{From: t.Clock.Now()}
	t.step(doing)
	if err == nil {
		err = act(ctx)
	}
	span.Goal, span.Plan = t.goal, t.plan
	if err == nil {
		err = follow(ctx, &span)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", doing, err)
	}
	span.To = lo.Ternary(span.To.IsZero(), t.Clock.Now(), span.To)
	t.spans = append(t.spans, span)
	return nil
}

func (t *trial) step(doing string) {
	t.Progress(doing)
	t.Recorder.Add(history.Record{Time: t.Clock.Now(), Step: doing})
}

// saveEvidence leaves out the audit log, whose writes the history has.
func (t *trial) saveEvidence(h *history.History) error {
	if t.Evidence.Artifacts == "" {
		return nil
	}
	_, err := cluster.LogsOf(t.Cluster).Save(t.Evidence.Write, cluster.AuditLog)
	if h != nil {
		err = errors.Join(err, t.Evidence.WriteHistory(t.withoutSkips(h)))
	}
	if err != nil {
		return fmt.Errorf("saving the evidence: %w", err)
	}
	return nil
}
