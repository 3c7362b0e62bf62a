package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "expiration/after-a-day",
	Title: "With expireAfter: 24h a node expires after a day, and a do-not-disrupt pod keeps it only for its termination grace period",
	Takes: 25 * time.Minute,
	Needs: []e2e.Capability{e2e.VirtualClock, e2e.AuditLog, e2e.Metrics, e2e.SimulatedWorld},
	Differences: []e2e.Difference{{
		Releases: lateForcedDeletion, Behaviour: "The pod is deleted up to 10 s late.",
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const lifetime, period, grace = 24 * time.Hour, 10 * time.Minute, time.Minute
		pool := fixtures.NodePool("pool", fixtures.ExpireAfter(lifetime), fixtures.TerminationGracePeriod(period), fixtures.NeverConsolidate())
		_, old := runApp(ctx, s, pool, fixtures.GracePeriod(grace))

		By("seeing Karpenter at work in the day's last minute, and the node left alone")
		waitUntil(ctx, s, old.Claim.CreationTimestamp.Add(lifetime-time.Minute))
		// Any sooner, the annotation would cost a day of events.
		protection := s.Update(ctx, old.Pod, fixtures.ForbidDisruption)
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, old)

		By("seeing the node expire, and the pod block its drain")
		s.Await(ctx, old.Claim, reconcile.Deleting().After(protection))
		s.Expect(ctx, old.Claim, reconcile.DeletedAtAge(lifetime, drainSlack))
		deadline := awaitDrainDeadline(ctx, s, old.Claim, period)
		s.Await(ctx, old.Node, reconcile.Event("FailedDraining"))

		By("seeing the pod deleted once only its own grace period is left, and then the node")
		deletion := s.Await(ctx, old.Pod, reconcile.DeleteRequested().Within(period))
		expectInWindow(deletion, deadline.Add(-grace), forcedDeletionSlack(s))
		s.Never(ctx, old.Pod, reconcile.EvictionRequested())
		expectInWindow(s.Await(ctx, old.Node, reconcile.Deleted()), deletion.Time, grace+forcedDeletionSlack(s)+instancePoll)
		s.Await(ctx, old.Claim, reconcile.Deleted())
	},
})
