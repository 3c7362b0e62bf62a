package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// disruptionSlack is how late a disruption may begin: one pass of 10 s, and its work.
const disruptionSlack = 15 * time.Second

// waitUntil lets time pass, unless that moment has come.
func waitUntil(ctx context.Context, s *e2e.Scenario, moment time.Time) {
	GinkgoHelper()
	s.Advance(ctx, max(0, moment.Sub(s.Now())))
}

// leaveUnknownFor has a NodeClaim's condition be Unknown for so long: by waiting on the virtual clock, and by backdating on the real one.
// It fills the NodeClaim in, and returns a mark that precedes whatever Karpenter does about it.
func leaveUnknownFor(ctx context.Context, s *e2e.Scenario, claim *karpv1.NodeClaim, conditionType, reason string, age time.Duration) history.Mark {
	GinkgoHelper()
	unknown := s.Await(ctx, claim, reconcile.Unknown(conditionType), reconcile.Reason(conditionType, reason))
	if s.OnVirtualClock() {
		*claim = *s.Latest(ctx, claim)
		waitUntil(ctx, s, claim.StatusConditions().Get(conditionType).LastTransitionTime.Add(age))
		return unknown
	}
	s.AwaitMetricAtLeast(ctx, unknownConditionOf(claim, conditionType).With("reason", reason), 1)
	return s.UpdateStatus(ctx, claim, fixtures.Backdate(conditionType, age))
}

// leaveUnregisteredFor is [leaveUnknownFor] for a NodeClaim that launches, and then lacks its Node.
func leaveUnregisteredFor(ctx context.Context, s *e2e.Scenario, claim *karpv1.NodeClaim, age time.Duration) history.Mark {
	GinkgoHelper()
	s.Await(ctx, claim, reconcile.True("Launched"))
	return leaveUnknownFor(ctx, s, claim, "Registered", "NodeNotFound", age)
}

// unknownConditionOf has a series once Karpenter's cache holds the NodeClaim with this condition Unknown.
// Until then Karpenter may write the status again, over anything that a spec has put there.
func unknownConditionOf(claim *karpv1.NodeClaim, conditionType string) e2e.Metric {
	return e2e.Metric{Name: "operator_status_condition_count"}.With("name", claim.Name).With("type", conditionType).With("status", "Unknown")
}

// skipIfBackdatingGoesUnseen is for the specs that call [leaveUnknownFor], and that 1.0 can run.
func skipIfBackdatingGoesUnseen(s *e2e.Scenario) {
	GinkgoHelper()
	if s.On("1.0") && !s.OnVirtualClock() {
		Skip("needs the virtual clock on Karpenter 1.0, which does not notice a backdated NodeClaim")
	}
}
