package environment

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"golang.org/x/mod/semver"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/existing"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/provider/role"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// Info is what a run says of its environment, and goes by.
type Info struct {
	// Karpenter is the provider's version, or the path of a checkout.
	Cluster, Provider, Karpenter, Kubernetes string
	// Core and OlderCore are what the provider embeds, under test and before an upgrade, if its numbers are its own. Probe fills them in.
	Core, OlderCore string
	// KubernetesAsked is the version as the user wrote it, if they did. Any patch will do for a minor version, and no other for a full one.
	KubernetesAsked string
	// UpgradeFrom is what the specs that upgrade start on.
	UpgradeFrom release.Pair
	// Shared says that the cluster is someone else's. Its versions are then what it reports, and not what was asked for.
	Shared bool
	// Described is what the user says of a shared cluster's cloud.
	Described existing.Description
	// Mutant names the fault that Karpenter is given, if there is one.
	Mutant string
	Lacks  capability.Lacks
	// Clusters is how many run at a time. Probe fills it in unless the user has.
	Clusters int
	// WaitLimit replaces a spec's default timeout, if it is set.
	WaitLimit time.Duration
}

func (i *Info) provider() provider.Provider { return providers.Named(i.Provider) }

// Product is what Karpenter is a version of.
func (i *Info) Product() release.Product { return i.provider().Product() }

// Release returns the release of Karpenter's core under test, or "" if that is not known.
// A shared cluster names its provider by the group of its NodeClass. Before the probe, an unknown release counts as numbered like its core.
func (i *Info) Release() string {
	known := slices.ContainsFunc(providers.All(), func(p provider.Provider) bool { return p.Name() == i.Provider || p.NodeClassKind().Group == i.Provider })
	switch {
	case i.Described.Core != "":
		return i.Described.Core
	case !known:
		return ""
	case i.Product().EmbedsCore():
		return release.Tagged(cmp.Or(i.Core, i.Product().KnownCore(i.Karpenter), release.Numbered(i.Karpenter)))
	}
	return release.Numbered(i.Karpenter)
}

// Roles says what plays them for a spec with these needs.
func (i *Info) Roles(needs []capability.Capability) role.Cloud {
	if i.Shared {
		return i.Described.Roles
	}
	return i.provider().Roles(needs)
}

// OlderRelease is [Info.Release] before an upgrade.
func (i *Info) OlderRelease() string {
	return release.Numbered(cmp.Or(i.OlderCore, i.Product().KnownCore(i.UpgradeFrom.Karpenter), i.UpgradeFrom.Karpenter))
}

// Releases returns what a cluster for a spec with these needs starts on, and is upgraded to.
func (i *Info) Releases(needs []capability.Capability) cluster.Releases {
	releases := cluster.Releases{OriginCore: i.Release(), TargetCore: i.Release()}
	if i.Shared {
		return releases
	}
	reported := func(karpenter string) string { return cmp.Or(release.Numbered(karpenter), build.CheckoutVersion) }
	releases.Target = release.Pair{Karpenter: reported(i.Karpenter), Kubernetes: i.Kubernetes}
	releases.Origin = releases.Target
	if slices.Contains(needs, capability.KarpenterUpgrade) {
		releases.Origin.Karpenter, releases.OriginCore = reported(i.UpgradeFrom.Karpenter), i.OlderRelease()
	}
	if slices.Contains(needs, capability.KubernetesUpgrade) {
		releases.Origin.Kubernetes = i.UpgradeFrom.Kubernetes
	}
	return releases
}

// Unsupported says why the run's releases, or those that it upgrades from, are outside Karpenter's compatibility table.
func (i *Info) Unsupported() string {
	return cmp.Or(release.Unsupported(i.Release(), i.Kubernetes), release.Unsupported(i.OlderRelease(), i.Kubernetes))
}

// Notices says what else a reader must know about the run's releases.
func (i *Info) Notices() []string {
	product := i.Product()
	version := lo.Ternary(product.EmbedsCore(), i.Karpenter, i.Release())
	return lo.Uniq(slices.Concat(product.Notices(version, i.Kubernetes), product.Notices(i.UpgradeFrom.Karpenter, i.UpgradeFrom.Kubernetes)))
}

// runs notes the Kubernetes version that the user's binaries or image turn out to be.
func (i *Info) runs(kubernetes, source string) error {
	matches := kubernetes == i.Kubernetes || !release.IsFullVersion(i.KubernetesAsked) && semver.MajorMinor(kubernetes) == semver.MajorMinor(i.Kubernetes)
	if i.KubernetesAsked != "" && !matches {
		return usererr.BadInput(fmt.Errorf("--kubernetes is %s, but %s has %s", i.KubernetesAsked, source, kubernetes))
	}
	i.Kubernetes = kubernetes
	return nil
}
