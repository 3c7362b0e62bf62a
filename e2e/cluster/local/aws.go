package local

import (
	"context"
	"path/filepath"

	"github.com/plumbline/plumbline/kwok/aws"
)

// AWS returns a client that steers the simulated AWS. It is nil without [WithAWS], and while the cluster is not running.
func (c *Cluster) AWS() *aws.Client {
	if c.dir == nil || !c.onAWS {
		return nil
	}
	return &aws.Client{HTTP: direct, URL: c.ports.aws.url("http")}
}

func (c *Cluster) startAWS(ctx context.Context) error {
	if !c.onAWS {
		return nil
	}
	err := c.supervisor.start(filepath.Join(c.binaries.Simulator, simulatedAWS), nil, "--listen="+c.ports.aws.address(), "--kubeconfig="+c.kubeconfigOf(cloudUser))
	if err != nil {
		return err
	}
	return c.supervisor.await(ctx, simulatedAWS, func(ctx context.Context) error {
		_, err := c.AWS().Account(ctx)
		return err
	})
}

func (c *Cluster) awsEnvironment() (env []string) {
	if !c.onAWS {
		return nil
	}
	for name, value := range aws.Environment(c.AWS().URL) {
		env = append(env, name+"="+value)
	}
	return append(env, "CLUSTER_NAME="+aws.ClusterName, "CLUSTER_ENDPOINT="+c.admin.Host, "INTERRUPTION_QUEUE="+aws.Queue)
}
