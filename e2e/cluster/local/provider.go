// Package local runs a Kubernetes control plane, kwok and Karpenter as child processes on loopback.
// [Cluster] is an e2e-framework cluster provider.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/support"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// Cluster is one local cluster. Its processes end with the program that created it, unless it is kept.
type Cluster struct {
	name         string
	kubernetes   string
	karpenter    string
	provider     provider.Provider
	retain       bool
	virtualClock bool
	clockStart   time.Time
	binaries     build.Binaries
	wrap         func(http.RoundTripper) http.RoundTripper
	// env is what every component has besides its own.
	env []string

	dir         *clusterdir.Dir
	ports       *ports
	supervisor  *supervisor
	admin       *rest.Config
	adminHTTP   *http.Client
	proxy       *http.Server
	cloud       provider.Cloud
	clock       *clock.Clock
	stopDriving func()
}

var _ support.E2EClusterProvider = (*Cluster)(nil)

// NewProvider returns a cluster that is yet to be created.
func NewProvider() *Cluster {
	c := &Cluster{}
	c.SetDefaults()
	return c
}

// Create builds what is missing, starts the cluster, and returns the path of its kubeconfig once all of it is ready.
func (c *Cluster) Create(ctx context.Context, args ...string) (string, error) {
	if len(args) > 0 {
		return "", fmt.Errorf("a local cluster takes no arguments, but got %q", args)
	}
	if c.dir != nil {
		return "", fmt.Errorf("cluster %s has been created already", c.name)
	}
	if err := c.findBinaries(ctx); err != nil {
		return "", err
	}
	if err := c.boot(ctx); err != nil && (!c.retain || !health.IsCrash(err)) {
		return "", errors.Join(fmt.Errorf("starting the cluster: %w", err), c.Destroy(ctx))
	}
	return c.GetKubeconfig(), nil
}

func (c *Cluster) findBinaries(ctx context.Context) error {
	kubernetes, err := release.ParseKubernetes(c.kubernetes)
	if err != nil {
		return err
	}
	karpenter, err := providers.Parse(c.provider, cmp.Or(c.karpenter, c.provider.Product().Default()))
	if err != nil {
		return err
	}
	c.binaries, err = c.binaries.Complete(ctx, build.Request{Kubernetes: kubernetes, Karpenter: karpenter}, os.Stderr)
	return err
}

// CreateWithConfig is Create: a local cluster has no configuration file, so the path must be empty.
func (c *Cluster) CreateWithConfig(ctx context.Context, configFile string) (string, error) {
	if configFile != "" {
		return "", fmt.Errorf("a local cluster takes no configuration file, but got %s", configFile)
	}
	return c.Create(ctx)
}

// WaitForControlPlane waits until the API server reports ready.
func (c *Cluster) WaitForControlPlane(ctx context.Context, _ klient.Client) error {
	if c.dir == nil {
		return c.notRunning()
	}
	return c.awaitAPIServer(ctx)
}

// GetKubeconfig returns the path of an administrator's kubeconfig, or "" while the cluster is not running.
func (c *Cluster) GetKubeconfig() string {
	if c.dir == nil {
		return ""
	}
	return c.kubeconfigOf(adminUser)
}

// GenerateKubeconfig is GetKubeconfig, with an error while the cluster is not running.
func (c *Cluster) GenerateKubeconfig(...string) (string, error) {
	if c.dir == nil {
		return "", c.notRunning()
	}
	return c.GetKubeconfig(), nil
}

// GetKubectlContext returns the name of the kubeconfig's only context.
func (c *Cluster) GetKubectlContext() string { return c.name }

// KubernetesRestConfig returns an administrator's client configuration, or nil while the cluster is not running.
func (c *Cluster) KubernetesRestConfig() *rest.Config {
	if c.admin == nil {
		return nil
	}
	return rest.CopyConfig(c.admin)
}

// Alive returns a context that ends when a component dies. Its cause names the component and quotes its log.
func (c *Cluster) Alive() context.Context {
	if c.dir != nil {
		return c.supervisor.alive
	}
	return cluster.Dead(c.notRunning())
}

// Destroy ends the cluster's processes and removes its files. It does nothing to a cluster that is not running, or was kept.
func (c *Cluster) Destroy(ctx context.Context) error {
	if c.dir == nil {
		return nil
	}
	c.releaseClock()
	if c.supervisor != nil {
		c.supervisor.group.Kill()
	}
	c.stopProxy()
	c.ports.release()
	err := c.dir.Remove(ctx)
	c.dir, c.ports, c.admin, c.cloud = nil, nil, nil, nil
	return err
}

func (c *Cluster) notRunning() error { return fmt.Errorf("cluster %s is not running", c.name) }
