package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/negative-deletion-cost",
	Area:  "consolidation",
	Title: "A node is not empty while it runs a pod, however low that pod's deletion cost or priority",
	Takes: 65 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl},
	Differences: []e2e.Difference{
		{Releases: "1.14 - 1.15.0", Behaviour: "A node whose pods cost nothing to evict is removed as empty, without waiting for a replacement"},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// No node is cheaper than these, so only emptiness could remove them.
		smallest := fixtures.InstanceTypes(fixtures.TypeWith1CPU)
		pools := []*karpv1.NodePool{
			fixtures.NodePool("cheap", smallest, fixtures.ConsolidateWhenEmpty()), fixtures.NodePool("lowly", smallest), fixtures.NodePool("control"),
		}
		lowest := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "lowest"}, Value: -1_000_000_000}
		cheap := fixtures.Deployment("cheap", fixtures.On(pools[0]), fixtures.PodAnnotation(corev1.PodDeletionCost, "-2000000000"))
		lowly := fixtures.Deployment("lowly", fixtures.On(pools[1]), func(pod *corev1.PodTemplateSpec) { pod.Spec.PriorityClassName = lowest.Name })
		control := fixtures.Deployment("control", fixtures.On(pools[2]))
		s.Create(ctx, lowest, pools[0], pools[1], pools[2], cheap, lowly, control)
		nodes := awaitEachRunning(ctx, s, cheap, lowly, control)
		busy, empty := nodes[:2], nodes[2]

		By("offering all three nodes, of which one is empty")
		s.Delete(ctx, control)
		s.Await(ctx, empty.Pod, reconcile.Deleted())
		for i, pool := range pools {
			prepareConsolidation(ctx, s, pool, nodes[i:i+1])
		}
		start := startConsolidating(ctx, s, nodes...)

		if s.On("1.14 - 1.15.0") {
			By("seeing Karpenter remove all three as empty")
			for _, node := range nodes {
				s.Await(ctx, node.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleting().After(start))
			}
			for i, node := range busy {
				next := s.AwaitEver[*karpv1.NodeClaim](ctx, 2, reconcile.InPool(pools[i]))[1]
				s.ExpectOrder(s.First(ctx, node.Claim, reconcile.Deleting()), s.First(ctx, next, reconcile.True("Initialized")))
			}
			return
		}

		By("seeing Karpenter remove the empty node alone")
		s.Await(ctx, empty.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleted().After(start))
		s.ExpectUntouched(ctx, busy...)

		By("scaling the workloads to zero")
		release := s.Update(ctx, cheap, fixtures.Replicas(0))
		s.Update(ctx, lowly, fixtures.Replicas(0))
		for _, node := range busy {
			s.Await(ctx, node.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleting().After(release))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/consolidate-after-destination",
	Area:  "consolidation",
	Title: "Consolidation moves no pod onto a node that is still within its NodePool's consolidateAfter",
	Takes: 55 * time.Second,
	Needs: []e2e.Capability{e2e.InstanceTypes, e2e.Metrics, e2e.KarpenterControl},
	Differences: []e2e.Difference{
		{Releases: "<=1.13", Behaviour: "consolidateAfter applies only to the node that is removed, and not to the one that takes its pods"},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		shared := fixtures.TemplateLabel("team", "shared")
		source := fixtures.NodePool("source", shared, fixtures.InstanceTypes(s.Small().Name))
		destination := fixtures.NodePool("destination", shared, fixtures.InstanceTypes(s.Large().Name), fixtures.ConsolidateAfter(time.Hour))
		app := fixtures.Deployment("app", fixtures.Selecting("team", "shared"))
		s.Create(ctx, source, app)
		old := s.AwaitRunning(ctx, app)
		anchor := fixtures.Deployment("anchor", fixtures.On(destination), fixtures.DoNotDisrupt())
		s.Create(ctx, destination, anchor)
		roomy := s.AwaitRunning(ctx, anchor)

		By("offering the node whose pod would fit on the new one")
		prepareConsolidation(ctx, s, source, []e2e.Placement{old})
		start := startConsolidating(ctx, s, old)

		if s.On(">=1.14") {
			By("seeing Karpenter consider it, and decline")
			s.AwaitDisruptionPasses(ctx)
			s.ExpectUntouched(ctx, old)
			s.Await(ctx, old.Claim, reconcile.Event("Unconsolidatable").After(start))

			By("ending the destination's wait")
			s.Update(ctx, old.Node, fixtures.ForbidDisruption)
			prepareConsolidation(ctx, s, destination, nil)
			start = startConsolidating(ctx, s, old)
		}

		By("seeing the pod move")
		s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleting().After(start))
		s.Await(ctx, old.Pod, reconcile.Deleting())
		Expect(s.AwaitRunning(ctx, app).Node.Name).To(Equal(roomy.Node.Name), "the pod's new node")
	},
})
