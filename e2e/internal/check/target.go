package check

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/check/admission"
	"github.com/plumbline/plumbline/e2e/internal/check/chart"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// target is what all of the input's clusters are judged against.
type target struct {
	// karpenter is the release whose behaviour is expected, and from the one before an upgrade.
	karpenter, from string
	// aws is the provider's release, and chart its chart. They are set if the input needs them.
	aws     string
	chart   *chart.Chart
	cluster admission.Cluster
	// given is from --values.
	given *settings
	// unseen has the kinds of Karpenter's of which some objects could not be read.
	unseen map[string]bool
	// incomplete has the clusters that may have more objects of any kind.
	incomplete map[string]bool
}

// targetOf loads only the definitions that the objects need.
func targetOf(ctx context.Context, subjects []*subject, options Options, report *Report) (*target, error) {
	t := &target{karpenter: release.Expected(options.Karpenter.Version), from: options.From, aws: options.AWS.Version}
	t.cluster.Kubernetes = options.Kubernetes
	if len(subjects) == 0 {
		return t, nil
	}
	core, _, err := load(ctx, options.Karpenter, options.Progress, report)
	t.cluster.Core = core
	isOurs := func(s *subject) bool { return admission.NeedsAWS(s.Object) }
	isOthers := func(s *subject) bool { return s.Has("spec.template.spec.nodeClassRef.group") && !isOurs(s) }
	// Other providers' charts have the same name.
	hasChart := slices.ContainsFunc(subjects, func(s *subject) bool { return s.settings != nil }) && !slices.ContainsFunc(subjects, isOthers)
	if err != nil || options.CoreOnly || !hasChart && !slices.ContainsFunc(subjects, isOurs) {
		return t, err
	}
	ec2 := awsprovider.Provider
	aws := cmp.Or(options.AWS, provider.ControllerOf(ec2, ec2.Product().ForCore(options.Karpenter.Version)))
	t.aws, report.AWSProvider = aws.Version, line(aws.String())
	var folders build.Definitions
	if t.cluster.AWS, folders, err = load(ctx, aws, options.Progress, report); err != nil && aws != options.AWS {
		err = fmt.Errorf("%w\n--aws-provider names another release of the AWS provider, or a checkout", err)
	}
	if err == nil && slices.ContainsFunc(subjects, func(s *subject) bool { return s.settings != nil }) {
		t.chart, err = chart.Read(folders.Chart)
	}
	return t, err
}

// load takes the CRDs of the nearest release for a known one that cannot be had, and says so.
func load(ctx context.Context, from provider.Controller, progress io.Writer, report *Report) (*admission.CRDs, build.Definitions, error) {
	product := from.Provider.Product()
	folders, err := build.DefinitionsOf(ctx, from, progress)
	for _, other := range product.StandIns(from.Version) {
		if err == nil || ctx.Err() != nil {
			break
		}
		if nearest, otherErr := build.DefinitionsOf(ctx, provider.ControllerOf(from.Provider, other), progress); otherErr == nil {
			report.Notices = append(report.Notices, fmt.Sprintf("the CRDs of %s %s cannot be had here, so those of %s are used", product.Name, from.Version, other))
			folders, err = nearest, nil
		}
	}
	if err != nil {
		return nil, folders, err
	}
	crds, err := admission.ReadCRDs(product.Name+" "+from.String(), folders.CRDs)
	return crds, folders, err
}
