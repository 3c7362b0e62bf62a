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
	"path/filepath"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/support"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// Cluster is one local cluster. Its processes end with the program that created it, unless it is kept.
type Cluster struct {
	name       string
	kubernetes string
	karpenter  string
	onAWS      bool
	retain     bool
	binaries   build.Binaries
	wrap       func(http.RoundTripper) http.RoundTripper
	// env is what every component has besides its own.
	env []string

	dir        *clusterdir.Dir
	ports      *ports
	supervisor *supervisor
	admin      *rest.Config
	adminHTTP  *http.Client
	proxy      *http.Server
}

var _ support.E2EClusterProvider = (*Cluster)(nil)

// NewProvider returns a cluster that is yet to be created.
func NewProvider() *Cluster {
	c := &Cluster{}
	c.SetDefaults()
	return c
}

// WithKarpenter selects a Karpenter version, or the path of a checkout.
func WithKarpenter(versionOrPath string) support.ClusterOpts {
	return option(func(c *Cluster) { c.karpenter = versionOrPath })
}

// WithMoreMemory has each component collect its garbage less often while it is below 4 GiB, which makes a large cluster faster.
func WithMoreMemory() support.ClusterOpts {
	return option(func(c *Cluster) { c.env = []string{"GOGC=400", "GOMEMLIMIT=4GiB"} })
}

// WithAWS runs the AWS provider against a simulated AWS. [WithKarpenter] then takes that provider's version or checkout.
func WithAWS() support.ClusterOpts { return option(func(c *Cluster) { c.onAWS = true }) }

// WithRetain has Create succeed although Karpenter crashes as it starts, so that the cluster can be examined. [Cluster.Alive] then has the crash.
func WithRetain() support.ClusterOpts { return option(func(c *Cluster) { c.retain = true }) }

// WithKarpenterBuild runs a Karpenter that is already built: dir holds karpenter, and its CRDs under crds/.
func WithKarpenterBuild(dir string) support.ClusterOpts {
	return option(func(c *Cluster) { c.binaries.Karpenter = dir })
}

func option(apply func(*Cluster)) support.ClusterOpts {
	return func(provider support.E2EClusterProvider) {
		if c, ok := provider.(*Cluster); ok {
			apply(c)
		}
	}
}

// SetDefaults fills in the name and the version of Kubernetes, unless they have been set.
func (c *Cluster) SetDefaults() support.E2EClusterProvider {
	if c.name == "" {
		c.name = "plumbline"
	}
	if c.kubernetes == "" {
		c.kubernetes = release.DefaultKubernetes
	}
	return c
}

// WithName sets the name by which `plumbline down` knows the cluster.
func (c *Cluster) WithName(name string) support.E2EClusterProvider {
	c.name = name
	return c
}

// WithVersion selects the Kubernetes version.
func (c *Cluster) WithVersion(version string) support.E2EClusterProvider {
	c.kubernetes = version
	return c
}

// WithPath runs a control plane that is already built: the folder holds
// etcd, kube-apiserver, kube-controller-manager and kube-scheduler.
func (c *Cluster) WithPath(dir string) support.E2EClusterProvider {
	c.binaries.ControlPlane = dir
	return c
}

// WithOpts applies options.
func (c *Cluster) WithOpts(opts ...support.ClusterOpts) support.E2EClusterProvider {
	for _, apply := range opts {
		apply(c)
	}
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
	provider := release.Karpenter{AWS: c.onAWS}.Provider()
	karpenter, err := provider.Parse(cmp.Or(c.karpenter, provider.Default()))
	if err != nil {
		return err
	}
	c.binaries, err = c.binaries.Complete(ctx, build.Order{Kubernetes: kubernetes, Karpenter: karpenter}, os.Stderr)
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

// ExportLogs copies every component's log and the audit log into dest.
func (c *Cluster) ExportLogs(_ context.Context, dest string) error {
	if c.dir == nil {
		return c.notRunning()
	}
	return os.CopyFS(dest, os.DirFS(c.dir.Path(logsDir)))
}

// Logs returns the paths of the components' logs, each named after its component, while the cluster is running.
func (c *Cluster) Logs() (paths []string) {
	if c.dir == nil {
		return nil
	}
	for _, component := range components {
		paths = append(paths, c.logOf(component))
	}
	if c.onAWS {
		paths = append(paths, c.logOf(simulatedAWS))
	}
	return paths
}

// AuditLog returns the path of the API server's audit log, or "" while the cluster is not running.
func (c *Cluster) AuditLog() string {
	if c.dir == nil {
		return ""
	}
	return c.logOf("audit")
}

func (c *Cluster) logOf(component string) string {
	return c.dir.Path(filepath.Join(logsDir, component+".log"))
}

// Alive returns a context that ends when a component dies. Its cause names the component and quotes its log.
func (c *Cluster) Alive() context.Context {
	if c.dir != nil {
		return c.supervisor.alive
	}
	ended, end := context.WithCancelCause(context.Background())
	end(c.notRunning())
	return ended
}

// Keep leaves the cluster running after this program has ended, until `plumbline down`.
func (c *Cluster) Keep() error {
	if c.dir == nil {
		return c.notRunning()
	}
	if c.proxy != nil {
		return fmt.Errorf("cluster %s cannot be kept, as its proxy ends with this program", c.name)
	}
	if err := c.dir.Keep(c.supervisor.pids()); err != nil {
		return err
	}
	if err := c.supervisor.group.Release(); err != nil {
		return err
	}
	c.ports.release()
	c.dir.Unlock()
	c.dir, c.ports, c.admin = nil, nil, nil
	return nil
}

// Destroy ends the cluster's processes and removes its files. It does nothing to a cluster that is not running, or was kept.
func (c *Cluster) Destroy(ctx context.Context) error {
	if c.dir == nil {
		return nil
	}
	if c.supervisor != nil {
		c.supervisor.group.Kill()
	}
	c.stopProxy()
	c.ports.release()
	err := c.dir.Remove(ctx)
	c.dir, c.ports, c.admin = nil, nil, nil
	return err
}

func (c *Cluster) notRunning() error { return fmt.Errorf("cluster %s is not running", c.name) }
