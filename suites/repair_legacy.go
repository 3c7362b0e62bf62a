package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/legacy-rules",
	Title:    "With LEGACY_NODE_REPAIR, a repair overrides do-not-disrupt and is counted once, the breaker still holds, and a fault that calls for a reboot is ignored",
	Takes:    30 * time.Second,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Settings: []e2e.Setting{{Name: "LEGACY_NODE_REPAIR", Value: "true"}},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pools := []*karpv1.NodePool{fixtures.NodePool("replace"), fixtures.NodePool("reboot")}
		_, alone := runOneAppOnEach(ctx, s, pools, fixtures.DoNotDisrupt())
		_, pair := runAppOnNodes(ctx, s, fixtures.NodePool("pair"), 2)
		replaced, ignored, healed, blocked := alone[0], alone[1], pair[0], pair[1]
		// It keeps the Node for a second look.
		s.Update(ctx, replaced.Node, linger)

		By("breaking all four nodes")
		s.UpdateStatus(ctx, ignored.Node, rebootRequired.backdated())
		s.UpdateStatus(ctx, healed.Node, kwokUnhealthy.heldFor(0))
		s.UpdateStatus(ctx, blocked.Node, kwokUnhealthy.backdated())
		fault := s.UpdateStatus(ctx, replaced.Node, kwokUnhealthy.backdated())

		By("seeing one deleted with its pod, and the others left alone")
		s.Await(ctx, replaced.Claim, reconcile.Deleting().After(fault), repairDeadline(0, fault.Time).After(fault))
		s.Await(ctx, replaced.Pod, reconcile.Event("Disrupted"), reconcile.Deleted())
		s.Await(ctx, blocked.Node, reconcile.Warning("NodeRepairBlocked", "20%"))
		s.ExpectUntouched(ctx, ignored, healed, blocked)

		By("having Karpenter look at the deleted node again")
		const deadline = karpv1.NodeClaimTerminationTimestampAnnotationKey
		first := s.Latest(ctx, replaced.Claim).Annotations[deadline]
		looks, _ := s.ReadMetric(ctx, reconcilesOf("node.health"))
		s.UpdateStatus(ctx, replaced.Node, fixtures.NodeCondition("Unrelated", corev1.ConditionFalse, 0))
		s.AwaitMetricAtLeast(ctx, reconcilesOf("node.health"), looks+1)
		s.Expect(ctx, replaced.Claim, reconcile.Annotated(deadline, first))
		s.AwaitMetric(ctx, e2e.NodeClaimsDisrupted("unhealthy").Of(pools[0]), 1)
		s.Update(ctx, replaced.Node, stopLingering)

		By("healing one of the pair, and changing the other's fault, which has Karpenter look at it again")
		release := s.UpdateStatus(ctx, healed.Node, fixtures.NodeCondition(kwokUnhealthy.condition, corev1.ConditionFalse, 0))
		s.UpdateStatus(ctx, blocked.Node, kwokUnhealthy.heldFor(time.Hour))
		s.Await(ctx, blocked.Claim, reconcile.Deleting().After(release))

		By("giving the ignored node a fault that calls for a replacement")
		s.Await(ctx, ignored.Claim, reconcile.Deleting().After(s.UpdateStatus(ctx, ignored.Node, kwokUnhealthy.backdated())))
		s.Never(ctx, ignored.Claim, reconcile.HasCondition("Rebooting"))
		s.ExpectUntouched(ctx, healed)
	},
})
