package suites

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "metrics/reason-label-case",
	Title: "The reason label of karpenter_nodeclaims_disrupted_total and karpenter_nodepools_allowed_disruptions is in lower case",
	Takes: 70 * time.Second,
	Differences: []e2e.Difference{
		{Releases: "<=1.14", Behaviour: "karpenter_nodepools_allowed_disruptions has Drifted, Empty and Underutilized"},
		{Releases: "<=1.1.4", Behaviour: "karpenter_nodeclaims_disrupted_total has Drifted, Empty and Underutilized, but expired"},
	},
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.QuickNodes, e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		drifted, empty := fixtures.NodePool("drifted"), fixtures.NodePool("empty")
		oversized := fixtures.NodePool("oversized", fixtures.InstanceTypes(s.Large().Name))
		moving, leaving := fixtures.Deployment("moving", fixtures.On(drifted)), fixtures.Deployment("leaving", fixtures.On(empty))
		small := fixtures.Deployment("small", fixtures.On(oversized))
		s.Create(ctx, drifted, empty, oversized, moving, leaving, small)
		s.AwaitRunning(ctx, moving)
		s.AwaitRunning(ctx, small)
		emptied := s.AwaitRunning(ctx, leaving)

		By("causing a drift, an emptiness, a consolidation and an expiry")
		// The restart saves waiting for the nominations to end.
		s.StopKarpenter(ctx)
		s.Delete(ctx, leaving)
		s.Update(ctx, drifted, fixtures.Drift())
		s.Update(ctx, empty, fixtures.ConsolidateAfter(0))
		s.Update(ctx, oversized, fixtures.InstanceTypes(s.Small().Name, s.Large().Name), fixtures.ConsolidateAfter(0))
		s.Await(ctx, emptied.Pod, reconcile.Deleted())
		s.StartKarpenter(ctx)
		expiring := fixtures.NodePool("expiring", fixtures.ExpireAfter(30*time.Second))
		s.Create(ctx, expiring, fixtures.Pod("once", fixtures.On(expiring)))

		expectSpelling := func(metric e2e.Metric, least float64, reason string, lowerCase bool) {
			By(fmt.Sprintf("reading %s for the reason %s", metric.Name, reason))
			right, wrong := reason, strings.ToLower(reason)
			if lowerCase {
				right, wrong = wrong, right
			}
			s.AwaitMetricAtLeast(ctx, metric.With("reason", right), least)
			expectNoSeries(ctx, s, metric.With("reason", wrong))
		}
		disrupted, allowed := e2e.Metric{Name: "karpenter_nodeclaims_disrupted_total"}, e2e.Metric{Name: "karpenter_nodepools_allowed_disruptions"}
		for _, c := range []struct {
			reason string
			pool   *karpv1.NodePool
		}{{"Empty", empty}, {"Drifted", drifted}, {"Underutilized", oversized}} {
			expectSpelling(disrupted.Of(c.pool), 1, c.reason, s.On(">=1.1.5"))
			expectSpelling(allowed.Of(c.pool), 0, c.reason, s.On(">=1.15"))
		}
		expectSpelling(disrupted.Of(expiring), 1, "Expired", true)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "metrics/lifecycle-counters",
	Title: "A node that is launched and later removed as empty adds one to each of its NodePool's created, disrupted and terminated counters",
	Takes: 30 * time.Second,
	Differences: []e2e.Difference{
		{Releases: "<=1.2", Behaviour: "It may be counted more than once"},
	},
	Needs:    []e2e.Capability{e2e.Metrics},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.ConsolidateWhenEmpty())
		app, running := runApp(ctx, s, pool)

		counter := func(name string) e2e.Metric { return e2e.Metric{Name: name}.Of(pool) }
		awaitOne := func(counters ...e2e.Metric) {
			for _, counter := range counters {
				if s.On("<=1.2") {
					s.AwaitMetricAtLeast(ctx, counter, 1)
				} else {
					s.AwaitMetric(ctx, counter, 1)
				}
			}
		}
		disrupted := counter("karpenter_nodeclaims_disrupted_total")
		ofLaunch := []e2e.Metric{counter("karpenter_nodeclaims_created_total").With("reason", "provisioned"), counter("karpenter_nodes_created_total")}
		ofRemoval := []e2e.Metric{disrupted, counter("karpenter_nodes_terminated_total"), counter("karpenter_nodeclaims_terminated_total")}
		if s.On(">=1.6") {
			ofRemoval = append(ofRemoval, counter("karpenter_nodes_drained_total"))
		}

		By("seeing the launch counted, and nothing else")
		awaitOne(ofLaunch...)
		expectNoSeries(ctx, s, ofRemoval...)

		By("letting the node go as empty")
		s.Delete(ctx, app)
		s.Update(ctx, pool, fixtures.ConsolidateAfter(0))
		s.Await(ctx, running.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleted())
		awaitOne(ofRemoval...)
		awaitOne(ofLaunch...)
		byPolicy, byMode := disrupted.With("consolidation_policy", "when_empty"), disrupted.With("termination_mode", "graceful")
		if s.On(">=1.15") {
			awaitOne(byPolicy, byMode)
		} else {
			expectNoSeries(ctx, s, byPolicy, byMode)
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "metrics/pool-usage",
	Title: "A NodePool's status and karpenter_nodepools_usage show the summed capacity of its nodes, and karpenter_nodepools_limit shows its limit",
	Takes: 20 * time.Second,
	Needs: []e2e.Capability{e2e.Metrics},
	Differences: []e2e.Difference{
		{Releases: "<=1.7", Behaviour: "The NodePool has no status.nodes."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Limit(corev1.ResourceCPU, "100"))
		app, running := runAppOnNodes(ctx, s, pool, 2)

		gauge := func(name string, of corev1.ResourceName) e2e.Metric {
			return e2e.Metric{Name: name}.Of(pool).With("resource_type", string(of))
		}
		awaitUsageOf := func(placements ...e2e.Placement) {
			nodes := int64(len(placements))
			var cpu, memory resource.Quantity
			for _, placement := range placements {
				cpu.Add(*placement.Node.Status.Capacity.Cpu())
				memory.Add(*placement.Node.Status.Capacity.Memory())
			}
			for name, want := range (corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory, "nodes": *resource.NewQuantity(nodes, resource.DecimalSI)}) {
				s.Await(ctx, pool, reconcile.That(fmt.Sprintf("to have %s %s in status.resources", &want, name), func(pool *karpv1.NodePool) error {
					if got := pool.Status.Resources[name]; !got.Equal(want) {
						return fmt.Errorf("it has %s", &got)
					}
					return nil
				}))
				s.AwaitMetric(ctx, gauge("karpenter_nodepools_usage", name), want.AsApproximateFloat64())
			}
			counted := s.Latest(ctx, pool).Status.Nodes
			if s.On(">=1.8") {
				Expect(counted).To(HaveValue(Equal(nodes)), "status.nodes")
			} else {
				Expect(counted).To(BeNil(), "status.nodes")
			}
			limit := pool.Spec.Limits[corev1.ResourceCPU]
			s.AwaitMetric(ctx, gauge("karpenter_nodepools_limit", corev1.ResourceCPU), limit.AsApproximateFloat64())
		}

		By("reading the usage of two nodes")
		awaitUsageOf(running...)

		By("reading the usage of none")
		s.Delete(ctx, app)
		for _, placement := range running {
			s.Await(ctx, placement.Pod, reconcile.Deleted())
			s.Delete(ctx, placement.Claim)
		}
		s.AwaitCount[*karpv1.NodeClaim](ctx, 0)
		awaitUsageOf()
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "metrics/renamed",
	Title: "A renamed metric has only its new name: karpenter_scheduler_ignored_pods_count, karpenter_pods_eviction_requests_total and karpenter_pods_drained_total",
	Takes: 10 * time.Second,
	Differences: []e2e.Difference{
		{Releases: "1.1 - 1.8", Behaviour: "Evictions are counted in karpenter_nodes_eviction_requests_total"},
		{Releases: "1.5 - 1.6", Behaviour: "Drained pods are counted in karpenter_pods_pods_drained_total, and before that not at all"},
		{Releases: "1.1 - 1.2", Behaviour: "Ignored pods are counted in karpenter_ignored_pod_count"},
		{Releases: "1.0", Behaviour: "None of the three exists"},
	},
	Needs:    []e2e.Capability{e2e.Metrics},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		pod := fixtures.Pod("pod", fixtures.On(pool))
		s.Create(ctx, pool, pod)

		By("draining a node, since a counter has no series until it counts")
		s.Delete(ctx, s.AwaitRunning(ctx, pod).Claim)
		s.Await(ctx, pod, reconcile.Event("Evicted"), reconcile.Deleted())

		By("reading each name")
		var absent []e2e.Metric
		for _, metric := range []struct {
			name string
			in   e2e.Releases
		}{
			{"karpenter_ignored_pod_count", "1.1 - 1.2"},
			{"karpenter_scheduler_ignored_pods_count", ">=1.3"},
			{"karpenter_nodes_eviction_requests_total", "1.1 - 1.8"},
			{"karpenter_pods_eviction_requests_total", ">=1.9"},
			{"karpenter_pods_pods_drained_total", "1.5 - 1.6"},
			{"karpenter_pods_drained_total", ">=1.7"},
			{"operator_status_condition_count", ">=1.0"},
			{"operator_nodepool_status_condition_count", ">=1.1"},
		} {
			if s.On(metric.in) {
				s.AwaitMetricAtLeast(ctx, e2e.Metric{Name: metric.name}, 0)
			} else {
				absent = append(absent, e2e.Metric{Name: metric.name})
			}
		}
		expectNoSeries(ctx, s, absent...)
	},
})

func expectNoSeries(ctx context.Context, s *e2e.Scenario, metrics ...e2e.Metric) {
	GinkgoHelper()
	for _, metric := range metrics {
		sum, exists := s.ReadMetric(ctx, metric)
		Expect(exists).To(BeFalse(), "%s is to have no series, but it is %v", metric, sum)
	}
}
