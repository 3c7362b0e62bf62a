package suites

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/gpu"
)

const nodeCountLimit corev1.ResourceName = "nodes"

var _ = e2e.Register(e2e.Spec{
	ID:       "limits/cpu-caps-pool",
	Title:    "A NodePool launches no node that would take it past its CPU limit, and further pods wait until the limit is raised",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(s.Large().Name), fixtures.Limit(corev1.ResourceCPU, s.Large().CPU(200)))
		createPoolsUntilReady(ctx, s, pool)

		By("creating three pods that each need a node")
		// They request far less than that, so the limit binds only if it counts the nodes' capacity.
		app := fixtures.Replicated("app", 3, fixtures.On(pool), fixtures.OnePerNode())
		s.Create(ctx, app)
		s.AwaitCount[*corev1.Pod](ctx, 2, reconcile.Scheduled())

		By("seeing Karpenter decline the third")
		third := awaitUnschedulablePods(ctx, s, 1)[0]
		s.Await(ctx, third, reconcile.Event("FailedScheduling", "all available instance types exceed limits for nodepool"))
		s.Await(ctx, pool, countsResource(corev1.ResourceCPU, 2*s.Large().CPUs))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(2), "all NodeClaims")

		By("raising the limit")
		release := s.Update(ctx, pool, fixtures.Limit(corev1.ResourceCPU, s.Large().CPU(300)))
		s.Expect(ctx, s.AwaitRunning(ctx, third).Claim, reconcile.InPool(pool).After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "limits/node-count",
	Title:    "A NodePool that has reached its limit of nodes launches no more until the limit is raised",
	Takes:    25 * time.Second,
	Releases: ">=1.11",
	Caveat:   "The pods come one at a time. For pods that come together, see known/burst-overshoots-node-limit.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Limit(nodeCountLimit, "2"))
		app := fixtures.Deployment("app", fixtures.On(pool), fixtures.OnePerNode())

		By("filling the NodePool, one node at a time")
		s.Create(ctx, pool, app)
		s.AwaitRunning(ctx, app)
		s.Update(ctx, app, fixtures.Replicas(2))
		s.AwaitAllRunning(ctx, app)

		By("seeing Karpenter decline a third pod")
		third := s.AwaitNew[*corev1.Pod](ctx, s.Update(ctx, app, fixtures.Replicas(3)))
		s.Await(ctx, third, reconcile.Event("FailedScheduling", "node limits have been exhausted for nodepool"))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(2), "all NodeClaims")

		By("raising the limit")
		release := s.Update(ctx, pool, fixtures.Limit(nodeCountLimit, "3"))
		s.Expect(ctx, s.AwaitRunning(ctx, third).Claim, reconcile.InPool(pool).After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "known/burst-overshoots-node-limit",
	Area:     "limits",
	Title:    "A NodePool keeps to its limit of nodes when many pods are pending at once",
	Takes:    15 * time.Second,
	Releases: ">=1.11",
	KnownIssues: []e2e.KnownIssue{{
		Number:   2915,
		Summary:  "One scheduling pass does not count the nodes that it plans against limits.nodes, so a burst of pods takes a NodePool past it",
		Releases: ">=1.11",
		Symptom:  `(?s)to keep to its limit of 2 nodes.*it has had [3-8] NodeClaims`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Limit(nodeCountLimit, "2"))
		app := fixtures.Replicated("app", 8, fixtures.On(pool), fixtures.OnePerNode())
		withinLimit := reconcile.InHistory("to keep to its limit of 2 nodes", func(h *history.History, _ history.Ref) error {
			if claims := len(h.Objects("NodeClaim")); claims > 2 {
				return fmt.Errorf("it has had %d NodeClaims", claims)
			}
			return nil
		})

		By("creating the NodePool once eight pods that each need a node are pending")
		createPending(ctx, s, 8, app)
		s.Create(ctx, pool)
		// A pass makes all its NodeClaims at once, and is stopped only by those that are already over the limit. So the bug always shows.
		s.AwaitEver[*karpv1.NodeClaim](ctx, 2, reconcile.True("Initialized"))
		s.Expect(ctx, pool, withinLimit)

		By("seeing Karpenter decline the other six")
		for _, pod := range awaitUnschedulablePods(ctx, s, 6) {
			s.Await(ctx, pod, reconcile.Event("FailedScheduling", "limits"))
		}
		s.Expect(ctx, pool, withinLimit)

		By("raising the limit")
		s.Update(ctx, pool, fixtures.Limit(nodeCountLimit, "8"))
		s.AwaitAllRunning(ctx, app)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "limits/replacement-overshoots",
	Title:    "A NodePool at its limit still replaces a drifted node, and is over the limit until the old node is gone",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(s.Small().Name), fixtures.Limit(corev1.ResourceCPU, s.Small().CPU(100)))
		app, old := runApp(ctx, s, pool, fixtures.CPU(s.Small().CPU(60)))

		By("seeing the limit keep out another pod")
		extra := fixtures.Pod("extra", fixtures.On(pool), fixtures.CPU(s.Small().CPU(60)))
		s.Create(ctx, extra)
		s.Await(ctx, extra, reconcile.Event("FailedScheduling", "exceed limits"))
		s.Delete(ctx, extra)

		By("drifting the node")
		drift := s.Update(ctx, pool, fixtures.Drift())
		replacement := s.AwaitNew[*karpv1.NodeClaim](ctx, drift)
		s.ExpectOrder(s.First(ctx, replacement, reconcile.True("Launched")), s.First(ctx, old.Claim, reconcile.Deleting()))
		_, most := s.AtOnce[*corev1.Node](ctx, drift, reconcile.HasLabel(corev1.LabelInstanceTypeStable, s.Small().Name))
		Expect(most).To(Equal(2), "the most Nodes at once")

		By("seeing the NodePool return to its limit")
		s.Await(ctx, old.Claim, reconcile.Deleted())
		Expect(s.AwaitRunning(ctx, app).Claim.Name).To(Equal(replacement.Name), "the pod's NodeClaim")
		s.AwaitCount[*corev1.Node](ctx, 1)
		s.Await(ctx, pool, countsResource(corev1.ResourceCPU, s.Small().CPUs))
	},
})

func countsResource(name corev1.ResourceName, count int64) reconcile.Condition {
	return reconcile.That(fmt.Sprintf("to count %d of %s in status.resources", count, name), func(pool *karpv1.NodePool) error {
		if counted := pool.Status.Resources[name]; counted.CmpInt64(count) != 0 {
			return fmt.Errorf("it counts %s", &counted)
		}
		return nil
	})
}

var _ = e2e.Register(e2e.Spec{
	ID:       "limits/burst-keeps-resource-limits",
	Title:    "A NodePool keeps to its limit of CPUs, memory or GPUs when many pods are pending at once",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Each limit has room for two nodes of this type, and the second figure for four.
		limits := map[corev1.ResourceName][2]string{corev1.ResourceCPU: {"8", "16"}, corev1.ResourceMemory: {"32Gi", "64Gi"}, gpu.Resource: {"2", "4"}}
		pools, apps := map[corev1.ResourceName]*karpv1.NodePool{}, map[corev1.ResourceName]*appsv1.Deployment{}
		for name, limit := range limits {
			pools[name] = fixtures.NodePool(path.Base(string(name)), fixtures.InstanceTypes(gpu.TypeWith1), fixtures.Limit(name, limit[0]))
			apps[name] = fixtures.Replicated(pools[name].Name, 4, fixtures.On(pools[name]), fixtures.GPUs(1))
			s.Create(ctx, apps[name])
		}

		By("creating the NodePools once four pods are pending for each")
		awaitUnschedulablePods(ctx, s, 4*len(limits))
		createPoolsUntilReady(ctx, s, slices.Collect(maps.Values(pools))...)
		awaitLaterPodServed(ctx, s)
		for _, pool := range pools {
			Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(2), "the NodeClaims of %s", pool.Name)
		}

		By("raising the limits")
		for name, limit := range limits {
			s.Update(ctx, pools[name], fixtures.Limit(name, limit[1]))
		}
		for _, app := range apps {
			s.AwaitAllRunning(ctx, app)
		}
	},
})
