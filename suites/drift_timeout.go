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
)

// replacementTimeout is how long Karpenter waits for a replacement to initialize, with fewer than thousands of nodes in its queue.
const replacementTimeout = 10 * time.Minute

var _ = e2e.Register(e2e.Spec{
	ID:    "drift/gives-up-on-unregistered",
	Title: "After 10 minutes Karpenter gives up on a replacement that has not registered, untaints the drifted node, and moves no pod to that replacement",
	Takes: 40 * time.Second,
	Needs: []e2e.Capability{e2e.VirtualClock, e2e.Metrics, e2e.SimulatedWorld, e2e.KWOKProvider},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Budget("10%"))
		_, old := runAppOnNodes(ctx, s, pool, 2)

		By("drifting two nodes while new instances do not register")
		s.Update(ctx, s.NodeClass(), fixtures.RegistrationDelay(time.Hour))
		stuck := expectReplacementGivenUp(ctx, s, old, s.Update(ctx, pool, fixtures.Drift()))
		s.Expect(ctx, stuck, reconcile.True("Launched"), reconcile.Unknown("Registered"))

		By("making way for a replacement that registers")
		s.Update(ctx, s.NodeClass(), fixtures.RegistrationDelay(0))
		release := s.Delete(ctx, stuck)
		for _, node := range old {
			s.Await(ctx, node.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleting().After(release))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "drift/gives-up-on-uninitialized",
	Title: "After 10 minutes Karpenter gives up on a replacement that has not initialized, untaints the drifted node, and keeps both",
	Takes: 40 * time.Second,
	Needs: []e2e.Capability{e2e.VirtualClock, e2e.Metrics},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Budget("10%"))
		_, old := runAppOnNodes(ctx, s, pool, 2)

		By("drifting two nodes with a startup taint that nobody removes")
		expectReplacementGivenUp(ctx, s, old, s.Update(ctx, pool, fixtures.TemplateStartupTaint()))
		_, blocked := awaitBlockedReplacement(ctx, s, pool)

		By("removing the startup taint")
		release := s.Update(ctx, blocked, fixtures.RemoveStartupTaint())
		gone := s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted))[0]
		s.Await(ctx, gone, reconcile.Deleting().After(release))
	},
})

// expectReplacementGivenUp follows the one replacement that an edit leads to, until 2 minutes after its timeout, and returns it.
func expectReplacementGivenUp(ctx context.Context, s *e2e.Scenario, old []e2e.Placement, edit history.Mark) *karpv1.NodeClaim {
	GinkgoHelper()
	disrupted := karpv1.DisruptedNoScheduleTaint
	replacement := s.AwaitNew[*karpv1.NodeClaim](ctx, edit)
	node := s.AwaitCount[*corev1.Node](ctx, 1, reconcile.Tainted(disrupted))[0]
	tainted := s.First(ctx, node, reconcile.Tainted(disrupted))

	By("seeing Karpenter wait 10 minutes for the replacement")
	rollback := s.Await(ctx, node, reconcile.Untainted(disrupted).After(tainted).Within(replacementTimeout+time.Minute))
	// The timer may start just before the taint.
	expectInWindow(rollback, tainted.Time.Add(replacementTimeout-time.Second), disruptionSlack)
	s.AwaitMetric(ctx, e2e.Metric{Name: "karpenter_voluntary_disruption_queue_failures_total"}, 1)

	By("seeing it consider the nodes for 2 more minutes, and decline")
	waitUntil(ctx, s, rollback.Time.Add(2*time.Minute))
	awaited := "would schedule against uninitialized nodeclaim/" + replacement.Name
	if name := s.Latest(ctx, replacement).Status.NodeName; name != "" {
		awaited += ", node/" + name
	}
	for _, kept := range old {
		s.Await(ctx, kept.Claim, reconcile.Event("DisruptionBlocked", awaited).After(rollback))
		s.Expect(ctx, kept.Claim, reconcile.Not(reconcile.HasCondition("DisruptionReason")))
		s.Never(ctx, kept.Claim, reconcile.Deleting())
		s.Never(ctx, kept.Node, reconcile.Deleting(), reconcile.Tainted(disrupted).After(rollback))
		s.Never(ctx, kept.Pod, reconcile.Deleting())
	}
	s.Never(ctx, replacement, reconcile.Deleting())
	Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(len(old)+1), "all NodeClaims")
	return replacement
}
