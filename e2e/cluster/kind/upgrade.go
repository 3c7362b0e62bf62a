package kind

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// upgradeTag is that of the image to upgrade to. Every release's archive has the same tag, so a Deployment would see no change.
const upgradeTag = "upgraded"

// applyCRDs creates or replaces the CRDs in a folder of add-ons, and waits until they are served.
func (c *Cluster) applyCRDs(ctx context.Context, addons string) error {
	served, err := kube.InstallCRDs(ctx, c.api, filepath.Join(addons, build.CRDsDir))
	if err != nil {
		return err
	}
	return kube.Poll(ctx, "Karpenter's CRDs", readyTimeout, served)
}

// loadUpgrade gives the node the image of the release to upgrade to, and leaves the running release's as it was.
func (c *Cluster) loadUpgrade(ctx context.Context) error {
	if err := c.loadImages(filepath.Join(c.upgradeTo.Addons, build.ImagesFile)); err != nil {
		return err
	}
	if _, err := docker.Exec(ctx, c.node, "ctr", "--namespace=k8s.io", "images", "tag", "--force",
		build.KarpenterRepository+":"+build.KarpenterTag, build.KarpenterRepository+":"+upgradeTag); err != nil {
		return err
	}
	return c.loadImages(filepath.Join(c.parts.Addons, build.ImagesFile))
}

// UpgradeKarpenter applies the CRDs of the release that [WithUpgrade] gave, and has Helm upgrade to its chart.
func (c *Cluster) UpgradeKarpenter(ctx context.Context, settings map[string]string) error {
	if err := c.checkUpgradable(); err != nil {
		return err
	}
	if err := c.applyCRDs(ctx, c.upgradeTo.Addons); err != nil {
		return err
	}
	return c.rollOut(ctx, settings, func() error { return c.deployChart(ctx, "upgrade", c.upgradeTo.Addons, upgradeTag) })
}

// RollBackKarpenter has Helm undo the upgrade, and puts the older CRDs back.
func (c *Cluster) RollBackKarpenter(ctx context.Context, settings map[string]string) error {
	if err := c.checkUpgradable(); err != nil {
		return err
	}
	if err := c.rollOut(ctx, settings, func() error { return c.helm(ctx, "rollback", karpenter) }); err != nil {
		return err
	}
	return c.applyCRDs(ctx, c.parts.Addons)
}

func (c *Cluster) hasOtherKarpenter() bool {
	return c.upgradeTo.Addons != "" && c.upgradeTo.Addons != c.parts.Addons
}

func (c *Cluster) checkUpgradable() error {
	if c.dir == nil || !c.hasOtherKarpenter() {
		return fmt.Errorf("cluster %s is not running with a release to upgrade to", c.name)
	}
	return nil
}

// rollOut lets Kubernetes replace Karpenter's pod by the chart's own strategy, and waits until the new one leads.
func (c *Cluster) rollOut(ctx context.Context, settings map[string]string, change func() error) error {
	old, err := c.karpenterPods(ctx)
	if err == nil {
		err = c.containers.release(ctx, karpenter)
	}
	if err == nil {
		err = change()
	}
	if err != nil {
		return err
	}
	if err := kube.Poll(ctx, "Karpenter's old pod to go", readyTimeout, func(ctx context.Context) error {
		pods, err := c.karpenterPods(ctx)
		for _, pod := range pods {
			if slices.ContainsFunc(old, func(was corev1.Pod) bool { return was.UID == pod.UID }) {
				return fmt.Errorf("%s is still there", pod.Name)
			}
		}
		return err
	}); err != nil {
		return err
	}
	if err := c.awaitKarpenter(ctx); err != nil || len(settings) == 0 {
		return err
	}
	// The chart has no value that replaces one of its own variables.
	return errors.Join(c.StopKarpenter(ctx), c.StartKarpenter(ctx, settings))
}
