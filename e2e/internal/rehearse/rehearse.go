// Package rehearse runs a user's manifests through an upgrade of Karpenter and some drills, and says whether the new release is worse.
package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/kube/repository"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// Options say what to rehearse.
type Options struct {
	Source   repository.Source
	From, To SideOptions
	// Provider is empty for the one that suits the manifests.
	Provider string
	// Parallel is how many clusters run at a time, or 0 for as many as suit the machine and the input.
	Parallel int
	// Env gives the control plane. Its Karpenter is not used.
	Env      *environment.Environment
	At       time.Time
	Timeout  time.Duration
	Progress io.Writer
}

// Rehearsal is one that is ready to run.
type Rehearsal struct {
	Options
	controllers map[Side]provider.Controller
	result      *Result
}

func (o Options) side(side Side) SideOptions { return lo.Ternary(side == From, o.From, o.To) }

// Prepare reads and plans the manifests. It builds and starts nothing.
func Prepare(ctx context.Context, options Options) (*Rehearsal, error) {
	options.Source.Kubernetes = options.Env.Kubernetes
	input, err := check.Read(options.Source)
	if err != nil {
		return nil, err
	}
	from, to, err := chooseControllers(options.From.Karpenter, options.To.Karpenter, options.Provider, plan.NeedsAWS(input.Input))
	if err != nil {
		return nil, usererr.BadInput(err)
	}
	if err := options.Env.Probe(ctx, options.Progress); err != nil {
		return nil, err
	}
	r := &Rehearsal{Options: options, controllers: map[Side]provider.Controller{From: from, To: to}, result: &Result{
		WrittenBy: "plumbline", SchemaVersion: schemaVersion, Provider: from.Provider.Name(), Kubernetes: options.Env.Kubernetes, Clock: results.ClockOf(options.Env.VirtualClock), At: options.At.UTC().Truncate(time.Second),
		Refused: []Refusal{}, Substitutions: []plan.Note{}, Trials: []Trial{},
	}}
	var before, after check.Report
	if r.result.From, before, err = r.examine(ctx, From, input); err != nil {
		return nil, err
	}
	if r.result.To, after, err = r.examine(ctx, To, input); err != nil {
		return nil, err
	}
	items, later := before.Items(), after.Items()
	if r.result.plan, err = plan.New(input.Input, items, from.Provider, options.At); err != nil {
		return nil, err
	}
	r.result.noteRefusals(items, later)
	refusals := lo.Keyify(lo.FlatMap(later, func(item check.Item, _ int) []check.Finding { return item.Refusals }))
	r.result.Findings = lo.Filter(after.Findings, func(f check.Finding, _ int) bool { return f.Severity != check.Note && !lo.HasKey(refusals, f) })
	r.noteControllers()
	r.result.Substitutions = append(r.result.Substitutions, r.result.plan.Substitutions...)
	r.result.LeftOut = append([]plan.Note{}, r.result.plan.LeftOut...)
	return r, nil
}

// examine checks the input against one side's own CRDs.
func (r *Rehearsal) examine(ctx context.Context, side Side, input repository.Input) (described Release, _ check.Report, err error) {
	given, controller := r.side(side), r.controllers[side]
	described = Release{Karpenter: given.Karpenter.String(), Controller: controller.String(), Core: controller.Version, Settings: given.Settings.Environment()}
	embeds := controller.Provider.Product().EmbedsCore()
	options := check.Options{Karpenter: controller, CoreOnly: !embeds, Kubernetes: r.Env.Kubernetes, Now: r.At, Nodes: 1, Progress: r.Progress}
	if embeds {
		if described.Core, err = build.CoreOf(ctx, controller, r.Progress); err != nil {
			return described, check.Report{}, err
		}
		// The provider's CRDs judge its own pools. For other pools, a core that is known will do.
		options.AWS, options.Karpenter = controller, provider.ControllerOf(providers.Default(), cmp.Or(release.Tagged(described.Core), release.DefaultKarpenter))
		if slices.Contains(release.Core().Versions(), given.Karpenter.Version) {
			options.Karpenter = given.Karpenter
		}
	}
	report, err := check.Judge(ctx, input, options)
	return described, report, err
}

func (r *Rehearsal) noteControllers() {
	var ran, sentences []string
	for _, side := range []Side{From, To} {
		described, given := lo.Ternary(side == From, r.result.From, r.result.To), r.side(side)
		if len(r.result.plan.Pools) > 0 {
			ran = append(ran, fmt.Sprintf("%s is run for %s", controllerName(r.result.Provider, described), described.Karpenter))
		}
		sentences = slices.Concat(sentences, given.Settings.Ignored, given.Settings.UnsupportedGates(described.Core))
	}
	r.result.Substitutions = lo.Map(lo.Uniq(append(ran, sentences...)), func(sentence string, _ int) plan.Note { return plan.Note{Text: sentence} })
}

// noteRefusals takes the items of both sides, which are in the same order.
func (r *Result) noteRefusals(before, after []check.Item) {
	for i, item := range after {
		sides := lo.Compact([]Side{lo.Ternary(len(before[i].Refusals) > 0, From, ""), lo.Ternary(len(item.Refusals) > 0, To, "")})
		for _, f := range lo.CoalesceSliceOrEmpty(item.Refusals, before[i].Refusals) {
			r.Refused = append(r.Refused, Refusal{plan.Note{Subject: plan.Subject{Position: f.Position, Object: f.Object}, Text: f.ID + ": " + f.Message}, sides})
		}
	}
}

// build gets an environment for each side. Both start on the first release, and that of From upgrades to the same again.
func (r *Rehearsal) build(ctx context.Context) (map[Side]*environment.Environment, error) {
	built := map[Side]*environment.Environment{}
	for _, side := range []Side{From, To} {
		env, err := r.Env.Upgrading(ctx, r.controllers[From], r.controllers[side], r.Progress)
		if err == nil {
			err = env.Build(ctx, r.Progress)
		}
		if err != nil {
			return nil, err
		}
		built[side] = env
	}
	// The sides are compared, so they share a kind of clock.
	if !built[From].VirtualClock || !built[To].VirtualClock {
		built[From], built[To], r.result.Clock = built[From].OnRealClock(), built[To].OnRealClock(), results.RealClock
	}
	return built, nil
}

var errStopped = errors.New("it was stopped, as another trial broke")
