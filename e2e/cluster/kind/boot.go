package kind

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/kube/leader"
	"github.com/plumbline/plumbline/e2e/internal/kube/registration"
)

const (
	readyTimeout = 3 * time.Minute
	// maxNameLength keeps the container's name, which is also its host name, within 63 characters.
	maxNameLength = 30
)

// Files in the cluster's folder. The node mounts the two folders that are named after it.
const (
	kubeconfigFile = "admin.kubeconfig"
	logsDir        = clusterdir.LogsDir
	sharedDir      = "node"
	networkDir     = "node-network"
	auditLogFile   = "audit.log"
	stagesFile     = "stages.yaml"
	// sharedMount is where the node sees sharedDir. The patches for kubeadm name it too.
	sharedMount = "/plumbline"
)

// The components besides the control plane's.
const (
	kwok      = "kwok"
	karpenter = health.Karpenter
)

// storageNamespace is where kind's official images run a volume provisioner.
const storageNamespace = "local-path-storage"

func (c *Cluster) boot(ctx context.Context) error {
	c.kindName = clusterdir.ContainerPrefix + strings.TrimRight(c.name[:min(len(c.name), maxNameLength)], "-") + "-" + rand.String(6)
	c.node = c.kindName + "-control-plane"
	if err := c.createNode(ctx); err != nil {
		return err
	}
	if err := c.connect(); err != nil {
		return err
	}
	alive, release := c.whileAlive(ctx)
	defer release()
	err := c.install(alive)
	if death := context.Cause(c.Alive()); death != nil {
		return death
	}
	return c.explain(ctx, err)
}

func (c *Cluster) connect() (err error) {
	if c.admin, err = clientcmd.BuildConfigFromFlags("", c.GetKubeconfig()); err != nil {
		return err
	}
	if c.api, err = kube.NewClient(c.admin); err != nil {
		return err
	}
	if c.adminHTTP, err = rest.HTTPClientFor(c.admin); err != nil {
		return err
	}
	if c.leader, err = leader.NewFinder(c.admin); err != nil {
		return err
	}
	c.containers, err = watchContainers(c.node, c.dir.Path(logsDir))
	return err
}

func (c *Cluster) install(ctx context.Context) error {
	crdsServed, err := kube.InstallCRDs(ctx, c.api, filepath.Join(c.parts.Addons, build.CRDsDir))
	if err != nil {
		return err
	}
	if err := c.trackControlPlane(ctx); err != nil {
		return err
	}
	if err := errors.Join(c.removeStorage(ctx), c.loadImages(filepath.Join(c.parts.Addons, build.ImagesFile)), kube.Poll(ctx, "Karpenter's CRDs", readyTimeout, crdsServed)); err != nil {
		return err
	}
	if err := kube.CreateAll(ctx, c.api, slices.Concat(registration.Policy(), c.kwokObjects(), kube.Bind(optInRole, karpenterAccount()))...); err != nil {
		return err
	}
	if err := c.findNodeIP(ctx); err != nil {
		return err
	}
	if err := c.installCloud(ctx); err != nil {
		return err
	}
	if err := kube.Poll(ctx, kwok, readyTimeout, func(ctx context.Context) error {
		return c.containers.track(ctx, kwok, metav1.NamespaceSystem, kwok)
	}); err != nil {
		return err
	}
	// Karpenter comes last, so that a crash at its start is one on a working cluster.
	if err := c.awaitPlatform(ctx); err != nil {
		return err
	}
	if err := c.installKarpenter(ctx); err != nil {
		return err
	}
	return kube.Poll(ctx, "kind's volume provisioner to go", readyTimeout, c.storageRemoved)
}

func (c *Cluster) findNodeIP(ctx context.Context) error {
	var node corev1.Node
	if err := c.api.Get(ctx, client.ObjectKey{Name: c.node}, &node); err != nil {
		return err
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			c.nodeIP = address.Address
			return nil
		}
	}
	return fmt.Errorf("the Node %s has no address", c.node)
}

// removeStorage undoes a step that kind cannot be told to skip. The provisioner's pod would stay pending, and have Karpenter launch a node.
func (c *Cluster) removeStorage(ctx context.Context) error {
	return errors.Join(
		c.api.DeleteAllOf(ctx, &storagev1.StorageClass{}),
		client.IgnoreNotFound(c.api.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: storageNamespace}})))
}

func (c *Cluster) storageRemoved(ctx context.Context) error {
	var pods corev1.PodList
	if err := c.api.List(ctx, &pods, client.InNamespace(storageNamespace)); err != nil || len(pods.Items) == 0 {
		return err
	}
	return fmt.Errorf("the pod %s is still there", pods.Items[0].Name)
}

// whileAlive returns a context that also ends with the cluster.
func (c *Cluster) whileAlive(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	alive := c.Alive()
	stop := context.AfterFunc(alive, func() { cancel(context.Cause(alive)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
