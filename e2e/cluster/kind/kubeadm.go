package kind

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
	"github.com/plumbline/plumbline/e2e/internal/cluster/kindhost"
	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// UpgradeKubernetes has kubeadm upgrade the control plane to the release in the node image that [WithUpgrade] gave, which must be a [BuiltImage].
// It then upgrades the real kubelet. If the outage costs Karpenter its lease, the kubelet starts it again.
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
	for _, command := range [][]string{
		// The preflight checks need a registry, and leave a pod pending for which Karpenter would launch a node. The cluster has no add-ons.
		{unpacked(build.KubeadmPath), "upgrade", "apply", version, "--yes", "--certificate-renewal=false", "--skip-phases=preflight,addon"},
		{"install", unpacked(build.KubeletPath), build.KubeletPath},
		{"systemctl", "restart", "kubelet"},
	} {
		if output, err := docker.Exec(ctx, c.node, command...); err != nil {
			return fmt.Errorf("%s: %w%s", strings.Join(command, " "), err, quote("its output", string(output)))
		}
	}
	if err := kube.Poll(ctx, "the new kubelet", readyTimeout, func(ctx context.Context) error { return c.kubeletRuns(ctx, version) }); err != nil {
		return err
	}
	if err := c.awaitPlatform(ctx); err != nil {
		return err
	}
	if err := c.trackControlPlane(ctx); err != nil {
		return err
	}
	return c.awaitKarpenter(ctx)
}

// unpacked is where the node finds a file of the image to upgrade to.
func unpacked(file string) string { return path.Join(sharedMount, path.Base(file)) }

// unpackKubernetes gives the node the programs and images of the release to upgrade to, and returns its version.
func (c *Cluster) unpackKubernetes(ctx context.Context) (string, error) {
	if _, err := kindhost.RunBriefly(ctx, bindMount(c.dir.Path(sharedDir)), "--entrypoint=cp", "--", c.upgradeTo.NodeImage,
		build.KubeadmPath, build.KubeletPath, build.ControlPlaneImagesPath, build.VersionPath, sharedMount); err != nil {
		return "", err
	}
	here := func(file string) string { return c.dir.Path(sharedDir + "/" + path.Base(file)) }
	if err := c.loadImages(here(build.ControlPlaneImagesPath)); err != nil {
		return "", err
	}
	version, err := os.ReadFile(here(build.VersionPath))
	return string(version), err
}

func (c *Cluster) kubeletRuns(ctx context.Context, version string) error {
	var node corev1.Node
	if err := c.api.Get(ctx, client.ObjectKey{Name: c.node}, &node); err != nil {
		return err
	}
	if reported := node.Status.NodeInfo.KubeletVersion; reported != version {
		return fmt.Errorf("the Node reports %s", reported)
	}
	return nil
}

func (c *Cluster) trackControlPlane(ctx context.Context) error {
	for _, program := range build.ControlPlanePrograms() {
		if err := c.containers.track(ctx, program, metav1.NamespaceSystem, program+"-"+c.node); err != nil {
			return err
		}
	}
	return nil
}
