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
	ID:    "provisioning/launches-for-pending-pod",
	Title: "A pending pod gets exactly one node, and runs on it",
	Smoke: true,
	Takes: 6 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		s.Create(ctx, pool)
		s.Await(ctx, pool, reconcile.True("Ready"))

		By("creating a pod that no node can run")
		app := fixtures.Deployment("app", fixtures.On(pool))
		pending := s.Create(ctx, app)
		running := s.AwaitRunning(ctx, app)

		By("following the claim and its Node from launch to readiness")
		for _, stage := range []string{"Launched", "Registered", "Initialized", "Ready"} {
			s.Expect(ctx, running.Claim, reconcile.True(stage).After(pending))
		}
		s.Await(ctx, running.Node, reconcile.Tainted(karpv1.UnregisteredNoExecuteTaint).After(pending))
		s.Expect(ctx, running.Node,
			reconcile.HasLabel(karpv1.NodePoolLabelKey, pool.Name),
			reconcile.HasLabel(karpv1.NodeRegisteredLabelKey, "true"),
			reconcile.HasLabel(karpv1.NodeInitializedLabelKey, "true"),
			reconcile.Untainted(karpv1.UnregisteredNoExecuteTaint))
		s.Await(ctx, running.Pod, reconcile.Event("Nominated", "Pod should schedule on: nodeclaim/"+running.Claim.Name))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1))
	},
})
