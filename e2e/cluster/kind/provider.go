// Package kind runs a kind cluster of one real node, with kwok, and with Karpenter installed from its own Helm chart.
// [Cluster] is an e2e-framework cluster provider.
package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/support"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/cluster/kindhost"
	"github.com/plumbline/plumbline/e2e/internal/kube/leader"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// Cluster is one kind cluster. It has a kubeconfig file of its own, and never touches the user's.
// If the program that created it ends without Destroy, `plumbline down` removes it.
type Cluster struct {
	name, kubernetes, karpenter, nodeImage string
	provider                               provider.Provider
	parts, upgradeTo                       build.KindParts
	retain                                 bool

	dir *clusterdir.Dir
	// kindName is kind's name for the cluster, and node that of both its container and its Node.
	kindName, node string
	// nodeIP and simulatorIP are where a pod finds the API server and the provider's simulator.
	nodeIP, simulatorIP string

	admin      *rest.Config
	adminHTTP  *http.Client
	api        client.Client
	leader     *leader.Finder
	containers *containers
	cloud      provider.Cloud
	// charted is Karpenter's Deployment as Helm made it.
	charted      *appsv1.Deployment
	karpenterPod atomic.Pointer[corev1.Pod]
}

var _ support.E2EClusterProviderWithImageLoader = (*Cluster)(nil)

// NewProvider returns a cluster that is yet to be created.
func NewProvider() *Cluster {
	c := &Cluster{}
	c.SetDefaults()
	return c
}

// Create builds what is missing, starts the cluster, and returns the path of its kubeconfig once Karpenter leads.
func (c *Cluster) Create(ctx context.Context, args ...string) (string, error) {
	if len(args) > 0 {
		return "", fmt.Errorf("the cluster takes no arguments, but got %q", args)
	}
	if c.dir != nil {
		return "", fmt.Errorf("cluster %s has been created already", c.name)
	}
	err := c.findParts(ctx)
	if err == nil {
		c.dir, err = clusterdir.Create(c.name)
	}
	if err != nil {
		return "", err
	}
	if err = c.boot(ctx); err == nil && c.hasOtherKarpenter() {
		err = c.loadUpgrade(ctx)
	}
	if err != nil && (!c.retain || !health.IsCrash(err)) {
		return "", errors.Join(fmt.Errorf("starting the cluster: %w", cmp.Or(context.Cause(ctx), err)), c.Destroy(ctx))
	}
	return c.GetKubeconfig(), nil
}

func (c *Cluster) findParts(ctx context.Context) error {
	if c.parts != (build.KindParts{}) {
		return nil
	}
	kubernetes, kubernetesErr := release.ParseKubernetes(cmp.Or(c.kubernetes, release.DefaultKubernetes))
	karpenter, karpenterErr := providers.Parse(c.provider, cmp.Or(c.karpenter, c.provider.Product().Default()))
	image := cmp.Or(c.nodeImage, kindhost.OfficialImage(kubernetes, release.IsFullVersion(c.kubernetes)))
	if err := cmp.Or(errors.Join(kubernetesErr, karpenterErr), kindhost.CheckImageName(image)); err != nil {
		return err
	}
	_, err := kindhost.Inspect(ctx)
	if err == nil && image != BuiltImage {
		_, err = kindhost.FetchImage(ctx, image, os.Stderr)
	}
	if err != nil {
		return err
	}
	c.parts, err = kindhost.Gather(ctx, build.Request{Kubernetes: kubernetes, Karpenter: karpenter}, image, os.Stderr)
	return err
}

// CreateWithConfig is Create: the kind configuration is plumbline's, so the path must be empty.
func (c *Cluster) CreateWithConfig(ctx context.Context, configFile string) (string, error) {
	if configFile != "" {
		return "", fmt.Errorf("the cluster takes no configuration file, but got %s", configFile)
	}
	return c.Create(ctx)
}

// WaitForControlPlane reports a cluster that is not running or has lost a component. Create has done the waiting.
func (c *Cluster) WaitForControlPlane(context.Context, klient.Client) error {
	if c.dir == nil {
		return c.notRunning()
	}
	return context.Cause(c.Alive())
}

// GetKubeconfig returns the path of an administrator's kubeconfig, or "" while the cluster is not running.
func (c *Cluster) GetKubeconfig() string {
	if c.dir == nil {
		return ""
	}
	return c.dir.Path(kubeconfigFile)
}

// GenerateKubeconfig is GetKubeconfig, with an error while the cluster is not running.
func (c *Cluster) GenerateKubeconfig(...string) (string, error) {
	if c.dir == nil {
		return "", c.notRunning()
	}
	return c.GetKubeconfig(), nil
}

// GetKubectlContext returns the name of the kubeconfig's only context, or "" while the cluster is not running.
func (c *Cluster) GetKubectlContext() string {
	if c.dir == nil {
		return ""
	}
	return "kind-" + c.kindName
}

// KubernetesRestConfig returns an administrator's client configuration, or nil while the cluster is not running.
func (c *Cluster) KubernetesRestConfig() *rest.Config {
	if c.dir == nil {
		return nil
	}
	return rest.CopyConfig(c.admin)
}

// Alive returns a context that ends when a component or the node dies. Its cause names it, and quotes its log.
func (c *Cluster) Alive() context.Context {
	if c.dir == nil {
		return cluster.Dead(c.notRunning())
	}
	return c.containers.alive
}

// Destroy removes the cluster's container and files, even if ctx has ended. It does nothing to a cluster that is not running, or was kept.
func (c *Cluster) Destroy(ctx context.Context) error {
	if c.dir == nil {
		return nil
	}
	if c.containers != nil {
		c.containers.close()
	}
	err := c.dir.Remove(context.WithoutCancel(ctx))
	c.dir, c.cloud = nil, nil
	return err
}

func (c *Cluster) notRunning() error { return fmt.Errorf("cluster %s is not running", c.name) }
