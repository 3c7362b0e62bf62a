// Package check finds what a Karpenter release would refuse in a user's manifests, and the traps in what it would accept.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check/admission"
	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/kube/repository"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/release/crd"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// Options say what to check, and against what.
type Options struct {
	// Source needs no Wanted.
	Source repository.Source
	// Values are files of values for Karpenter's chart, of which the later wins.
	Values []string
	// AWS is the zero value for the release that goes with Karpenter.
	Karpenter, AWS provider.Controller
	// CoreOnly skips the AWS provider's kinds, and validates every NodePool against the core's CRD.
	CoreOnly   bool
	Kubernetes string
	// From is the release that the cluster is upgraded from, if any.
	From   string
	Config Config
	// Now chooses the week of the tables, and their time zone.
	Now time.Time
	// Nodes is the size of NodePool that the tables assume.
	Nodes    int
	Progress io.Writer
}

// subject is an object, with the cluster's answer to it.
type subject struct {
	manifest.Object
	admission.Verdict
	// replaces is an earlier manifest of the same object.
	replaces *subject
	// pool and plan are set for a v1 NodePool.
	pool *pool
	plan *plan
	// settings is set for an object that installs Karpenter.
	settings *settings
}

// isKnownValid is false if anything at or below a path is invalid or an unset placeholder, so that no warning rests on it.
func (s *subject) isKnownValid(paths ...string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool {
		below := func(f admission.FieldError) bool { return strings.HasPrefix(f.Path, path) }
		return s.Field(path).HasPlaceholder || slices.ContainsFunc(s.Errors, below) || slices.ContainsFunc(s.Unready, below)
	})
}

// unrenderedTemplate has no analyzer, because the reader stops at it.
var unrenderedTemplate = newRule("unrendered-template", Error, "")

// ErrNothingChecked comes with a report, which says what was passed over.
var ErrNothingChecked = errors.New("there is no Kubernetes object")

// Run checks the manifests. With the error for an unrendered template it also returns a report, of that one finding.
func Run(ctx context.Context, options Options) (Report, error) {
	options.Source.Kubernetes = options.Kubernetes
	options.Source.Exclude = append(options.Source.Exclude, repository.Patterns{Dir: options.Config.dir, Lines: options.Config.exclude})
	input, err := read(options.Source)
	if err != nil {
		report := newReport(options)
		if located, ok := errors.AsType[*manifest.Error](err); ok && errors.Is(err, manifest.ErrUnrendered) {
			report.Findings = []Finding{unrenderedTemplate.at(located.Position, "", details{message: errors.Unwrap(located.Cause).Error()})}
		}
		return report, err
	}
	report, err := Judge(ctx, input, options)
	if err == nil && report.Objects == 0 && report.Count(Error) == 0 {
		err = usererr.BadInput(fmt.Errorf("%w in %s that can be checked", ErrNothingChecked, inWords(options.Source.Paths)))
	}
	return report, err
}

// Read is for a command that needs all of its input, and so stops at a broken manifest in a folder too. Its errors are [usererr.BadInput].
func Read(source repository.Source) (repository.Input, error) {
	source.Wanted = runsPods
	input, err := read(source)
	switch {
	case err != nil:
	case len(input.Broken) > 0:
		err = input.Broken[0]
	case len(input.Objects) == 0 && !slices.ContainsFunc(input.LeftOut, func(o manifest.Omission) bool { return o.Object != "" }):
		err = fmt.Errorf("%w in %s", ErrNothingChecked, inWords(source.Paths))
	}
	input.LeftOut = append(input.LeftOut, input.NotChecked...)
	return input, usererr.BadInput(err)
}

func read(source repository.Source) (repository.Input, error) {
	alsoWanted := source.Wanted
	source.Wanted = func(o manifest.Object) bool {
		return alsoWanted != nil && alsoWanted(o) || admission.Knows(o) || isNodeClass(o.Kind) || isAutoscaler(o) || len(customTemplates(o)) > 0 || isRollout(o) || len(installedBy(o)) > 0 || hasQueries(o)
	}
	input, err := repository.Read(source)
	if located, ok := errors.AsType[*manifest.Error](err); ok && errors.Is(err, manifest.ErrUnrendered) {
		located.Cause = fmt.Errorf("%s: %w", unrenderedTemplate.id, located.Cause)
	}
	return input, usererr.BadInput(err)
}

// Judge checks what has been read.
func Judge(ctx context.Context, input repository.Input, options Options) (Report, error) {
	report := newReport(options)
	given, err := readValues(options.Values, options.Source.Values)
	if err != nil {
		return report, usererr.BadInput(err)
	}
	report.subjects = lo.Map(input.Objects, func(o manifest.Object, _ int) *subject { return &subject{Object: o, settings: settingsOf(o)} })
	all := slices.Concat(report.subjects, umbrellaValues(input.Charts, options.Source.Values), given)
	t, err := targetOf(ctx, all, options, &report)
	if err != nil {
		return report, err
	}
	if err = admitAll(t.cluster, report.subjects); err != nil {
		return report, err
	}
	t.given, t.unseen, t.incomplete = settingsIn(given), maps.Clone(input.Unseen), input.Incomplete
	report.judge(input, all, t, options)
	return report, nil
}

func admitAll(cluster admission.Cluster, subjects []*subject) error {
	var group errgroup.Group
	workers := runtime.GOMAXPROCS(0)
	for first := range workers {
		group.Go(func() (err error) {
			for i := first; i < len(subjects) && err == nil; i += workers {
				if s := subjects[i]; admission.Knows(s.Object) {
					s.Verdict, err = cluster.Admit(s.Object)
				} else {
					s.NoSchema = isNodeClass(s.Kind)
				}
			}
			return err
		})
	}
	return group.Wait()
}

func (r *Report) judge(input repository.Input, subjects []*subject, t *target, options Options) {
	r.noteReading(input)
	planner := newPlanner(options, t.karpenter)
	subjects = lo.Filter(subjects, func(s *subject, _ int) bool { return r.admit(s, t, options.Source.Paths) })
	for _, s := range subjects {
		if typed, isPool := s.Typed.(*karpv1.NodePool); isPool {
			s.pool, s.plan = poolOf(s, typed), planner.addWeek(r, s, typed.Spec.Disruption.Budgets)
		}
	}
	findings := slices.Concat(unreadableFiles(input.Broken), judgeClusters(subjects, t), unsetPlaceholders(input.Placeholders))
	findings = r.ignore(findings, subjects, options.Config)
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	r.Findings = append(r.Findings, findings...)
	if t.from != "" {
		r.Upgrade = upgradeOf(t, subjects)
	}
}

// admit counts an object, or says why it is not checked. It returns false for one that no other object is to be judged by.
func (r *Report) admit(s *subject, t *target, named []string) bool {
	omission := manifest.Omission{Position: s.Position, Object: s.String(), Routine: !slices.Contains(named, s.File) && s.File != "stdin"}
	switch {
	case s.NoSchema:
		omission.Reason = manifest.Unwanted
	case slices.ContainsFunc(s.Errors, func(e admission.FieldError) bool { return e.Missing && s.MayLack(e.Path) }):
		omission.Reason = "it lacks required fields, and is taken for a patch or a template"
		if crd.IsKarpenters(s.Kind.Group) {
			t.unseen[s.Kind.Kind], r.NotChecked = true, append(r.NotChecked, printableOmission(omission))
		} else {
			r.leaveOut(omission)
		}
		return false
	case s.Kind.Kind == "NodePool" && s.Unserved == nil && s.Typed == nil && crd.IsKarpenters(s.Kind.Group):
		omission.Reason, omission.Routine = "only its schema is checked, as it does not decode as a v1 NodePool", false
		r.Objects++
	default:
		r.Objects++
		return true
	}
	r.leaveOut(omission)
	return true
}
