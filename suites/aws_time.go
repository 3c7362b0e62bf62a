package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/kwok/aws"
)

const (
	// awsPoll is how often the provider resolves an EC2NodeClass, checks reservations and sets its gauges.
	awsPoll = time.Minute
	// awsSlack is for late timers, and the work that follows them.
	awsSlack = 10 * time.Second
	// awsNoticed bounds how long an EC2NodeClass misses a change: it is resolved from a cache that lasts a minute too.
	awsNoticed = 2*awsPoll + awsSlack
)

// steerAndLetPoll makes a change that Karpenter finds only by polling. On the real clock a restart has it look at once.
func steerAndLetPoll(ctx context.Context, s *e2e.Scenario, change aws.Change) history.Mark {
	GinkgoHelper()
	if s.OnVirtualClock() {
		return s.AWS().Steer(ctx, change)
	}
	s.StopKarpenter(ctx)
	mark := s.AWS().Steer(ctx, change)
	s.StartKarpenter(ctx)
	return mark
}

// outlastOrRestart waits until something that Karpenter remembers has run out. On the real clock a restart has it forget.
func outlastOrRestart(ctx context.Context, s *e2e.Scenario, end time.Time) history.Mark {
	GinkgoHelper()
	if s.OnVirtualClock() {
		return s.Advance(ctx, end.Sub(s.Now()))
	}
	return s.RestartKarpenter(ctx)
}

// awaitPollBy waits until a polling controller has looked at things as they are now. On the real clock Karpenter must have just started.
func awaitPollBy(ctx context.Context, s *e2e.Scenario, controller string, period time.Duration) {
	GinkgoHelper()
	polls, wanted := reconcilesOf(controller).With("result", "requeue_after"), 1.0
	if s.OnVirtualClock() {
		// The first to end may have begun already.
		ended, _ := s.ReadMetric(ctx, polls)
		wanted = ended + 2
		s.Advance(ctx, 2*period)
	}
	s.AwaitMetricAtLeast(ctx, polls, wanted)
}

// awaitDeletionDue waits for a NodeClaim's deletion to begin: not before it is due, and at most slack later.
func awaitDeletionDue(ctx context.Context, s *e2e.Scenario, claim *karpv1.NodeClaim, due time.Time, slack time.Duration) {
	GinkgoHelper()
	s.Await(ctx, claim, reconcile.Deleting().After(s.First(ctx, claim, reconcile.True("Launched"))).Within(max(due.Sub(s.Now()), 0)+slack+awsSlack))
	Expect(s.Latest(ctx, claim).DeletionTimestamp.Sub(due)).To(
		And(BeNumerically(">=", 0), BeNumerically("<=", slack)), "the time from when the deletion of %s was due until it began", claim.Name)
}
