package local

import (
	"context"
	"path/filepath"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// ApplyCRDs creates or replaces the CRDs of a Karpenter build, as [WithKarpenterBuild] takes it, and waits until they are served.
func (c *Cluster) ApplyCRDs(ctx context.Context, dir string) error {
	if c.dir == nil {
		return c.notRunning()
	}
	api, err := kube.NewClient(c.admin)
	if err != nil {
		return err
	}
	served, err := kube.InstallCRDs(ctx, api, filepath.Join(dir, build.CRDsDir))
	if err != nil {
		return err
	}
	return c.supervisor.await(ctx, apiServer, served)
}

// SwapKarpenter shuts the controller down as a kubelet would, and starts another build in its place.
func (c *Cluster) SwapKarpenter(ctx context.Context, dir string, settings map[string]string) error {
	if c.dir == nil {
		return c.notRunning()
	}
	c.supervisor.shutDown(ctx, karpenter)
	c.binaries.Karpenter = dir
	return c.StartKarpenter(ctx, settings)
}

// SwapControlPlane restarts etcd and Kubernetes from another folder, as [Cluster.WithPath] takes it, on the same data and ports.
// Karpenter and kwok run on through the outage.
func (c *Cluster) SwapControlPlane(ctx context.Context, dir string) error {
	if c.dir == nil {
		return c.notRunning()
	}
	for _, component := range []string{scheduler, controllerManager, apiServer, etcd} {
		c.supervisor.shutDown(ctx, component)
	}
	c.binaries.ControlPlane = dir
	if err := c.startAPIServer(ctx); err != nil {
		return err
	}
	if err := c.startControllers(); err != nil {
		return err
	}
	return c.awaitControllers(ctx)
}
