package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "provisioning/counts-on-starting-nodes",
	Title: "Karpenter counts a starting node as a host of its own, with each daemon once, and at the size that its Node reports or else that its provider promised",
	Takes: 30 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	Differences: []e2e.Difference{
		{Releases: "<=1.3", Behaviour: "A NodePool's status.resources can miss a change to a Node until that Node changes again."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		s.Steer(ctx, cloud.WithholdDevicePlugin())
		slow := fixtures.KWOKNodeClass("slow", fixtures.RegistrationDelay(time.Hour))
		s.Create(ctx, slow)
		small := fixtures.InstanceTypes(fixtures.TypeWith2CPUs)
		unjoined, noPlugin := fixtures.NodePool("unjoined", small, fixtures.NodeClass(slow.Name)), fixtures.NodePool("no-plugin", fixtures.InstanceTypes(gpu.TypeWith2))
		shrunk, withDaemon := fixtures.NodePool("shrunk", small, fixtures.TemplateStartupTaint()), fixtures.NodePool("with-daemon", small, fixtures.TemplateStartupTaint())
		createPoolsUntilReady(ctx, s, unjoined, noPlugin, shrunk, withDaemon)
		daemon := fixtures.DaemonSet("daemon", fixtures.On(withDaemon), fixtures.CPU("600m"), fixtures.Tolerating(fixtures.StartupTaint()))
		s.Create(ctx, daemon, fixtures.Replicated("apart", 2, fixtures.On(unjoined), fixtures.OnePerNode()), fixtures.Pod("gpu", fixtures.On(noPlugin), fixtures.GPUs(1)),
			fixtures.Pod("shrunk", fixtures.On(shrunk)), fixtures.Pod("with-daemon", fixtures.On(withDaemon)))
		s.AwaitEver[*karpv1.NodeClaim](ctx, 2, reconcile.InPool(unjoined), reconcile.True("Launched"))

		By("seeing the GPUs that a Node does not yet advertise counted for its NodePool")
		s.AwaitCount[*karpv1.NodeClaim](ctx, 1, reconcile.InPool(noPlugin), reconcile.Reason("Initialized", "ResourceNotRegistered"))
		s.Await(ctx, noPlugin, countsResource(gpu.Resource, 2))

		By("seeing a pod planned into all the room that a running daemon leaves, despite a taint that will pass")
		claim, node := awaitBlockedReplacement(ctx, s, withDaemon)
		awaitDaemonRunningOn(ctx, s, daemon, node)
		s.Update(ctx, node, fixtures.AddTaint(cloudUninitialized))
		filling := fixtures.Pod("filling", fixtures.On(withDaemon), fixtures.CPU("1200m"))
		s.Create(ctx, filling)
		s.Await(ctx, filling, reconcile.Event("Nominated", "nodeclaim/"+claim.Name))

		By("having a Node report one CPU of its two, and seeing a pod that needs more get another")
		_, node = awaitBlockedReplacement(ctx, s, shrunk)
		s.UpdateStatus(ctx, node, func(node *corev1.Node) {
			node.Status.Capacity[corev1.ResourceCPU], node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("1"), resource.MustParse("900m")
		})
		if s.On("<=1.3") {
			// Only an event makes it count, and that races with its cluster state, which follows the same event.
			s.Advance(ctx, 5*time.Second)
			s.Update(ctx, node, fixtures.Annotate[*corev1.Node]("example.com/changed", "again"))
		}
		s.Await(ctx, shrunk, countsResource(corev1.ResourceCPU, 1))
		s.Create(ctx, fixtures.Pod("larger", fixtures.On(shrunk), fixtures.CPU("1500m")))
		s.AwaitEver[*karpv1.NodeClaim](ctx, 2, reconcile.InPool(shrunk))

		By("seeing that the pods which were pending all along got no further node")
		awaitLaterPodServed(ctx, s)
		for pool, claims := range map[*karpv1.NodePool]int{unjoined: 2, noPlugin: 1, withDaemon: 1, shrunk: 2} {
			Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(claims), "the NodeClaims of %s", pool.Name)
		}
		s.Expect(ctx, noPlugin, countsResource(gpu.Resource, 2))
	},
})
