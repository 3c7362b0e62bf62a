package suites

import (
	"context"
	"encoding/base64"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/aws"
)

var _ = e2e.Register(e2e.Spec{
	ID:          "upgrade/drifted-alert-goes-blind",
	Title:       `After an upgrade to 1.1.5 or later, an alert on karpenter_nodeclaims_disrupted_total{reason="Drifted"} sees no more drift`,
	Takes:       60 * time.Second,
	Releases:    ">=1.1.5",
	UpgradeFrom: "<=1.1.4",
	Needs:       []e2e.Capability{e2e.KarpenterUpgrade, e2e.Metrics},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		alert := e2e.NodeClaimsDisrupted("Drifted")
		before, after := fixtures.NodePool("before"), fixtures.NodePool("after")
		_, first := runOneAppOn(ctx, s, before)
		_, second := runOneAppOn(ctx, s, after)

		By("seeing the alert's series count a drift under the old release")
		s.Await(ctx, first.Claim, reconcile.Deleted().After(driftAndAwait(ctx, s, before, first.Claim)))
		s.AwaitMetricAtLeast(ctx, alert.Of(before), 1)

		By("upgrading Karpenter, and seeing it count the next drift under another reason")
		s.UpgradeKarpenter(ctx)
		s.Await(ctx, second.Claim, reconcile.Deleted().After(driftAndAwait(ctx, s, after, second.Claim)))
		s.AwaitMetricAtLeast(ctx, e2e.NodeClaimsDisrupted("drifted").Of(after), 1)
		expectNoSeries(ctx, s, alert)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "upgrade/open-reservation-goes-idle",
	Title:       "After an upgrade to 1.6 or later, a node in an open reservation that no EC2NodeClass selects is replaced by one outside it, which is billed on demand",
	Takes:       60 * time.Second,
	Releases:    ">=1.6",
	UpgradeFrom: "<=1.5",
	Needs:       []e2e.Capability{e2e.KarpenterUpgrade, e2e.SimulatedAWS},
	Caveat:      "Which launches an open reservation takes in is the simulator's model of EC2. What Karpenter's launch templates ask for is real.",
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		reservation := aws.Reservation{ID: "cr-open", InstanceType: ec2Small, Zone: aws.ZoneB, Count: 2, Open: true}
		matching := []fixtures.PoolOption{fixtures.InstanceTypes(reservation.InstanceType), fixtures.Require(corev1.LabelTopologyZone, reservation.Zone)}
		s.AWS().Steer(ctx, aws.Reserve(reservation))

		By("seeing the old release's on-demand node take a place in the reservation")
		pool := fixtures.NodePool("pool", matching...)
		app, old := runOneAppOn(ctx, s, pool)
		Expect(s.AWS().InstanceOf(ctx, old.Claim).Reservation).To(Equal(reservation.ID), "the reservation of the old release's instance")

		By("upgrading Karpenter, and having it replace the node")
		s.UpgradeKarpenter(ctx)
		s.Await(ctx, old.Claim, reconcile.Deleted().After(driftAndAwait(ctx, s, pool, old.Claim)))
		expectPlainOnDemand(ctx, s, s.AwaitRunning(ctx, app))

		By("selecting the reservation, and seeing the next node use it again")
		selectEC2Reservation(ctx, s, reservation)
		_, reserved := runOneAppOn(ctx, s, fixtures.NodePool("reserved", append(matching, reservedOrOnDemandPool())...))
		expectInEC2Reservation(ctx, s, reserved, reservation)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "upgrade/ca-bundle-joins-hash",
	Title:       "An upgrade to 1.12 or later hashes each EC2NodeClass anew and drifts no node, but from then on a new CA bundle replaces them all",
	Takes:       60 * time.Second,
	Releases:    ">=1.12",
	UpgradeFrom: "<=1.11",
	Needs:       []e2e.Capability{e2e.KarpenterUpgrade, e2e.SimulatedAWS, e2e.KarpenterControl},
	Caveat:      "The new bundle is no real certificate, and a simulated node joins whichever it has.",
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		hash := awsv1.AnnotationEC2NodeClassHash
		rotated := e2e.Setting{Name: "CLUSTER_CA_BUNDLE", Value: base64.StdEncoding.EncodeToString([]byte("rotated CA"))}
		pool := fixtures.NodePool("pool")
		_, old := runApp(ctx, s, pool)
		oldHash := reconcile.Annotated(hash, s.Latest(ctx, old.Claim).Annotations[hash])

		By("giving the old release another CA bundle, which drifts nothing")
		s.RestartKarpenter(ctx, rotated)
		awaitDriftCheck(ctx, s, pool, old.Claim)
		s.Expect(ctx, s.AWS().NodeClass(), oldHash)

		By("upgrading Karpenter with the first bundle, and seeing the NodeClaim take the new hash")
		s.UpgradeKarpenter(ctx)
		s.Await(ctx, s.AWS().NodeClass(), reconcile.Not(oldHash))
		s.Await(ctx, old.Claim, reconcile.Annotated(hash, s.Latest(ctx, s.AWS().NodeClass()).Annotations[hash]))
		s.Await(ctx, old.Claim, reconcile.Not(reconcile.True("Consolidatable")).After(s.Update(ctx, pool, fixtures.ConsolidateAfter(time.Hour))))
		awaitDriftCheck(ctx, s, pool, old.Claim)
		expectNeverDisturbed(ctx, s, old)

		By("giving the new release the other bundle")
		stop := s.StopKarpenter(ctx)
		s.StartKarpenter(ctx, rotated)
		awaitReplacedFor(ctx, s, "NodeClassDrift", old, stop)
	},
})
