package suites

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "budgets/by-reason",
	Title:    "A zero budget for Drifted blocks the replacement of a drifted node, and lets an empty one go",
	Smoke:    true,
	Takes:    75 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.NoOtherPools},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool",
			fixtures.Budget("100%"), fixtures.Budget("0", karpv1.DisruptionReasonDrifted),
			fixtures.ConsolidateWhenEmpty(), fixtures.ConsolidateAfter(0))
		staying := fixtures.Deployment("staying", fixtures.On(pool))
		leaving := fixtures.Deployment("leaving", fixtures.On(pool), fixtures.ApartFrom(staying))
		fixtures.ApartFrom(leaving)(&staying.Spec.Template)
		s.Create(ctx, pool, staying, leaving)
		busy, emptied := s.AwaitRunning(ctx, staying), s.AwaitRunning(ctx, leaving)

		By("drifting both nodes, and emptying one")
		edit := driftAndAwait(ctx, s, pool, busy.Claim)
		s.Await(ctx, emptied.Claim, reconcile.True("Drifted").After(edit))
		removal := s.Delete(ctx, leaving)

		By("seeing the empty node go, as Empty")
		s.Await(ctx, emptied.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleted().After(removal))
		s.Await(ctx, emptied.Node, reconcile.Deleted().After(removal))

		By("seeing Karpenter consider the busy node, and decline")
		s.Await(ctx, pool, reconcile.BudgetBlocked(karpv1.DisruptionReasonDrifted).After(edit))
		s.AwaitMetric(ctx, e2e.EligibleNodes(karpv1.DisruptionReasonDrifted), 1)
		s.ExpectUntouched(ctx, busy)

		By("dropping the zero budget")
		release := s.Update(ctx, pool, fixtures.WithoutBudget(karpv1.DisruptionReasonDrifted))
		s.Await(ctx, busy.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(release))
		s.Await(ctx, busy.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(release))
		s.Never(ctx, s.AwaitRunning(ctx, staying).Claim, reconcile.True("Drifted"))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "budgets/zero-blocks-all",
	Title:    "A zero budget that names no reason blocks the disruption of empty, underutilized and drifted nodes alike",
	Takes:    105 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.NoOtherPools, e2e.InstanceTypes, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		empty := fixtures.NodePool("empty", fixtures.Budget("0"), fixtures.ConsolidateAfter(0))
		oversized := fixtures.NodePool("oversized", fixtures.Budget("0"), onlyLargeNodes(s))
		drifted := fixtures.NodePool("drifted", fixtures.Budget("0"))
		apps, blocked := runOneAppOnEach(ctx, s, []*karpv1.NodePool{empty, drifted})
		// Two nodes, so that Karpenter could also merge them.
		_, pair := runAppsApart(ctx, s, oversized, "first", "second")
		blocked = append(blocked, pair...)
		pools := []*karpv1.NodePool{empty, drifted, oversized}
		reasons := []karpv1.DisruptionReason{karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonDrifted, karpv1.DisruptionReasonUnderutilized, karpv1.DisruptionReasonUnderutilized}

		By("giving Karpenter a different reason to disrupt each NodePool's nodes")
		s.Delete(ctx, apps[0])
		s.Await(ctx, blocked[0].Pod, reconcile.Deleted())
		s.Await(ctx, blocked[0].Claim, reconcile.True("Consolidatable"))
		s.Update(ctx, oversized, smallNodesToo(s), fixtures.ConsolidateAfter(0))
		for _, node := range pair {
			s.Await(ctx, node.Claim, reconcile.True("Consolidatable"))
		}
		driftAndAwait(ctx, s, drifted, blocked[1].Claim)
		restart := s.RestartKarpenter(ctx)

		By("seeing Karpenter consider the nodes, and decline")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, blocked...)
		for i, pool := range pools {
			s.Await(ctx, pool, reconcile.BudgetBlocked(reasons[i]).After(restart))
			s.AwaitMetric(ctx, budgetGauge(s, "allowed_disruptions", reasons[i]).Of(pool), 0)
			s.AwaitMetricAtLeast(ctx, e2e.EligibleNodes(reasons[i]), 1)
		}
		// A plan that ignored the budget would be dropped too, but would hold up all other disruption for its 15 s.
		expectNoSeries(ctx, s, failedValidations())

		By("raising the budgets")
		prepareConsolidation(ctx, s, oversized, pair, fixtures.Budget("100%"))
		release := startConsolidating(ctx, s, pair...)
		s.Update(ctx, empty, fixtures.Budget("100%"))
		s.Update(ctx, drifted, fixtures.Budget("100%"))
		for i, old := range blocked {
			s.Await(ctx, old.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(release))
			s.Await(ctx, old.Claim, reconcile.DisruptedFor(reasons[i]), reconcile.Deleting().After(release))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "budgets/schedule",
	Title:    "A scheduled budget binds only inside its window, which is in UTC whatever the controller's time zone",
	Takes:    60 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.NoOtherPools, e2e.KarpenterControl},
	Settings: []e2e.Setting{{Name: "TZ", Value: "Asia/Seoul"}},
	Caveat:   "Where the controller finds no time zone database it runs in UTC, and a pass then says nothing about other zones.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		frozen := zeroBudgetForAnHourFrom(s.Now().Add(-30 * time.Minute))
		drifted, empty := fixtures.NodePool("drifted", frozen), fixtures.NodePool("empty", frozen, fixtures.ConsolidateAfter(0))
		pools := []*karpv1.NodePool{drifted, empty}
		reasons := []karpv1.DisruptionReason{karpv1.DisruptionReasonDrifted, karpv1.DisruptionReasonEmpty}
		apps, blocked := runOneAppOnEach(ctx, s, pools)

		By("drifting one node and emptying the other, inside the window")
		s.Update(ctx, drifted, fixtures.Drift())
		s.Delete(ctx, apps[1])
		s.Await(ctx, blocked[0].Claim, reconcile.True("Drifted"))
		s.Await(ctx, blocked[1].Pod, reconcile.Deleted())
		s.Await(ctx, blocked[1].Claim, reconcile.True("Consolidatable"))
		restart := s.RestartKarpenter(ctx)

		By("seeing Karpenter consider the nodes, and decline")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, blocked...)
		for i, pool := range pools {
			s.Await(ctx, pool, reconcile.BudgetBlocked(reasons[i]).After(restart))
			s.AwaitMetric(ctx, e2e.EligibleNodes(reasons[i]), 1)
		}

		By("moving the window two hours ahead, with the budget still at zero")
		later := zeroBudgetForAnHourFrom(s.Now().Add(2 * time.Hour))
		release := s.Update(ctx, drifted, later)
		s.Update(ctx, empty, later)
		for i, old := range blocked {
			s.Await(ctx, old.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(release))
			s.Await(ctx, old.Claim, reconcile.DisruptedFor(reasons[i]), reconcile.Deleting().After(release))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "budgets/invalid-schedule",
	Title: "The API server accepts a schedule that Karpenter cannot parse, and the NodePool is then Ready but allows no disruption, whatever that budget's size and reasons",
	Takes: 35 * time.Second,
	Needs: []e2e.Capability{e2e.Metrics, e2e.NoOtherPools, e2e.KarpenterControl},
	Differences: []e2e.Difference{
		{Releases: "1.0", Behaviour: "The NodePool's DisruptionBlocked event names no reason"},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const reason = karpv1.DisruptionReasonDrifted
		emptyNodesOn := func(days string) fixtures.PoolOption {
			return func(pool *karpv1.NodePool) {
				pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "100%"}, {
					Nodes: "100%", Reasons: []karpv1.DisruptionReason{karpv1.DisruptionReasonEmpty},
					Schedule: new("0 0 * * " + days), Duration: &metav1.Duration{Duration: time.Hour},
				}}
			}
		}
		pool := fixtures.NodePool("pool", emptyNodesOn("fri-mon"))
		_, old := runApp(ctx, s, pool)

		By("drifting the node")
		edit := editAndRestart(ctx, s, fixtures.Drift(), pool)
		s.Await(ctx, old.Claim, reconcile.True("Drifted").After(edit))

		By("seeing Karpenter consider the node, and decline")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, old)
		if s.On(">=1.1") {
			s.Await(ctx, pool, reconcile.BudgetBlocked(reason).After(edit))
			// The budget is as closed for these, but no node is waiting on it.
			s.Never(ctx, pool, reconcile.BudgetBlocked(karpv1.DisruptionReasonEmpty), reconcile.BudgetBlocked(karpv1.DisruptionReasonUnderutilized))
		} else {
			s.Await(ctx, pool, reconcile.Event("DisruptionBlocked", "No allowed disruptions due to blocking budget").After(edit))
			s.Never(ctx, pool, reconcile.BudgetBlocked(reason))
		}
		s.AwaitMetric(ctx, e2e.EligibleNodes(reason), 1)
		s.Await(ctx, pool, reconcile.True("ValidationSucceeded"), reconcile.True("Ready"))

		By("listing the same days, instead of a range that wraps")
		release := s.Update(ctx, pool, emptyNodesOn("fri,sat,sun,mon"))
		s.Await(ctx, old.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(release))
		s.Await(ctx, old.Claim, reconcile.DisruptedFor(reason), reconcile.Deleting().After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "budgets/not-ready-consumes",
	Title: "A NotReady node uses up its NodePool's budget, and so blocks the replacement of a healthy drifted node without any budget event",
	Takes: 35 * time.Second,
	Needs: []e2e.Capability{e2e.Metrics, e2e.NoOtherPools, e2e.SimulatedWorld, e2e.KarpenterControl},
	Differences: []e2e.Difference{
		{Releases: "1.0", Behaviour: "The NodePool gets a DisruptionBlocked event that blames its budget"},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const reason = karpv1.DisruptionReasonDrifted
		pool := fixtures.NodePool("pool", fixtures.Budget("1"))
		_, nodes := runAppOnNodes(ctx, s, pool, 2)
		sick, healthy := nodes[0], nodes[1]

		By("making one node NotReady and exempt from disruption, and drifting both")
		s.Update(ctx, sick.Node, fixtures.NodeReady(false), fixtures.ForbidDisruption)
		s.Await(ctx, sick.Node, reconcile.False("Ready").WithoutGeneration())
		edit := editAndRestart(ctx, s, fixtures.Drift(), pool)
		s.Await(ctx, healthy.Claim, reconcile.True("Drifted").After(edit))

		By("seeing Karpenter consider the healthy node, and decline")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, sick, healthy)
		s.AwaitMetric(ctx, e2e.EligibleNodes(reason), 1)
		if s.On(">=1.9") {
			s.AwaitMetric(ctx, budgetGauge(s, "nodes_consuming_budgets", reason).Of(pool), 1)
		}
		if s.On(">=1.1") {
			s.Never(ctx, pool, reconcile.BudgetBlocked(reason))
		} else {
			s.Await(ctx, pool, reconcile.BudgetBlocked(reason).After(edit))
		}

		By("making the node Ready")
		release := s.Update(ctx, sick.Node, fixtures.NodeReady(true))
		s.Await(ctx, healthy.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(release))
		s.Await(ctx, healthy.Claim, reconcile.DisruptedFor(reason), reconcile.Deleting().After(release))
		s.Update(ctx, sick.Node, fixtures.AllowDisruption)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "budgets/deleting-node-consumes",
	Title:    "A node that was deleted by hand uses up its NodePool's budget for as long as its drain is stuck, and so blocks the removal of an empty node",
	Takes:    95 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool, controlPool := fixtures.NodePool("pool", fixtures.Budget("1"), fixtures.ConsolidateWhenEmpty()), fixtures.NodePool("control", fixtures.Budget("1"))
		guarded := fixtures.Pod("guarded", fixtures.On(pool), fixtures.DoNotDisrupt())
		leaving, bystander := fixtures.Pod("leaving", fixtures.On(pool), fixtures.ApartFrom(guarded)), fixtures.Pod("bystander", fixtures.On(controlPool))
		s.Create(ctx, pool, controlPool, guarded, bystander)
		stuck, control := s.AwaitRunning(ctx, guarded), s.AwaitRunning(ctx, bystander)
		empty := createAndAwait(ctx, s, leaving)

		By("deleting the NodeClaim whose drain a pod blocks, and emptying another node in each NodePool")
		s.Update(ctx, stuck.Node, linger)
		s.Delete(ctx, stuck.Claim)
		s.Await(ctx, stuck.Node, reconcile.Event("FailedDraining"))
		for _, pod := range []*corev1.Pod{leaving, bystander} {
			s.Delete(ctx, pod)
			s.Await(ctx, pod, reconcile.Deleted())
		}
		prepareConsolidation(ctx, s, pool, []e2e.Placement{empty})
		prepareConsolidation(ctx, s, controlPool, []e2e.Placement{control})
		start := startConsolidating(ctx, s, empty, control)

		By("seeing Karpenter remove only the other NodePool's empty node")
		s.Await(ctx, control.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleted().After(start))
		s.AwaitDisruptionPasses(ctx)
		s.Never(ctx, empty.Claim, reconcile.Deleting())
		s.Never(ctx, empty.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint))

		By("letting the drain end, which frees the budget although a finalizer keeps the Node")
		release := s.Update(ctx, stuck.Pod, fixtures.AllowDisruption)
		s.Await(ctx, stuck.Node, reconcile.Not(reconcile.HasFinalizer(karpv1.TerminationFinalizer)).After(release))
		s.Await(ctx, empty.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleting().After(release))
		s.Update(ctx, stuck.Node, stopLingering)
		s.Await(ctx, stuck.Node, reconcile.Deleted())
	},
})

// zeroBudgetForAnHourFrom gives a NodePool one budget, of zero, whose daily window opens at this time of day in UTC.
func zeroBudgetForAnHourFrom(opening time.Time) fixtures.PoolOption {
	schedule := fmt.Sprintf("%d %d * * *", opening.UTC().Minute(), opening.UTC().Hour())
	return func(pool *karpv1.NodePool) {
		pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "0", Schedule: &schedule, Duration: &metav1.Duration{Duration: time.Hour}}}
	}
}

// budgetGauge selects one of the karpenter_nodepools_ gauges that describe a budget. Their reasons are in lower case from 1.15.
func budgetGauge(s *e2e.Scenario, name string, reason karpv1.DisruptionReason) e2e.Metric {
	label := string(reason)
	if s.On(">=1.15") {
		label = strings.ToLower(label)
	}
	return e2e.Metric{Name: "karpenter_nodepools_" + name}.With("reason", label)
}
