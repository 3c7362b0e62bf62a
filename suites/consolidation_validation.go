package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// A plan waits 15 s, and is then checked against the cluster as it has become.

// changeOfMind is something that happens in that time, and its undoing.
type changeOfMind struct {
	reason       string
	happen, undo func()
}

// expectPlanDropped has Karpenter plan to consolidate a node that prepareConsolidation has prepared.
func expectPlanDropped(ctx context.Context, s *e2e.Scenario, node e2e.Placement, change changeOfMind) {
	GinkgoHelper()
	// The event takes a moment to reach the spec, and the change to reach Karpenter.
	const delivery = 4 * time.Second
	claims := len(s.Ever[*karpv1.NodeClaim](ctx))
	startConsolidating(ctx, s, node)
	planned := s.Await(ctx, node.Claim, reconcile.Event("ConsolidationCandidate"))

	By("changing the cluster while Karpenter waits to validate its plan")
	change.happen()
	s.RequireSetUpBy(planned.Time.Add(consolidationValidation - delivery))
	s.Await(ctx, node.Claim, reconcile.Event("ConsolidationRejected", "reason: "+change.reason))
	s.ExpectUntouched(ctx, node)
	Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(claims), "the NodeClaims once the plan is dropped")

	By("undoing the change")
	s.StopKarpenter(ctx)
	change.undo()
	s.Await(ctx, node.Claim, reconcile.Deleting().After(s.StartKarpenter(ctx)).Within(6*time.Minute))
}

func validationSpec(id, title string, run func(context.Context, *e2e.Scenario)) e2e.Spec {
	return e2e.Spec{
		ID: "consolidation/validation-" + id, Title: title, Takes: 50 * time.Second, Releases: ">=1.9",
		Needs: []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl, e2e.NoOtherPools}, AnyClock: true, Run: run,
	}
}

// replacementDropped is for a NodePool's edit that stands in the way of replacing its oversized node.
func replacementDropped(reason string, edit, undo fixtures.PoolOption) func(context.Context, *e2e.Scenario) {
	return func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", onlyLargeNodes())
		_, node := runApp(ctx, s, pool)
		prepareConsolidation(ctx, s, pool, []e2e.Placement{node}, smallNodesToo())
		expectPlanDropped(ctx, s, node, changeOfMind{reason, func() { s.Update(ctx, pool, edit) }, func() { s.Update(ctx, pool, undo) }})
	}
}

var (
	_ = e2e.Register(validationSpec("rechecks-budget", "A planned consolidation is dropped if the NodePool's budget closes during validation",
		replacementDropped("budget", fixtures.Budget("0"), fixtures.Budget("1"))))
	_ = e2e.Register(validationSpec("rechecks-limits", "A planned consolidation is dropped if a limit leaves no room for the replacement by the end of validation",
		replacementDropped("scheduling", fixtures.Limit(corev1.ResourceCPU, "0"), fixtures.Limit(corev1.ResourceCPU, "100"))))
	_ = e2e.Register(validationSpec("rechecks-types", "A planned consolidation is dropped if the NodePool stops allowing the replacement's type during validation",
		replacementDropped("scheduling", onlyLargeNodes(), smallNodesToo())))
)

var _ = e2e.Register(validationSpec("rechecks-destination", "A planned deletion is dropped if the node that was to take its pod is cordoned during validation",
	func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith2CPUs))
		s.Create(ctx, pool)
		nodes := runOnNodesOfTheirOwn(ctx, s, []*appsv1.Deployment{fixtures.Deployment("moving", fixtures.On(pool)), fixtures.Deployment("staying", fixtures.On(pool))})[0]
		prepareConsolidation(ctx, s, pool, nodes)
		cordon := func(on bool) func() {
			return func() { s.Update(ctx, nodes[1].Node, func(node *corev1.Node) { node.Spec.Unschedulable = on }) }
		}
		expectPlanDropped(ctx, s, nodes[0], changeOfMind{"scheduling", cordon(true), cordon(false)})
	}))

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/condition-withdrawn",
	Title:    "A NodeClaim stops being Consolidatable when its NodePool's consolidateAfter grows, or becomes Never",
	Takes:    10 * time.Second,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Budget("0"))
		_, node := runApp(ctx, s, pool)
		for _, longer := range []fixtures.PoolOption{fixtures.ConsolidateAfter(time.Hour), fixtures.NeverConsolidate()} {
			s.Await(ctx, node.Claim, reconcile.True("Consolidatable").After(s.Update(ctx, pool, fixtures.ConsolidateAfter(0))))
			s.Await(ctx, node.Claim, reconcile.Not(reconcile.HasCondition("Consolidatable")).After(s.Update(ctx, pool, longer)))
		}
	},
})
