package kind

import (
	"context"
	"fmt"
	"os"
	"path"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
	"github.com/plumbline/plumbline/e2e/internal/cluster/kindhost"
	"github.com/plumbline/plumbline/e2e/internal/kube"
)

const longestBackOff = 5 * time.Minute

// UpgradeKubernetes has kubeadm upgrade the control plane to the release in the node image that [WithUpgrade] gave, which must be a [BuiltImage].
// The kubelet keeps its version, and starts Karpenter again if the outage costs that its lease.
func (c *Cluster) UpgradeKubernetes(ctx context.Context) error {
	if c.dir == nil || c.upgradeTo.Built == "" {
		return fmt.Errorf("cluster %s is not running with a built node image to upgrade to", c.name)
	}
	version, err := c.unpackKubernetes(ctx)
	if err != nil {
		return fmt.Errorf("taking Kubernetes from %s: %w", c.upgradeTo.NodeImage, err)
	}
	for _, component := range append(build.ControlPlanePrograms(), karpenter) {
		if err := c.containers.release(ctx, component); err != nil {
			return err
		}
	}
	// The preflight checks need a registry, and leave a pod pending for which Karpenter would launch a node. The cluster has no add-ons.
	if output, err := docker.Exec(ctx, c.node, path.Join(sharedMount, path.Base(build.KubeadmPath)),
		"upgrade", "apply", version, "--yes", "--certificate-renewal=false", "--skip-phases=preflight,addon"); err != nil {
		return fmt.Errorf("kubeadm upgrade: %w%s", err, quote("its output", string(output)))
	}
	if err := c.awaitPlatform(ctx); err != nil {
		return err
	}
	if err := c.trackControlPlane(ctx); err != nil {
		return err
	}
	// While the kubelet backs off, Karpenter's newest container is one that has ended.
	if err := kube.Poll(ctx, "Karpenter to run again", longestBackOff+readyTimeout, c.karpenterIsHealthy); err != nil {
		return err
	}
	return c.awaitKarpenter(ctx)
}

// unpackKubernetes gives the node the programs and images of the release to upgrade to, and returns its version.
func (c *Cluster) unpackKubernetes(ctx context.Context) (string, error) {
	if _, err := kindhost.RunBriefly(ctx, bindMount(c.dir.Path(sharedDir)), "--entrypoint=cp", "--", c.upgradeTo.NodeImage,
		build.KubeadmPath, build.ControlPlaneImagesPath, build.VersionPath, sharedMount); err != nil {
		return "", err
	}
	here := func(file string) string { return c.dir.Path(sharedDir + "/" + path.Base(file)) }
	if err := c.loadImages(here(build.ControlPlaneImagesPath)); err != nil {
		return "", err
	}
	version, err := os.ReadFile(here(build.VersionPath))
	return string(version), err
}

func (c *Cluster) trackControlPlane(ctx context.Context) error {
	for _, program := range build.ControlPlanePrograms() {
		if err := c.containers.track(ctx, program, metav1.NamespaceSystem, program+"-"+c.node); err != nil {
			return err
		}
	}
	return nil
}
