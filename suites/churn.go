package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "known/static-shortage-loop",
	Area:  "static",
	Title: "A static NodePool whose only type has run out backs off, and launches once there is capacity",
	Takes: 25 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	Gates: []e2e.Gate{e2e.StaticCapacity},
	KnownIssues: []e2e.KnownIssue{{
		Number: 3198, Summary: "Each failed NodeClaim is replaced at once, unless Karpenter still counts it, which pauses the loop for a minute", Race: true,
		Symptom: `^expected the NodeClaims in 15 s without capacity `,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		s.Steer(ctx, cloud.RunOutOf(cloud.Shortage{InstanceType: s.Small().Name}))
		const replicas = 4
		pool := staticPool(s, "pool", replicas)
		s.Await(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, pool)), reconcile.Deleted())
		s.Advance(ctx, 15*time.Second)
		// A back-off that doubles from a second tries 5 times.
		Expect(len(claimsEverIn(ctx, s, pool))).To(BeNumerically("<=", 6*replicas), "the NodeClaims in 15 s without capacity")

		By("ending the shortage")
		s.Steer(ctx, cloud.Restock())
		s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.True("Ready").Within(10*time.Minute))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/pool-per-zone",
	Title:    "With an equal NodePool for each zone and a large DaemonSet, a workload that grows in steps comes to rest, and no node that it needs is replaced in a circle",
	Takes:    13 * time.Minute,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics, e2e.NoOtherPools, e2e.VirtualClock},
	Caveat:   "How many nodes are left depends on timing, as Karpenter tries only some sets of nodes to merge.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		ours := fixtures.Selecting(tier, "zonal")
		s.Create(ctx, fixtures.DaemonSet("agent", ours, fixtures.CPU("600m")))
		var pools []*karpv1.NodePool
		for _, zone := range []string{fixtures.Zone, fixtures.ZoneB, fixtures.ZoneC} {
			pools = append(pools, fixtures.NodePool(zone, fixtures.TemplateLabel(tier, "zonal"), fixtures.Require(corev1.LabelTopologyZone, zone), fixtures.ConsolidateAfter(0),
				fixtures.InstanceTypes(fixtures.TypeWith2CPUs, fixtures.TypeWith4CPUs, fixtures.TypeWith8CPUs, fixtures.TypeWith16CPUs)))
		}
		createPoolsUntilReady(ctx, s, pools...)
		app := fixtures.Deployment("app", ours, fixtures.CPU("900m"))
		createAndAwait(ctx, s, app)
		for replicas := int32(2); replicas <= 6; replicas++ {
			s.Update(ctx, app, fixtures.Replicas(replicas))
			s.AwaitAllRunning(ctx, app)
		}

		By("waiting until a fresh look at the whole cluster changes nothing")
		changes := func() int {
			return len(s.Ever[*karpv1.NodeClaim](ctx)) + len(s.Ever[*karpv1.NodeClaim](ctx, reconcile.Deleting()))
		}
		for before := 0; changes() != before; {
			before = changes()
			s.Advance(ctx, 6*time.Minute)
			// Each of the six nodes may be merged once.
			Expect(len(s.Ever[*karpv1.NodeClaim](ctx))).To(BeNumerically("<=", 12), "the number of NodeClaims")
		}
		nodes := podsByNodeLabel(s.AwaitAllRunning(ctx, app), corev1.LabelHostname)
		s.AwaitMetric(ctx, e2e.EligibleNodes(karpv1.DisruptionReasonUnderutilized), float64(len(nodes)))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/weight-keeps-large-node",
	Title:    "An oversized node stays if a NodePool of higher weight would spread its pods over several nodes, as consolidation launches at most one",
	Takes:    60 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl},
	Caveat:   "Upstream's #1442 asks for the smaller node that the other NodePool has.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		ours := fixtures.TemplateLabel(tier, "any")
		large := fixtures.NodePool("large", ours, fixtures.Weight(1), fixtures.InstanceTypes(fixtures.TypeWith16CPUs))
		heavy := fixtures.NodePool("heavy", ours, fixtures.Weight(50), fixtures.InstanceTypes(fixtures.TypeWith2CPUs))
		app := fixtures.Replicated("app", 2, fixtures.Selecting(tier, "any"), fixtures.CPU("1500m"))
		createPending(ctx, s, 2, app)
		s.Create(ctx, large)
		old := sharedNode(s.AwaitAllRunning(ctx, app)...)

		By("seeing Karpenter decline, although a node of 4 CPUs would do")
		createPoolsUntilReady(ctx, s, heavy)
		prepareConsolidation(ctx, s, large, []e2e.Placement{old}, fixtures.InstanceTypes(fixtures.TypeWith4CPUs, fixtures.TypeWith16CPUs))
		s.Await(ctx, old.Claim, reconcile.Event("Unconsolidatable", "Can't remove without creating 2 candidates").After(startConsolidating(ctx, s, old)))
		s.ExpectUntouched(ctx, old)

		By("deleting the NodePool of higher weight")
		s.StopKarpenter(ctx)
		s.Delete(ctx, heavy)
		awaitGoneAfter(ctx, s, old, s.StartKarpenter(ctx))
		s.Expect(ctx, sharedNode(s.AwaitAllRunning(ctx, app)...).Node, reconcile.HasLabel(corev1.LabelInstanceTypeStable, fixtures.TypeWith4CPUs))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/not-before-initialized",
	Title:    "An empty node is not consolidated until it is initialized, even with consolidateAfter: 0s",
	Takes:    60 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics},
	Caveat:   "Upstream's #2922 says otherwise of a simulated API server.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.TemplateStartupTaint(), fixtures.ConsolidateAfter(0))
		pod := fixtures.Pod("app", fixtures.On(pool))
		claim := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, pool, pod))
		node := awaitBlockedByStartupTaint(ctx, s, claim)
		s.Delete(ctx, pod)
		s.Await(ctx, claim, reconcile.Event("DisruptionBlocked"))
		s.AwaitDisruptionPasses(ctx)
		s.AwaitDisruptionPasses(ctx)
		s.Never(ctx, claim, reconcile.True("Consolidatable"), reconcile.Deleting())

		By("letting it initialize")
		release := s.Update(ctx, node, fixtures.RemoveStartupTaint())
		s.Await(ctx, claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleting().After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "provisioning/not-for-deleted-pool",
	Title:    "A NodePool that is being deleted launches nothing, although a finalizer keeps it",
	Takes:    20 * time.Second,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		pool.Finalizers = []string{"plumbline.test/hold"}
		createPoolsUntilReady(ctx, s, pool)
		s.Delete(ctx, pool)
		s.Advance(ctx, 5*time.Second)
		pod := fixtures.Pod("app", fixtures.On(pool))
		createPending(ctx, s, 1, pod)
		awaitLaterPodServed(ctx, s)
		Expect(claimsEverIn(ctx, s, pool)).To(BeEmpty(), "the NodeClaims of the NodePool")

		By("putting a new NodePool in its place")
		s.Update(ctx, pool, func(pool *karpv1.NodePool) { pool.Finalizers = nil })
		s.Create(ctx, fixtures.NodePool("pool"))
		s.AwaitRunning(ctx, pod)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "limits/unjoined-claims-count",
	Title:    "NodeClaims whose Nodes never join count against their NodePool's limit",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		s.Update(ctx, s.NodeClass(), fixtures.RegistrationDelay(time.Hour))
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith2CPUs), fixtures.Limit(corev1.ResourceCPU, "4"))
		createPoolsUntilReady(ctx, s, pool)
		add := func(name string) (*corev1.Pod, history.Mark) {
			pod := fixtures.Pod(name, fixtures.On(pool), fixtures.CPU("1500m"))
			return pod, s.Create(ctx, pod)
		}
		for _, name := range []string{"first", "second"} {
			_, added := add(name)
			s.Await(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, added), reconcile.True("Launched"))
		}

		By("seeing Karpenter decline a third pod")
		third, _ := add("third")
		s.Await(ctx, third, reconcile.Event("FailedScheduling", "limits"))
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(2), "all NodeClaims")

		By("raising the limit")
		s.AwaitNew[*karpv1.NodeClaim](ctx, s.Update(ctx, pool, fixtures.Limit(corev1.ResourceCPU, "6")))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "lifecycle/slow-node-replaced",
	Title:    "A node that takes longer than 15 minutes to register is replaced by another for the same pod",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.VirtualClock},
	Caveat:   "If all nodes are so slow, that is the loop of upstream's #2920. The time limit is meant, and cannot be set.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		s.Update(ctx, s.NodeClass(), fixtures.RegistrationDelay(16*time.Minute))
		pool := fixtures.NodePool("pool")
		pod := fixtures.Pod("app", fixtures.On(pool))
		first := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, pool, pod))
		s.Await(ctx, first, reconcile.True("Launched"))

		By("making later nodes quick, and seeing the first given up a minute before it would have joined")
		s.Update(ctx, s.NodeClass(), fixtures.RegistrationDelay(0))
		givenUp := s.Await(ctx, first, reconcile.Deleting().Within(16*time.Minute))
		s.Never(ctx, first, reconcile.True("Registered"))
		s.Expect(ctx, s.AwaitRunning(ctx, pod).Claim, reconcile.InPool(pool).After(givenUp))
	},
})
