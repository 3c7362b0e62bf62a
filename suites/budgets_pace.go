package suites

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "budgets/caps-concurrency",
	Title:    "A budget of two lets two nodes be disrupted at once and never more, whether they are empty, their pods fit elsewhere or they need replacing",
	Takes:    190 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.SimulatedWorld, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const size, budget = 5, 2
		capped, movable := fixtures.Budget(fmt.Sprint(budget)), fixtures.TemplateLabel("takes", "movers")
		idle := fixtures.NodePool("idle", capped)
		moving := fixtures.NodePool("moving", capped, movable, fixtures.InstanceTypes(fixtures.TypeWith1CPU))
		replaced := fixtures.NodePool("replaced", capped)
		pools := []*karpv1.NodePool{idle, moving, replaced}
		// Each fills its node, so the only room for it is on the haven.
		movers := fixtures.Replicated("movers", size, fixtures.Selecting("takes", "movers"), fixtures.CPU("600m"))
		loners := fixtures.Replicated("loners", size, fixtures.On(replaced), fixtures.OnePerNode())
		s.Create(ctx, idle, moving, replaced, movers, loners)
		pods := runOnlyDaemons(ctx, s, size, idle)
		pods = slices.Concat(pods, podsPlaced(s.AwaitAllRunning(ctx, movers)), podsPlaced(s.AwaitAllRunning(ctx, loners)))
		old := s.AwaitCount[*karpv1.NodeClaim](ctx, size*len(pools))
		_, haven := runOneAppOn(ctx, s, fixtures.NodePool("haven", movable, onlyLargeNodes(s)))
		drains := slowDownDrains(ctx, s, pods)

		By("drifting five nodes in each NodePool")
		editAndRestart(ctx, s, fixtures.Drift(), pools...)
		for _, pool := range pools {
			awaitDisruptionsBegun(ctx, s, pool, budget)
		}

		By("seeing Karpenter stay at the cap while those drain")
		s.AwaitDisruptionPasses(ctx)
		drains.requireStillBlocked(ctx)
		for _, pool := range pools {
			Expect(disruptionsBegun(ctx, s, pool)).To(HaveLen(budget), "the nodes of %s that Karpenter has begun to disrupt", pool.Name)
		}

		By("letting the drains end")
		drains.release(ctx)
		for _, claim := range old {
			s.Await(ctx, claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted())
		}
		for _, pool := range pools {
			s.Expect(ctx, pool, disruptedAtOnceAtMost(intstr.FromInt32(budget)))
		}
		Expect(s.AwaitAllRunning(ctx, movers)).To(HaveEach(HaveField("Node.Name", haven.Node.Name)), "the pods that fit elsewhere")
		Expect(s.AwaitAllRunning(ctx, loners)).To(HaveLen(size), "the pods that need replacements")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "budgets/percent-rounds-up",
	Title: "A percentage budget is rounded up, and is taken of all initialized nodes, replacements included",
	Takes: 90 * time.Second,
	Nodes: 12,
	Needs: []e2e.Capability{e2e.Metrics, e2e.KarpenterControl},
	Differences: []e2e.Difference{
		{Releases: "1.0", Behaviour: "karpenter_nodepools_allowed_disruptions shows what is left of the budget, not its size."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const size = 3
		byDefault := fixtures.NodePool("by-default", fixtures.WithoutBudget())
		half := fixtures.NodePool("half", fixtures.Budget("50%"))
		growing := fixtures.NodePool("growing", fixtures.Budget("50%"))
		loners := fixtures.Replicated("loners", size, fixtures.On(growing), fixtures.OnePerNode())
		s.Create(ctx, byDefault, half, growing, loners)
		// Nodes with only daemons are not replaced, so those NodePools keep their size.
		pods := runOnlyDaemons(ctx, s, size, byDefault, half)
		drains := slowDownDrains(ctx, s, append(pods, podsPlaced(s.AwaitAllRunning(ctx, loners))...))
		waves := []struct {
			pool  *karpv1.NodePool
			share string
			nodes int
		}{{byDefault, "10%", 1}, {half, "50%", 2}}

		By("drifting three nodes in each NodePool")
		editAndRestart(ctx, s, fixtures.Drift(), byDefault, half, growing)
		for _, wave := range waves {
			awaitDisruptionsBegun(ctx, s, wave.pool, wave.nodes)
		}

		By("seeing 10% of three nodes come to one, and 50% to two")
		s.AwaitDisruptionPasses(ctx)
		drains.requireStillBlocked(ctx)
		for _, wave := range waves {
			Expect(disruptionsBegun(ctx, s, wave.pool)).To(HaveLen(wave.nodes), "the first wave of %s", wave.pool.Name)
			allowed := budgetGauge(s, "allowed_disruptions", karpv1.DisruptionReasonDrifted).Of(wave.pool)
			if s.On(">=1.1") {
				s.AwaitMetric(ctx, allowed, float64(wave.nodes))
			} else {
				s.AwaitMetric(ctx, allowed, 0) // what is left of the budget
			}
		}

		By("seeing two replacements raise 50% to three")
		awaitDisruptionsBegun(ctx, s, growing, size)
		drains.requireStillBlocked(ctx)
		s.AwaitCount[*corev1.Node](ctx, size, reconcile.InPool(growing), reconcile.Tainted(karpv1.DisruptedNoScheduleTaint))

		By("letting the drains end, so that the next wave begins")
		drains.release(ctx)
		for _, wave := range waves {
			awaitDisruptionsBegun(ctx, s, wave.pool, wave.nodes+1)
			s.Expect(ctx, wave.pool, disruptedAtOnceAtMost(intstr.FromString(wave.share)))
		}
		s.Expect(ctx, growing, disruptedAtOnceAtMost(intstr.FromString("50%")))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "budgets/most-restrictive-wins",
	Title:    "Of the budgets that apply to a reason the smallest wins, and those for other reasons do not count",
	Takes:    55 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool",
			fixtures.Budget("3"), fixtures.Budget("1", karpv1.DisruptionReasonDrifted), fixtures.Budget("0", karpv1.DisruptionReasonEmpty))
		_, running := runAppOnNodes(ctx, s, pool, 4)
		drains := slowDownDrains(ctx, s, podsPlaced(running))

		By("drifting four nodes")
		editAndRestart(ctx, s, fixtures.Drift(), pool)
		awaitDisruptionsBegun(ctx, s, pool, 1)

		By("seeing Karpenter keep to one at a time")
		s.AwaitDisruptionPasses(ctx)
		s.Expect(ctx, pool, disruptedAtOnceAtMost(intstr.FromInt32(1)))

		By("dropping the budget for Drifted")
		s.Update(ctx, pool, fixtures.WithoutBudget(karpv1.DisruptionReasonDrifted))
		s.AwaitCount[*corev1.Node](ctx, 3, reconcile.InPool(pool), reconcile.Tainted(karpv1.DisruptedNoScheduleTaint))

		By("letting the drains end, so that the last node follows")
		drains.release(ctx)
		awaitDisruptionsBegun(ctx, s, pool, 4)
		s.Expect(ctx, pool, disruptedAtOnceAtMost(intstr.FromInt32(3)))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/false-budget-events",
	Area:  "budgets",
	Title: "A NodePool with no nodes gets no event that blames its budget, whatever that budget is",
	Takes: 35 * time.Second,
	Needs: []e2e.Capability{e2e.Metrics, e2e.KarpenterControl},
	KnownIssues: []e2e.KnownIssue{{
		Number: 1854, Releases: "1.0", Summary: "A NodePool with no nodes is reported as blocked by its budget",
		Symptom: `^expected NodePool unused-\w+ never to get the event DisruptionBlocked`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		blocked := reconcile.BudgetBlocked(karpv1.DisruptionReasonDrifted)
		byShare, closed := fixtures.NodePool("unused-share", fixtures.Budget("10%")), fixtures.NodePool("unused-closed", fixtures.Budget("0"))
		control := fixtures.NodePool("control", fixtures.Budget("0"))
		createPoolsUntilReady(ctx, s, byShare, closed)
		runOneAppOn(ctx, s, control)

		By("drifting a node, so that Karpenter works out every NodePool's budget")
		edit := editAndRestart(ctx, s, fixtures.Drift(), control)
		s.Await(ctx, control, blocked.After(edit))
		s.AwaitDisruptionPasses(ctx)
		s.Never(ctx, byShare, reconcile.Event("DisruptionBlocked"))
		s.Never(ctx, closed, reconcile.Event("DisruptionBlocked"))

		By("giving the NodePool with the zero budget a node")
		release := s.Create(ctx, fixtures.Deployment("late", fixtures.On(closed)))
		s.Await(ctx, closed, blocked.After(release))
	},
})
