package kindcluster

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/kwok/aws"
)

// chartValues are all the values that plumbline sets. The rest, RBAC and leader election among them, are the chart's.
type chartValues struct {
	LogLevel        string                            `json:"logLevel"`
	ImagePullPolicy corev1.PullPolicy                 `json:"imagePullPolicy"`
	Replicas        int                               `json:"replicas,omitzero"`
	Spread          []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitzero"`
	Controller      struct {
		Image struct {
			Repository string  `json:"repository"`
			Tag        string  `json:"tag"`
			Digest     *string `json:"digest,omitzero"`
		} `json:"image"`
		Env       []corev1.EnvVar             `json:"env"`
		Resources corev1.ResourceRequirements `json:"resources"`
	} `json:"controller"`
	Settings struct {
		FeatureGates      map[string]bool `json:"featureGates,omitempty"`
		ClusterName       string          `json:"clusterName,omitzero"`
		ClusterEndpoint   string          `json:"clusterEndpoint,omitzero"`
		InterruptionQueue string          `json:"interruptionQueue,omitzero"`
	} `json:"settings"`
	// Webhook is 1.0's, which converts v1beta1. The CRDs that are installed name none.
	Webhook struct {
		Enabled *bool `json:"enabled"`
	} `json:"webhook,omitzero"`
}

func (c *Cluster) valuesFor(chart, tag string) (values chartValues, err error) {
	values = chartValues{LogLevel: "debug", ImagePullPolicy: corev1.PullNever}
	values.Controller.Image.Repository, values.Controller.Image.Tag = build.KarpenterRepository, tag
	values.Controller.Env, values.Controller.Resources = apiServerAt(c.nodeIP), fairShare()
	if values.Settings.FeatureGates, err = gatesWithoutDefault(chart); err != nil {
		return values, fmt.Errorf("reading Karpenter's chart: %w", err)
	}
	if c.onAWS {
		values.fitAWS(net.JoinHostPort(c.nodeIP, apiServerPort), "http://"+net.JoinHostPort(c.simulatorIP, simulatorPort))
	} else {
		values.Webhook.Enabled = new(false)
	}
	return values, nil
}

func (v *chartValues) fitAWS(apiServer, simulatorURL string) {
	// There is one real node, and a zone on it would be a domain in every spec's topology.
	v.Replicas, v.Spread = 1, []corev1.TopologySpreadConstraint{}
	v.Controller.Image.Digest = new("")
	v.Settings.ClusterName, v.Settings.ClusterEndpoint, v.Settings.InterruptionQueue = aws.ClusterName, "https://"+apiServer, aws.Queue
	env := aws.Environment(simulatorURL)
	// Go spares only loopback the proxy, and to a pod the API server is not there.
	env["NO_PROXY"] = apiServer
	for _, name := range slices.Sorted(maps.Keys(env)) {
		v.Controller.Env = append(v.Controller.Env, corev1.EnvVar{Name: name, Value: env[name]})
	}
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
