package kind

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/process"
)

// installKarpenter has Helm install the release's chart, as the release "karpenter" in the namespace of that name.
func (c *Cluster) installKarpenter(ctx context.Context) error {
	if err := c.deployChart(ctx, "install", c.parts.Addons, build.KarpenterTag, "--create-namespace"); err != nil {
		return err
	}
	return c.awaitKarpenter(ctx)
}

func (c *Cluster) deployChart(ctx context.Context, verb, addons, tag string, flags ...string) error {
	chart, config := filepath.Join(addons, build.ChartDir), c.providerConfig()
	values, err := c.valuesFor(chart, tag, config.Env)
	if err != nil {
		return err
	}
	content, err := json.Marshal(values)
	if err == nil {
		err = errors.Join(os.WriteFile(c.dir.Path("values.json"), content, 0o600), os.WriteFile(c.dir.Path("provider.yaml"), config.ChartValues, 0o600))
	}
	if err != nil {
		return err
	}
	return c.helm(ctx, verb, append(flags, karpenter, chart, "--skip-crds", "--values=values.json", "--values=provider.yaml")...)
}

// helm changes the release, and notes the Deployment that this gives. It overrides what stopping and starting Karpenter has edited.
func (c *Cluster) helm(ctx context.Context, verb string, args ...string) error {
	helm := exec.Command(filepath.Join(c.parts.Helm, "helm"),
		append([]string{verb, "--kubeconfig=" + c.GetKubeconfig(), "--namespace=" + karpenter, "--force-conflicts"}, args...)...)
	// None of the user's environment, so none of their Helm settings, plugins or credentials.
	helm.Dir, helm.Env = c.dir.Path("."), []string{"HOME=" + c.dir.Path(".")}
	if err := process.Run(ctx, "helm "+verb, helm, c.dir.Path("helm.log")); err != nil {
		return err
	}
	c.charted = &appsv1.Deployment{}
	if err := c.api.Get(ctx, client.ObjectKey{Namespace: karpenter, Name: karpenter}, c.charted); err != nil {
		return fmt.Errorf("reading the chart's Deployment: %w", err)
	}
	return nil
}
