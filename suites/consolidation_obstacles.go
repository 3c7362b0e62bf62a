package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/says-why-not",
	Title:    "Unconsolidatable names the missing label, limit, minValues or starting node that keeps an oversized node, and Karpenter does not weigh it again until something changes",
	Takes:    4 * time.Minute,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics, e2e.KarpenterControl, e2e.NoOtherPools},
	Releases: ">=1.2",
	Caveat:   "Karpenter also weighs an unchanged cluster again after 5 minutes.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		obstacles := []struct {
			name, missingLabel string
			edits              []fixtures.PoolOption
			why                []string
		}{
			{name: "no-zone", missingLabel: corev1.LabelTopologyZone, why: []string{"does not have label", corev1.LabelTopologyZone}},
			{name: "no-capacity-type", missingLabel: karpv1.CapacityTypeLabelKey, why: []string{"does not have label", karpv1.CapacityTypeLabelKey}},
			{name: "no-instance-type", missingLabel: corev1.LabelInstanceTypeStable, why: []string{"Instance Type", "not found"}},
			{name: "limit", edits: []fixtures.PoolOption{fixtures.Limit(corev1.ResourceCPU, "0")}, why: []string{"not all pods would schedule", "limits"}},
			{name: "min-values", edits: []fixtures.PoolOption{atLeastTypes(2)}, why: []string{"Filtering by price", "minValues"}},
		}
		var pools []*karpv1.NodePool
		for _, obstacle := range obstacles {
			pools = append(pools, fixtures.NodePool(obstacle.name, onlyLargeNodes(s)))
		}
		_, kept := runOneAppOnEach(ctx, s, pools)
		_, stuck := runOneAppOn(ctx, s, fixtures.NodePool("stuck"), fixtures.DoNotDisrupt())
		source := fixtures.NodePool("source", onlyLargeNodes(s), fixtures.TemplateLabel(tier, "1"))
		s.Create(ctx, source)
		waiting := createAndAwait(ctx, s, fixtures.Deployment("mover", fixtures.Selecting(tier, "1")))
		starting := fixtures.NodeClaim("starting", onlyLargeNodes(s), fixtures.TemplateLabel(tier, "1"), fixtures.TemplateStartupTaint())
		s.Create(ctx, starting)
		destination := awaitBlockedByStartupTaint(ctx, s, starting)

		By("offering each node a cheaper place, with something in the way")
		for i, obstacle := range obstacles {
			prepareConsolidation(ctx, s, pools[i], kept[i:i+1], append([]fixtures.PoolOption{smallNodesToo(s)}, obstacle.edits...)...)
			if label := obstacle.missingLabel; label != "" {
				s.Update(ctx, kept[i].Node, func(node *corev1.Node) { delete(node.Labels, label) })
			}
		}
		prepareConsolidation(ctx, s, source, []e2e.Placement{waiting})
		start := startConsolidating(ctx, s, append(kept, waiting)...)
		for i, obstacle := range obstacles {
			s.Await(ctx, kept[i].Node, reconcile.Normal("Unconsolidatable", obstacle.why...).After(start))
		}
		s.Await(ctx, waiting.Node, reconcile.Normal("Unconsolidatable", "would schedule against uninitialized", starting.Name).After(start))

		By("seeing Karpenter go on with its passes, and simulate nothing more")
		simulations := e2e.Metric{Name: "karpenter_scheduler_scheduling_duration_seconds_count"}.With("controller", "disruption")
		s.AwaitDisruptionPasses(ctx)
		before, _ := s.ReadMetric(ctx, simulations)
		// Karpenter rereads every Node and pod once a minute, which is no change.
		s.Advance(ctx, time.Minute)
		s.AwaitDisruptionPasses(ctx)
		after, _ := s.ReadMetric(ctx, simulations)
		Expect(after).To(And(BeNumerically(">", 0), Equal(before)), "the simulations of an unchanged cluster")
		s.ExpectUntouched(ctx, append(kept, waiting)...)
		// Karpenter 1.6 panics if it tries to merge the node that minValues keeps with the one that is about to be freed.
		for _, node := range kept {
			s.Update(ctx, node.Node, fixtures.ForbidDisruption)
		}

		By("deleting a NodeClaim whose drain moves no pod, which is a change")
		s.Delete(ctx, stuck.Claim)
		s.AwaitMetricAtLeast(ctx, simulations, after+1)
		s.AwaitDisruptionPasses(ctx)

		By("letting the starting node initialize, which is one too")
		initialized := s.Update(ctx, destination, fixtures.RemoveStartupTaint())
		s.Await(ctx, waiting.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleting().After(initialized))

		By("clearing the way for the others")
		s.Update(ctx, stuck.Pod, fixtures.AllowDisruption)
		for i, pool := range pools {
			prepareConsolidation(ctx, s, pool, nil, smallNodesToo(s), fixtures.Limit(corev1.ResourceCPU, "1000"))
			if label := obstacles[i].missingLabel; label != "" {
				s.Update(ctx, kept[i].Node, func(node *corev1.Node) { node.Labels[label] = kept[i].Claim.Labels[label] })
			}
		}
		release := startConsolidating(ctx, s, kept...)
		for _, node := range kept {
			// Each has its own validation, one after another.
			s.Await(ctx, node.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleting().After(release).Within(4*time.Minute))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/min-values-merge",
	Area:  "consolidation",
	Title: "If minValues rules out a cheaper node for the pods of two nodes, one of the two takes them all",
	Takes: 70 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2472, Releases: "1.6", Summary: "Karpenter panics in every pass that weighs the two nodes together, and consolidates neither",
		Symptom: `controller/no-panic.*"controller":"disruption".*nil pointer|^expected exactly 1 of the kind NodeClaim .* there are 2`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", onlyLargeNodes(s))
		apps, old := runAppsApart(ctx, s, pool, "first", "second")

		By("allowing one cheaper type, and asking for two")
		prepareConsolidation(ctx, s, pool, old, smallNodesToo(s), atLeastTypes(2))
		startConsolidating(ctx, s, old...)
		last := s.AwaitCount[*karpv1.NodeClaim](ctx, 1)[0]
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(2), "the NodeClaims that the NodePool ever had")
		Expect(awaitEachRunning(ctx, s, apps...)).To(HaveEach(HaveField("Claim.Name", last.Name)))

		By("dropping minValues")
		release := s.Update(ctx, pool, smallNodesToo(s))
		s.RestartKarpenter(ctx) // ends the node's nomination
		s.Await(ctx, last, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleting().After(release))
	},
})
