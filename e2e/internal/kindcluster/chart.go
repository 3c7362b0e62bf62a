package kindcluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/process"
	"github.com/plumbline/plumbline/e2e/internal/toolchain"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// chartValues are all the values that plumbline sets. The rest, RBAC and leader election among them, are the chart's.
type chartValues struct {
	LogLevel        string            `json:"logLevel"`
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy"`
	Controller      struct {
		Image struct {
			Repository string `json:"repository"`
			Tag        string `json:"tag"`
		} `json:"image"`
		Env       []corev1.EnvVar             `json:"env"`
		Resources corev1.ResourceRequirements `json:"resources"`
	} `json:"controller"`
	Settings struct {
		FeatureGates map[string]bool `json:"featureGates"`
	} `json:"settings"`
	// Webhook is 1.0's, which converts v1beta1. The CRDs that are installed name none.
	Webhook struct {
		Enabled bool `json:"enabled"`
	} `json:"webhook"`
}

// installKarpenter has Helm install the release's chart, as the release "karpenter" in the namespace of that name.
func (c *Cluster) installKarpenter(ctx context.Context) error {
	if err := kube.CreateAll(ctx, c.api, ledgerObjects()...); err != nil {
		return err
	}
	if err := c.deployChart(ctx, "install", c.parts.Addons, toolchain.KarpenterTag, "--create-namespace"); err != nil {
		return err
	}
	return c.awaitKarpenter(ctx)
}

func (c *Cluster) deployChart(ctx context.Context, verb, addons, tag string, flags ...string) error {
	chart := filepath.Join(addons, toolchain.ChartDir)
	values, err := c.valuesFor(ctx, chart, tag)
	if err == nil {
		err = os.WriteFile(c.dir.Path("values.json"), values, 0o600)
	}
	if err != nil {
		return err
	}
	return c.helm(ctx, verb, append(flags, karpenter, chart, "--skip-crds", "--values=values.json")...)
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

func (c *Cluster) valuesFor(ctx context.Context, chart, tag string) (_ []byte, err error) {
	values := chartValues{LogLevel: "debug", ImagePullPolicy: corev1.PullNever}
	values.Controller.Image.Repository, values.Controller.Image.Tag = toolchain.KarpenterRepository, tag
	values.Controller.Resources = fairShare()
	if values.Settings.FeatureGates, err = gatesWithoutDefault(chart); err != nil {
		return nil, fmt.Errorf("reading Karpenter's chart: %w", err)
	}
	var node corev1.Node
	if err := c.api.Get(ctx, client.ObjectKey{Name: c.node}, &node); err != nil {
		return nil, err
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			values.Controller.Env = apiServerAt(address.Address)
			return json.Marshal(values)
		}
	}
	return nil, fmt.Errorf("the Node %s has no address", c.node)
}

var gateInTemplate = regexp.MustCompile(`\.Values\.settings\.featureGates\.(\w+)`)

// gatesWithoutDefault turns off the gates that the chart's template reads and its values lack. Left empty, they crash the controller.
func gatesWithoutDefault(chart string) (map[string]bool, error) {
	template, templateErr := os.ReadFile(filepath.Join(chart, "templates", "deployment.yaml"))
	content, valuesErr := os.ReadFile(filepath.Join(chart, "values.yaml"))
	var defaults chartValues
	if err := errors.Join(templateErr, valuesErr, yaml.Unmarshal(content, &defaults)); err != nil {
		return nil, err
	}
	gates := map[string]bool{}
	for _, match := range gateInTemplate.FindAllStringSubmatch(string(template), -1) {
		if _, set := defaults.Settings.FeatureGates[match[1]]; !set {
			gates[match[1]] = false
		}
	}
	return gates, nil
}

// ledgerObjects give the simulated cloud its namespace. A role confined to that leaves the chart's own RBAC to be tested as it is.
func ledgerObjects() []client.Object {
	meta := metav1.ObjectMeta{Namespace: cloud.LedgerNamespace, Name: "ledger"}
	rule := kube.Write("", "configmaps")
	rule.Verbs = append(rule.Verbs, "get", "list")
	return []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: cloud.LedgerNamespace}},
		&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}},
		&rbacv1.RoleBinding{
			ObjectMeta: meta,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: karpenter, Name: karpenter}},
		},
	}
}
