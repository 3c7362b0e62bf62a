package suites

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "lifecycle/standalone-claim",
	Title:    "A NodeClaim without a NodePool gets a Node with its labels, annotations and taints, and deleting either removes both",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Both types fit the requests, since it is the provider that picks one.
		types := []string{s.Small().Name, s.Large().Name}
		taint := corev1.Taint{Key: "plumbline.test/dedicated", Effect: corev1.TaintEffectNoSchedule}
		var claims []*karpv1.NodeClaim
		for _, name := range []string{"loses-claim", "loses-node"} {
			claim := fixtures.NodeClaim(name, fixtures.InstanceTypes(types...),
				fixtures.TemplateLabel("team", name), fixtures.TemplateAnnotation("plumbline.test/owner", name), fixtures.TemplateTaint(taint))
			claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(s.Small().CPU(60)), corev1.ResourceMemory: resource.MustParse("256Mi")}
			s.Create(ctx, claim)
			claims = append(claims, claim)
		}

		By("seeing each NodeClaim get its Node")
		var nodes []*corev1.Node
		for _, claim := range claims {
			s.Await(ctx, claim, reconcile.True("Ready"))
			node, name := nodeNamedBy(ctx, s, claim), claim.Labels["team"]
			Expect(s.Latest(ctx, claim).Status.ProviderID).To(And(Not(BeEmpty()), Equal(node.Spec.ProviderID)), "the NodeClaim's providerID")
			Expect(node.Labels).To(HaveKeyWithValue(corev1.LabelInstanceTypeStable, BeElementOf(types)))
			s.Expect(ctx, node, reconcile.HasLabel("team", name), reconcile.Annotated("plumbline.test/owner", name), reconcile.Tainted(taint))
			nodes = append(nodes, node)
		}

		By("deleting one's NodeClaim, and the other's Node")
		for i, deletion := range []history.Mark{s.Delete(ctx, claims[0]), s.Delete(ctx, nodes[1])} {
			s.Await(ctx, nodes[i], reconcile.Deleted().After(deletion))
			s.Await(ctx, claims[i], reconcile.Deleted().After(deletion))
		}
		if s.Supports(e2e.SimulatedWorld) {
			Expect(s.Instances(ctx)).To(BeEmpty(), "running instances")
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "lifecycle/startup-taints",
	Title:    "A startup taint keeps a node uninitialized until something else removes it, and pods wait for that node rather than get another",
	Takes:    10 * time.Second,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.TemplateStartupTaint())
		pod := fixtures.Pod("pod", fixtures.On(pool))
		claim := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, pool, pod))

		By("seeing the node register, and wait")
		node := awaitBlockedByStartupTaint(ctx, s, claim)
		s.Expect(ctx, node, reconcile.Tainted(fixtures.StartupTaint()))

		By("seeing Karpenter count on it for another pod too")
		late := fixtures.Pod("late", fixtures.On(pool))
		s.Create(ctx, late)
		s.Await(ctx, late, reconcile.Event("Nominated", "nodeclaim/"+claim.Name))
		s.Never(ctx, node, reconcile.HasLabel(karpv1.NodeInitializedLabelKey, "true"))
		s.Never(ctx, claim, reconcile.True("Initialized"))
		s.Never(ctx, pod, reconcile.Scheduled())

		By("removing the taint")
		release := s.Update(ctx, node, fixtures.RemoveTaint(fixtures.StartupTaint()))
		s.Await(ctx, claim, reconcile.True("Initialized").After(release))
		Expect(s.AwaitRunning(ctx, pod).Node.Name).To(Equal(node.Name), "the pod's node")
		s.Never(ctx, node, reconcile.Tainted(fixtures.StartupTaint()).After(release))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "all NodeClaims")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "lifecycle/bad-node-class",
	Title:    "A NodeClaim whose NodeClass is missing or not ready is deleted without a node being launched",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.NoOtherPools},
	Caveat:   "It is the simulated cloud that reports a missing NodeClass as insufficient capacity.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		claimOf := func(class string) *karpv1.NodeClaim {
			return fixtures.NodeClaim("of-"+class, fixtures.NodeClass(class), fixtures.InstanceTypes(fixtures.TypeWith1CPU))
		}
		unready, missing := fixtures.KWOKNodeClass("unready"), fixtures.KWOKNodeClass("missing")
		s.Create(ctx, unready)
		s.UpdateStatus(ctx, unready, fixtures.ClassUnready("ImageMissing"))
		costErrors := e2e.Metric{Name: "karpenter_nodepools_cost_tracker_errors_total"}
		earlierErrors, _ := s.ReadMetric(ctx, costErrors)

		refuse := func(class, reason string) *karpv1.NodeClaim {
			By("creating a NodeClaim of the NodeClass " + class)
			before, _ := s.ReadMetric(ctx, e2e.NodeClaimsDisrupted(reason))
			claim := claimOf(class)
			s.Create(ctx, claim)
			s.Await(ctx, claim, reconcile.Deleted())
			s.AwaitMetricAtLeast(ctx, e2e.NodeClaimsDisrupted(reason), before+1)
			s.Never(ctx, claim, reconcile.True("Launched"))
			return claim
		}
		silent := refuse(unready.Name, "nodeclass_not_ready")
		s.Await(ctx, refuse(missing.Name, "insufficient_capacity"), reconcile.Warning("InsufficientCapacityError"))
		// Karpenter sends its events in order, so one about the earlier NodeClaim would have arrived.
		s.Never(ctx, silent, reconcile.Event("InsufficientCapacityError"), reconcile.Event("NodeClassNotReady"))
		Expect(s.Ever[*corev1.Node](ctx)).To(BeEmpty(), "Nodes")
		Expect(s.Instances(ctx)).To(BeEmpty(), "running instances")

		By("creating the same NodeClaims, with both NodeClasses ready")
		s.UpdateStatus(ctx, unready, fixtures.ClassReady())
		s.Create(ctx, missing)
		again := []*karpv1.NodeClaim{claimOf(unready.Name), claimOf(missing.Name)}
		s.Create(ctx, again[0], again[1])
		for _, claim := range again {
			s.Await(ctx, claim, reconcile.True("Ready"))
		}
		laterErrors, _ := s.ReadMetric(ctx, costErrors)
		Expect(laterErrors).To(Equal(earlierErrors), "%s, after NodeClaims went that never had a cost", costErrors)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "lifecycle/garbage-collection",
	Title:    "A NodeClaim whose instance and Node have vanished is removed within about 2 minutes",
	Takes:    125 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Karpenter collects every 2 minutes, on what may be a busy machine.
		const collection = 3 * time.Minute
		pool := fixtures.NodePool("pool")
		_, running := runAppOnNodes(ctx, s, pool, 2)
		lost, healthy := running[0], running[1]

		By("taking one instance and its Node away, behind Karpenter's back")
		s.LoseInstance(ctx, lost.Claim)
		s.Update(ctx, lost.Node, func(node *corev1.Node) { node.Finalizers = nil })
		loss := s.Delete(ctx, lost.Node)

		By("waiting for the next collection")
		s.Await(ctx, lost.Claim, reconcile.Deleted().After(loss).Within(collection))
		s.AwaitMetric(ctx, e2e.NodeClaimsDisrupted("garbage_collected").Of(pool), 1)
		s.ExpectUntouched(ctx, healthy)
	},
})

// awaitBlockedByStartupTaint waits until nothing but a startup taint keeps a NodeClaim from initializing, and returns its Node.
func awaitBlockedByStartupTaint(ctx context.Context, s *e2e.Scenario, claim *karpv1.NodeClaim) *corev1.Node {
	GinkgoHelper()
	s.Await(ctx, claim, reconcile.True("Registered"), reconcile.Unknown("Initialized"), reconcile.Reason("Initialized", "StartupTaintsExist"))
	return nodeNamedBy(ctx, s, claim)
}

// nodeNamedBy returns the Node in a registered NodeClaim's status.
func nodeNamedBy(ctx context.Context, s *e2e.Scenario, claim *karpv1.NodeClaim) *corev1.Node {
	GinkgoHelper()
	name, nodes := s.Latest(ctx, claim).Status.NodeName, s.Ever[*corev1.Node](ctx)
	i := slices.IndexFunc(nodes, func(node *corev1.Node) bool { return node.Name == name })
	Expect(i).NotTo(BeNumerically("<", 0), "NodeClaim %s names the Node %q, which never existed", claim.Name, name)
	return nodes[i]
}
