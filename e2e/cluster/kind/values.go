package kind

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/kwok/realnode"
)

// chartValues are what plumbline sets for every provider, which adds its own. The rest, RBAC and leader election among them, are the chart's.
type chartValues struct {
	LogLevel        string            `json:"logLevel"`
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy"`
	NodeSelector    map[string]string `json:"nodeSelector"`
	Controller      struct {
		Image struct {
			Repository string `json:"repository"`
			Tag        string `json:"tag"`
		} `json:"image"`
		Env       []corev1.EnvVar             `json:"env"`
		Resources corev1.ResourceRequirements `json:"resources"`
	} `json:"controller"`
	Settings struct {
		FeatureGates map[string]bool `json:"featureGates,omitempty"`
	} `json:"settings"`
}

func (c *Cluster) valuesFor(chart, tag string, env map[string]string) (values chartValues, err error) {
	values = chartValues{LogLevel: "debug", ImagePullPolicy: corev1.PullNever}
	// The chart keeps off the nodes of NodePools, but not off that of a NodeClaim which has none. There its pod would only be simulated.
	values.NodeSelector = map[string]string{realnode.Label: "true"}
	values.Controller.Image.Repository, values.Controller.Image.Tag = build.KarpenterRepository, tag
	values.Controller.Env, values.Controller.Resources = apiServerAt(c.nodeIP), fairShare()
	if values.Settings.FeatureGates, err = gatesWithoutDefault(chart); err != nil {
		return values, fmt.Errorf("reading Karpenter's chart: %w", err)
	}
	if len(env) > 0 {
		// Go spares only loopback a proxy, and to a pod the API server is not there.
		env = lo.Assign(env, map[string]string{"NO_PROXY": net.JoinHostPort(c.nodeIP, apiServerPort)})
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		values.Controller.Env = append(values.Controller.Env, corev1.EnvVar{Name: name, Value: env[name]})
	}
	return values, nil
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

func (c *Cluster) providerConfig() provider.Config {
	return c.provider.Config("https://"+net.JoinHostPort(c.nodeIP, apiServerPort), "http://"+net.JoinHostPort(c.simulatorIP, simulatorPort))
}
