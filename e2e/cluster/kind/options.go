package kind

import (
	"cmp"

	"sigs.k8s.io/e2e-framework/support"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/kindhost"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
)

// BuiltImage is the value of [WithNodeImage] for an image that plumbline builds, with no registry.
const BuiltImage = kindhost.BuiltImage

// WithKarpenter selects a Karpenter version, or the path of a checkout.
func WithKarpenter(versionOrPath string) support.ClusterOpts {
	return option(func(c *Cluster) { c.karpenter = versionOrPath })
}

// WithAWS runs the AWS provider against a simulated AWS. [WithKarpenter] then takes that provider's version or checkout.
func WithAWS() support.ClusterOpts { return WithProvider(awsprovider.Provider) }

// WithProvider is how plumbline's own commands select a provider.
func WithProvider(p provider.Provider) support.ClusterOpts {
	return option(func(c *Cluster) { c.provider = p })
}

// WithParts is how plumbline's own commands pass on what they have built, in place of the versions and the node image.
func WithParts(parts build.KindParts) support.ClusterOpts {
	return option(func(c *Cluster) { c.parts = parts })
}

// WithUpgrade readies the cluster for [Cluster.UpgradeKarpenter] or [Cluster.UpgradeKubernetes] to other parts.
func WithUpgrade(parts build.KindParts) support.ClusterOpts {
	return option(func(c *Cluster) { c.upgradeTo = parts })
}

// WithRetain has Create succeed although Karpenter crashes as it starts, so that the cluster can be examined. [Cluster.Alive] then has the crash.
func WithRetain() support.ClusterOpts { return option(func(c *Cluster) { c.retain = true }) }

// WithNodeImage selects a node image by its name, or [BuiltImage]. The default is kind's official one for the Kubernetes version.
func WithNodeImage(image string) support.ClusterOpts {
	return option(func(c *Cluster) { c.nodeImage = image })
}

func option(apply func(*Cluster)) support.ClusterOpts {
	return func(target support.E2EClusterProvider) {
		if c, ok := target.(*Cluster); ok {
			apply(c)
		}
	}
}

// SetDefaults fills in the name and the provider, unless they have been set.
func (c *Cluster) SetDefaults() support.E2EClusterProvider {
	c.name, c.provider = cmp.Or(c.name, "plumbline"), cmp.Or(c.provider, providers.Default())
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
