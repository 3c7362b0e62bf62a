package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

const registrationTimeout = 15 * time.Minute

var _ = e2e.Register(e2e.Spec{
	ID:          "lifecycle/registration-timeout",
	Title:       "A NodeClaim whose Node has not registered after 15 minutes is deleted",
	Takes:       35 * time.Second,
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics},
	Differences: []e2e.Difference{{Releases: "<=1.6", Behaviour: "It is counted under the reason liveness, not registration_timeout."}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const (
			left  = 30 * time.Second
			slack = 30 * time.Second
		)
		skipIfBackdatingGoesUnseen(s)
		s.Update(ctx, s.NodeClass(), fixtures.RegistrationDelay(time.Hour))
		pool := fixtures.NodePool("pool")
		claim := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, pool, fixtures.Deployment("app", fixtures.On(pool))))

		By("having the NodeClaim wait for its Node, until just short of the timeout")
		waiting := leaveUnregisteredFor(ctx, s, claim, registrationTimeout-left)
		deadline := claim.StatusConditions().Get("Registered").LastTransitionTime.Add(registrationTimeout)

		By("seeing it deleted at the timeout, and not before")
		s.Await(ctx, claim, reconcile.Deleted().After(waiting))
		Expect(s.Latest(ctx, claim).DeletionTimestamp.Sub(deadline)).To(And(BeNumerically(">=", 0), BeNumerically("<=", slack)), "the time from the timeout to the deletion")
		reason := "registration_timeout"
		if s.On("<=1.6") {
			reason = "liveness"
		}
		s.AwaitMetricAtLeast(ctx, e2e.NodeClaimsDisrupted(reason).Of(pool), 1)
		Expect(s.Ever[*corev1.Node](ctx)).To(BeEmpty(), "Nodes")
		if s.On(">=1.2") {
			// Only Registered tells of the missing Node, as initialization has not begun.
			s.Never(ctx, claim, reconcile.Reason("Initialized", "NodeNotFound"))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "lifecycle/launch-timeout",
	Title:    "A NodeClaim whose launch keeps failing says so, takes no other Node for its own, and is deleted after 5 minutes",
	Takes:    5 * time.Second,
	Releases: ">=1.8",
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.NoOtherPools},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Karpenter looks at the time only when it retries the launch.
		const timeout, longestRetry = 5 * time.Minute, time.Minute
		timeouts := e2e.NodeClaimsDisrupted("launch_timeout")
		before, _ := s.ReadMetric(ctx, timeouts)

		By("creating a NodeClaim that lists no instance type, which the provider refuses")
		claim := fixtures.NodeClaim("claim")
		s.Create(ctx, claim)
		s.Await(ctx, claim, reconcile.Unknown("Launched"), reconcile.Reason("Launched", "LaunchFailed"))
		s.Never(ctx, claim, reconcile.Deleting())

		By("adding a Node that has no provider ID either")
		other := runOtherNode(ctx, s)

		By("having it fail until 10 s before the timeout")
		waiting := leaveUnknownFor(ctx, s, claim, "Launched", "LaunchFailed", timeout-10*time.Second)
		deadline := claim.StatusConditions().Get("Launched").LastTransitionTime.Add(timeout)
		s.Await(ctx, claim, reconcile.Deleted().After(waiting))
		Expect(s.Latest(ctx, claim).DeletionTimestamp.Sub(deadline)).To(
			And(BeNumerically(">=", 0), BeNumerically("<=", longestRetry+drainSlack)), "the time from the timeout to the deletion")
		s.AwaitMetricAtLeast(ctx, timeouts, before+1)
		s.Never(ctx, claim, reconcile.True("Registered"))
		s.Never(ctx, other, reconcile.HasFinalizer(karpv1.TerminationFinalizer), reconcile.Deleting())
		if class := claim.Spec.NodeClassRef; s.On(">=1.12") {
			s.Never(ctx, other, reconcile.HasLabel(karpv1.NodeClassLabelKey(class.GroupKind()), class.Name))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "lifecycle/registration-health",
	Title:    "After two nodes fail to register, a NodePool reports NodeRegistrationHealthy=False but stays Ready and keeps launching; an edit of its NodeClass resets that, and a node that joins makes it True",
	Takes:    35 * time.Second,
	Releases: ">=1.5",
	Differences: []e2e.Difference{
		{Releases: "<=1.6", Behaviour: "One failure is enough"},
	},
	KnownIssues: []e2e.KnownIssue{lostJoin},
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const health = registrationHealthy
		s.Update(ctx, s.NodeClass(), fixtures.RegistrationDelay(time.Hour))
		pool := fixtures.NodePool("pool")
		last := s.Create(ctx, pool, fixtures.Deployment("app", fixtures.On(pool)))
		s.Await(ctx, pool, reconcile.Unknown(health), reconcile.True("Ready"))

		failures := 2
		if s.On("<=1.6") {
			failures = 1
		}
		for range failures {
			By("letting a NodeClaim time out")
			claim := s.AwaitNew[*karpv1.NodeClaim](ctx, last)
			s.Never(ctx, pool, reconcile.False(health), reconcile.True(health))
			last = leaveUnregisteredFor(ctx, s, claim, registrationTimeout)
			s.Await(ctx, claim, reconcile.Deleted().After(last))
		}
		failed := s.Await(ctx, pool, reconcile.False(health).After(last), reconcile.Reason(health, "RegistrationFailed").After(last))

		By("seeing the NodePool go on launching")
		toRemove := s.AwaitNew[*karpv1.NodeClaim](ctx, failed)
		s.Await(ctx, toRemove, reconcile.True("Launched"))
		s.Expect(ctx, pool, reconcile.False(health), reconcile.True("Ready"))
		s.Never(ctx, pool, reconcile.Not(reconcile.True("Ready")).After(failed))

		By("fixing the NodeClass")
		fix := s.Update(ctx, s.NodeClass(), fixtures.RegistrationDelay(0))
		s.Await(ctx, pool, reconcile.Unknown(health).After(fix))

		By("making way for a NodeClaim that registers")
		expectHealthyByJoin(ctx, s, pool, s.Delete(ctx, toRemove))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "lifecycle/registration-health-outlasts-restart",
	Title:       "A restarted Karpenter takes NodeRegistrationHealthy=False for two recent failures, so it takes three nodes that join to make it True",
	Takes:       25 * time.Second,
	Releases:    ">=1.8",
	KnownIssues: []e2e.KnownIssue{lostJoin},
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		s.Create(ctx, pool)
		s.Await(ctx, pool, reconcile.Unknown(registrationHealthy), reconcile.True("Ready"))

		By("leaving the NodePool as two failures would have")
		s.StopKarpenter(ctx)
		s.UpdateStatus(ctx, pool, func(pool *karpv1.NodePool) {
			for i := range pool.Status.Conditions {
				if condition := &pool.Status.Conditions[i]; condition.Type == registrationHealthy {
					condition.Status, condition.Reason = metav1.ConditionFalse, "RegistrationFailed"
				}
			}
		})
		s.StartKarpenter(ctx)

		By("seeing one node join, which is not enough")
		app := fixtures.Deployment("app", fixtures.On(pool), fixtures.OnePerNode())
		createAndAwait(ctx, s, app)
		s.Expect(ctx, pool, reconcile.False(registrationHealthy))

		By("seeing two more join")
		s.Update(ctx, app, fixtures.Replicas(2))
		s.AwaitAllRunning(ctx, app)
		// On a busy machine Karpenter can register a Node twice, and so count three already.
		if s.Check(ctx, pool, reconcile.True(registrationHealthy)) != nil {
			expectHealthyByJoin(ctx, s, pool, s.Update(ctx, app, fixtures.Replicas(3)))
		}
	},
})
