package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "pdb/delete-bypasses",
	Title:    "A PDB refuses only evictions: a plain delete removes the pod that it protects",
	Takes:    20 * time.Second,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		_, pdb, running := runAppUnderPDB(ctx, s, fixtures.NodePool("pool"), fixtures.MaxUnavailable("0"))
		pod := running.Pod
		s.Await(ctx, pdb, healthyPods(1, 1))

		By("trying to evict the pod")
		expectRefusalByPDB(s.TryEvict(ctx, pod))
		s.Never(ctx, pod, reconcile.Deleting())

		By("deleting it")
		deletion := s.Delete(ctx, pod)
		s.Await(ctx, pod, reconcile.Deleted().After(deletion))
		s.Never(ctx, pdb, reconcile.DisruptionsAllowed(1))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "pdb/rollout-is-separate",
	Title:    "A PDB does not block a Deployment's rollout, and a rollout's maxUnavailable does not block a drain",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog, e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const replicas = 3
		steadyPool, drainedPool := fixtures.NodePool("steady"), fixtures.NodePool("drained", fixtures.Budget("0"))
		budgeted := fixtures.Replicated("budgeted", 2, fixtures.On(steadyPool))
		pdb := fixtures.PDB(budgeted, fixtures.MaxUnavailable("0"))
		cautious := fixtures.Replicated("cautious", replicas, fixtures.On(drainedPool), fixtures.GracePeriod(5*time.Second))
		cautious.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))}
		s.Create(ctx, steadyPool, drainedPool, pdb, budgeted, cautious)
		outdated, exposed := s.AwaitAllRunning(ctx, budgeted), s.AwaitAllRunning(ctx, cautious)

		By("rolling out a Deployment whose PDB allows no eviction")
		s.Await(ctx, pdb, healthyPods(2, 2), reconcile.DisruptionsAllowed(0))
		rollout := s.Update(ctx, budgeted, func(app *appsv1.Deployment) { fixtures.PodAnnotation("revision", "2")(&app.Spec.Template) })
		for _, old := range outdated {
			s.Await(ctx, old.Pod, reconcile.Deleted().After(rollout))
			s.Expect(ctx, old.Pod, sentNoEviction())
		}
		s.AwaitAllRunning(ctx, budgeted)

		By("draining the node of a Deployment that has maxUnavailable: 0 and no PDB, while the next node cannot initialize")
		old := sharedNode(exposed...)
		edit := s.Update(ctx, drainedPool, fixtures.TemplateStartupTaint())
		s.Await(ctx, old.Claim, reconcile.True("Drifted").After(edit))
		deletion := s.Delete(ctx, old.Claim)
		for _, evicted := range exposed {
			awaitDrainAfter(ctx, s, evicted, deletion)
		}
		ofCautious := reconcile.HasLabel(fixtures.AppLabel, cautious.Name)
		_, together := s.AtOnce[*corev1.Pod](ctx, deletion, ofCautious, reconcile.Deleting())
		Expect(together).To(Equal(replicas), "the most pods that were terminating at once")
		s.Await(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, deletion), reconcile.True("Registered"))
		s.AwaitCount[*corev1.Pod](ctx, replicas, ofCautious, reconcile.InPhase(corev1.PodPending))

		By("letting the next node initialize")
		s.Update(ctx, s.AwaitNew[*corev1.Node](ctx, deletion), fixtures.RemoveStartupTaint())
		s.AwaitAllRunning(ctx, cautious)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "pdb/involuntary-loss",
	Title:    "A PDB does not protect a pod from a NoExecute taint, such as a failed node gets",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		// A successor could be Ready before the PDB has counted the loss, so the pod has no controller.
		pod := fixtures.Pod("app", fixtures.On(pool))
		pdb := fixtures.PDB(pod, fixtures.MinAvailable("1"))
		s.Create(ctx, pool, pdb, pod)
		node := s.AwaitRunning(ctx, pod).Node
		s.Await(ctx, pdb, healthyPods(1, 1), reconcile.DisruptionsAllowed(0))

		By("tainting the node")
		// Kubernetes would take its own taints for a failure off a node that is Ready.
		failure := s.Update(ctx, node, fixtures.AddTaint(corev1.Taint{Key: "plumbline.test/failed", Effect: corev1.TaintEffectNoExecute}))

		By("seeing the pod go without an eviction, and the PDB fall short")
		s.Await(ctx, pod, disruptionTargetFor("DeletionByTaintManager").After(failure))
		s.Await(ctx, pod, reconcile.Deleted())
		s.Expect(ctx, pod, sentNoEviction())
		s.Await(ctx, pdb, healthyPods(0, 1).After(failure))
	},
})

// sentNoEviction wants nobody, Karpenter or not, to have asked for a pod's eviction. A spec that uses it needs the audit log.
func sentNoEviction() reconcile.Condition {
	return reconcile.InHistory("to have been sent no eviction", func(h *history.History, pod history.Ref) error {
		for _, record := range h.Requests(pod) {
			if record.Request.Subresource == "eviction" {
				return fmt.Errorf("%s sent one", record.Request.User)
			}
		}
		return nil
	})
}
