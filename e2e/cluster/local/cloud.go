package local

import (
	"context"
	"path/filepath"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/kwok/aws"
)

// Cloud returns the simulated cloud, or nil while the cluster is not running.
func (c *Cluster) Cloud() provider.Cloud { return c.cloud }

// AWS returns a client that steers the simulated AWS. It is nil without [WithAWS], and while the cluster is not running.
func (c *Cluster) AWS() *aws.Client { return awsprovider.ClientOf(c.cloud) }

func (c *Cluster) startCloud(ctx context.Context) error {
	c.cloud = c.provider.Cloud(direct, c.ports.simulator.url("http"))
	simulator := c.provider.Source().Simulator
	if simulator == nil {
		return nil
	}
	err := c.supervisor.start(filepath.Join(c.binaries.Simulator, simulator.Program), nil, "--listen="+c.ports.simulator.address(), "--kubeconfig="+c.kubeconfigOf(cloudUser))
	if err != nil {
		return err
	}
	return c.supervisor.await(ctx, simulator.Program, c.cloud.Ping)
}
