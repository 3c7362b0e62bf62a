package suites

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// runOtherNode makes a Node that is not Karpenter's, such as one of a managed node group, with the tier 1.
func runOtherNode(ctx context.Context, s *e2e.Scenario) *corev1.Node {
	GinkgoHelper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: "other", Labels: map[string]string{corev1.LabelHostname: "other", tier: "1"}, Annotations: map[string]string{"kwok.x-k8s.io/node": "fake"},
	}}
	node.Status.Capacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("8Gi"), corev1.ResourcePods: resource.MustParse("20")}
	node.Status.Allocatable = node.Status.Capacity
	s.Create(ctx, node)
	s.Await(ctx, node, reconcile.True("Ready").WithoutGeneration(), reconcile.Untainted(corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}))
	return node
}

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/onto-other-nodes",
	Title:    "Consolidation moves pods onto a node that is not Karpenter's, and never disrupts that node",
	Takes:    70 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl, e2e.NoOtherPools, e2e.Metrics},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.TemplateLabel(tier, "1"), fixtures.InstanceTypes(fixtures.TypeWith1CPU))
		app := fixtures.Deployment("app", fixtures.Selecting(tier, "1"))
		s.Create(ctx, pool, app)
		own := s.AwaitRunning(ctx, app)
		other := runOtherNode(ctx, s)

		By("seeing Karpenter's node go, and none come")
		prepareConsolidation(ctx, s, pool, []e2e.Placement{own})
		start := startConsolidating(ctx, s, own)
		moved := s.AwaitNew[*corev1.Pod](ctx, start)
		s.Await(ctx, moved, reconcile.InPhase(corev1.PodRunning))
		Expect(s.Latest(ctx, moved).Spec.NodeName).To(Equal(other.Name), "the pod's new node")
		s.Await(ctx, own.Claim, reconcile.Deleted())
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(1), "the NodeClaims")

		By("leaving the other node empty")
		s.Update(ctx, app, fixtures.Replicas(0))
		s.Await(ctx, moved, reconcile.Deleted())
		s.AwaitDisruptionPasses(ctx)
		s.Never(ctx, other, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint), reconcile.HasFinalizer(karpv1.TerminationFinalizer), reconcile.Deleting())
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "deletion-cost/only-own-nodes",
	Title:    "The pods of a node that is not Karpenter's get no deletion cost, and a cost that is right is not written again",
	Takes:    200 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.NoOtherPools, e2e.AuditLog},
	Gates:    []e2e.Gate{e2e.PodDeletionCostManagement},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		runOtherNode(ctx, s)
		elsewhere := s.AwaitNew[*corev1.Pod](ctx, s.Create(ctx, fixtures.Deployment("elsewhere", fixtures.Selecting(tier, "1"))))
		s.Await(ctx, elsewhere, reconcile.InPhase(corev1.PodRunning))
		app, own := runApp(ctx, s, fixtures.NodePool("pool"))
		s.Await(ctx, own.Pod, deletionCost(-1))

		By("letting one ranking find nothing new, and giving the next a new pod")
		s.Advance(ctx, rankingInterval+10*time.Second)
		added := s.AwaitNew[*corev1.Pod](ctx, s.Update(ctx, app, fixtures.Replicas(2)))
		s.RestartKarpenter(ctx)
		s.Await(ctx, added, deletionCost(-1))
		s.Never(ctx, elsewhere, reconcile.HasAnnotation(corev1.PodDeletionCost))
		s.Expect(ctx, own.Pod, reconcile.InHistory("to have been patched by Karpenter once", func(h *history.History, pod history.Ref) error {
			patches := slices.DeleteFunc(slices.Clone(h.Requests(pod)), func(r history.Record) bool {
				return r.Request.User != history.KarpenterUser || r.Request.Verb != "patch"
			})
			if len(patches) != 1 {
				return fmt.Errorf("it was patched %d times", len(patches))
			}
			return nil
		}))
	},
})
