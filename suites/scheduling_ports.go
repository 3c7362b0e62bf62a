package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "scheduling/host-ports",
	Title: "Pods that want the same host port get separate nodes, and a pod avoids an instance type whose DaemonSet has its port",
	Takes: 10 * time.Second,
	Needs: []e2e.Capability{e2e.InstanceTypes},
	Differences: []e2e.Difference{
		{Releases: "1.5 - 1.13", Behaviour: "A port that a DaemonSet has on any of a NodePool's types rules out the whole NodePool."},
		{Releases: "<=1.4", Behaviour: "The host ports of DaemonSets are ignored."},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		By("creating a NodePool once two small pods with the same port are pending")
		pool := fixtures.NodePool("pool")
		rivals := fixtures.Replicated("rivals", 2, fixtures.On(pool), fixtures.HostPort(8080))
		createPending(ctx, s, 2, rivals)
		s.Create(ctx, pool)
		s.AwaitAllRunning(ctx, rivals)
		Expect(podsPlannedIn(ctx, s, pool)).To(ConsistOf(1, 1), "the pods that each NodeClaim was made for")

		By("asking for the port that a daemon has on the cheaper of two types")
		mixed := fixtures.NodePool("mixed", fixtures.InstanceTypes(s.Small().Name, s.Large().Name))
		daemon := func(name, instanceType string, port int32) *appsv1.DaemonSet {
			return fixtures.DaemonSet(name, fixtures.On(mixed), fixtures.Selecting(corev1.LabelInstanceTypeStable, instanceType), fixtures.HostPort(port))
		}
		onCheap, onExpensive := daemon("on-cheap", s.Small().Name, 9000), daemon("on-dear", s.Large().Name, 9001)
		// Before 1.14 a second daemon may hide the first one's port: see known/second-daemon-hides-port.
		s.Create(ctx, onCheap)
		if s.On(">=1.14") {
			s.Create(ctx, onExpensive)
		}
		createPoolsUntilReady(ctx, s, mixed)
		pod := fixtures.Pod("app", fixtures.On(mixed), fixtures.HostPort(9000))
		pending := s.Create(ctx, pod)
		switch {
		case s.On(">=1.14"):
			running := s.AwaitRunning(ctx, pod)
			s.Expect(ctx, running.Claim, reconcile.PinnedTo(corev1.LabelInstanceTypeStable, s.Large().Name))
			awaitDaemonRunningOn(ctx, s, onExpensive, running.Node)
		case s.On(">=1.5"):
			s.Await(ctx, pod, reconcile.Event("FailedScheduling"))
			Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(mixed))).To(BeEmpty(), "NodeClaims while a daemon has the port")
			s.Delete(ctx, onCheap)
			s.AwaitRunning(ctx, pod)
		default:
			s.Expect(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, pending), offersProvider(corev1.LabelInstanceTypeStable, s.Small().Name, s.Large().Name))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "known/second-daemon-hides-port",
	Area:     "scheduling",
	Title:    "No node is launched for a pod whose host port a DaemonSet will take, however many DaemonSets have yet to run",
	Takes:    20 * time.Second,
	Releases: ">=1.5",
	KnownIssues: []e2e.KnownIssue{{
		Number: 2975, Releases: "1.5 - 1.13", Summary: "Of the DaemonSets that have no pod yet, only one's host ports count",
		Symptom: "^expected NodeClaims while daemons have both ports",
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		overlooksDaemonOn(s, "1.5 - 1.13")
		pool, controlPool := fixtures.NodePool("pool"), fixtures.NodePool("control")
		daemons := []*appsv1.DaemonSet{fixtures.DaemonSet("first", fixtures.On(pool), fixtures.HostPort(9000)), fixtures.DaemonSet("second", fixtures.On(pool), fixtures.HostPort(9001))}
		s.Create(ctx, daemons[0], daemons[1])
		createPoolsUntilReady(ctx, s, pool, controlPool)

		By("asking for each daemon's port")
		pods := []*corev1.Pod{fixtures.Pod("wants-first", fixtures.On(pool), fixtures.HostPort(9000)), fixtures.Pod("wants-second", fixtures.On(pool), fixtures.HostPort(9001))}
		for _, pod := range pods {
			s.Create(ctx, pod)
			s.First(ctx, pod, reconcile.False("PodScheduled").WithoutGeneration())
		}

		By("seeing Karpenter serve a later pod, and decline both")
		createAndAwait(ctx, s, fixtures.Pod("control", fixtures.On(controlPool)))
		Expect(claimsEverIn(ctx, s, pool)).To(BeEmpty(), "NodeClaims while daemons have both ports")
		for _, pod := range pods {
			s.Await(ctx, pod, reconcile.Event("FailedScheduling"))
		}

		By("deleting the daemons")
		release := s.Delete(ctx, daemons[0])
		s.Delete(ctx, daemons[1])
		s.AwaitNew[*karpv1.NodeClaim](ctx, release)
		for _, pod := range pods {
			s.AwaitRunning(ctx, pod)
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/ports-that-differ",
	Title:    "Pods share a node if their host port differs in its protocol or address, or is only a container's, but a port without an address takes them all",
	Takes:    10 * time.Second,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		var pods []client.Object
		for i, port := range []corev1.ContainerPort{
			{HostPort: 53, HostIP: "192.0.2.1"}, {HostPort: 53, HostIP: "192.0.2.2"}, {HostPort: 53, Protocol: corev1.ProtocolUDP}, {}, {},
		} {
			pod := fixtures.Pod(fmt.Sprint("dns-", i), fixtures.On(pool))
			port.ContainerPort = 53
			pod.Spec.Containers[0].Ports, pods = []corev1.ContainerPort{port}, append(pods, pod)
		}
		createPending(ctx, s, len(pods), pods...)
		s.Create(ctx, pool)
		for _, pod := range pods {
			s.AwaitRunning(ctx, pod)
		}
		Expect(podsPlannedIn(ctx, s, pool)).To(ConsistOf(len(pods)), "the pods planned for each NodeClaim")

		By("adding a pod that wants the port on every address")
		everywhere := fixtures.Pod("everywhere", fixtures.On(pool), fixtures.HostPort(53))
		added := s.Create(ctx, everywhere)
		s.Expect(ctx, s.AwaitRunning(ctx, everywhere).Claim, reconcile.InPool(pool).After(added))
	},
})
