package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "expiration/ignores-budgets",
	Title: "Nodes expire on time, all at once, although the NodePool's budget allows no disruption",
	Smoke: true,
	Takes: 110 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog, e2e.Metrics, e2e.QuickNodes},
	KnownIssues: []e2e.KnownIssue{{
		Number: 1794, Releases: "1.0", Summary: "The nodes do expire, but each is counted again whenever its NodeClaim changes in the drain",
		Symptom: `^expected the count of expired NodeClaims .*: ([3-9]|\d\d) to be ==`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const (
			lifetime = 75 * time.Second
			// The proof that the budget binds may take a nomination (20 s) and a pass (10 s), and must come first.
			proofTime = 35 * time.Second
			// Karpenter expires one NodeClaim a second, on what may be a busy machine.
			slack = 15 * time.Second
		)
		pool := fixtures.NodePool("pool", fixtures.Budget("0"), fixtures.ExpireAfter(lifetime))
		app, toRemove := runAppOnNodes(ctx, s, pool, 2)

		By("drifting the nodes, to see that the budget binds")
		edit := s.Update(ctx, pool, fixtures.NeverExpire())
		s.RequireSetUpBy(pool.CreationTimestamp.Add(lifetime - proofTime))
		for _, old := range toRemove {
			s.Await(ctx, old.Claim, reconcile.True("Drifted").After(edit))
		}
		budgetEvent := s.Await(ctx, pool, reconcile.BudgetBlocked(karpv1.DisruptionReasonDrifted).After(edit))
		s.ExpectUntouched(ctx, toRemove...)

		By("waiting for them to expire")
		for _, old := range toRemove {
			expiry := s.Await(ctx, old.Claim, reconcile.Deleting().After(budgetEvent))
			s.Expect(ctx, old.Claim, reconcile.DeletedAtAge(lifetime, slack))
			s.Await(ctx, old.Claim, reconcile.DeleteRequested())
			s.Await(ctx, old.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(expiry), reconcile.Deleting().After(expiry))
		}
		expired := e2e.NodeClaimsDisrupted("expired").Of(pool)
		s.AwaitMetricAtLeast(ctx, expired, 2)

		By("seeing the pods move to new nodes, with the budget still at 0")
		for _, old := range toRemove {
			s.Await(ctx, old.Claim, reconcile.Deleted())
			s.Await(ctx, old.Node, reconcile.Deleted())
			s.Never(ctx, old.Claim, reconcile.Event("DisruptionTerminating"))
			s.Never(ctx, old.Node, reconcile.Event("DisruptionTerminating"))
		}
		s.AwaitAllRunning(ctx, app)
		Expect(s.Ever[*karpv1.NodePool](ctx)).To(ConsistOf(HaveField("Spec.Disruption.Budgets", []karpv1.Budget{{Nodes: "0"}})))
		counted, _ := s.ReadMetric(ctx, expired)
		Expect(counted).To(BeNumerically("==", 2), "the count of expired NodeClaims")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "expiration/stalls-without-tgp",
	Title: "Without a termination grace period, a PDB blocks an expired node's drain until the PDB goes",
	Smoke: true,
	Takes: 65 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog, e2e.QuickNodes},
	Differences: []e2e.Difference{
		{Releases: "<=1.5", Behaviour: "No Drained condition shows the stall."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const lifetime = 40 * time.Second
		pool := fixtures.NodePool("pool", fixtures.ExpireAfter(lifetime))
		guarded := fixtures.Deployment("guarded", fixtures.On(pool))
		free := fixtures.Deployment("free", fixtures.On(pool))
		pdb := fixtures.PDB(guarded, fixtures.MaxUnavailable("0"))
		s.Create(ctx, pool, pdb, guarded, free)
		blocked, evictable := s.AwaitRunning(ctx, guarded), s.AwaitRunning(ctx, free)
		protected := s.Await(ctx, pdb, reconcile.DisruptionsAllowed(0))
		s.RequireSetUpBy(pool.CreationTimestamp.Add(lifetime))
		Expect(evictable.Node.Name).To(Equal(blocked.Node.Name), "the free pod's node")

		By("waiting for the node to expire")
		expiry := s.Await(ctx, blocked.Claim, reconcile.Deleting().After(protected))
		s.Expect(ctx, blocked.Claim, reconcile.DeletedAtAge(lifetime, drainSlack))
		s.Await(ctx, blocked.Node, reconcile.Deleting().After(expiry), reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(expiry))
		s.Await(ctx, evictable.Pod, reconcile.Evicted(), reconcile.Deleted().After(expiry))

		By("seeing Karpenter try to evict the guarded pod, and be refused")
		s.Await(ctx, blocked.Node, reconcile.Event("FailedDraining"))
		s.Await(ctx, blocked.Pod, reconcile.EvictionRefused().Times(refusalsOfABlockedDrain))
		if s.On(">=1.6") {
			s.Await(ctx, blocked.Claim, reconcile.Unknown("Drained"), reconcile.Reason("Drained", "Draining"))
		} else {
			s.Never(ctx, blocked.Claim, reconcile.HasCondition("Drained"))
		}
		s.Never(ctx, blocked.Claim, reconcile.HasAnnotation(karpv1.NodeClaimTerminationTimestampAnnotationKey), reconcile.Deleted())
		s.Never(ctx, blocked.Pod, reconcile.Deleting(), reconcile.DeleteRequested())
		s.Never(ctx, blocked.Node, reconcile.Deleted())

		By("deleting the PDB")
		release := s.Delete(ctx, pdb)
		s.Await(ctx, blocked.Pod, reconcile.Evicted().After(release), reconcile.Deleted().After(release))
		awaitGoneAfter(ctx, s, blocked, release)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "expiration/ignores-do-not-disrupt",
	Title:    "The do-not-disrupt annotation does not keep a node from expiring, but on a pod it blocks the drain that follows",
	Takes:    55 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog, e2e.QuickNodes},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		annotatedPool := fixtures.NodePool("annotated", fixtures.ExpireAfter(briefLifetime), fixtures.TemplateAnnotation(karpv1.DoNotDisruptAnnotationKey, "true"))
		plainPool := fixtures.NodePool("plain", fixtures.ExpireAfter(briefLifetime))
		// While this pod stops, the other node has time to go, if nothing blocks it.
		free := fixtures.Pod("free", fixtures.On(annotatedPool), fixtures.GracePeriod(10*time.Second))
		guarded := fixtures.Pod("guarded", fixtures.On(plainPool), fixtures.DoNotDisrupt())
		s.Create(ctx, annotatedPool, plainPool, free, guarded)
		annotated, blocked := s.AwaitRunning(ctx, free), s.AwaitRunning(ctx, guarded)
		s.RequireSetUpBy(annotatedPool.CreationTimestamp.Add(briefLifetime))
		s.Expect(ctx, annotated.Node, reconcile.Annotated(karpv1.DoNotDisruptAnnotationKey, "true"))

		By("waiting for both nodes to expire")
		awaitPunctualExpiry(ctx, s, annotated.Claim)
		awaitPunctualExpiry(ctx, s, blocked.Claim)

		By("seeing the annotated node go, and the annotated pod block the drain of the other")
		s.Await(ctx, blocked.Node, reconcile.Event("FailedDraining"))
		s.Await(ctx, annotated.Node, reconcile.Deleted())
		s.Never(ctx, blocked.Pod, reconcile.EvictionRequested(), reconcile.Deleting())
		s.Never(ctx, blocked.Node, reconcile.Deleted())

		By("removing the pod's annotation")
		awaitDrainAfter(ctx, s, blocked, s.Update(ctx, blocked.Pod, fixtures.AllowDisruption))
	},
})
