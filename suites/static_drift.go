package suites

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
)

var _ = e2e.Register(e2e.Spec{
	ID:          "static/drift",
	Title:       "A static NodePool replaces drifted nodes within its node limit and budget, so at the limit they stay unless a terminate-first gate is on",
	Takes:       135 * time.Second,
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl},
	Releases:    ">=1.8",
	Gates:       []e2e.Gate{e2e.StaticCapacity},
	Differences: []e2e.Difference{{Releases: "1.8 - 1.14", Behaviour: "There is no terminate-first gate, and no event says why the nodes stay"}},
	KnownIssues: []e2e.KnownIssue{{
		Number: 3250, Releases: ">=1.8", Race: true, Symptom: "^expected " + lostReplacements,
		Summary: "Scale-down takes a new replacement for surplus and deletes it, which can stall the NodePool until a restart",
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Once their limits are raised, the limit paces the first NodePool and the budget the second. The third stays at its limit.
		tight := staticPool(s, "tight", 2, fixtures.Limit("nodes", "2"))
		paced := staticPool(s, "paced", 2, fixtures.Limit("nodes", "2"), fixtures.Budget("1"))
		capped := staticPool(s, "capped", 1, fixtures.Limit("nodes", "1"))
		ailing := staticPool(s, "ailing", 1, fixtures.Limit("nodes", "1"))
		s.Create(ctx, tight, paced, capped, ailing)
		rolling := slices.Concat(awaitClaimsWithNodes(ctx, s, tight, 2), awaitClaimsWithNodes(ctx, s, paced, 2))
		stuck, unhealthy := awaitClaimsWithNodes(ctx, s, capped, 1)[0], awaitClaimsWithNodes(ctx, s, ailing, 1)[0]

		By("drifting three NodePools that are at their limits")
		edit := s.Update(ctx, tight, fixtures.Drift())
		s.Update(ctx, paced, fixtures.Drift())
		s.Update(ctx, capped, fixtures.Drift())
		drifted := append(slices.Clone(rolling), stuck)
		for _, old := range drifted {
			s.Await(ctx, old.Claim, reconcile.True("Drifted").After(edit))
		}

		By("seeing Karpenter consider the nodes, and decline")
		atLimit := reconcile.Event("DisruptionBlocked", "at its node limit")
		if s.On(">=1.15") {
			s.UpdateStatus(ctx, unhealthy.Node, kwokUnhealthy.heldFor(0))
			// The restart also forgets any DisruptionBlocked from the nodes' first seconds, which would hide these.
			s.RestartKarpenter(ctx, e2e.GateOn(e2e.NodeRepair))
			for _, pool := range []*karpv1.NodePool{tight, paced, capped, ailing} {
				s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.InPool(pool), atLimit)
			}
		}
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, drifted...)
		if s.On("<=1.14") {
			Expect(s.Ever[*karpv1.NodeClaim](ctx, atLimit)).To(BeEmpty(), "NodeClaims said to be blocked by the limit")
		}

		By("raising two of the limits")
		release := s.Update(ctx, tight, fixtures.Limit("nodes", "3"))
		s.Update(ctx, paced, fixtures.Limit("nodes", "4"))
		expectNoReplacementLost(ctx, s, tight, rolling)
		for _, old := range rolling {
			s.Await(ctx, old.Claim, reconcile.Deleting().After(release), reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted))
		}
		for _, pool := range []*karpv1.NodePool{tight, paced} {
			fewest, _ := s.AtOnce[*karpv1.NodeClaim](ctx, edit, reconcile.InPool(pool), reconcile.True("Initialized"), reconcile.Not(reconcile.Deleting()))
			Expect(fewest).To(Equal(2), "the fewest working nodes of %s", pool.Name)
			// A node stops counting against the budget once its instance is terminating.
			_, most := s.AtOnce[*karpv1.NodeClaim](ctx, edit,
				reconcile.InPool(pool), reconcile.True("DisruptionReason"), reconcile.Not(reconcile.True("InstanceTerminating")))
			Expect(most).To(Equal(1), "the most nodes of %s that were being replaced at once", pool.Name)
		}
		_, most := s.AtOnce[*karpv1.NodeClaim](ctx, edit, reconcile.InPool(tight))
		Expect(most).To(Equal(3), "the most NodeClaims of %s at once", tight.Name)
		s.ExpectUntouched(ctx, stuck, unhealthy)
		if s.On("<=1.14") {
			return
		}

		By("turning the terminate-first gates on")
		gates := s.RestartKarpenter(ctx, e2e.GateOn(e2e.NodeRepair), e2e.GateOn(e2e.TerminateFirstDrift), e2e.GateOn(e2e.TerminateFirstRepair))
		s.Await(ctx, stuck.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(gates))
		s.Await(ctx, unhealthy.Claim, reconcile.DisruptedFor("Unhealthy"), reconcile.Deleted().After(gates))
		for _, pool := range []*karpv1.NodePool{capped, ailing} {
			s.AwaitMetric(ctx, terminatedFirstFor("static-at-limit").Of(pool), 1)
			awaitClaimsWithNodes(ctx, s, pool, 1)
			_, most := s.AtOnce[*karpv1.NodeClaim](ctx, edit, reconcile.InPool(pool))
			Expect(most).To(Equal(1), "the most NodeClaims of %s at once", pool.Name)
		}

		By("drifting a NodePool whose limit is its full reservation, while one of another type has room")
		full := cloud.Reservation{ID: "cr-full", InstanceType: s.Small().Name, Zone: fixtures.Zone, Count: 1}
		s.Steer(ctx, cloud.Reserve(full), cloud.Reserve(cloud.Reservation{ID: "cr-other", InstanceType: s.Large().Name, Zone: fixtures.Zone, Count: 1}))
		reserved := staticPool(s, "reserved", 1, fixtures.CapacityTypes(karpv1.CapacityTypeReserved))
		s.Create(ctx, reserved)
		holder := awaitClaimsWithNodes(ctx, s, reserved, 1)[0]
		driftAndAwait(ctx, s, reserved, holder.Claim)
		s.Await(ctx, holder.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted())
		s.AwaitMetric(ctx, terminatedFirstFor("no-reserved-capacity").Of(reserved), 1)
		s.Expect(ctx, awaitClaimsWithNodes(ctx, s, reserved, 1)[0].Node, reconcile.InReservation(full.ID))
	},
})

const lostReplacements = "the replacements that were deleted before they initialized"

// expectNoReplacementLost waits until the old NodeClaims are all being deleted, and fails as soon as a new one is instead.
func expectNoReplacementLost(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, old []e2e.Placement) {
	GinkgoHelper()
	var lost []string
	s.Await(ctx, pool, reconcile.InHistory("and its neighbour to replace their drifted nodes", func(h *history.History, _ history.Ref) error {
		lost = nil
		left := len(old)
		for _, ref := range h.Objects("NodeClaim") {
			switch claim := h.Latest(ref); {
			case !claim.Gone() && claim.Common().DeletionTimestamp == nil:
			case !meta.IsStatusConditionTrue(claim.Common().Status.Conditions, "Initialized"):
				lost = append(lost, ref.Name)
			case slices.ContainsFunc(old, func(p e2e.Placement) bool { return p.Claim.UID == ref.UID }):
				left--
			}
		}
		if left > 0 && len(lost) == 0 {
			return fmt.Errorf("%d are left", left)
		}
		return nil
	}))
	Expect(lost).To(BeEmpty(), lostReplacements)
}
