package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:    "dra/waits-for-driver",
	Title: "A node that was launched for devices is not initialized until its driver has published them, and pods wait for it without getting another",
	Takes: 55 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		installGPUDriver(ctx, s, gpu.Whole)
		s.Record[*resourcev1.ResourceSlice](ctx)
		s.Steer(ctx, cloud.DelayDrivers(45*time.Second))
		pool := draPool("pool", fixtures.InstanceTypes(gpu.TypeWith2))
		began := s.Create(ctx, pool)
		first := asking(gpus(1)).create(ctx, s, "first", pool)
		claim := s.AwaitNew[*karpv1.NodeClaim](ctx, began)
		s.Await(ctx, claim, reconcile.Annotated(karpv1.DRADriversAnnotationKey, gpu.Driver), reconcile.Reason("Initialized", "DRADriverPoolsNotPublished"))

		By("adding a pod for the node's other GPU")
		second := asking(gpus(1)).create(ctx, s, "second", pool)
		s.Await(ctx, second, reconcile.Event("Nominated", claim.Name))

		By("seeing the driver start")
		slice := s.AwaitNew[*resourcev1.ResourceSlice](ctx, began)
		s.ExpectOrder(s.First(ctx, slice, reconcile.Not(reconcile.Deleting())), s.First(ctx, claim, reconcile.True("Initialized")))
		sharedNode(s.AwaitRunning(ctx, first), s.AwaitRunning(ctx, second))
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(1), "all NodeClaims")
	},
}))

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:    "dra/releases-devices",
	Title: "A GPU that is in use is not counted on, and one that its pod has given up is used again before any node is launched",
	Takes: 45 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		installGPUDriver(ctx, s, gpu.Whole)
		s.Record[*resourcev1.ResourceClaim](ctx)
		pool, user := draPool("pool", fixtures.InstanceTypes(gpu.TypeWith1)), asking(gpus(1))
		s.Create(ctx, pool)
		first := s.AwaitRunning(ctx, user.create(ctx, s, "first", pool))

		By("asking for a second GPU while the first is in use")
		template := fixtures.ResourceClaimTemplate("app", gpus(1))
		app := fixtures.Deployment("app", fixtures.On(pool), fixtures.Claiming(template))
		s.Create(ctx, template, app)
		second := s.AwaitRunning(ctx, app)
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(2), "the NodeClaims for two GPUs")

		By("ending the first pod, and letting consolidation find its GPU free")
		s.Update(ctx, first.Node, fixtures.ForbidDisruption)
		s.Delete(ctx, first.Pod)
		s.AwaitCount[*resourcev1.ResourceClaim](ctx, 1)
		prepareConsolidation(ctx, s, pool, []e2e.Placement{second})
		release := s.Update(ctx, second.Node, fixtures.AllowDisruption)
		s.Update(ctx, pool, fixtures.Budget("1"))
		s.RestartKarpenter(ctx)
		awaitGoneAfter(ctx, s, second, release)
		sharedNode(first, s.AwaitRunning(ctx, app))
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(2), "all NodeClaims")
	},
}))

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:    "dra/drift",
	Title: "A drifted node whose pods share a GPU gets a replacement with a GPU for them before it is drained",
	Takes: 45 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		installGPUDriver(ctx, s, gpu.Shared)
		pool, template := draPool("pool"), fixtures.ResourceClaimTemplate("part", taking(gpus(1), gpu.Memory, "8Gi"))
		app := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.Claiming(template))
		createPending(ctx, s, 2, template, app)
		s.Create(ctx, pool)
		old := sharedNode(s.AwaitAllRunning(ctx, app)...)

		By("drifting the node")
		edit := driftAndAwait(ctx, s, pool, old.Claim)
		replacement := s.AwaitNew[*karpv1.NodeClaim](ctx, edit)
		s.ExpectOrder(s.First(ctx, replacement, reconcile.True("Initialized")), s.First(ctx, old.Claim, reconcile.Deleting()))
		s.Expect(ctx, replacement, reconcile.Annotated(karpv1.DRADriversAnnotationKey, gpu.Driver))
		awaitGoneAfter(ctx, s, old, edit)
		s.AwaitAllRunning(ctx, app)
		Expect(typesLaunchedIn(ctx, s, pool)).To(ConsistOf(gpu.TypeWith1, gpu.TypeWith1), "all nodes")
	},
}))

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:    "dra/consolidation",
	Title: "Consolidation replaces a node of four GPUs with one of the single GPU that is still claimed, and not with a cheaper one that has none",
	Takes: 60 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		installGPUDriver(ctx, s, gpu.Whole)
		pool, template := draPool("pool"), fixtures.ResourceClaimTemplate("gpu", gpus(1))
		app := fixtures.Replicated("app", 3, fixtures.On(pool), fixtures.Claiming(template))
		createPending(ctx, s, 3, template, app)
		s.Create(ctx, pool)
		old := sharedNode(s.AwaitAllRunning(ctx, app)...)

		By("scaling down to one pod, and allowing consolidation")
		s.Update(ctx, app, fixtures.Replicas(1))
		s.AwaitCount[*corev1.Pod](ctx, 1)
		prepareConsolidation(ctx, s, pool, []e2e.Placement{old})
		awaitGoneAfter(ctx, s, old, startConsolidating(ctx, s, old))

		By("seeing Karpenter find nothing cheaper")
		s.Await(ctx, s.AwaitRunning(ctx, app).Claim, reconcile.Event("Unconsolidatable", "Can't replace with a cheaper node").Within(7*time.Minute))
		Expect(typesLaunchedIn(ctx, s, pool)).To(HaveExactElements(gpu.TypeWith4, gpu.TypeWith1), "all nodes")
	},
}))
