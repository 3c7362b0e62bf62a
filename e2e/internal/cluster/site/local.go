package site

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"

	"github.com/shirou/gopsutil/v4/mem"

	"github.com/plumbline/plumbline/e2e/cluster/local"
	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/mutant"
	"github.com/plumbline/plumbline/e2e/internal/cluster/outage"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// Specs mostly wait on Karpenter's timers, so one core carries several clusters.
const (
	clustersPerCore  = 4
	memoryPerCluster = 1 << 30
)

// Local is child processes on loopback.
type Local struct {
	Order build.Order
	// Binaries may start out with the user's own control plane.
	Binaries build.Binaries
	// Older is Binaries with the releases that the run upgrades from.
	Older build.Binaries
	// Outages says that Karpenter's requests can be made to fail.
	Outages bool
	// Mutant names the fault that Karpenter is given, if there is one.
	Mutant string
	// AtScale says that the clusters will be large.
	AtScale bool
}

// localCapacity is how many local clusters this machine runs well at a time.
func localCapacity() int {
	clusters := clustersPerCore * runtime.GOMAXPROCS(0)
	if memory, err := mem.VirtualMemory(); err == nil {
		clusters = min(clusters, int(memory.Available/memoryPerCluster))
	}
	return max(clusters, 1)
}

func (l *Local) survey(ctx context.Context, facts *Facts, _ io.Writer) error {
	facts.Lacks = capability.Lacks{capability.RealKubelet: "only --cluster kind has one"}
	facts.Clusters = cmp.Or(facts.Clusters, localCapacity())
	if l.Binaries.ControlPlane == "" {
		return nil
	}
	source := "--binaries " + l.Binaries.ControlPlane
	version, err := build.InspectControlPlane(ctx, l.Binaries.ControlPlane)
	if err != nil {
		return usererr.BadInput(fmt.Errorf("%s is no control plane:\n%w", source, err))
	}
	return facts.runs(version, source)
}

func (l *Local) build(ctx context.Context, facts *Facts, progress io.Writer) (err error) {
	if l.Binaries, err = l.Binaries.Complete(ctx, l.Order, progress); err != nil || facts.UpgradeFrom == (release.Pair{}) {
		return err
	}
	l.Older = l.Binaries
	if facts.UpgradeFrom.Karpenter != "" {
		l.Older.Karpenter = ""
	}
	if facts.UpgradeFrom.Kubernetes != "" {
		l.Older.ControlPlane = ""
	}
	l.Older, err = l.Older.Complete(ctx, facts.older(l.Order), progress)
	return err
}

func (l *Local) open(ctx context.Context, name string, older start) (Cluster, error) {
	binaries := l.Binaries
	if older.olderKarpenter {
		binaries.Karpenter = l.Older.Karpenter
	}
	if older.olderKubernetes {
		binaries.ControlPlane = l.Older.ControlPlane
	}
	cluster := local.NewProvider()
	cluster.WithName(name).WithVersion(l.Order.Kubernetes).WithPath(binaries.ControlPlane).WithOpts(local.WithKarpenterBuild(binaries.Karpenter), local.WithRetain())
	if l.Order.Karpenter.AWS {
		cluster.WithOpts(local.WithAWS())
	}
	if l.AtScale {
		cluster.WithOpts(local.WithMoreMemory())
	}
	failing := &outage.Outage{}
	if l.Outages || l.Mutant != "" {
		seeded, err := mutant.Find(cmp.Or(l.Mutant, mutant.None))
		if err != nil {
			return nil, err
		}
		cluster.WithOpts(local.WithProxy(func(next http.RoundTripper) http.RoundTripper { return failing.Wrap(seeded.Wrap(next)) }))
	}
	if _, err := cluster.Create(ctx); err != nil {
		return nil, err
	}
	return localCluster{cluster, l, failing}, nil
}

func (*Local) tidyUp(context.Context) error {
	// Listing clears away the folder of any cluster whose worker died.
	_, err := clusterdir.Kept()
	return err
}

type localCluster struct {
	*local.Cluster
	site   *Local
	outage *outage.Outage
}

// Outage has an effect only if the site has [Local.Outages].
func (c localCluster) Outage() *outage.Outage { return c.outage }

func (c localCluster) Terms(needs []capability.Capability) attempt.Terms {
	return attempt.Owner{AuditLog: c.AuditLog(), AWS: c.AWS(), Needs: needs}
}

func (c localCluster) GatherLogs(context.Context) ([]string, error) {
	return append(c.Logs(), c.AuditLog()), nil
}
