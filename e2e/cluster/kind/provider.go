// Package kind runs a kind cluster with kwok, and with Karpenter installed from its own Helm chart.
// [Cluster] is an e2e-framework cluster provider.
package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/support"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/kindcluster"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/kwok/aws"
)

// BuiltImage is the value of [WithNodeImage] for an image that plumbline builds, with no registry.
const BuiltImage = kindcluster.BuiltImage

// Cluster is one kind cluster. It has a kubeconfig file of its own, and never touches the user's.
// If the program that created it ends without Destroy, `plumbline down` removes it.
type Cluster struct {
	name, kubernetes, karpenter, nodeImage string
	onAWS                                  bool

	running *kindcluster.Cluster
}

var _ support.E2EClusterProviderWithImageLoader = (*Cluster)(nil)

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

// WithAWS runs the AWS provider against a simulated AWS. [WithKarpenter] then takes that provider's version or checkout.
func WithAWS() support.ClusterOpts { return option(func(c *Cluster) { c.onAWS = true }) }

// WithNodeImage selects a node image by its name, or [BuiltImage]. The default is kind's official one for the Kubernetes version.
func WithNodeImage(image string) support.ClusterOpts {
	return option(func(c *Cluster) { c.nodeImage = image })
}

func option(apply func(*Cluster)) support.ClusterOpts {
	return func(provider support.E2EClusterProvider) {
		if c, ok := provider.(*Cluster); ok {
			apply(c)
		}
	}
}

// SetDefaults fills in the name, unless it has been set.
func (c *Cluster) SetDefaults() support.E2EClusterProvider {
	c.name = cmp.Or(c.name, "plumbline")
	return c
}

// WithName sets the name by which `plumbline down` knows the cluster. kind's name for it has a random part.
func (c *Cluster) WithName(name string) support.E2EClusterProvider {
	c.name = name
	return c
}

// WithVersion selects the Kubernetes version of the official or built image.
func (c *Cluster) WithVersion(version string) support.E2EClusterProvider {
	c.kubernetes = version
	return c
}

// WithPath does nothing: kind is a library here, so there is no program to find.
func (c *Cluster) WithPath(string) support.E2EClusterProvider { return c }

// WithOpts applies options.
func (c *Cluster) WithOpts(opts ...support.ClusterOpts) support.E2EClusterProvider {
	for _, apply := range opts {
		apply(c)
	}
	return c
}

// Create builds what is missing, starts the cluster, and returns the path of its kubeconfig once Karpenter leads.
func (c *Cluster) Create(ctx context.Context, args ...string) (string, error) {
	if len(args) > 0 {
		return "", fmt.Errorf("the cluster takes no arguments, but got %q", args)
	}
	if c.running != nil {
		return "", fmt.Errorf("cluster %s has been created already", c.name)
	}
	parts, err := c.gather(ctx)
	if err == nil {
		c.running, err = kindcluster.Create(ctx, c.name, c.provider(), parts)
	}
	if err == nil && c.running.Alive().Err() != nil {
		return "", errors.Join(context.Cause(c.running.Alive()), c.Destroy(ctx))
	}
	return c.GetKubeconfig(), err
}

func (c *Cluster) provider() release.Provider { return release.Karpenter{AWS: c.onAWS}.Provider() }

func (c *Cluster) gather(ctx context.Context) (parts build.KindParts, _ error) {
	kubernetes, kubernetesErr := release.ParseKubernetes(cmp.Or(c.kubernetes, release.DefaultKubernetes))
	karpenter, karpenterErr := c.provider().Parse(cmp.Or(c.karpenter, c.provider().Default()))
	image := cmp.Or(c.nodeImage, kindcluster.OfficialImage(kubernetes, release.IsFullVersion(c.kubernetes)))
	if err := cmp.Or(errors.Join(kubernetesErr, karpenterErr), kindcluster.CheckImageName(image)); err != nil {
		return parts, err
	}
	_, err := kindcluster.InspectHost(ctx)
	if err == nil && image != BuiltImage {
		_, err = kindcluster.FetchImage(ctx, image, os.Stderr)
	}
	if err != nil {
		return parts, err
	}
	return kindcluster.Gather(ctx, build.Order{Kubernetes: kubernetes, Karpenter: karpenter}, image, os.Stderr)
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
	if c.running == nil {
		return c.notRunning()
	}
	return context.Cause(c.running.Alive())
}

// GetKubeconfig returns the path of an administrator's kubeconfig, or "" while the cluster is not running.
func (c *Cluster) GetKubeconfig() string {
	if c.running == nil {
		return ""
	}
	return c.running.GetKubeconfig()
}

// GenerateKubeconfig is GetKubeconfig, with an error while the cluster is not running.
func (c *Cluster) GenerateKubeconfig(...string) (string, error) {
	if c.running == nil {
		return "", c.notRunning()
	}
	return c.GetKubeconfig(), nil
}

// GetKubectlContext returns the name of the kubeconfig's only context, or "" while the cluster is not running.
func (c *Cluster) GetKubectlContext() string {
	if c.running == nil {
		return ""
	}
	return c.running.Context()
}

// KubernetesRestConfig returns an administrator's client configuration, or nil while the cluster is not running.
func (c *Cluster) KubernetesRestConfig() *rest.Config {
	if c.running == nil {
		return nil
	}
	return c.running.KubernetesRestConfig()
}

// AWS returns a client that steers the simulated AWS. It is nil without [WithAWS], and while the cluster is not running.
func (c *Cluster) AWS() *aws.Client {
	if c.running == nil {
		return nil
	}
	return c.running.AWS()
}

// Destroy removes the cluster's container and files. It does nothing to a cluster that is not running.
func (c *Cluster) Destroy(ctx context.Context) error {
	running := c.running
	c.running = nil
	if running == nil {
		return nil
	}
	return running.Destroy(ctx)
}

func (c *Cluster) notRunning() error { return fmt.Errorf("cluster %s is not running", c.name) }
