package suites

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
	ID:    "dra/counts-starting-node",
	Title: "The GPU of a node that is still starting is promised to one ResourceClaim, even once it is published, and that claim gets no second node",
	Takes: 25 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		installGPUDriver(ctx, s, gpu.Whole)
		s.Record[*resourcev1.ResourceSlice](ctx)
		pool, user := draPool("pool", fixtures.InstanceTypes(gpu.TypeWith1), fixtures.TemplateStartupTaint()), asking(gpus(1))
		createPoolsUntilReady(ctx, s, pool)
		first := user.create(ctx, s, "first", pool)
		s.AwaitCount[*resourcev1.ResourceSlice](ctx, 1)

		By("asking for a second GPU")
		second := user.create(ctx, s, "second", pool)
		s.AwaitCount[*resourcev1.ResourceSlice](ctx, 2)

		By("having two pods that must be apart share a third")
		claim := fixtures.ResourceClaim("shared", gpus(1))
		app := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.Claiming(claim), fixtures.OnePerNode())
		s.Create(ctx, claim, app)
		s.AwaitEver[*corev1.Pod](ctx, 1, reconcile.Event("FailedScheduling", "bound to a different in-flight NodeClaim"))

		By("dropping one of the two, and letting the nodes start")
		s.Update(ctx, app, fixtures.Replicas(1))
		s.AwaitCount[*corev1.Pod](ctx, 3)
		for _, node := range s.AwaitCount[*corev1.Node](ctx, 3, reconcile.HasLabel(karpv1.NodeRegisteredLabelKey, "true")) {
			s.Update(ctx, node, fixtures.RemoveStartupTaint())
		}
		s.AwaitRunning(ctx, first)
		s.AwaitRunning(ctx, second)
		s.AwaitRunning(ctx, app)
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(3), "the NodeClaims for three GPUs")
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

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:    "dra/spare-for-held-pod",
	Title: "A pod that a PDB holds on a draining node gets a spare for the very device that it is using, and none if another node has a partition free",
	Takes: 40 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		installGPUDriver(ctx, s, gpu.Partitioned)
		gpuPool, half := draPool("gpu", fixtures.InstanceTypes(gpu.TypeWith1)), fixtures.ResourceClaimTemplate("half", gpus(1, gpuWith(gpu.Profile, "half")))
		onHalf := func(name string) *appsv1.Deployment {
			return fixtures.Deployment(name, fixtures.On(gpuPool), fixtures.Claiming(half))
		}
		s.Create(ctx, gpuPool, half)
		moves := onHalf("moves")
		placed := runOnNodesOfTheirOwn(ctx, s, []*appsv1.Deployment{onHalf("stays"), moves})[0]

		const nic, uplink, port fabric = "nic", "uplink", "port"
		nic.publish(ctx, s, nic.slice("all", 1, "", plainDevices("d0")...))
		uplink.publish(ctx, s, uplink.slice("all", 1, "", link("link", nil)))
		port.publish(ctx, s, port.counters("counters", 2, "switch"), port.slice("ports", 2, "", drawing("p0", "switch", 4)))
		var pools []*karpv1.NodePool
		pdbs := []client.Object{fixtures.PDB(moves, fixtures.MinAvailable("1"))}
		for _, f := range []fabric{nic, uplink, port} {
			pool, template := draPool(string(f)), fixtures.ResourceClaimTemplate(string(f), f.devices(1))
			app := fixtures.Deployment(pool.Name, fixtures.On(pool), fixtures.Claiming(template))
			s.Create(ctx, pool, template, app)
			pools, pdbs = append(pools, pool), append(pdbs, fixtures.PDB(app, fixtures.MinAvailable("1")))
		}
		s.Create(ctx, pdbs...)
		running := s.AwaitCount[*corev1.Pod](ctx, 5, reconcile.True("Ready"))
		held := slices.DeleteFunc(running, func(pod *corev1.Pod) bool { return pod.Name == placed[0].Pod.Name })

		By("deleting the NodeClaims under the held pods")
		for _, pod := range held {
			s.Delete(ctx, claimUnder(ctx, s, pod))
		}
		s.Await(ctx, placed[1].Node, reconcile.Event("FailedDraining"))
		for _, pool := range pools {
			s.AwaitEver[*karpv1.NodeClaim](ctx, 2, reconcile.InPool(pool), reconcile.True("Registered"))
		}
		awaitLaterPodServed(ctx, s)
		Expect(claimsEverIn(ctx, s, gpuPool)).To(HaveLen(2), "the NodeClaims with GPUs, while half of one is free")
		for _, pod := range held {
			s.Never(ctx, pod, reconcile.Deleting())
		}

		By("deleting the PDBs")
		for _, pdb := range pdbs {
			s.Delete(ctx, pdb)
		}
		for _, pod := range held {
			s.Await(ctx, pod, reconcile.Deleted())
		}
		sharedNode(placed[0], s.AwaitRunning(ctx, moves))
		for _, pool := range pools {
			s.AwaitCount[*corev1.Pod](ctx, 1, reconcile.HasLabel(fixtures.AppLabel, pool.Name), reconcile.True("Ready"))
			Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(2), "the NodeClaims of %s", pool.Name)
		}
	},
}))
