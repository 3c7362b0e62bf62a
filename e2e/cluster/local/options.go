package local

import (
	"cmp"
	"time"

	"sigs.k8s.io/e2e-framework/support"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// WithKarpenter selects a Karpenter version, or the path of a checkout.
func WithKarpenter(versionOrPath string) support.ClusterOpts {
	return option(func(c *Cluster) { c.karpenter = versionOrPath })
}

// WithMoreMemory has each component collect its garbage less often while it is below 4 GiB, which makes a large cluster faster.
func WithMoreMemory() support.ClusterOpts {
	return option(func(c *Cluster) { c.env = append(c.env, "GOGC=400", "GOMEMLIMIT=4GiB") })
}

// WithVirtualClock has all components follow [Cluster.Clock], which skips ahead while a wait on it is all that there is to do.
func WithVirtualClock() support.ClusterOpts {
	return option(func(c *Cluster) { c.virtualClock = true })
}

// WithClockAt has a virtual clock start at another time than the machine's, which may be up to four years away.
func WithClockAt(start time.Time) support.ClusterOpts {
	return option(func(c *Cluster) { c.clockStart = start })
}

// WithAWS runs the AWS provider against a simulated AWS. [WithKarpenter] then takes that provider's version or checkout.
func WithAWS() support.ClusterOpts { return WithProvider(awsprovider.Provider) }

// WithProvider is how plumbline's own commands select a provider.
func WithProvider(p provider.Provider) support.ClusterOpts {
	return option(func(c *Cluster) { c.provider = p })
}

// WithRetain has Create succeed although Karpenter crashes as it starts, so that the cluster can be examined. [Cluster.Alive] then has the crash.
func WithRetain() support.ClusterOpts { return option(func(c *Cluster) { c.retain = true }) }

// WithKarpenterBuild runs a Karpenter that is already built: dir holds karpenter, and its CRDs under crds/.
func WithKarpenterBuild(dir string) support.ClusterOpts {
	return option(func(c *Cluster) { c.binaries.Karpenter = dir })
}

func option(apply func(*Cluster)) support.ClusterOpts {
	return func(target support.E2EClusterProvider) {
		if c, ok := target.(*Cluster); ok {
			apply(c)
		}
	}
}

// SetDefaults fills in the name, the provider and the version of Kubernetes, unless they have been set.
func (c *Cluster) SetDefaults() support.E2EClusterProvider {
	c.name, c.kubernetes, c.provider = cmp.Or(c.name, "plumbline"), cmp.Or(c.kubernetes, release.DefaultKubernetes), cmp.Or(c.provider, providers.Default())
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
