package environment

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/cluster/kind"
	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
	"github.com/plumbline/plumbline/e2e/internal/cluster/doctor"
	"github.com/plumbline/plumbline/e2e/internal/cluster/fault"
	"github.com/plumbline/plumbline/e2e/internal/cluster/kindhost"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// Kind is kind clusters in Docker.
type Kind struct {
	Source
	// NodeImage is an image's name or [kindhost.BuiltImage].
	NodeImage string
	// Older is Parts with the releases that the run upgrades from.
	Parts, Older build.KindParts
}

// CheckUpgrade allows one of Kubernetes only between built images, as no other holds its control plane in a form that a second node can load.
func (k *Kind) CheckUpgrade(from release.Pair) error {
	if from.Kubernetes != "" && k.NodeImage != kindhost.BuiltImage {
		return errors.New("on kind, a Kubernetes upgrade takes --node-image " + kindhost.BuiltImage)
	}
	return nil
}

// CheckVirtualClock refuses it.
func (*Kind) CheckVirtualClock() error {
	return errors.New("kind's kubelet and containers keep the machine's time; use --cluster local")
}

func (k *Kind) probe(ctx context.Context, e *Environment, progress io.Writer) error {
	host, err := kindhost.Inspect(ctx)
	if err != nil {
		return err
	}
	e.Clusters = cmp.Or(e.Clusters, host.Capacity())
	if err := host.CheckRoomFor(e.Clusters); err != nil || k.NodeImage == kindhost.BuiltImage {
		return err
	}
	version, err := kindhost.FetchImage(ctx, k.NodeImage, progress)
	if err != nil {
		return err
	}
	return e.runs(version, "the node image "+k.NodeImage)
}

// given has the parts that need no build.
func (k *Kind) given() build.KindParts {
	return build.KindParts{NodeImage: lo.Ternary(k.NodeImage == kindhost.BuiltImage, "", k.NodeImage)}
}

func (k *Kind) examine(ctx context.Context, e *Environment) []doctor.Finding {
	parts := k.given()
	target, _ := k.requests(e)
	backlog, err := parts.Backlog(target)
	findings := doctor.Builds(ctx, backlog, err)
	switch err := build.CheckNodeImageTools(); {
	case err == nil:
		findings = append(findings, doctor.Found(doctor.OK, "mmdebstrap, for --node-image build"))
	case backlog.Debian:
		findings = append(findings, doctor.Found(doctor.Missing, "%v", err))
	default:
		findings = append(findings, doctor.Found(doctor.Note, "%v", err))
	}

	host, err := kindhost.Inspect(ctx)
	if err != nil {
		return append(findings, doctor.Found(doctor.Missing, "%v", err))
	}
	findings = append(findings,
		doctor.Found(doctor.OK, "Docker %s, on cgroup v%s", host.ServerVersion, host.CgroupVersion),
		doctor.Found(doctor.OK, "cores, memory and inotify instances for %d clusters at a time", host.Capacity()))
	if dropped := kindhost.DroppedCapabilities(); len(dropped) > 0 {
		findings = append(findings, doctor.Found(doctor.Note, "this machine lacks the Linux capability %s; if Docker refuses --privileged for that, nodes run with the others", strings.Join(dropped, ", ")))
	}
	if parts.NodeImage != "" && docker.HasImage(ctx, parts.NodeImage) {
		findings = append(findings, doctor.Found(doctor.OK, "the node image %s", parts.NodeImage))
	} else if parts.NodeImage != "" {
		findings = append(findings, doctor.Found(doctor.Note, "the node image %s is yet to be pulled; --node-image build needs no registry", parts.NodeImage))
	}
	return findings
}

func (k *Kind) build(ctx context.Context, e *Environment, progress io.Writer) (err error) {
	target, origin := k.requests(e)
	if k.Parts, err = kindhost.Gather(ctx, target, k.NodeImage, progress); err != nil || origin == target {
		return err
	}
	k.Older, err = kindhost.Gather(ctx, origin, k.NodeImage, progress)
	return err
}

func (k *Kind) cacheFolders(e *Environment) ([]string, error) { return k.folders(e, k.given().Backlog) }
func (*Kind) logNames(e *Environment) []string {
	return cluster.LogNames(e.provider(), "kubelet", "containerd")
}
func (*Kind) kubectl(e *Environment) string     { return build.CachedKubectl(e.Kubernetes) }
func (*Kind) cleanUp(ctx context.Context) error { return clusterdir.RemoveAbandoned(ctx) }

func (k *Kind) open(ctx context.Context, e *Environment, name string, needs []capability.Capability) (cluster.Cluster, error) {
	c := kindCluster{kind.NewProvider()}
	first := k.Parts
	if slices.Contains(needs, capability.KarpenterUpgrade) {
		first.Addons = k.Older.Addons
	}
	if slices.Contains(needs, capability.KubernetesUpgrade) {
		first.NodeImage, first.Built = k.Older.NodeImage, k.Older.Built
	}
	if _, err := c.WithName(name).WithOpts(kind.WithProvider(e.provider()), kind.WithParts(first), kind.WithUpgrade(k.Parts), kind.WithRetain()).Create(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

func (*Kind) restartKept(ctx context.Context, e *Environment, dir *clusterdir.Dir, settings map[string]string) error {
	return kind.RestartKept(ctx, dir, e.provider(), settings)
}

// kindCluster is the public provider as a [cluster.Cluster].
type kindCluster struct{ *kind.Cluster }

func (c kindCluster) Isolation(needs []capability.Capability) cluster.Isolation {
	dedicated := c.Cluster.Isolation(needs)
	dedicated.Cluster = c
	return dedicated
}

func (kindCluster) OutageEndsKarpenter() bool   { return true }
func (kindCluster) Clock() *clock.Clock         { return nil }
func (kindCluster) Proxy() *fault.Proxy         { return nil }
func (kindCluster) KarpenterMetricsURL() string { return "" }
