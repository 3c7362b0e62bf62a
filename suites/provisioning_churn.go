package suites

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "provisioning/no-runaway",
	Title:    "When something taints every new node, Karpenter launches one node at a time and removes the useless ones, so they do not pile up",
	Takes:    170 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.QuickNodes},
	Nodes:    30,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const runaway, enough = 35, 5
		poison := corev1.Taint{Key: "example.com/poison", Effect: corev1.TaintEffectNoExecute}
		// The startup taint lets the spec taint each node before the pod can reach it, however slow the spec is.
		small, startupTaint := fixtures.InstanceTypes(s.Small().Name), fixtures.TemplateStartupTaint()
		eager := fixtures.NodePool("eager", small, startupTaint, fixtures.ConsolidateAfter(0))
		patient := fixtures.NodePool("patient", small, startupTaint, fixtures.ConsolidateWhenEmpty(), fixtures.ConsolidateAfter(30*time.Second))
		pools := []*karpv1.NodePool{eager, patient}
		apps := []*appsv1.Deployment{fixtures.Deployment("eager", fixtures.On(eager)), fixtures.Deployment("patient", fixtures.On(patient))}
		start := s.Create(ctx, eager, patient, apps[0], apps[1])

		tainted := map[*karpv1.NodePool]int{}
		nextNode := func(pool *karpv1.NodePool) *corev1.Node {
			GinkgoHelper()
			launches := tainted[pool] + 1
			s.AwaitEver[*karpv1.NodeClaim](ctx, launches, reconcile.InPool(pool), reconcile.True("Registered"))
			nodes := s.AwaitEver[*corev1.Node](ctx, launches, reconcile.InPool(pool), reconcile.Tainted(fixtures.StartupTaint()))
			Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool))).To(HaveLen(launches), "NodeClaims of %s, after %d taints", pool.Name, tainted[pool])
			_, most := s.AtOnce[*corev1.Node](ctx, start, reconcile.InPool(pool))
			Expect(most).To(BeNumerically("<", runaway), "the most Nodes that %s had at once", pool.Name)
			return nodes[launches-1]
		}
		removedEnough := func(pool *karpv1.NodePool) bool {
			return len(s.Ever[*corev1.Node](ctx, reconcile.InPool(pool), reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleted())) >= enough
		}

		By("tainting each new node, until five of each NodePool have been removed as empty")
		for churning := slices.Clone(pools); len(churning) > 0; churning = slices.DeleteFunc(churning, removedEnough) {
			for _, pool := range churning {
				s.Update(ctx, nextNode(pool), fixtures.AddTaint(poison), fixtures.RemoveStartupTaint())
				tainted[pool]++
			}
		}

		By("leaving the next node alone")
		for _, pool := range pools {
			s.Update(ctx, nextNode(pool), fixtures.RemoveStartupTaint())
		}
		for i, pool := range pools {
			s.AwaitRunning(ctx, apps[i])
			last := s.AwaitCount[*corev1.Node](ctx, 1, reconcile.InPool(pool).Within(4*time.Minute))[0]
			Expect(s.AwaitRunning(ctx, apps[i]).Node.Name).To(Equal(last.Name), "the node of the pod of %s", pool.Name)
			Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool))).To(HaveLen(tainted[pool]+1), "NodeClaims of %s, after %d taints", pool.Name, tainted[pool])
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "provisioning/scale-out-and-in",
	Title:    "A hundred mixed pods keep their constraints through a scale-out and a drift that spares protected pods, and leave no node behind",
	Takes:    270 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics},
	Caveat:   "The duration of each phase is written to the spec's output, and is not judged.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const skew = 4
		// Each wait here covers a hundred pods.
		ctx = reconcile.WithDefaultTimeout(ctx, 5*time.Minute)
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith8CPUs))
		on := fixtures.On(pool)
		// With fewer nodes than minDomains, the skew is the most that any one node may have.
		spread := fixtures.Replicated("spread", 16, on, fixtures.CPU("250m"), fixtures.Spread(corev1.LabelHostname, skew, 100))
		apart := fixtures.Replicated("apart", 4, on, fixtures.CPU("1500m"), fixtures.OnePerNode())
		protected := fixtures.Replicated("protected", 2, on, fixtures.DoNotDisrupt())
		apps := []*appsv1.Deployment{
			spread, apart, protected,
			fixtures.Replicated("small", 60, on, fixtures.Memory("128Mi")),
			fixtures.Replicated("medium", 18, on, fixtures.CPU("500m"), fixtures.Memory("1Gi")),
		}
		awaitAllPlaced := func() {
			GinkgoHelper()
			s.AwaitCount[*corev1.Pod](ctx, 100, reconcile.True("Ready"), reconcile.Not(reconcile.Deleting()))
			Expect(podsByNodeLabel(s.AwaitAllRunning(ctx, spread), corev1.LabelHostname)).To(HaveEach(BeNumerically("<=", skew)), "spread pods on each node")
			Expect(podsByNodeLabel(s.AwaitAllRunning(ctx, apart), corev1.LabelHostname)).To(HaveEach(1), "anti-affine pods on each node")
		}
		report := func(phase string, since history.Mark) {
			GinkgoWriter.Printf("%s took %s\n", phase, s.Now().Sub(since.Time).Round(time.Second))
		}

		By("scaling out")
		start := s.Create(ctx, pool)
		for _, app := range apps {
			s.Create(ctx, app)
		}
		awaitAllPlaced()
		report("scaling out", start)

		By("drifting the NodePool")
		spared, old := s.AwaitAllRunning(ctx, protected), s.Ever[*karpv1.NodeClaim](ctx)
		drift := s.Update(ctx, pool, fixtures.Drift())
		for _, claim := range old {
			s.Await(ctx, claim, reconcile.True("Drifted").After(drift))
			if !slices.ContainsFunc(spared, func(p e2e.Placement) bool { return p.Claim.UID == claim.UID }) {
				s.Await(ctx, claim, reconcile.Deleted().After(drift))
			}
		}
		awaitAllPlaced()
		report("replacing the drifted nodes", drift)
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, spared...)

		By("scaling in")
		shrink := s.Update(ctx, apps[0], fixtures.Replicas(0))
		for _, app := range apps[1:] {
			s.Update(ctx, app, fixtures.Replicas(0))
		}
		s.AwaitCount[*corev1.Pod](ctx, 0)
		s.Update(ctx, pool, fixtures.ConsolidateAfter(0))
		s.AwaitCount[*karpv1.NodeClaim](ctx, 0)
		s.AwaitCount[*corev1.Node](ctx, 0)
		report("scaling in", shrink)
	},
})
