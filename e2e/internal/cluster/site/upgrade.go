package site

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// start says which parts of a cluster begin on the release that the run upgrades from.
type start struct{ olderKarpenter, olderKubernetes bool }

func startFor(needs []capability.Capability) start {
	return start{slices.Contains(needs, capability.KarpenterUpgrade), slices.Contains(needs, capability.KubernetesUpgrade)}
}

// Versions returns what a cluster must report when a spec with these needs begins, and once it is upgraded.
// Both are empty for an existing cluster, of which no version is asked.
func (s *Site) Versions(needs []capability.Capability) (origin, target release.Pair) {
	if s.Existing != nil {
		return origin, target
	}
	target = release.Pair{Karpenter: cmp.Or(release.Numbered(s.Karpenter), build.CheckoutVersion), Kubernetes: s.Kubernetes}
	origin, older := target, startFor(needs)
	if older.olderKarpenter {
		origin.Karpenter = s.UpgradeFrom.Karpenter
	}
	if older.olderKubernetes {
		origin.Kubernetes = s.UpgradeFrom.Kubernetes
	}
	return origin, target
}

// lackUpgrades notes the upgrades that were not asked for.
func (f *Facts) lackUpgrades() {
	if f.Lacks == nil {
		f.Lacks = capability.Lacks{}
	}
	if f.UpgradeFrom.Karpenter == "" {
		f.Lacks[capability.KarpenterUpgrade] = "--upgrade-from names no Karpenter release"
	}
	if f.UpgradeFrom.Kubernetes == "" {
		f.Lacks[capability.KubernetesUpgrade] = "--upgrade-from names no Kubernetes release"
	}
}

// older is an order for the releases that the run upgrades from, where it names them.
func (f *Facts) older(order build.Order) build.Order {
	if f.UpgradeFrom.Karpenter != "" {
		order.Karpenter = order.Karpenter.Provider().Release(f.UpgradeFrom.Karpenter)
	}
	order.Kubernetes = cmp.Or(f.UpgradeFrom.Kubernetes, order.Kubernetes)
	return order
}

func (c localCluster) UpgradeKarpenter(ctx context.Context, settings map[string]string) error {
	if err := c.ApplyCRDs(ctx, c.site.Binaries.Karpenter); err != nil {
		return err
	}
	return c.SwapKarpenter(ctx, c.site.Binaries.Karpenter, settings)
}

func (c localCluster) RollBackKarpenter(ctx context.Context, settings map[string]string) error {
	if err := c.SwapKarpenter(ctx, c.site.Older.Karpenter, settings); err != nil {
		return err
	}
	return c.ApplyCRDs(ctx, c.site.Older.Karpenter)
}

func (c localCluster) UpgradeKubernetes(ctx context.Context) error {
	return c.SwapControlPlane(ctx, c.site.Binaries.ControlPlane)
}

func (c kindCluster) UpgradeKarpenter(ctx context.Context, settings map[string]string) error {
	if err := c.ApplyCRDs(ctx, c.site.Parts.Addons); err != nil {
		return err
	}
	return c.Cluster.UpgradeKarpenter(ctx, c.site.Parts.Addons, settings)
}

func (c kindCluster) RollBackKarpenter(ctx context.Context, settings map[string]string) error {
	if err := c.Cluster.RollBackKarpenter(ctx, settings); err != nil {
		return err
	}
	return c.ApplyCRDs(ctx, c.site.Older.Addons)
}

func (kindCluster) UpgradeKubernetes(context.Context) error {
	return errors.New("only a local cluster's Kubernetes can be upgraded")
}
