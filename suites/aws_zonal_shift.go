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
	"github.com/plumbline/plumbline/kwok/aws"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/zonal-shift",
	Title:    "While a zonal shift lasts, Karpenter neither launches nor terminates an instance in that zone, and an event on the NodePool tells when it begins and ends",
	Takes:    100 * time.Second,
	Releases: ">=1.12",
	Settings: []e2e.Setting{{Name: "ENABLE_ZONAL_SHIFT", Value: "true"}},
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.Metrics},
	Differences: []e2e.Difference{
		{Releases: "1.12", Behaviour: "An instance in that zone is terminated all the same"},
		{Releases: "1.12 - 1.13", Behaviour: "There is no event, so the spec restarts Karpenter to have it look"},
	},
	Caveat:   "The shift is a manual one, and the zone goes on working. On EKS a shift also cordons the zone's nodes.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(ec2Small))
		pinned, old := runApp(ctx, s, pool, fixtures.Selecting(corev1.LabelTopologyZone, aws.ZoneA))
		shift := func(to aws.ZonalShift, event string) history.Mark {
			mark := s.AWS().Steer(ctx, aws.Shift(to))
			if s.On(">=1.14") {
				s.Await(ctx, pool, reconcile.Event(event, aws.ZoneA).After(mark))
			} else {
				s.RestartKarpenter(ctx)
			}
			return mark
		}

		By("shifting away from the node's zone, and seeing a new pod get a node elsewhere")
		shift(aws.ZonalShift{AwayFrom: aws.ZoneA, Expires: s.Now().Add(time.Hour)}, "ZonalShiftActive")
		elsewhere := createAndAwait(ctx, s, fixtures.Deployment("free", fixtures.On(pool), fixtures.ApartFrom(pinned)))
		Expect(fleetOf(ctx, s, elsewhere.Claim).Overrides).To(ConsistOf(HaveField("Zone", aws.ZoneB), HaveField("Zone", aws.ZoneC)), "the fleet's offerings")
		s.ExpectUntouched(ctx, old)

		By("deleting the NodeClaim in that zone, and seeing Karpenter drain it but keep its instance")
		deletion := s.Delete(ctx, old.Claim)
		s.Await(ctx, old.Pod, reconcile.Deleted())
		terminates := s.On("1.12")
		if terminates {
			s.Await(ctx, old.Claim, reconcile.Deleted())
		} else {
			// Karpenter counts each refusal to terminate as an error. A stray conflict would not make three.
			s.AwaitMetricAtLeast(ctx, reconcilesOf("node.termination").With("result", "error"), 3)
			Expect(s.KarpenterLog(ctx, "skipping termination")).NotTo(BeEmpty(), "what Karpenter logged of the instance")
			Expect(s.AWS().Calls(ctx, "TerminateInstances", deletion)).To(BeEmpty(), "the calls of TerminateInstances")
		}

		By("seeing it find no node for the pod that needs the zone")
		s.Await(ctx, s.AwaitNew[*corev1.Pod](ctx, deletion), reconcile.Event("FailedScheduling"))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(2), "all NodeClaims")

		By("cancelling the shift")
		release := shift(aws.ZonalShift{}, "ZonalShiftCleared")
		if !terminates {
			s.Await(ctx, old.Claim, reconcile.Deleted().After(release))
		}
		Expect(s.AWS().InstanceOf(ctx, old.Claim).State).To(Equal(aws.Terminated), "the state of its instance")
		s.Expect(ctx, s.AwaitRunning(ctx, pinned).Node, reconcile.HasLabel(corev1.LabelTopologyZone, aws.ZoneA))
	},
})
