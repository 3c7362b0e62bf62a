package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "metrics/pod-timings",
	Title:    "A pod has series of its waiting time until Karpenter has decided on it, and it is bound and ready, and each wait is then counted once in its histogram",
	Takes:    55 * time.Second,
	Releases: ">=1.3",
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const podName = "pod"
		waiting := func(name string) e2e.Metric {
			return e2e.Metric{Name: "karpenter_pods_" + name + "_time_seconds"}.With("name", podName)
		}

		By("seeing a pod wait for a decision, while Karpenter gathers a long batch")
		s.RestartKarpenter(ctx, e2e.Setting{Name: "BATCH_IDLE_DURATION", Value: "10m"}, e2e.Setting{Name: "BATCH_MAX_DURATION", Value: "10m"})
		early := fixtures.Pod("early", fixtures.On(fixtures.NodePool("absent")))
		s.Create(ctx, early)
		s.AwaitMetricAtLeast(ctx, waiting("provisioning_scheduling_undecided").With("name", early.Name), 0)
		s.Delete(ctx, early)

		// The histograms have no labels, so they must begin at nothing.
		s.RestartKarpenter(ctx)
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith1CPU), fixtures.TemplateStartupTaint())
		pod := fixtures.Pod(podName, fixtures.On(pool), fixtures.CPU("1500m"), fixtures.StartUnready())
		counted := func(name string) e2e.Metric {
			return e2e.Metric{Name: "karpenter_pods_" + name + "_duration_seconds_count"}
		}

		By("seeing a pod that no type fits wait, with no time of provisioning")
		createPoolsUntilReady(ctx, s, pool)
		createPending(ctx, s, 1, pod)
		s.AwaitMetric(ctx, counted("scheduling_decision"), 1)
		s.AwaitMetric(ctx, e2e.Metric{Name: "karpenter_scheduler_unschedulable_pods_count"}.With("controller", "provisioner"), 1)
		s.AwaitMetricAtLeast(ctx, waiting("unbound"), 0)
		s.AwaitMetricAtLeast(ctx, waiting("unstarted"), 0)
		expectNoSeries(ctx, s, waiting("provisioning_unbound"), waiting("provisioning_unstarted"), counted("bound"), counted("startup"))

		By("allowing a type that fits, whose node keeps the pod waiting")
		s.Update(ctx, pool, fixtures.InstanceTypes(fixtures.TypeWith2CPUs))
		_, node := awaitBlockedReplacement(ctx, s, pool)
		s.AwaitMetricAtLeast(ctx, waiting("provisioning_unbound"), 0)
		s.AwaitMetricAtLeast(ctx, waiting("provisioning_unstarted"), 0)
		expectNoSeries(ctx, s, waiting("provisioning_scheduling_undecided"))

		By("letting it be bound")
		s.Update(ctx, node, fixtures.RemoveStartupTaint())
		s.Await(ctx, pod, reconcile.InPhase(corev1.PodRunning))
		s.AwaitMetric(ctx, counted("bound"), 1)
		s.AwaitMetric(ctx, counted("provisioning_bound"), 1)
		expectNoSeries(ctx, s, waiting("unbound"), waiting("provisioning_unbound"), counted("startup"))
		s.AwaitMetricAtLeast(ctx, waiting("unstarted"), 0)
		s.AwaitMetricAtLeast(ctx, waiting("provisioning_unstarted"), 0)

		By("letting it turn ready")
		s.Update(ctx, pod, fixtures.PodReady(true))
		s.AwaitMetric(ctx, counted("startup"), 1)
		s.AwaitMetric(ctx, counted("provisioning_startup"), 1)
		expectNoSeries(ctx, s, waiting("unstarted"), waiting("provisioning_unstarted"))
		s.AwaitMetric(ctx, counted("scheduling_decision"), 1)

		if s.On(">=1.12") {
			By("seeing a pod that fails before it is ready stop waiting, and not count as started")
			// The gate keeps it Pending until Karpenter has seen it so.
			failing := fixtures.Pod("failing", fixtures.On(pool), fixtures.StartUnready())
			failing.Spec.RestartPolicy, failing.Spec.SchedulingGates = corev1.RestartPolicyNever, []corev1.PodSchedulingGate{{Name: "plumbline.test/hold"}}
			s.Create(ctx, failing)
			unstarted := waiting("unstarted").With("name", failing.Name)
			s.AwaitMetricAtLeast(ctx, unstarted, 0)
			s.Update(ctx, failing, func(pod *corev1.Pod) { pod.Spec.SchedulingGates = nil })
			s.Await(ctx, failing, reconcile.InPhase(corev1.PodRunning))
			s.Update(ctx, failing, fixtures.Exit(1))
			s.AwaitMetric(ctx, e2e.Metric{Name: "karpenter_pods_state"}.With("name", failing.Name).With("phase", string(corev1.PodFailed)), 1)
			expectNoSeries(ctx, s, unstarted)
			s.AwaitMetric(ctx, counted("startup"), 1)
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "metrics/pending-by-zone",
	Title:    "Pending pods are counted by the one zone that their selectors, volumes and affinities leave them, or as flexible or none",
	Takes:    20 * time.Second,
	Releases: ">=1.13",
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith1CPU), fixtures.Require(corev1.LabelTopologyZone, fixtures.Zone))
		apart, _ := runApp(ctx, s, pool, onePerZone)

		By("adding pods that stay pending")
		s.Update(ctx, apart, fixtures.Replicas(2))
		inSecond := mountingVolumeIn(ctx, s, fixtures.ZoneB)
		for name, options := range map[string][]fixtures.PodOption{
			"anywhere": nil, "either": {fixtures.Requiring(labelTerm(corev1.LabelTopologyZone, fixtures.Zone, fixtures.ZoneB))},
			"selects": {fixtures.Selecting(corev1.LabelTopologyZone, fixtures.Zone)}, "mounts": {inSecond},
			"torn": {inSecond, fixtures.Selecting(corev1.LabelTopologyZone, fixtures.Zone)},
		} {
			s.Create(ctx, fixtures.Pod(name, append(options, fixtures.On(pool), fixtures.CPU("2"))...))
		}
		pending := e2e.Metric{Name: "karpenter_scheduler_pending_pods_by_effective_zone_count"}.With("controller", "provisioner")
		s.AwaitMetric(ctx, pending, 6)
		for zone, pods := range map[string]float64{"flexible": 2, fixtures.Zone: 1, fixtures.ZoneB: 1, "none": 2} {
			s.AwaitMetric(ctx, pending.With("zone", zone), pods)
		}
	},
})
