package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	policyv1 "k8s.io/api/policy/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "pdb/unhealthy-default",
	Title:    "By default an unready pod can be evicted only while its PDB has all the healthy pods it wants; otherwise it keeps its drifted node too",
	Takes:    50 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog, e2e.Metrics, e2e.KarpenterControl, e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		steadyPool, driftingPool := fixtures.NodePool("steady"), fixtures.NodePool("drifting")
		sound := fixtures.Replicated("sound", 3, fixtures.On(steadyPool))
		// The third pod of this app has a node to itself, so nothing but that pod can be what keeps the node.
		ailing := fixtures.Replicated("ailing", 2, fixtures.On(steadyPool))
		third := fixtures.Pod(ailing.Name, fixtures.On(driftingPool))
		soundPDB, ailingPDB := fixtures.PDB(sound, fixtures.MinAvailable("2")), fixtures.PDB(ailing, fixtures.MinAvailable("2"))
		s.Create(ctx, steadyPool, driftingPool, soundPDB, ailingPDB, sound, ailing)
		spare, sibling := s.AwaitAllRunning(ctx, sound)[0].Pod, s.AwaitAllRunning(ctx, ailing)[0].Pod
		blocked := createAndAwait(ctx, s, third)

		By("evicting an unready pod while two others are Ready")
		s.Await(ctx, soundPDB, healthyPods(3, 2))
		s.Update(ctx, spare, fixtures.PodReady(false))
		s.Await(ctx, soundPDB, healthyPods(2, 2), reconcile.DisruptionsAllowed(0))
		Expect(s.TryEvict(ctx, spare)).To(Succeed(), "the eviction of an unready pod")
		s.Expect(ctx, spare, reconcile.Deleting())

		By("trying that while only one other is Ready")
		s.Await(ctx, ailingPDB, healthyPods(3, 2))
		s.Update(ctx, sibling, fixtures.PodReady(false))
		s.Update(ctx, third, fixtures.PodReady(false))
		s.Await(ctx, ailingPDB, healthyPods(1, 2))
		expectRefusalByPDB(s.TryEvict(ctx, third))

		By("drifting that pod's node, and seeing Karpenter decline")
		forgetEarlyEvents(ctx, s)
		driftAndAwait(ctx, s, driftingPool, blocked.Claim)
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, blocked)
		s.Await(ctx, blocked.Claim, blockedByPDB(ailingPDB))

		By("making the pods Ready")
		release := s.Update(ctx, third, fixtures.PodReady(true))
		s.Update(ctx, sibling, fixtures.PodReady(true))
		s.Await(ctx, ailingPDB, reconcile.DisruptionsAllowed(1).After(release))
		awaitDrainAfter(ctx, s, blocked, release)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "pdb/always-allow",
	Title:    "With unhealthyPodEvictionPolicy: AlwaysAllow, a lone replica under minAvailable: 1 still keeps its drifted node while it is Ready, and no longer",
	Takes:    40 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog, e2e.Metrics, e2e.KarpenterControl, e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app, pdb, blocked := runAppUnderPDB(ctx, s, pool, fixtures.MinAvailable("1"), func(pdb *policyv1.PodDisruptionBudget) {
			pdb.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
		})
		s.Await(ctx, pdb, healthyPods(1, 1), reconcile.DisruptionsAllowed(0))
		// A drain does not evict this pod, so its PDB never has a say.
		rider := fixtures.Pod("rider", fixtures.On(pool), fixtures.Tolerating(karpv1.DisruptedNoScheduleTaint))
		riderPDB := fixtures.PDB(rider, fixtures.MinAvailable("1"))
		s.Create(ctx, riderPDB)
		sharedNode(blocked, createAndAwait(ctx, s, rider))
		s.Await(ctx, riderPDB, healthyPods(1, 1), reconcile.DisruptionsAllowed(0))
		forgetEarlyEvents(ctx, s)

		By("drifting the node")
		driftAndAwait(ctx, s, pool, blocked.Claim)

		By("seeing the Ready pod protected, and Karpenter decline")
		expectRefusalByPDB(s.DryRunEvict(ctx, blocked.Pod))
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, blocked)
		s.Await(ctx, blocked.Claim, blockedByPDB(pdb))

		By("making the pod unready")
		awaitDrainAfter(ctx, s, blocked, s.Update(ctx, blocked.Pod, fixtures.PodReady(false)))
		s.Await(ctx, blocked.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted))
		s.Never(ctx, s.AwaitRunning(ctx, app).Claim, reconcile.True("Drifted"))
	},
})
