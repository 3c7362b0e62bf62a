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
	"golang.org/x/mod/semver"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/kube/repository"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/trial"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// Options say what to rehearse.
type Options struct {
	// Changed has no paths unless other manifests are applied with the upgrade.
	Source, Changed repository.Source
	From, To        SideOptions
	// Provider is empty for the one that suits the manifests.
	Provider string
	// World needs neither a provider nor short cuts.
	World  plan.Options
	Drills []trial.Drill
	// Duration is how long the cluster is left to run, if at all.
	Duration time.Duration
	// Parallel is how many clusters run at a time, or 0 for as many as suit the machine and the input.
	Parallel int
	// Env gives the control plane. Its Karpenter is not used.
	Env *environment.Environment
	// Timeout is 0 for one that suits the clock and the input.
	Timeout  time.Duration
	Progress io.Writer
}

// Rehearsal is one that is ready to run.
type Rehearsal struct {
	Options
	controllers map[Side]provider.Controller
	// input and changed are as each release that is given them takes them.
	input, changed judged
	result         *Result
}

type judged struct {
	repository.Input
	items []check.Item
}

func (o Options) side(side Side) SideOptions { return lo.Ternary(side == From, o.From, o.To) }

// Prepare reads and plans the manifests. It builds and starts nothing.
func Prepare(ctx context.Context, options Options) (_ *Rehearsal, err error) {
	options.World.At = options.World.At.UTC().Truncate(time.Second)
	r := &Rehearsal{Options: options}
	r.Source.Kubernetes, r.Changed.Kubernetes = r.Env.Kubernetes, r.Env.Kubernetes
	if r.input.Input, err = check.Read(r.Source); err == nil && r.hasChange() {
		r.changed.Input, err = check.Read(r.Changed)
	}
	if err != nil {
		return nil, err
	}
	from, to, err := chooseControllers(r.From, r.To, r.Provider, plan.NeedsAWS(r.input.Input.Input) || plan.NeedsAWS(r.changed.Input.Input))
	if err != nil {
		return nil, usererr.BadInput(err)
	}
	if region := r.World.Region; !from.Provider.Product().EmbedsCore() && len(region.Described)+len(region.SpotPrices) > 0 {
		return nil, usererr.BadInput(fmt.Errorf("--instance-types and --spot-prices describe EC2, and the %s provider would run", from.Provider.Name()))
	}
	if err := r.Env.Probe(ctx, r.Progress); err != nil {
		return nil, err
	}
	r.controllers, r.World.Provider = map[Side]provider.Controller{From: from, To: to}, from.Provider
	r.result = &Result{
		WrittenBy: "plumbline", SchemaVersion: schemaVersion, Provider: from.Provider.Name(), Kubernetes: r.Env.Kubernetes, At: r.World.At, Refused: []Refusal{}, Trials: []Trial{},
	}
	if err := r.examineAll(ctx); err != nil {
		return nil, err
	}
	return r, r.plan(r.Env.VirtualClock)
}

func (r *Rehearsal) hasChange() bool { return len(r.Changed.Paths) > 0 }

func (r *Rehearsal) examineAll(ctx context.Context) (err error) {
	var before, after check.Report
	if r.result.From, before, err = r.examine(ctx, From, r.input.Input); err != nil {
		return err
	}
	if r.result.To, after, err = r.examine(ctx, To, r.input.Input); err != nil {
		return err
	}
	r.input.items = before.Items()
	r.result.noteRefusals(From, r.input.items, nil)
	stays := after.Items()
	if r.hasChange() {
		if _, after, err = r.examine(ctx, To, r.changed.Input); err != nil {
			return err
		}
		r.changed.items = after.Items()
	}
	r.result.noteRefusals(To, stays, r.changed.items)
	refusals := lo.Keyify(lo.FlatMap(after.Items(), func(item check.Item, _ int) []check.Finding { return item.Refusals }))
	r.result.Findings = lo.Filter(after.Findings, func(f check.Finding, _ int) bool { return f.Severity != check.Note && !lo.HasKey(refusals, f) })
	return nil
}

// plan fits the manifests to a kind of clock.
func (r *Rehearsal) plan(virtualClock bool) (err error) {
	if r.World.ShortCuts = !virtualClock; r.World.ShortCuts && r.Duration > 0 {
		return usererr.BadInput(errors.New("--duration needs the virtual clock, and this rehearsal has the real one"))
	}
	result := r.result
	if result.plan, err = plan.New(r.input.Input, r.input.items, r.World); err == nil && r.hasChange() {
		result.changed, err = result.plan.Then(r.changed.Input, r.changed.items)
	}
	if err != nil {
		return err
	}
	result.Clock, result.Substitutions, result.LeftOut, result.NotRehearsed = results.ClockOf(virtualClock), r.controllerNotes(), []plan.Note{}, nil
	plans := lo.Compact([]*plan.Plan{result.plan, result.changed})
	for _, p := range plans {
		result.Substitutions, result.LeftOut = lo.Uniq(append(result.Substitutions, p.Substitutions...)), lo.Uniq(append(result.LeftOut, p.LeftOut...))
		result.NotRehearsed, result.Changes = lo.UniqBy(append(result.NotRehearsed, p.NotRehearsed...), func(n plan.Note) string { return n.Object }), p.Changes
	}
	return usererr.BadInput(plan.CheckSchedule(plans...))
}

// timeout allows on the virtual clock for a fleet that is replaced one node at a time.
func (r *Rehearsal) timeout() time.Duration {
	return cmp.Or(r.Timeout, lo.Ternary(r.World.ShortCuts, 30*time.Minute, 24*time.Hour))
}

// examine checks the input against one side's own CRDs.
func (r *Rehearsal) examine(ctx context.Context, side Side, input repository.Input) (described Release, _ check.Report, err error) {
	given, controller := r.side(side), r.controllers[side]
	described = Release{Karpenter: lo.Ternary(given.AnyPatch, semver.MajorMinor(given.Karpenter.Version), given.Karpenter.String()), Controller: controller.String(), Core: controller.Version, Settings: given.Settings.Environment()}
	embeds := controller.Provider.Product().EmbedsCore()
	options := check.Options{Karpenter: controller, CoreOnly: !embeds, Kubernetes: r.Env.Kubernetes, Now: r.World.At, Nodes: 1, Progress: r.Progress}
	if embeds {
		if described.Core, err = build.CoreOf(ctx, controller, r.Progress); err != nil {
			return described, check.Report{}, err
		}
		// The provider's CRDs judge its own pools, and those of its core any others.
		options.AWS, options.Karpenter = controller, provider.ControllerOf(providers.Default(), cmp.Or(release.Tagged(described.Core), release.DefaultKarpenter))
	}
	report, err := check.Judge(ctx, input, options)
	return described, report, err
}

func (r *Rehearsal) controllerNotes() []plan.Note {
	var sentences []string
	for _, side := range []Side{From, To} {
		given := r.side(side).Settings
		sentences = slices.Concat(sentences, given.Ignored, given.UnsupportedGates(lo.Ternary(side == From, r.result.From, r.result.To).Core))
	}
	return lo.Map(lo.Uniq(sentences), func(sentence string, _ int) plan.Note { return plan.Note{Text: sentence} })
}

// noteRefusals takes a side's manifests, and any that are applied over them.
func (r *Result) noteRefusals(side Side, items, later []check.Item) {
	replaced := lo.Keyify(lo.Map(later, func(item check.Item, _ int) string { return item.String() }))
	for _, item := range append(lo.Reject(items, func(item check.Item, _ int) bool { return lo.HasKey(replaced, item.String()) }), later...) {
		for _, f := range item.Refusals {
			r.refuse(plan.Note{Subject: plan.Subject{Position: f.Position, Object: f.Object}, Text: f.ID + ": " + f.Message}, side)
		}
	}
}

// refuse takes an object that the other side refuses too, in whatever words, for one that both do.
func (r *Result) refuse(note plan.Note, side Side) {
	by, known := []Side{side}, false
	for i := range r.Refused {
		if earlier := &r.Refused[i]; earlier.Object == note.Object {
			earlier.By = lo.Union(earlier.By, by)
			by, known = earlier.By, known || earlier.Text == note.Text
		}
	}
	if !known {
		r.Refused = append(r.Refused, Refusal{note, by})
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
		return map[Side]*environment.Environment{From: built[From].OnRealClock(), To: built[To].OnRealClock()}, r.plan(false)
	}
	return built, nil
}

var errStopped = errors.New("it was stopped, as another trial broke")
