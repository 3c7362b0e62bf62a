package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "metrics/node-gauges",
	Title:    "A node's gauges show its allocatable CPU, its overhead and what its pods and daemons ask for, and its series and its pods' carry its NodePool, zone and type",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		limit := func(cpus string) fixtures.PodOption {
			return func(pod *corev1.PodTemplateSpec) {
				pod.Spec.Containers[0].Resources.Limits[corev1.ResourceCPU] = resource.MustParse(cpus)
			}
		}
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith4CPUs))
		daemon := fixtures.DaemonSet("daemon", fixtures.On(pool), fixtures.CPU("250m"), limit("1"))
		s.Create(ctx, daemon)
		_, running := runApp(ctx, s, pool, fixtures.CPU("500m"), limit("2"))
		node := running.Node
		onNode := func(name string) e2e.Metric {
			return e2e.Metric{Name: name}.Of(pool).With("zone", node.Labels[corev1.LabelTopologyZone]).
				With("instance_type", node.Labels[corev1.LabelInstanceTypeStable]).With("capacity_type", karpv1.CapacityTypeOnDemand)
		}

		By("reading the node's gauges")
		capacity, allocatable := node.Status.Capacity.Cpu().MilliValue(), node.Status.Allocatable.Cpu().MilliValue()
		for _, gauge := range []struct {
			name      string
			milliCPUs int64
		}{
			{"allocatable", allocatable}, {"system_overhead", capacity - allocatable},
			{"total_pod_requests", 750}, {"total_pod_limits", 3000},
			{"total_daemon_requests", 250}, {"total_daemon_limits", 1000},
		} {
			s.AwaitMetric(ctx, onNode("karpenter_nodes_"+gauge.name).With("node_name", node.Name).With("resource_type", "cpu"), float64(gauge.milliCPUs)/1000)
		}

		By("reading the pod's state")
		owner := fmt.Sprintf("/apis/apps/v1/namespaces/%s/replicasets/%s", running.Pod.Namespace, running.Pod.OwnerReferences[0].Name)
		s.AwaitMetric(ctx, onNode("karpenter_pods_state").With("name", running.Pod.Name).With("node", node.Name).With("owner", owner).With("phase", string(corev1.PodRunning)), 1)

		By("seeing that the node was launched for the same requests, and not for the limits")
		s.Expect(ctx, running.Claim, reconcile.Requests(corev1.ResourceCPU, "750m"))
	},
})
