package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/kindcluster"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
)

// Kind is kind clusters in Docker.
type Kind struct {
	Order build.Order
	// NodeImage is an image's name or [kindcluster.BuiltImage].
	NodeImage string
	Parts     build.KindParts
	// Older is Parts with the Karpenter that the run upgrades from.
	Older build.KindParts
}

func (k *Kind) survey(ctx context.Context, facts *Facts, progress io.Writer) error {
	host, err := kindcluster.InspectHost(ctx)
	if err != nil {
		return err
	}
	facts.Clusters = cmp.Or(facts.Clusters, host.Capacity())
	if err := host.CheckRoomFor(facts.Clusters); err != nil || k.NodeImage == kindcluster.BuiltImage {
		return err
	}
	version, err := kindcluster.FetchImage(ctx, k.NodeImage, progress)
	if err != nil {
		return err
	}
	return facts.runs(version, "the node image "+k.NodeImage)
}

func (k *Kind) build(ctx context.Context, facts *Facts, progress io.Writer) (err error) {
	if k.Parts, err = kindcluster.Gather(ctx, k.Order, k.NodeImage, progress); err != nil || facts.UpgradeFrom.Karpenter == "" {
		return err
	}
	k.Older, err = kindcluster.Gather(ctx, facts.older(k.Order), k.NodeImage, progress)
	return err
}

func (k *Kind) open(ctx context.Context, name string, older start) (Cluster, error) {
	cluster, err := kindcluster.Create(ctx, name, k.Order.Karpenter.Provider(), lo.Ternary(older.olderKarpenter, k.Older, k.Parts))
	if err != nil {
		return nil, err
	}
	if older.olderKarpenter {
		if err := cluster.LoadUpgrade(ctx, k.Parts.Addons); err != nil {
			return nil, errors.Join(fmt.Errorf("loading the image to upgrade to: %w", err), cluster.Destroy(ctx))
		}
	}
	return kindCluster{cluster, k}, nil
}

func (*Kind) tidyUp(ctx context.Context) error { return clusterdir.RemoveAbandoned(ctx) }

type kindCluster struct {
	*kindcluster.Cluster
	site *Kind
}

// Terms hide what a local cluster does not have, so that a spec sees the same on both.
func (c kindCluster) Terms(needs []capability.Capability) attempt.Terms {
	isSystemObject := func(object history.Ref) bool { return c.IsComponent(object) || c.IsRealNode(object) }
	owner := attempt.Owner{AuditLog: c.AuditLog(), AWS: c.AWS(), Needs: needs, SystemObjects: isSystemObject, Hidden: isSystemObject, Settle: c.AwaitNoDevices}
	if slices.Contains(needs, capability.RealKubelet) {
		owner.Hidden = c.IsComponent
	}
	return owner
}
