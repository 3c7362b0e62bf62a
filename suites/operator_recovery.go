package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "operator/self-heals",
	Title:    "A deleted NodeClaim or Node is replaced if pods need it, and not if it was empty",
	Takes:    25 * time.Second,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool, idlePool := fixtures.NodePool("pool"), fixtures.NodePool("idle")
		app, idler := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.OnePerNode()), fixtures.Deployment("idler", fixtures.On(idlePool))
		s.Create(ctx, pool, idlePool, app, idler)
		settled, idle := s.AwaitAllRunning(ctx, app), s.AwaitRunning(ctx, idler)

		By("emptying a node, and deleting it")
		s.Update(ctx, idler, fixtures.Replicas(0))
		s.Await(ctx, idle.Pod, reconcile.Deleted())
		s.Delete(ctx, idle.Node)

		heals := func(lost e2e.Placement, loss history.Mark) e2e.Placement {
			GinkgoHelper()
			s.Await(ctx, lost.Claim, reconcile.Deleted().After(loss))
			s.Await(ctx, lost.Node, reconcile.Deleted().After(loss))
			newest := s.AwaitAllRunning(ctx, app)[1]
			s.ExpectOrder(loss, s.First(ctx, newest.Claim, reconcile.InPool(pool)))
			awaitClaimsWithNodes(ctx, s, pool, 2)
			return newest
		}
		By("deleting a busy node's NodeClaim")
		replacement := heals(settled[0], s.Delete(ctx, settled[0].Claim))
		By("deleting the Node that replaced it")
		heals(replacement, s.Delete(ctx, replacement.Node))
		s.ExpectUntouched(ctx, settled[1])

		By("seeing that Karpenter, having provisioned twice since, did not replace the empty node")
		s.Await(ctx, idle.Claim, reconcile.Deleted())
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(idlePool))).To(HaveLen(1), "the NodeClaims of the idle NodePool")

		By("bringing its pod back")
		demand := s.Update(ctx, idler, fixtures.Replicas(1))
		s.Expect(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, demand), reconcile.InPool(idlePool))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "operator/survives-restart",
	Title:    "After being killed, Karpenter finishes the launch, the drain and the replacement that it had begun, and leaves nothing over",
	Takes:    60 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		launchPool, drainPool, driftPool := fixtures.NodePool("launch", fixtures.TemplateStartupTaint()), fixtures.NodePool("drain"), fixtures.NodePool("drift")
		waiting := fixtures.Pod("waiting", fixtures.On(launchPool))
		guarded, moving := fixtures.Deployment("guarded", fixtures.On(drainPool)), fixtures.Deployment("moving", fixtures.On(driftPool))
		pdb := fixtures.PDB(guarded, fixtures.MaxUnavailable("0"))
		s.Create(ctx, launchPool, drainPool, driftPool, pdb, waiting, guarded, moving)
		draining, drifted := s.AwaitRunning(ctx, guarded), s.AwaitRunning(ctx, moving)
		awaitBlocked := func(pool *karpv1.NodePool) (*karpv1.NodeClaim, *corev1.Node) {
			GinkgoHelper()
			claim := s.AwaitCount[*karpv1.NodeClaim](ctx, 1, reconcile.InPool(pool), reconcile.True("Registered"), reconcile.Unknown("Initialized"))[0]
			return claim, s.AwaitCount[*corev1.Node](ctx, 1, reconcile.InPool(pool), reconcile.Tainted(fixtures.StartupTaint()))[0]
		}

		By("blocking a launch, a drain and a replacement halfway")
		launching, launchingNode := awaitBlocked(launchPool)
		s.Await(ctx, pdb, reconcile.DisruptionsAllowed(0))
		s.Delete(ctx, draining.Claim)
		s.Await(ctx, draining.Pod, reconcile.EvictionRefused())
		s.Update(ctx, driftPool, fixtures.TemplateStartupTaint())
		_, replacementNode := awaitBlocked(driftPool)
		s.Expect(ctx, drifted.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint))

		By("killing Karpenter, and seeing the new one take up all three")
		restart := s.RestartKarpenter(ctx)
		s.Await(ctx, waiting, reconcile.Event("Nominated", launching.Name).After(restart))
		s.Await(ctx, draining.Pod, reconcile.EvictionRefused().After(restart))
		untainted := s.Await(ctx, drifted.Node, reconcile.Untainted(karpv1.DisruptedNoScheduleTaint).After(restart))
		s.Never(ctx, drifted.Claim, reconcile.Deleting())
		// It counts a NodePool's nodes only once it has heard of them all.
		s.Never(ctx, launchPool, countsResource(corev1.ResourceCPU, 0).After(restart))

		By("removing the blockers")
		release := s.Delete(ctx, pdb)
		s.Update(ctx, launchingNode, fixtures.RemoveStartupTaint())
		s.Update(ctx, replacementNode, fixtures.RemoveStartupTaint())
		s.Await(ctx, launching, reconcile.True("Initialized").After(release))
		s.Await(ctx, draining.Pod, reconcile.Evicted().After(release))
		s.Await(ctx, draining.Claim, reconcile.Deleted().After(release))
		s.Await(ctx, drifted.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(untainted))
		s.Await(ctx, drifted.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted).After(release), reconcile.Deleted().After(release))

		By("seeing NodeClaims and Nodes pair up")
		s.AwaitRunning(ctx, waiting)
		s.AwaitRunning(ctx, guarded)
		Expect(s.AwaitRunning(ctx, moving).Node.Name).To(Equal(replacementNode.Name), "the moved pod's node")
		for _, pool := range []*karpv1.NodePool{launchPool, drainPool, driftPool} {
			awaitClaimsWithNodes(ctx, s, pool, 1)
		}
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(launchPool))).To(HaveLen(1), "the NodeClaims for the blocked launch")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "operator/drift-recovery",
	Title:    "Karpenter undoes hand edits to a NodePool's hash and to the disrupted taint, and replaces a NodeClaim whose hash was edited, but does not restore a Node's labels",
	Takes:    55 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const hash = karpv1.NodePoolHashAnnotationKey
		frozenPool := fixtures.NodePool("frozen", fixtures.Budget("0"), fixtures.TemplateLabel("revision", "1"))
		pool := fixtures.NodePool("pool", fixtures.TemplateLabel("team", "web"))
		frozenApp, app := fixtures.Deployment("frozen", fixtures.On(frozenPool)), fixtures.Deployment("app", fixtures.On(pool))
		s.Create(ctx, frozenPool, pool, frozenApp, app)
		frozen, old := s.AwaitRunning(ctx, frozenApp), s.AwaitRunning(ctx, app)
		undrifted := reconcile.Not(reconcile.HasCondition("Drifted"))

		By("editing a NodePool's template, and reverting the edit")
		edit := s.Update(ctx, frozenPool, fixtures.TemplateLabel("revision", "2"))
		s.Await(ctx, frozen.Claim, reconcile.True("Drifted").After(edit))
		revert := s.Update(ctx, frozenPool, fixtures.TemplateLabel("revision", "1"))
		s.Await(ctx, frozen.Claim, undrifted.After(revert))

		By("overwriting the NodePool's hash")
		forgery := s.Update(ctx, frozenPool, fixtures.Annotate[*karpv1.NodePool](hash, "1"))
		s.Await(ctx, frozenPool, reconcile.Annotated(hash, frozen.Claim.Annotations[hash]).After(forgery))

		By("taking a template label off a Node, and then tainting it as disrupted")
		labelled := reconcile.HasLabel("team", "web")
		unlabelling := s.Update(ctx, old.Node, func(node *corev1.Node) { delete(node.Labels, "team") })
		tainting := s.Update(ctx, old.Node, fixtures.AddTaint(karpv1.DisruptedNoScheduleTaint))
		s.AwaitDisruptionPasses(ctx)
		s.Expect(ctx, old.Node, reconcile.Untainted(karpv1.DisruptedNoScheduleTaint).After(tainting))
		s.Never(ctx, old.Node, labelled.After(unlabelling))
		s.Never(ctx, old.Claim, reconcile.True("Drifted"), reconcile.Deleting())

		By("overwriting the NodeClaim's hash")
		forgery = s.Update(ctx, old.Claim, fixtures.Annotate[*karpv1.NodeClaim](hash, "1"))
		s.Await(ctx, old.Claim, reconcile.True("Drifted").After(forgery))
		s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleting().After(forgery))
		s.Await(ctx, old.Pod, reconcile.Deleting())
		s.Expect(ctx, s.AwaitRunning(ctx, app).Node, labelled)

		By("seeing that the first NodePool's node came through unharmed")
		s.Await(ctx, frozen.Claim, undrifted)
		s.ExpectUntouched(ctx, frozen)
	},
})
