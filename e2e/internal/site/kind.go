package site

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/attempt"
	"github.com/plumbline/plumbline/e2e/internal/capability"
	"github.com/plumbline/plumbline/e2e/internal/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/kindcluster"
	"github.com/plumbline/plumbline/e2e/internal/toolchain"
)

// Kind is kind clusters in Docker.
type Kind struct {
	Order toolchain.Order
	// NodeImage is an image's name or [kindcluster.BuiltImage].
	NodeImage string
	Parts     toolchain.KindParts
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

func (k *Kind) build(ctx context.Context, progress io.Writer) (err error) {
	k.Parts, err = kindcluster.Gather(ctx, k.Order, k.NodeImage, progress)
	return err
}

func (k *Kind) open(ctx context.Context, name string) (Cluster, error) {
	cluster, err := kindcluster.Create(ctx, name, k.Parts)
	if err != nil {
		return nil, err
	}
	return kindCluster{cluster}, nil
}

func (*Kind) tidyUp(ctx context.Context) error { return clusterdir.RemoveAbandoned(ctx) }

type kindCluster struct{ *kindcluster.Cluster }

// Terms hide what a local cluster does not have, so that a spec sees the same on both.
func (c kindCluster) Terms(needs []capability.Capability) attempt.Terms {
	furniture := func(object history.Ref) bool { return c.IsComponent(object) || c.IsRealNode(object) }
	owner := attempt.Owner{AuditLog: c.AuditLog(), Furniture: furniture, Hidden: furniture, Settle: c.AwaitNoDevices}
	if slices.Contains(needs, capability.RealKubelet) {
		owner.Hidden = c.IsComponent
	}
	return owner
}
