// Package kindcluster runs a kind cluster of one real node, with kwok, Karpenter and any simulated AWS as its pods.
package kindcluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/kube/leader"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/kwok/aws"
)

const (
	readyTimeout = 3 * time.Minute
	// maxNameLength keeps the container's name, which is also its host name, within 63 characters.
	maxNameLength = 30
)

// Files in the cluster's folder. The node mounts the two folders that are named after it.
const (
	kubeconfigFile = "admin.kubeconfig"
	logsDir        = "logs"
	sharedDir      = "node"
	networkDir     = "node-network"
	auditLogFile   = "audit.log"
	stagesFile     = "stages.yaml"
	// sharedMount is where the node sees sharedDir. The patches for kubeadm name it too.
	sharedMount = "/plumbline"
)

// Cluster is a running cluster. Its container outlives a program that is killed, until `plumbline down`.
type Cluster struct {
	parts build.KindParts
	onAWS bool
	dir   *clusterdir.Dir
	// kindName is kind's name for the cluster, and node that of both its container and its Node.
	kindName, node string
	// nodeIP and simulatorIP are where a pod finds the API server and the simulated AWS.
	nodeIP, simulatorIP string

	admin      *rest.Config
	adminHTTP  *http.Client
	api        client.Client
	leader     *leader.Finder
	containers *containers
	simulator  *aws.Client
	// charted is Karpenter's Deployment as Helm made it.
	charted      *appsv1.Deployment
	karpenterPod atomic.Pointer[corev1.Pod]
}

// Create returns a cluster once Karpenter leads in it, or has crashed, which [Cluster.Alive] then says.
// The name is the one that `plumbline down` knows it by.
func Create(ctx context.Context, name string, provider release.Provider, parts build.KindParts) (*Cluster, error) {
	dir, err := clusterdir.Create(name)
	if err != nil {
		return nil, err
	}
	c := &Cluster{parts: parts, onAWS: provider == release.AWS, dir: dir}
	c.kindName = clusterdir.ContainerPrefix + strings.TrimRight(name[:min(len(name), maxNameLength)], "-") + "-" + rand.String(6)
	c.node = c.kindName + "-control-plane"
	if err := c.boot(ctx); err != nil && !health.IsCrash(err) {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, errors.Join(fmt.Errorf("starting the cluster: %w", err), c.Destroy(ctx))
	}
	return c, nil
}

// GetKubeconfig returns the path of an administrator's kubeconfig.
func (c *Cluster) GetKubeconfig() string { return c.dir.Path(kubeconfigFile) }

// Context returns the name of the kubeconfig's only context.
func (c *Cluster) Context() string { return "kind-" + c.kindName }

// KubernetesRestConfig returns an administrator's client configuration.
func (c *Cluster) KubernetesRestConfig() *rest.Config { return rest.CopyConfig(c.admin) }

// AuditLog returns the path of the API server's audit log.
func (c *Cluster) AuditLog() string { return c.dir.Path(sharedDir + "/" + auditLogFile) }

// Alive returns a context that ends when a component or the node dies. Its cause names it, and quotes its log.
func (c *Cluster) Alive() context.Context { return c.containers.alive }

// GatherLogs brings this machine's copies of the components' logs up to date, and returns their paths and the audit log's.
func (c *Cluster) GatherLogs(ctx context.Context) ([]string, error) {
	paths, err := c.containers.logs.gather(ctx)
	return append(paths, c.AuditLog()), err
}

// Keep leaves the cluster running after this program has ended, until `plumbline down`.
func (c *Cluster) Keep() error {
	if err := c.dir.Keep(nil); err != nil {
		return err
	}
	c.containers.close()
	c.dir.Unlock()
	return nil
}

// Destroy removes the cluster's container and files, even if ctx has ended.
func (c *Cluster) Destroy(ctx context.Context) error {
	if c.containers != nil {
		c.containers.close()
	}
	return c.dir.Remove(context.WithoutCancel(ctx))
}

// whileAlive returns a context that also ends with the cluster.
func (c *Cluster) whileAlive(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.Alive(), func() { cancel(context.Cause(c.Alive())) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
