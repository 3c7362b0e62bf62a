package suites

import (
	"context"
	"fmt"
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
	ID:          "provisioning/room-on-existing-nodes",
	Title:       "A pod is nominated to a node that has room beside its DaemonSets, a running one before a starting one, and that node is kept from disruption",
	Takes:       45 * time.Second,
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.KarpenterControl},
	Differences: []e2e.Difference{{Releases: "<=1.12", Behaviour: "A readiness.k8s.io taint is not expected to pass. That case is left out."}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		size := fixtures.InstanceTypes(fixtures.TypeWith2CPUs)
		// Among equals Karpenter goes by the nodes' names, which speak for the starting ones.
		booting, running := fixtures.NodePool("booting", size, fixtures.TemplateStartupTaint()), fixtures.NodePool("running", size)
		daemon := fixtures.DaemonSet("daemon", fixtures.CPU("1"))
		s.Create(ctx, daemon)
		createPoolsUntilReady(ctx, s, booting, running)
		nominatedTo := func(claim *karpv1.NodeClaim, node *corev1.Node) reconcile.Condition {
			return reconcile.Normal("Nominated", "nodeclaim/"+claim.Name+", node/"+node.Name)
		}
		starting := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, fixtures.Pod("first", fixtures.On(booting), fixtures.CPU("500m"))))
		node := awaitBlockedByStartupTaint(ctx, s, starting)
		settled := createAndAwait(ctx, s, fixtures.Pod("settled", fixtures.On(running), fixtures.CPU("500m")))
		awaitDaemonRunningOn(ctx, s, daemon, settled.Node)

		By("adding a small pod while the starting node has taints that will pass")
		s.Update(ctx, node, fixtures.AddTaint(cloudUninitialized))
		if s.On(">=1.13") {
			s.Update(ctx, node, fixtures.AddTaint(corev1.Taint{Key: "readiness.k8s.io/network", Effect: corev1.TaintEffectNoSchedule}))
		}
		small := fixtures.Pod("small", fixtures.On(booting))
		s.Create(ctx, small)
		s.Await(ctx, small, nominatedTo(starting, node))

		By("adding a pod that would fit there only without the daemon, which has yet to come")
		s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, fixtures.Pod("second", fixtures.On(booting), fixtures.CPU("500m"))))

		By("adding pods that fit on every node, and whose own scheduler is slow to bind them")
		// The restart clears earlier nominations, and the events that would hide a new one.
		restart := s.RestartKarpenter(ctx)
		// Each pass finds the nodes in another order, so one right choice could be luck.
		for i := range 6 {
			undecided := fixtures.Pod(fmt.Sprint("undecided-", i), fixtures.GracePeriod(0))
			createUnbound(ctx, s, undecided)
			s.Await(ctx, undecided, nominatedTo(settled.Claim, settled.Node))
			s.Delete(ctx, undecided)
		}
		s.Await(ctx, settled.Node, reconcile.Event("DisruptionBlocked", "nominated for a pending pod").After(restart))

		By("tainting the running node, whose daemon stays and still takes its room")
		tainted := s.Update(ctx, settled.Node, fixtures.AddTaint(dedicated))
		tolerant := createAndAwait(ctx, s, fixtures.Pod("tolerant", fixtures.On(running), fixtures.CPU("500m"), fixtures.Tolerating(dedicated)))
		s.Expect(ctx, tolerant.Claim, reconcile.InPool(running).After(tainted))
		Expect(claimsEverIn(ctx, s, booting)).To(HaveLen(2), "the NodeClaims that are starting")
	},
})

// createUnbound creates a pod that Karpenter takes for unschedulable, and that no scheduler binds.
func createUnbound(ctx context.Context, s *e2e.Scenario, pod *corev1.Pod) {
	GinkgoHelper()
	pod.Spec.SchedulerName = "absent"
	s.Create(ctx, pod)
	s.UpdateStatus(ctx, pod, func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	})
}
