package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/samber/lo"
	"github.com/shirou/gopsutil/v4/mem"
	"sigs.k8s.io/e2e-framework/support"

	"github.com/plumbline/plumbline/e2e/cluster/local"
	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/doctor"
	"github.com/plumbline/plumbline/e2e/internal/cluster/fault"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

const (
	// clustersPerCore is for the real clock, on which specs mostly wait for Karpenter's timers.
	clustersPerCore  = 4
	memoryPerCluster = 1 << 30
	// attemptsPerSpare is how many attempts repay the boot of a spare cluster.
	attemptsPerSpare = 12
)

// Local is child processes on loopback.
type Local struct {
	Source
	// Binaries may start out with the user's own control plane.
	Binaries build.Binaries
	// Older is Binaries with the releases that the run upgrades from.
	Older build.Binaries
	// anyNumber says that the user has left the number of clusters open.
	anyNumber bool
}

// localCapacity is how many local clusters this machine runs well at a time.
func localCapacity(e *Environment) int {
	cores := runtime.GOMAXPROCS(0)
	clusters := clustersPerCore * cores
	if e.AllVirtual() {
		// Such a cluster keeps about half of a core busy, and spares take the rest.
		clusters = lo.Clamp(e.Attempts/attemptsPerSpare, cores+(cores+3)/4, 2*cores+1)
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		clusters = min(clusters, int(memory.Available/memoryPerCluster))
	}
	return max(clusters, 1)
}

// CheckUpgrade allows any.
func (*Local) CheckUpgrade(release.Pair) error { return nil }

// CheckVirtualClock allows it where plumbline builds every component, on Linux.
func (l *Local) CheckVirtualClock() error {
	switch {
	case runtime.GOOS != "linux":
		return errors.New("it needs Linux, to see when every component waits")
	case l.Prebuilt || l.Binaries.ControlPlane != "":
		return errors.New("only a control plane that plumbline builds can follow it, and not one from --binaries or --prebuilt")
	}
	return nil
}

func (l *Local) probe(ctx context.Context, e *Environment, _ io.Writer) error {
	e.Lacks = capability.Lacks{capability.RealKubelet: "only --cluster kind has one"}
	l.anyNumber, e.Clusters = e.Clusters == 0, cmp.Or(e.Clusters, localCapacity(e))
	if l.Binaries.ControlPlane == "" {
		return nil
	}
	source := "--binaries " + l.Binaries.ControlPlane
	version, err := build.InspectControlPlane(ctx, l.Binaries.ControlPlane)
	if err != nil {
		return usererr.BadInput(fmt.Errorf("%s is not a control plane:\n%w", source, err))
	}
	return e.runs(version, source)
}

func (l *Local) examine(ctx context.Context, e *Environment) []doctor.Finding {
	if err := e.Probe(ctx, io.Discard); err != nil {
		return []doctor.Finding{doctor.Found(doctor.Missing, "%v", err)}
	}
	target, _ := l.requests(e)
	backlog, err := l.Binaries.Backlog(target)
	findings := append(doctor.Builds(ctx, backlog, err), doctor.Found(doctor.OK, "cores and memory for %d clusters at a time", e.Clusters))
	if e.Core != "" {
		findings = append(findings, doctor.Found(doctor.OK, "the %s %s, with Karpenter core %s; its cloud is simulated, so it needs no account", e.Product().Name, e.Karpenter, e.Core))
	}
	return findings
}

func (l *Local) build(ctx context.Context, e *Environment, progress io.Writer) (err error) {
	target, origin := l.requests(e)
	if l.Binaries, err = l.Binaries.Complete(ctx, target, progress); err != nil {
		return err
	}
	l.Older = l.Binaries
	if origin.Karpenter != target.Karpenter {
		l.Older.Karpenter = ""
	}
	if e.UpgradeFrom.Kubernetes != "" {
		l.Older.ControlPlane = ""
	}
	if l.Older != l.Binaries {
		l.Older, err = l.Older.Complete(ctx, origin, progress)
	}
	if err == nil && e.VirtualClock && (!l.Binaries.FollowClock() || !l.Older.FollowClock()) {
		fmt.Fprintln(progress, "note: the components were built with a Go that the virtual clock does not fit, so the clock is the real one")
		*e = *e.OnRealClock()
		e.Clusters = lo.Ternary(l.anyNumber, localCapacity(e), e.Clusters)
	}
	return err
}

func (l *Local) cacheFolders(e *Environment) ([]string, error) {
	return l.folders(e, l.Binaries.Backlog)
}
func (*Local) logNames(e *Environment) []string { return cluster.LogNames(e.provider()) }

func (l *Local) kubectl(e *Environment) string {
	dir := cmp.Or(l.Binaries.Kubectl, l.Binaries.ControlPlane)
	if _, err := os.Stat(filepath.Join(dir, "kubectl")); err == nil {
		return dir
	}
	return build.CachedKubectl(e.Kubernetes)
}

func (l *Local) open(ctx context.Context, e *Environment, name string, needs []capability.Capability) (cluster.Cluster, error) {
	c := &localCluster{Cluster: local.NewProvider(), driver: l, provider: e.provider()}
	karpenter := lo.Ternary(slices.Contains(needs, capability.KarpenterUpgrade), l.Older, l.Binaries).Karpenter
	controlPlane := lo.Ternary(slices.Contains(needs, capability.KubernetesUpgrade), l.Older, l.Binaries).ControlPlane
	options := []support.ClusterOpts{local.WithProvider(c.provider), local.WithKarpenterBuild(karpenter), local.WithRetain()}
	if e.AtScale {
		options = append(options, local.WithMoreMemory())
	}
	if e.VirtualClock {
		options = append(options, local.WithVirtualClock(), local.WithClockAt(e.ClockStart))
	}
	if e.HasProxy(needs) {
		mutant, err := fault.FindMutant(cmp.Or(e.Mutant, fault.NoMutant))
		if err != nil {
			return nil, err
		}
		c.proxy = &fault.Proxy{Mutant: mutant}
		options = append(options, local.WithProxy(c.proxy.Wrap))
	}
	if _, err := c.WithName(name).WithVersion(l.Kubernetes).WithPath(controlPlane).WithOpts(options...).Create(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

func (*Local) restartKept(ctx context.Context, e *Environment, dir *clusterdir.Dir, settings map[string]string) error {
	return local.RestartKept(ctx, dir, e.provider(), settings)
}

func (*Local) cleanUp(context.Context) error {
	// Listing clears away the folder of any cluster whose worker died.
	_, err := clusterdir.Kept()
	return err
}

// localCluster is the public provider as a [cluster.Cluster].
type localCluster struct {
	*local.Cluster
	driver   *Local
	provider provider.Provider
	proxy    *fault.Proxy
}

func (c *localCluster) Proxy() *fault.Proxy { return c.proxy }

func (c *localCluster) KarpenterMetrics(ctx context.Context) ([]byte, error) {
	scrape, err := c.Cluster.KarpenterMetrics(ctx)
	if c.proxy != nil {
		scrape = c.proxy.Mutant.Scraped(scrape)
	}
	return scrape, err
}

func (c *localCluster) Isolation(needs []capability.Capability) cluster.Isolation {
	return cluster.Dedicated{Cluster: c, Provider: c.provider, Needs: needs}
}

func (c *localCluster) UpgradeKarpenter(ctx context.Context, settings map[string]string) error {
	if err := c.ApplyCRDs(ctx, c.driver.Binaries.Karpenter); err != nil {
		return err
	}
	return c.SwapKarpenter(ctx, c.driver.Binaries.Karpenter, settings)
}

func (c *localCluster) RollBackKarpenter(ctx context.Context, settings map[string]string) error {
	if err := c.SwapKarpenter(ctx, c.driver.Older.Karpenter, settings); err != nil {
		return err
	}
	return c.ApplyCRDs(ctx, c.driver.Older.Karpenter)
}

func (*localCluster) OutageEndsKarpenter() bool { return false }

func (c *localCluster) UpgradeKubernetes(ctx context.Context) error {
	return c.SwapControlPlane(ctx, c.driver.Binaries.ControlPlane)
}
