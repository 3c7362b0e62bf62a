package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "pdb/blocks-disruption",
	Title: "A PDB that allows no eviction keeps a drifted node from being replaced at all",
	Smoke: true,
	Takes: 40 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog, e2e.Metrics, e2e.KarpenterControl},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app := fixtures.Deployment("app", fixtures.On(pool))
		pdb := fixtures.PDB(app, fixtures.MinAvailable("1"))
		s.Create(ctx, pool, pdb, app)
		held := s.AwaitRunning(ctx, app)
		s.Await(ctx, pdb, reconcile.DisruptionsAllowed(0))
		// A DisruptionBlocked from the node's first seconds would hide the one about the PDB for 2 minutes.
		s.RestartKarpenter(ctx)

		By("drifting the node")
		edit := s.Update(ctx, pool, fixtures.Drift())
		s.Await(ctx, held.Claim, reconcile.True("Drifted").After(edit))

		By("seeing Karpenter consider the node, and decline")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, held)
		s.Await(ctx, held.Claim, reconcile.Event("DisruptionBlocked", "prevents pod evictions", pdb.Name))
		s.Never(ctx, held.Pod, reconcile.EvictionRequested())
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "no replacement is launched")

		By("letting the PDB allow an eviction")
		release := s.Update(ctx, pdb, fixtures.MinAvailable("0"))
		s.Await(ctx, held.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(release))
		s.Await(ctx, held.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(release))
		s.Never(ctx, s.AwaitRunning(ctx, app).Claim, reconcile.True("Drifted"))
	},
})
