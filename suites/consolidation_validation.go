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
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// A plan waits 15 s, and is then checked against the cluster as it has become.

// changeOfMind is something that happens in that time, and its undoing.
type changeOfMind struct {
	// reason is that of the event ConsolidationRejected. An empty node gets none.
	reason       string
	happen, undo func()
}

// requireChangeInTime wants what the spec has just changed to reach Karpenter before it validates that plan.
func requireChangeInTime(s *e2e.Scenario, planned history.Mark) {
	GinkgoHelper()
	// The event takes a moment to reach the spec, and the change to reach Karpenter.
	const delivery = 4 * time.Second
	s.RequireSetUpBy(planned.Time.Add(consolidationValidation - delivery))
}

// expectPlanDropped has Karpenter plan to consolidate a node that prepareConsolidation has prepared.
func expectPlanDropped(ctx context.Context, s *e2e.Scenario, node e2e.Placement, change changeOfMind) {
	GinkgoHelper()
	claims := len(s.Ever[*karpv1.NodeClaim](ctx))
	startConsolidating(ctx, s, node)
	planned := s.Await(ctx, node.Claim, reconcile.Event("ConsolidationCandidate"))

	By("changing the cluster while Karpenter waits to validate its plan")
	change.happen()
	requireChangeInTime(s, planned)
	s.Await(ctx, node.Claim, reconcile.Event("ConsolidationRejected", "reason: "+change.reason))
	s.ExpectUntouched(ctx, node)
	Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(claims), "the NodeClaims once the plan is dropped")
	undoAndAwaitDeletion(ctx, s, node, change.undo)
}

func undoAndAwaitDeletion(ctx context.Context, s *e2e.Scenario, node e2e.Placement, undo func()) {
	GinkgoHelper()
	By("undoing the change")
	s.StopKarpenter(ctx)
	undo()
	s.Await(ctx, node.Claim, reconcile.Deleting().After(s.StartKarpenter(ctx)).Within(6*time.Minute))
}

func validationSpec(id, title string, run func(context.Context, *e2e.Scenario)) e2e.Spec {
	return e2e.Spec{
		ID: "consolidation/validation-" + id, Title: title, Takes: 50 * time.Second, Releases: ">=1.9",
		Needs: []e2e.Capability{e2e.InstanceTypes, e2e.KarpenterControl, e2e.NoOtherPools}, AnyClock: true, Run: run,
	}
}

// replacementDropped is for a NodePool's edit that stands in the way of replacing its oversized node.
func replacementDropped(reason string, edit, undo fixtures.PoolOption) func(context.Context, *e2e.Scenario) {
	return func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", onlyLargeNodes(s))
		_, node := runApp(ctx, s, pool)
		prepareConsolidation(ctx, s, pool, []e2e.Placement{node}, smallNodesToo(s))
		expectPlanDropped(ctx, s, node, changeOfMind{reason, func() { s.Update(ctx, pool, edit) }, func() { s.Update(ctx, pool, undo) }})
	}
}

var (
	_ = e2e.Register(validationSpec("rechecks-budget", "A planned consolidation is dropped if the NodePool's budget closes during validation",
		replacementDropped("budget", fixtures.Budget("0"), fixtures.Budget("1"))))
	_ = e2e.Register(validationSpec("rechecks-limits", "A planned consolidation is dropped if a limit leaves no room for the replacement by the end of validation",
		replacementDropped("scheduling", fixtures.Limit(corev1.ResourceCPU, "0"), fixtures.Limit(corev1.ResourceCPU, "1000"))))
	_ = e2e.Register(validationSpec("rechecks-types", "A planned consolidation is dropped if the NodePool stops allowing the replacement's type during validation",
		func(ctx context.Context, s *e2e.Scenario) {
			replacementDropped("scheduling", onlyLargeNodes(s), smallNodesToo(s))(ctx, s)
		}))
)

// deletionDropped is for a plan with no replacement, which no event announces. Only the virtual clock is sure to be halfway through its validation.
func deletionDropped(id, title string, prepare func(context.Context, *e2e.Scenario, *karpv1.NodePool) (e2e.Placement, changeOfMind)) e2e.Spec {
	spec := validationSpec(id, title, func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith2CPUs))
		node, change := prepare(ctx, s, pool)
		startConsolidating(ctx, s, node)
		s.Advance(ctx, consolidationValidation/2)

		By("changing the cluster while Karpenter waits to validate its plan")
		change.happen()
		s.AwaitDisruptionPasses(ctx)
		if change.reason == "" {
			Expect(s.KarpenterLog(ctx, "command is no longer valid")).NotTo(BeEmpty(), "the lines of the log about a dropped plan")
			s.AwaitMetric(ctx, failedValidations().With("consolidation_type", "empty"), 1)
		} else {
			s.Await(ctx, node.Claim, reconcile.Event("ConsolidationRejected", "reason: "+change.reason))
		}
		s.Never(ctx, node.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint), reconcile.Deleting())
		undoAndAwaitDeletion(ctx, s, node, change.undo)
	})
	spec.Needs = append(spec.Needs, e2e.SimulatedWorld, e2e.VirtualClock, e2e.Metrics)
	return spec
}

var (
	_ = e2e.Register(deletionDropped("rechecks-destination", "A planned deletion is dropped if the node that was to take its pod is cordoned during validation", cordonedDestination()))
	_ = e2e.Register(deletionDropped("rechecks-room", "A planned deletion is dropped if its pod's destination is cordoned during validation, and a limit rules out a new node",
		cordonedDestination(fixtures.Limit(corev1.ResourceCPU, "0"))))
)

func cordonedDestination(edits ...fixtures.PoolOption) func(context.Context, *e2e.Scenario, *karpv1.NodePool) (e2e.Placement, changeOfMind) {
	return func(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool) (e2e.Placement, changeOfMind) {
		_, nodes := runAppsApart(ctx, s, pool, "moving", "staying")
		prepareConsolidation(ctx, s, pool, nodes, edits...)
		cordon := func(on bool) func() {
			return func() { s.Update(ctx, nodes[1].Node, func(node *corev1.Node) { node.Spec.Unschedulable = on }) }
		}
		return nodes[0], changeOfMind{"scheduling", cordon(true), cordon(false)}
	}
}

func prepareEmptyNode(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool) (*appsv1.Deployment, e2e.Placement) {
	GinkgoHelper()
	app, node := runApp(ctx, s, pool)
	s.Update(ctx, app, fixtures.Replicas(0))
	s.Await(ctx, node.Pod, reconcile.Deleted())
	prepareConsolidation(ctx, s, pool, []e2e.Placement{node})
	return app, node
}

var _ = e2e.Register(deletionDropped("rechecks-emptiness", "An empty node stays if a pod lands on it during validation",
	func(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool) (e2e.Placement, changeOfMind) {
		app, node := prepareEmptyNode(ctx, s, pool)
		return node, changeOfMind{"", func() { s.Update(ctx, app, fixtures.Replicas(1)) }, func() { s.Update(ctx, app, fixtures.Replicas(0)) }}
	}))

var _ = e2e.Register(deletionDropped("rechecks-empty-budget", "An empty node stays if its NodePool's budget for Empty closes during validation, and is not removed as underutilized instead",
	func(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool) (e2e.Placement, changeOfMind) {
		_, node := prepareEmptyNode(ctx, s, pool)
		allow := func(nodes string) func() {
			return func() { s.Update(ctx, pool, fixtures.Budget(nodes, karpv1.DisruptionReasonEmpty)) }
		}
		return node, changeOfMind{"", allow("0"), allow("1")}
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
