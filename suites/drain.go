package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// refusalsOfAHeldDrain is enough to show that a PDB is what keeps a node. Every drain takes at least 5 s,
// and Karpenter's retries, which double from 100 ms, take longer than that to reach this count.
const refusalsOfAHeldDrain = 7

var _ = e2e.Register(e2e.Spec{
	ID:    "drain/node-delete-honours-pdb",
	Title: "Deleting a Node drains it through evictions, so a PDB holds it",
	Smoke: true,
	Takes: 25 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app := fixtures.Deployment("app", fixtures.On(pool))
		pdb := fixtures.PDB(app, fixtures.MaxUnavailable("0"))
		s.Create(ctx, pool, pdb, app)
		held := s.AwaitRunning(ctx, app)
		s.Await(ctx, pdb, reconcile.DisruptionsAllowed(0))

		By("deleting the Node")
		deletion := s.Delete(ctx, held.Node)
		s.Await(ctx, held.Node, reconcile.HasFinalizer(karpv1.TerminationFinalizer), reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(deletion))
		s.Await(ctx, held.Claim, reconcile.Deleting().After(deletion), reconcile.DeleteRequested())

		By("seeing Karpenter try to evict the pod, and be refused")
		s.Await(ctx, held.Node, reconcile.Event("FailedDraining"))
		s.Await(ctx, held.Pod, reconcile.EvictionRefused().Times(refusalsOfAHeldDrain))
		s.Never(ctx, held.Pod, reconcile.Deleting(), reconcile.DeleteRequested())
		s.Never(ctx, held.Node, reconcile.Deleted())

		By("deleting the PDB")
		release := s.Delete(ctx, pdb)
		s.Await(ctx, held.Pod, reconcile.Evicted().After(release), reconcile.Event("Evicted"), reconcile.Deleted().After(release))
		s.Await(ctx, held.Node, reconcile.Deleted().After(release))
		s.Await(ctx, held.Claim, reconcile.Deleted().After(release))
		s.Never(ctx, held.Pod, reconcile.DeleteRequested())
	},
})
