package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// seriesSettle outlasts the timers by which Karpenter refreshes its gauges, and the invariants' lag on the real clock.
const seriesSettle = 30 * time.Second

var _ = e2e.Register(e2e.Spec{
	ID:       "known/failed-pod-stays-unbound",
	Area:     "metrics",
	Title:    "A pod that fails before it has a node loses its series of karpenter_pods_unbound_time_seconds",
	Takes:    40 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics},
	Releases: ">=1.1",
	KnownIssues: []e2e.KnownIssue{{
		Number: 3153, Summary: "The series stays, at its last value, for as long as the pod exists", Symptom: `karpenter_pods_unbound_time_seconds`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pod := fixtures.Pod("unbound", fixtures.On(fixtures.NodePool("absent")))
		createPending(ctx, s, 1, pod)
		waiting := e2e.Metric{Name: "karpenter_pods_unbound_time_seconds"}.With("name", pod.Name)
		s.AwaitMetricAtLeast(ctx, waiting, 0)

		By("failing the pod, and seeing that Karpenter knows")
		s.UpdateStatus(ctx, pod, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed })
		s.AwaitMetric(ctx, e2e.Metric{Name: "karpenter_pods_state"}.With("name", pod.Name).With("phase", string(corev1.PodFailed)), 1)
		s.Advance(ctx, seriesSettle)
		expectNoSeries(ctx, s, waiting)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "known/budget-gauge-outlives-pool",
	Area:  "metrics",
	Title: "A NodePool that is deleted loses its series of karpenter_nodepools_allowed_disruptions",
	Takes: 60 * time.Second,
	Needs: []e2e.Capability{e2e.Metrics},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2344, Summary: "The gauges of budgets are only ever set, so they keep their last value", Symptom: `karpenter_nodepools_allowed_disruptions`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Budget("0"))
		app, node := runApp(ctx, s, pool)
		driftAndAwait(ctx, s, pool, node.Claim)
		allowed, usage := e2e.Metric{Name: "karpenter_nodepools_allowed_disruptions"}.Of(pool), e2e.Metric{Name: "karpenter_nodepools_usage"}.Of(pool)
		s.AwaitMetric(ctx, allowed, 0)

		By("deleting the NodePool")
		s.Delete(ctx, app)
		awaitGoneAfter(ctx, s, node, s.Delete(ctx, pool))
		s.Advance(ctx, seriesSettle)
		expectNoSeries(ctx, s, usage, allowed)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "metrics/cost-follows-fleet",
	Title:    "karpenter_nodepools_cost_total is the price of a NodePool's nodes, also after the last node of a type has gone and another has come, and a node that cannot be priced counts as an error",
	Takes:    70 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics},
	Releases: ">=1.11",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// These prices add up exactly.
		prices := gpu.Types()
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(prices[0].Name, prices[1].Name), fixtures.Require(corev1.LabelTopologyZone, fixtures.Zone))
		cost := e2e.Metric{Name: "karpenter_nodepools_cost_total"}.Of(pool)
		runApp(ctx, s, pool, fixtures.GPUs(1))
		for range 2 {
			By("adding a larger node, and removing it")
			pod := fixtures.Pod("", fixtures.On(pool), fixtures.GPUs(2))
			pod.GenerateName = "larger-"
			larger := createAndAwait(ctx, s, pod)
			s.AwaitMetric(ctx, cost, prices[0].Price+prices[1].Price)
			s.Delete(ctx, pod)
			awaitGoneAfter(ctx, s, larger, s.Delete(ctx, larger.Claim))
			s.AwaitMetric(ctx, cost, prices[0].Price)
		}
		failures := e2e.Metric{Name: "karpenter_nodepools_cost_tracker_errors_total"}
		expectNoSeries(ctx, s, failures.Of(pool))

		By("launching a NodeClaim that names a NodePool which does not exist")
		absent := fixtures.NodePool("absent")
		s.Create(ctx, fixtures.NodeClaim("stray", fixtures.InstanceTypes(fixtures.TypeWith1CPU), fixtures.TemplateLabel(karpv1.NodePoolLabelKey, absent.Name)))
		s.AwaitMetricAtLeast(ctx, failures.Of(absent), 1)
	},
})
