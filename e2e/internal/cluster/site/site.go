// Package site is where a run takes place. It hides the differences between the types of cluster from the commands, the runner and the workers.
package site

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/samber/lo"
	"golang.org/x/mod/semver"

	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// The types of cluster.
const (
	TypeLocal    = "local"
	TypeKind     = "kind"
	TypeExisting = "existing"
)

// Site is made from flags, completed by Survey and then Build, and sent to the workers as JSON. Exactly one of its types is set.
type Site struct {
	Facts
	Local    *Local    `json:",omitempty"`
	Kind     *Kind     `json:",omitempty"`
	Existing *Existing `json:",omitempty"`
}

// Facts are what a run says of its site, and goes by.
type Facts struct {
	Cluster, Provider, Karpenter, Kubernetes string
	// Core and OlderCore are what the AWS provider embeds, under test and before an upgrade. Survey fills them in.
	Core, OlderCore string
	// KubernetesAsked is the version as the user wrote it, if they did. Any patch will do for a minor version, and no other for a full one.
	KubernetesAsked string
	// UpgradeFrom is what the specs that upgrade start on.
	UpgradeFrom release.Pair
	Lacks       capability.Lacks
	// Clusters is how many run at a time. Survey fills it in unless the user has.
	Clusters int
	// WaitLimit replaces a spec's default timeout, if it is set.
	WaitLimit time.Duration
}

// OnAWS reports whether the run is of the AWS provider on the simulated AWS.
func (f *Facts) OnAWS() bool { return release.Provider(f.Provider) == release.AWS }

// OlderRelease is [Facts.Release] before an upgrade.
func (f *Facts) OlderRelease() string {
	return cmp.Or(release.Numbered(f.OlderCore), release.Provider(f.Provider).KnownCore(f.UpgradeFrom.Karpenter), f.UpgradeFrom.Karpenter)
}

// Release returns the release of Karpenter's core under test, or "" if that is not known.
// Of the providers on an existing cluster, only AWS's is numbered as the core is. Before the survey, so is an unknown release of it.
func (f *Facts) Release() string {
	if f.OnAWS() {
		return release.Tagged(cmp.Or(f.Core, release.AWS.KnownCore(f.Karpenter), release.Numbered(f.Karpenter)))
	}
	if f.Provider != "kwok" && f.Provider != "karpenter.k8s.aws" {
		return ""
	}
	return release.Numbered(f.Karpenter)
}

// Unsupported says why the run's releases, or those that it upgrades from, are outside Karpenter's compatibility table.
func (f *Facts) Unsupported() string {
	return cmp.Or(release.Unsupported(f.Release(), f.Kubernetes), release.Unsupported(f.OlderRelease(), f.Kubernetes))
}

// Notices says what else a reader must know about the run's releases.
func (f *Facts) Notices() []string {
	provider, version := release.Provider(f.Provider), lo.Ternary(f.OnAWS(), f.Karpenter, f.Release())
	return lo.Uniq(slices.Concat(provider.Notices(version, f.Kubernetes), provider.Notices(f.UpgradeFrom.Karpenter, f.UpgradeFrom.Kubernetes)))
}

// Cluster is one running cluster of a site.
type Cluster interface {
	attempt.Cluster
	GetKubeconfig() string
	// GatherLogs returns the paths of the logs, each named after its component. Their files only ever grow.
	GatherLogs(ctx context.Context) ([]string, error)
	// Keep leaves the cluster running after this program has ended.
	Keep() error
	Destroy(ctx context.Context) error
}

type clusterType interface {
	survey(ctx context.Context, facts *Facts, progress io.Writer) error
	build(ctx context.Context, facts *Facts, progress io.Writer) error
	open(ctx context.Context, name string, older start) (Cluster, error)
	tidyUp(ctx context.Context) error
}

func (s *Site) ofType() clusterType {
	switch {
	case s.Kind != nil:
		return s.Kind
	case s.Existing != nil:
		return s.Existing
	}
	return s.Local
}

// FitToScale gives the machine to one large cluster, unless a number of clusters was asked for.
func (s *Site) FitToScale() {
	s.Clusters = max(s.Clusters, 1)
	if s.Local != nil {
		s.Local.AtScale = true
	}
}

// Mutant names the fault that Karpenter is given, if there is one.
func (s *Site) Mutant() string {
	if s.Local == nil {
		return ""
	}
	return s.Local.Mutant
}

// Survey finds out what the site is and can do, without building or changing anything. It marks the errors that are [usererr.BadInput].
func (s *Site) Survey(ctx context.Context, progress io.Writer) error {
	defer s.lackUpgrades()
	if err := s.ofType().survey(ctx, &s.Facts, progress); err != nil {
		return err
	}
	if err := s.surveyProvider(ctx, progress); err != nil {
		return err
	}
	if err := s.UpgradeFrom.CheckUpgradeTo(release.Numbered(s.Karpenter), s.Kubernetes); err != nil {
		return usererr.BadInput(fmt.Errorf("--upgrade-from %s: %w", s.UpgradeFrom.Flag(), err))
	}
	return nil
}

// Build gets what the site's clusters are made of.
func (s *Site) Build(ctx context.Context, progress io.Writer) error {
	return s.ofType().build(ctx, &s.Facts, progress)
}

// Open returns a cluster that is ready for a spec with these needs, or one whose Karpenter crashed as it started, which its Alive says.
func (s *Site) Open(ctx context.Context, name string, needs ...capability.Capability) (Cluster, error) {
	return s.ofType().open(ctx, name, startFor(needs))
}

// TidyUp removes what workers left when they were stopped or died. It goes on even if ctx has ended.
func (s *Site) TidyUp(ctx context.Context) error {
	return s.ofType().tidyUp(context.WithoutCancel(ctx))
}

// CleanUpCommand does what TidyUp does, for a run that never got to.
func (s *Site) CleanUpCommand() string {
	if s.Existing != nil {
		return s.Existing.Plan.CleanUpCommand()
	}
	return "plumbline down"
}

// runs notes the Kubernetes version that the user's binaries or image turn out to be.
func (f *Facts) runs(kubernetes, source string) error {
	matches := kubernetes == f.Kubernetes || !release.IsFullVersion(f.KubernetesAsked) && semver.MajorMinor(kubernetes) == semver.MajorMinor(f.Kubernetes)
	if f.KubernetesAsked != "" && !matches {
		return usererr.BadInput(fmt.Errorf("--kubernetes is %s, but %s has %s", f.KubernetesAsked, source, kubernetes))
	}
	f.Kubernetes = kubernetes
	return nil
}
