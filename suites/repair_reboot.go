package suites

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// rebootDrain is how long a do-not-disrupt pod delays a reboot, in a NodePool with this termination grace period.
// The provider would allow a minute. The spec has this long to clear the fault.
const rebootDrain = 20 * time.Second

var (
	rebootsSucceeded = e2e.Metric{Name: "karpenter_nodes_reboots_total"}.With("result", "succeeded")
	rebootingTaint   = corev1.Taint{Key: "karpenter.sh/rebooting", Effect: corev1.TaintEffectNoSchedule}
)

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/reboots-in-place",
	Title:    "A fault that the provider answers with a reboot keeps the node, and a pod that cannot be evicted stays on it throughout",
	Takes:    65 * time.Second,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl},
	Caveat:   "A simulated node reboots by changing its bootID, and never turns NotReady.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.TerminationGracePeriod(rebootDrain))
		app, faulty := runApp(ctx, s, pool, fixtures.DoNotDisrupt())
		oldBoot := faulty.Node.Status.NodeInfo.BootID

		By("giving the node a fault, until its reboot begins")
		start := breakNodes(ctx, s, rebootRequired, faulty)
		requested := s.Await(ctx, faulty.Claim, reconcile.True("Rebooting").After(start), reconcile.Reason("Rebooting", "RebootRequested").After(start))
		clearRebootFault(ctx, s, faulty, requested)

		By("following the reboot")
		fenced := s.Await(ctx, faulty.Node, reconcile.Tainted(rebootingTaint).After(requested))
		booted := s.Await(ctx, faulty.Node, reconcile.That("to have a new bootID", func(node *corev1.Node) error {
			if node.Status.NodeInfo.BootID == oldBoot {
				return fmt.Errorf("it is still %q", oldBoot)
			}
			return nil
		}).After(fenced))
		issued := s.Await(ctx, faulty.Claim, reconcile.True("Rebooting").After(start), reconcile.Reason("Rebooting", "RebootIssued").After(requested))
		expectInWindow(issued, firstRebootRequest(ctx, s, faulty.Claim).Add(rebootDrain), drainSlack)
		s.Await(ctx, faulty.Node, reconcile.Untainted(rebootingTaint).After(booted))
		awaitRebooted(ctx, s, faulty, issued)
		s.Await(ctx, faulty.Claim, reconcile.Normal("RebootObserved"))
		s.AwaitMetric(ctx, rebootsSucceeded, 1)
		s.AwaitMetric(ctx, e2e.Metric{Name: "karpenter_nodes_reboot_duration_seconds_count"}, 1)
		s.AwaitMetric(ctx, e2e.Metric{Name: "karpenter_nodes_reboot_recovery_duration_seconds_count"}, 1)

		By("seeing the same pod run on the same node")
		s.Await(ctx, faulty.Claim, reconcile.True("Ready").After(issued))
		Expect(s.AwaitRunning(ctx, app).Pod.UID).To(Equal(faulty.Pod.UID), "the running pod's UID")

		By("taking the pod's protection away, and seeing that its eviction is not tried again")
		s.Update(ctx, faulty.Pod, fixtures.AllowDisruption)
		s.Advance(ctx, longestEvictionRetry)
		s.AwaitDisruptionPasses(ctx)
		s.Never(ctx, faulty.Pod, reconcile.Deleting())
		s.ExpectUntouched(ctx, faulty)

		By("seeing a new drain take it")
		s.Await(ctx, faulty.Pod, reconcile.Deleting().After(s.Delete(ctx, faulty.Claim)))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/reboot-escalates",
	Title:    "A node whose fault outlasts two reboots is replaced, and after each reboot the fault is tolerated anew",
	Takes:    40 * time.Second,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// The pod stays through the reboots, so that there is something to replace the node for.
		pool := fixtures.NodePool("pool", fixtures.TerminationGracePeriod(5*time.Second))
		app, faulty := runApp(ctx, s, pool, fixtures.DoNotDisrupt())

		By("giving the node a fault that stays")
		last := breakNodes(ctx, s, rebootRequired, faulty)
		for _, nth := range []string{"first", "second"} {
			By("waiting for the " + nth + " reboot")
			began := s.Await(ctx, faulty.Claim, reconcile.True("Rebooting").After(last))
			if nth == "second" && s.OnVirtualClock() {
				// A condition's time has whole seconds.
				expectInWindow(began, last.Time.Add(rebootRequired.toleration-2*time.Second), disruptionSlack)
			}
			last = awaitRebooted(ctx, s, faulty, began)
		}

		By("seeing the node replaced, with no third reboot")
		deletion := s.Await(ctx, faulty.Claim, reconcile.Deleting().After(last))
		s.Await(ctx, faulty.Claim, reconcile.DisruptedFor(repairReason), reconcile.Deleted())
		s.Never(ctx, faulty.Claim, reconcile.True("Rebooting").After(last))
		s.AwaitMetric(ctx, rebootsSucceeded, 2)
		s.Expect(ctx, faulty.Claim, reconcile.Normal("RebootObserved").Times(2))
		// One that was left over would make a later reboot seem to have happened.
		Expect(s.Latest(ctx, faulty.Claim).Annotations).NotTo(HaveKey("karpenter.sh/reboot-pre-boot-id"), "the last annotations of %s", faulty.Claim.Name)
		s.ExpectOrder(last, s.First(ctx, s.AwaitRunning(ctx, app).Claim, reconcile.True("Initialized")), deletion)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/reboot-budget",
	Title:    "A reboot counts against the NodePool's budget, so a budget of one has nodes reboot in turn",
	Takes:    50 * time.Second,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// With fewer nodes, two faults would trip the breaker.
		pool := fixtures.NodePool("pool", fixtures.Budget("1"), fixtures.TerminationGracePeriod(rebootDrain))
		app := fixtures.Replicated("app", 6, fixtures.On(pool), fixtures.OnePerNode(), fixtures.DoNotDisrupt())
		s.Create(ctx, pool, app)
		faulty := s.AwaitAllRunning(ctx, app)[:2]

		By("giving two nodes a fault")
		start := breakNodes(ctx, s, rebootRequired, faulty...)
		if s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.True("Rebooting"))[0].UID != faulty[0].Claim.UID {
			slices.Reverse(faulty)
		}
		first, second := faulty[0], faulty[1]
		began := s.Await(ctx, first.Claim, reconcile.True("Rebooting").After(start))

		By("seeing the first reboot use up the budget")
		s.AwaitMetric(ctx, e2e.Metric{Name: "karpenter_nodepools_nodes_consuming_budgets"}.Of(pool).With("reason", "unhealthy"), 1)
		clearRebootFault(ctx, s, first, began)

		By("seeing the second wait for it")
		ended := awaitRebooted(ctx, s, first, began)
		began = s.Await(ctx, second.Claim, reconcile.True("Rebooting").After(start))
		s.ExpectOrder(ended, began)
		clearRebootFault(ctx, s, second, began)
		awaitRebooted(ctx, s, second, began)
		_, most := s.AtOnce[*karpv1.NodeClaim](ctx, start, reconcile.True("Rebooting"))
		Expect(most).To(Equal(1), "the most NodeClaims that rebooted at once")
		s.ExpectUntouched(ctx, faulty...)
	},
})

// clearRebootFault must come before the reboot ends, or another may follow.
func clearRebootFault(ctx context.Context, s *e2e.Scenario, placement e2e.Placement, began history.Mark) {
	GinkgoHelper()
	s.UpdateStatus(ctx, placement.Node, fixtures.NodeCondition(rebootRequired.condition, corev1.ConditionFalse, 0))
	s.RequireSetUpBy(began.Time.Add(rebootDrain - time.Second))
}

// firstRebootRequest is the time from which Karpenter counts the drain of a NodeClaim's first reboot.
func firstRebootRequest(ctx context.Context, s *e2e.Scenario, claim *karpv1.NodeClaim) time.Time {
	GinkgoHelper()
	return meta.FindStatusCondition(conditionsEverOf(ctx, s, claim), "Rebooting").LastTransitionTime.Time
}

func awaitRebooted(ctx context.Context, s *e2e.Scenario, placement e2e.Placement, since history.Mark) history.Mark {
	GinkgoHelper()
	return s.Await(ctx, placement.Claim, reconcile.False("Rebooting").After(since), reconcile.Reason("Rebooting", "RebootSucceeded").After(since))
}

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/reboot-fails",
	Title:    "A node that is not Ready 20 minutes after its reboot is deleted, and its pod gets another",
	Takes:    22 * time.Minute,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.KarpenterControl, e2e.VirtualClock},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const observed = 20 * time.Minute
		pool := fixtures.NodePool("pool", fixtures.TerminationGracePeriod(rebootDrain))
		app, faulty := runApp(ctx, s, pool, fixtures.DoNotDisrupt(), stayOnBrokenNode)
		began := s.Await(ctx, faulty.Claim, reconcile.True("Rebooting").After(breakNodes(ctx, s, rebootRequired, faulty)))

		By("having the node stay down")
		s.Update(ctx, faulty.Node, fixtures.NodeReady(false))
		issued := s.Await(ctx, faulty.Claim, reconcile.Reason("Rebooting", "RebootIssued").After(began))
		deleted := s.Await(ctx, faulty.Claim, reconcile.Deleting().Within(observed+time.Minute))
		expectInWindow(deleted, issued.Time.Add(observed-2*time.Second), time.Minute)
		s.Await(ctx, faulty.Claim, reconcile.Warning("RebootFailed", "did not recover"), reconcile.Deleted())
		s.Never(ctx, faulty.Claim, reconcile.Not(reconcile.Reason("Initialized", "Rebooting")).After(issued))
		if s.Supports(e2e.Metrics) {
			s.AwaitMetric(ctx, rebootsSucceeded.With("result", "recovery_timeout"), 1)
		}
		if s.Supports(e2e.AuditLog) {
			s.Expect(ctx, faulty.Node, unwrittenBetween(issued.Time.Add(time.Minute), deleted.Time.Add(-time.Minute)))
		}
		s.Await(ctx, faulty.Pod, reconcile.Deleting())
		s.AwaitRunning(ctx, app)
	},
})

// unwrittenBetween wants Karpenter to send no write for an object in that time, not even one that changes nothing.
func unwrittenBetween(from, until time.Time) reconcile.Condition {
	return reconcile.InHistory("to get no write from Karpenter while that waits", func(h *history.History, subject history.Ref) error {
		for _, record := range h.Requests(subject) {
			if record.Request.User == history.KarpenterUser && record.Time.After(from) && record.Time.Before(until) {
				return fmt.Errorf("it got a %s after %s", record.Request.Verb, record.Time.Sub(from).Round(time.Second))
			}
		}
		return nil
	})
}
