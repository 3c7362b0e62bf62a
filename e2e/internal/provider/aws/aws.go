// Package aws is the AWS provider, unchanged, against a simulated AWS.
package aws

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/role"
	"github.com/plumbline/plumbline/e2e/internal/release"
	world "github.com/plumbline/plumbline/kwok"
	simulated "github.com/plumbline/plumbline/kwok/aws"
)

// Provider is the value of --provider aws.
var Provider provider.Provider = awsProvider{}

type awsProvider struct{}

func (awsProvider) Name() string { return "aws" }

func (awsProvider) Product() release.Product {
	return release.Product{
		Name: "AWS provider", Module: "github.com/aws/karpenter-provider-aws", WhyNoOlder: ", whose karpenter.sh/v1 API every spec is written in",
		Newest: []string{
			"v1.0.14", "v1.1.10", "v1.2.8", "v1.3.8", "v1.4.4", "v1.5.8", "v1.6.8", "v1.7.6", "v1.8.8", "v1.9.4", "v1.10.2", "v1.11.3", "v1.12.2", "v1.13.1", "v1.14.4", "v1.15.3",
		},
		Releases: []release.Release{
			{Version: "v1.15.0", Core: "v1.15.0"},
			{Version: "v1.14.4", Core: "v1.14.3"},
			{Version: "v1.12.0", Core: "v1.12.0"},
			{Version: "v1.8.2", Core: "v1.8.0"},
			{Version: "v1.6.2", Core: "v1.6.1"},
			{Version: "v1.0.8", Core: "v1.0.5"},
		},
	}
}

//go:embed endpoint.go.txt
var endpointForSDKv1 string

func (awsProvider) Source() provider.Source {
	return provider.Source{
		Main: "cmd/controller", Chart: "charts/karpenter", CRDs: []string{"pkg/apis/crds"}, ColdMinutes: 5,
		Addition:  provider.Addition{Releases: "1.0", Source: endpointForSDKv1},
		Simulator: &provider.Simulator{Title: "simulated AWS", Program: "aws", Package: "kwok/aws/internal/simulator", Sources: world.AWSSources, ColdMinutes: 4},
	}
}

func (awsProvider) Capability() (capability.Capability, string) {
	return capability.SimulatedAWS, "only --provider aws has it"
}

func (awsProvider) NodeClassKind() schema.GroupVersionKind { return simulated.NodeClassKind() }

// NodeClass leads a spec that names the simulated world's instance types and zones to those, and to their overhead.
func (awsProvider) NodeClass(name string, needs []capability.Capability) client.Object {
	class := simulated.NodeClass(name)
	if inWorld(needs) {
		class.Spec.SubnetSelectorTerms = []awsv1.SubnetSelectorTerm{{Tags: simulated.Tags{simulated.WorldTag: simulated.ClusterName}}}
		class.Spec.Kubelet = &awsv1.KubeletConfiguration{
			KubeReserved: map[string]string{string(corev1.ResourceCPU): "100m", string(corev1.ResourceMemory): "10Mi"},
			EvictionHard: map[string]string{"memory.available": "0"},
		}
	}
	return class
}

func inWorld(needs []capability.Capability) bool {
	return slices.Contains(needs, capability.SimulatedWorld) && !slices.Contains(needs, capability.SimulatedAWS)
}

func (awsProvider) Roles(needs []capability.Capability) role.Cloud {
	roles := role.World()
	roles.Drift, roles.Fault.After = json.RawMessage(`{"spec": {"tags": {"revision": "2"}}}`), 30*time.Minute
	if !inWorld(needs) {
		roles.Small, roles.Large = role.InstanceType{Name: "c5.large", CPUs: 2}, role.InstanceType{Name: "c5.2xlarge", CPUs: 8}
		roles.GPU, roles.Zones = role.InstanceType{Name: "g4dn.8xlarge", CPUs: 32, GPUs: 1}, simulated.Zones()
	}
	return roles
}

// chartValues allow for one real node, on which a zone would be a domain in every spec's topology.
const chartValues = `replicas: 1
topologySpreadConstraints: []
webhook: {enabled: false}
controller: {image: {digest: ""}}
settings: {clusterName: %q, clusterEndpoint: %q, interruptionQueue: %q}
`

func (awsProvider) Config(apiServerURL, simulatorURL string) provider.Config {
	return provider.Config{
		Env:         simulated.Environment(simulatorURL),
		Settings:    map[string]string{"CLUSTER_NAME": simulated.ClusterName, "CLUSTER_ENDPOINT": apiServerURL, "INTERRUPTION_QUEUE": simulated.Queue},
		ChartValues: fmt.Appendf(nil, chartValues, simulated.ClusterName, apiServerURL, simulated.Queue),
	}
}

func (p awsProvider) Reserves(setting string) bool {
	return simulated.Diverts(setting) || lo.HasKey(p.Config("", "").Settings, setting)
}

func (awsProvider) Cloud(httpClient *http.Client, simulatorURL string) provider.Cloud {
	return &account{client: &simulated.Client{HTTP: httpClient, URL: simulatorURL}}
}
