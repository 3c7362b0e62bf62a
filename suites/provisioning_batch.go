package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "provisioning/batch-window",
	Title:    "A batch ends once no new pod has come for BATCH_IDLE_DURATION, and Karpenter makes no scheduling pass while no pod waits",
	Takes:    120 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.NoOtherPools, e2e.QuickNodes},
	Releases: ">=1.2",
	// Karpenter looks at a pending pod again every 10 s, which must not keep the batch open.
	Settings: []e2e.Setting{{Name: "BATCH_IDLE_DURATION", Value: "12s"}, {Name: "BATCH_MAX_DURATION", Value: "60s"}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const idle = 12 * time.Second
		passes := e2e.Metric{Name: "karpenter_scheduler_scheduling_duration_seconds_count"}.With("controller", "provisioner")

		By("letting a batch end while there is no NodePool")
		early := fixtures.Pod("early")
		s.Create(ctx, early)
		s.AwaitMetricAtLeast(ctx, passes, 1)
		s.Delete(ctx, early)

		By("creating three pods over more than the idle time")
		pool := fixtures.NodePool("pool")
		createPoolsUntilReady(ctx, s, pool)
		last := s.Create(ctx, fixtures.Pod("first", fixtures.On(pool)))
		for _, name := range []string{"second", "third"} {
			s.Advance(ctx, idle/2+time.Second)
			s.RequireSetUpBy(last.Time.Add(idle - 2*time.Second))
			last = s.Create(ctx, fixtures.Pod(name, fixtures.On(pool)))
		}
		made := s.First(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, last), reconcile.InPool(pool))
		Expect(made.Time.Sub(last.Time)).To(And(BeNumerically(">", idle-time.Second), BeNumerically("<", 2*idle)), "the time from the last pod to the NodeClaim")
		s.AwaitCount[*corev1.Pod](ctx, 3, reconcile.True("Ready"))
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(1), "the NodeClaims")
		// Without a NodePool, the pod was not Karpenter's to warn about.
		s.Never(ctx, early, reconcile.Event("FailedScheduling"))

		By("leaving the running pods alone, once any batch that they opened has ended")
		s.Advance(ctx, idle+3*time.Second)
		before, _ := s.ReadMetric(ctx, passes)
		s.Advance(ctx, 2*idle)
		after, _ := s.ReadMetric(ctx, passes)
		Expect(after).To(Equal(before), "the scheduling passes")

		By("creating a pod that has to wait")
		s.Create(ctx, fixtures.Pod("giant", fixtures.On(pool), fixtures.CPU("1000")))
		s.AwaitMetricAtLeast(ctx, passes, before+1)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "provisioning/largest-pods-first",
	Title:    "When a NodePool's limit has no room for a whole batch, the pods with the most CPU get nodes, then those with the most memory, then the oldest",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const served, declined = 2, 4
		type rank struct {
			cpuPercent int64
			memory     string
			older      bool
		}
		// Whatever counts for less speaks for the losers.
		contests := map[string]struct{ winners, losers rank }{
			"cpu":    {rank{50, "64Mi", false}, rank{40, "128Mi", true}},
			"memory": {rank{40, "128Mi", false}, rank{40, "64Mi", true}},
			"age":    {rank{40, "64Mi", true}, rank{40, "64Mi", false}},
		}
		var pools []*karpv1.NodePool
		podsByAge := map[bool][]*corev1.Pod{}
		for name, contest := range contests {
			pool := fixtures.NodePool(name, fixtures.InstanceTypes(s.Small().Name), fixtures.Limit(corev1.ResourceCPU, s.Small().CPU(served*100)),
				fixtures.Requirements(tierIs(corev1.NodeSelectorOpExists)))
			pools = append(pools, pool)
			for i := range served + declined {
				own, value := contest.losers, fmt.Sprint("loser-", i)
				if i < served {
					own, value = contest.winners, fmt.Sprint("winner-", i)
				}
				// The label ties each node to the pod that it was made for.
				podsByAge[own.older] = append(podsByAge[own.older], fixtures.Pod(name+"-"+value, fixtures.On(pool), fixtures.Selecting(tier, value),
					fixtures.CPU(s.Small().CPU(own.cpuPercent)), fixtures.Memory(own.memory)))
			}
		}
		for _, older := range []bool{true, false} {
			for _, pod := range podsByAge[older] {
				s.Create(ctx, pod)
			}
			// Creation times are in whole seconds.
			s.Advance(ctx, time.Second)
		}

		By("creating the NodePools once all pods are pending")
		awaitUnschedulablePods(ctx, s, len(contests)*(served+declined))
		createPoolsUntilReady(ctx, s, pools...)
		for _, pool := range pools {
			var chosen []string
			for _, claim := range s.AwaitEver[*karpv1.NodeClaim](ctx, served, reconcile.InPool(pool), reconcile.True("Ready")) {
				chosen = append(chosen, claim.Labels[tier])
			}
			Expect(chosen).To(ConsistOf("winner-0", "winner-1"), "the pods that got a node in the NodePool %s", pool.Name)
		}
	},
})
