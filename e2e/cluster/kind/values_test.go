package kind

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/kwok/aws"
)

func valuesOf(t *testing.T, c *Cluster) chartValues {
	t.Helper()
	g, chart := NewWithT(t), t.TempDir()
	g.Expect(errors.Join(
		os.Mkdir(filepath.Join(chart, "templates"), 0o755),
		os.WriteFile(filepath.Join(chart, "templates", "deployment.yaml"), []byte("{{ .Values.settings.featureGates.set }},{{ .Values.settings.featureGates.forgotten }}"), 0o644),
		os.WriteFile(filepath.Join(chart, "values.yaml"), []byte("settings: {featureGates: {set: true}}"), 0o644),
	)).To(Succeed())
	values, err := c.valuesFor(chart, "tag", c.providerConfig().Env)
	g.Expect(err).NotTo(HaveOccurred())
	return values
}

func awsCluster() *Cluster {
	return &Cluster{provider: awsprovider.Provider, nodeIP: "192.0.2.1", simulatorIP: "192.0.2.2"}
}

func TestValuesOfKwoksChart(t *testing.T) {
	NewWithT(t).Expect(json.Marshal(valuesOf(t, &Cluster{provider: providers.Default(), nodeIP: "192.0.2.1"}))).To(MatchJSON(`{
		"logLevel": "debug", "imagePullPolicy": "Never", "nodeSelector": {"plumbline.test/real-node": "true"},
		"controller": {
			"image": {"repository": "plumbline.invalid/karpenter", "tag": "tag"}, "resources": {"requests": {"cpu": "100m"}},
			"env": [{"name": "KUBERNETES_SERVICE_HOST", "value": "192.0.2.1"}, {"name": "KUBERNETES_SERVICE_PORT", "value": "6443"}]
		},
		"settings": {"featureGates": {"forgotten": false}}
	}`))
}

func TestValuesOfAWSsChart(t *testing.T) {
	g, values := NewWithT(t), valuesOf(t, awsCluster())
	want := append(apiServerAt("192.0.2.1"), corev1.EnvVar{Name: "NO_PROXY", Value: "192.0.2.1:6443"})
	for name, value := range aws.Environment("http://192.0.2.2:4566") {
		want = append(want, corev1.EnvVar{Name: name, Value: value})
	}
	g.Expect(values.Controller.Env).To(ConsistOf(want))
	g.Expect(yaml.YAMLToJSON(awsCluster().providerConfig().ChartValues)).To(MatchJSON(`{
		"replicas": 1, "topologySpreadConstraints": [], "webhook": {"enabled": false}, "controller": {"image": {"digest": ""}},
		"settings": {"clusterName": "plumbline", "clusterEndpoint": "https://192.0.2.1:6443", "interruptionQueue": "plumbline"}
	}`))
}

func TestNoSettingLeadsAwayFromTheSimulatedAWS(t *testing.T) {
	g, c := NewWithT(t), awsCluster()
	charted := valuesOf(t, c).Controller.Env
	settings := map[string]string{"no_proxy": "*", "AWS_ENDPOINT_URL_EC2": "other", "AWS_PROFILE": "other", "CLUSTER_NAME": "other", "INTERRUPTION_QUEUE": ""}
	for _, variable := range charted {
		settings[variable.Name] = "other"
	}
	g.Expect(c.withSettings(charted, settings)).To(Equal(charted))
	g.Expect(c.withSettings(nil, map[string]string{"AWS_FEATURE_GATES": "A=true", "RESERVED_ENIS": "1"})).To(HaveLen(2))
}
