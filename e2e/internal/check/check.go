// Package check finds what a Karpenter release would refuse in a user's manifests, and the traps in what it would accept.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/check/admission"
	"github.com/plumbline/plumbline/e2e/internal/check/placement"
	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// Options say what to check, and against what.
type Options struct {
	// Source needs no Wanted.
	Source manifest.Source
	// AWS is the zero value for the release that goes with Karpenter.
	Karpenter, AWS provider.Controller
	// CoreOnly skips the AWS provider's kinds, and validates every NodePool against the core's CRD.
	CoreOnly   bool
	Kubernetes string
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
	// plan is set for a v1 NodePool.
	plan *plan
}

// isKnownValid is false if anything at or below a path is invalid or an unset placeholder, so that no warning rests on it.
func (s *subject) isKnownValid(path string) bool {
	return !s.Field(path).HasPlaceholder && !slices.ContainsFunc(s.Errors, func(f admission.FieldError) bool {
		return strings.HasPrefix(f.Path, path)
	})
}

// pool is a v1 NodePool, with what its nodes may be.
type pool struct {
	*subject
	*placement.Pool
	node karpv1.NodeClaimTemplateSpec
}

// unrenderedTemplate has no analyzer, because the reader stops at it.
var unrenderedTemplate = newRule("unrendered-template", Error, "")

// Run checks the manifests. With the error for an unrendered template it also returns a report, of that one finding.
func Run(ctx context.Context, options Options) (Report, error) {
	input, err := Read(options.Source)
	if err != nil {
		report := newReport(options)
		if located, ok := errors.AsType[*manifest.Error](err); ok && errors.Is(err, manifest.ErrUnrendered) {
			report.Findings = []Finding{unrenderedTemplate.at(located.Position, "", details{message: errors.Unwrap(located.Cause).Error()})}
		}
		return report, err
	}
	return Judge(ctx, input, options)
}

// Read returns the objects that can be checked. Its errors are [usererr.BadInput].
func Read(source manifest.Source) (manifest.Input, error) {
	source.Wanted = func(kind schema.GroupVersionKind) bool { return admission.Knows(kind) || hasQueries(kind) }
	input, err := manifest.Read(source)
	if located, ok := errors.AsType[*manifest.Error](err); ok && errors.Is(err, manifest.ErrUnrendered) {
		located.Cause = fmt.Errorf("%s: %w", unrenderedTemplate.id, located.Cause)
	} else if err == nil && len(input.Objects) == 0 && !slices.ContainsFunc(input.LeftOut, func(o manifest.Omission) bool { return o.Object != "" }) {
		err = fmt.Errorf("there is no Kubernetes object in %s", inWords(source.Paths))
	}
	return input, usererr.BadInput(err)
}

// Judge checks what has been read. It does not use the options' Source.
func Judge(ctx context.Context, input manifest.Input, options Options) (Report, error) {
	report := newReport(options)
	cluster, err := clusterFor(ctx, input.Objects, options, &report)
	if err != nil {
		return report, err
	}
	if report.subjects, err = admitAll(cluster, input.Objects); err != nil {
		return report, err
	}
	report.judge(input, options)
	return report, nil
}

// clusterFor loads only the CRDs that the objects need.
func clusterFor(ctx context.Context, objects []manifest.Object, options Options, report *Report) (cluster admission.Cluster, err error) {
	load := func(from provider.Controller) (*admission.CRDs, error) {
		folders, err := build.CRDs(ctx, from, options.Progress)
		if err != nil {
			return nil, err
		}
		return admission.ReadCRDs(from.Provider.Product().Name+" "+from.String(), folders)
	}
	cluster.Kubernetes = options.Kubernetes
	if cluster.Core, err = load(options.Karpenter); err != nil || options.CoreOnly || !slices.ContainsFunc(objects, admission.NeedsAWS) {
		return cluster, err
	}
	ec2 := awsprovider.Provider
	aws := cmp.Or(options.AWS, provider.ControllerOf(ec2, ec2.Product().ForCore(options.Karpenter.Version)))
	report.AWSProvider = line(aws.String())
	if cluster.AWS, err = load(aws); err != nil && aws != options.AWS {
		err = fmt.Errorf("%w\n--aws-provider names another release of the AWS provider, or a checkout", err)
	}
	return cluster, err
}

func admitAll(cluster admission.Cluster, objects []manifest.Object) ([]*subject, error) {
	subjects := make([]*subject, len(objects))
	var group errgroup.Group
	workers := runtime.GOMAXPROCS(0)
	for first := range workers {
		group.Go(func() (err error) {
			for i := first; i < len(objects) && err == nil; i += workers {
				subjects[i] = &subject{Object: objects[i]}
				if admission.Knows(objects[i].Kind) {
					subjects[i].Verdict, err = cluster.Admit(objects[i])
				}
			}
			return err
		})
	}
	return subjects, group.Wait()
}

func (r *Report) judge(input manifest.Input, options Options) {
	karpenter := release.Expected(options.Karpenter.Version)
	for _, omission := range input.LeftOut {
		r.leaveOut(omission.Position, omission.Object, omission.Reason)
	}
	p := &pass{karpenter: karpenter, subjects: r.subjects, placeholders: input.Placeholders}
	planner := newPlanner(options, karpenter)
	for _, s := range r.subjects {
		if s.NoSchema {
			r.leaveOut(s.Position, s.String(), manifest.Unwanted)
			continue
		}
		r.Objects++
		if typed, isPool := s.Typed.(*karpv1.NodePool); isPool {
			p.pools = append(p.pools, &pool{s, placement.Of(typed), typed.Spec.Template.Spec})
			s.plan = planner.addWeek(r, s, typed.Spec.Disruption.Budgets)
		} else if s.Kind.Kind == "NodePool" && s.Unserved == nil {
			r.leaveOut(s.Position, s.String(), "only its schema is checked, as it does not decode as a v1 NodePool")
		}
	}
	p.latest = lastCopies(r.subjects)
	p.workloads = workloadsOf(p.latest)
	r.Findings = append(r.Findings, p.analyze()...)
}
