package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/gpu"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "upgrade/no-churn",
	Title:    "Upgrading Karpenter replaces no node and evicts no pod, and the new release takes over the old one's nodes",
	Takes:    60 * time.Second,
	Releases: ">=1.1",
	Needs:    []e2e.Capability{e2e.KarpenterUpgrade, e2e.AuditLog, e2e.Metrics, e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		By("running workloads under the old release")
		running := runVariedFleet(ctx, s)

		By("upgrading Karpenter")
		s.UpgradeKarpenter(ctx)

		By("seeing the new release examine every node, and leave it alone")
		running.expectKept(ctx, s)

		By("drifting the NodePools, and seeing the new release replace the nodes")
		running.driftAndAwaitReplacement(ctx, s)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "upgrade/rolls-back",
	Title:    "Rolling an upgrade back replaces no node, and the old release takes over those that the new one launched",
	Takes:    70 * time.Second,
	Releases: ">=1.1",
	Needs:    []e2e.Capability{e2e.KarpenterUpgrade, e2e.AuditLog, e2e.Metrics, e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		By("running workloads under the old release")
		running := runVariedFleet(ctx, s)

		By("upgrading Karpenter, and having the new release launch a node")
		upgrade := s.UpgradeKarpenter(ctx)
		running.add(ctx, s, fixtures.NodePool("launched-by-new"))
		Expect(s.AwaitNew[*karpv1.NodeClaim](ctx, upgrade).Name).To(Equal(running[len(running)-1].Claim.Name), "the new release's first NodeClaim")

		By("rolling back")
		s.RollBackKarpenter(ctx)

		By("seeing the old release examine every node, and leave it alone")
		running.expectKept(ctx, s)

		By("drifting the NodePools, and seeing the old release replace the nodes")
		running.driftAndAwaitReplacement(ctx, s)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "upgrade/finishes-drain",
	Title:    "A drain that a PDB blocks goes on under the new release: it ends by its old deadline or, without one, once the PDB allows",
	Takes:    100 * time.Second,
	Releases: ">=1.1",
	Needs:    []e2e.Capability{e2e.KarpenterUpgrade, e2e.AuditLog, e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// The period leaves room for a rollout through Helm.
		const period, grace = 75 * time.Second, 10 * time.Second
		pools := []*karpv1.NodePool{fixtures.NodePool("bounded", fixtures.TerminationGracePeriod(period)), fixtures.NodePool("patient")}
		apps, old := runOneAppOnEach(ctx, s, pools, fixtures.GracePeriod(grace))
		bounded, patient := old[0], old[1]
		boundedPDB, patientPDB := fixtures.PDB(apps[0], fixtures.MaxUnavailable("0")), fixtures.PDB(apps[1], fixtures.MaxUnavailable("0"))
		s.Create(ctx, boundedPDB, patientPDB)
		s.Await(ctx, boundedPDB, reconcile.DisruptionsAllowed(0))
		s.Await(ctx, patientPDB, reconcile.DisruptionsAllowed(0))

		By("starting two drains under the old release, which the PDBs block")
		s.Delete(ctx, patient.Claim)
		s.Delete(ctx, bounded.Claim)
		deadline := awaitDrainDeadline(ctx, s, bounded.Claim, period)
		stamped := reconcile.Annotated(karpv1.NodeClaimTerminationTimestampAnnotationKey,
			s.Latest(ctx, bounded.Claim).Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey])
		s.Await(ctx, bounded.Pod, reconcile.EvictionRefused())
		s.Await(ctx, patient.Pod, reconcile.EvictionRefused())

		By("upgrading Karpenter, and seeing the new release go on with both")
		upgrade := s.UpgradeKarpenter(ctx)
		s.RequireSetUpBy(deadline.Add(-grace - longestEvictionRetry))
		s.Await(ctx, bounded.Pod, reconcile.EvictionRefused().After(upgrade))
		s.Await(ctx, patient.Pod, reconcile.EvictionRefused().After(upgrade))

		By("seeing the one node go by the deadline that the old release set")
		expectInWindow(s.Await(ctx, bounded.Pod, reconcile.DeleteRequested()), deadline.Add(-grace), forcedDeletionSlack(s))
		gone := s.Await(ctx, bounded.Node, reconcile.Deleted())
		Expect(gone.Time).To(BeTemporally("<", deadline.Add(forcedDeletionSlack(s)+instancePoll)), "the end of %s", bounded.Node.Name)
		s.Await(ctx, bounded.Claim, reconcile.Deleted())
		s.Never(ctx, bounded.Claim, reconcile.Not(stamped).After(upgrade))

		By("seeing the other pod stay, until its PDB is deleted")
		s.Await(ctx, patient.Pod, reconcile.EvictionRefused().After(gone))
		s.Never(ctx, patient.Pod, reconcile.Deleting(), reconcile.DeleteRequested())
		s.Never(ctx, patient.Claim, reconcile.HasAnnotation(karpv1.NodeClaimTerminationTimestampAnnotationKey))
		awaitDrainAfter(ctx, s, patient, s.Delete(ctx, patientPDB))
	},
})

// poolWorkload is a NodePool, its one workload, and where that runs.
type poolWorkload struct {
	pool *karpv1.NodePool
	app  *appsv1.Deployment
	e2e.Placement
}

// fleet is the nodes that an upgrade must keep.
type fleet []poolWorkload

// runVariedFleet gives the hash of a template much to cover, in one NodePool or another.
func runVariedFleet(ctx context.Context, s *e2e.Scenario) (running fleet) {
	GinkgoHelper()
	const month = 30 * 24 * time.Hour
	taint := corev1.Taint{Key: "plumbline.test/dedicated", Effect: corev1.TaintEffectNoSchedule}
	running.add(ctx, s, fixtures.NodePool("plain"))
	running.add(ctx, s, fixtures.NodePool("detailed",
		fixtures.CapacityTypes(karpv1.CapacityTypeSpot), fixtures.TemplateLabel("team", "a"), fixtures.TemplateAnnotation("owner", "a"),
		fixtures.TemplateTaint(taint), fixtures.ExpireAfter(month), fixtures.TerminationGracePeriod(time.Hour),
	), fixtures.Tolerating(taint))
	running.add(ctx, s, fixtures.NodePool("gpu", fixtures.InstanceTypes(gpu.TypeWith1)), fixtures.GPUs(1))
	return running
}

func (f *fleet) add(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, options ...fixtures.PodOption) {
	GinkgoHelper()
	app, placement := runOneAppOn(ctx, s, pool, options...)
	*f = append(*f, poolWorkload{pool, app, placement})
}

// expectKept proves that the running release has looked at each node, and then that nothing ever happened to any.
func (f fleet) expectKept(ctx context.Context, s *e2e.Scenario) {
	GinkgoHelper()
	s.AwaitMetric(ctx, e2e.Metric{Name: "karpenter_cluster_state_synced"}, 1)
	for _, t := range f {
		awaitDriftCheck(ctx, s, t.pool, t.Claim)
	}
	s.AwaitDisruptionPasses(ctx)
	for _, t := range f {
		// Once 1.0 has run, the poller asks for no observedGeneration unless it is told to.
		if s.On(">=1.1") {
			s.Await(ctx, t.pool, reconcile.True("Ready").WithGeneration())
			s.Await(ctx, t.Claim, reconcile.True("Consolidatable").WithGeneration())
		}
		expectNeverDisturbed(ctx, s, t.Placement)
		s.Expect(ctx, t.pool, sameHashAs(t.Claim), sameHashVersionAs(t.Claim))
		s.Expect(ctx, t.Claim, sameHashAs(t.Claim), sameHashVersionAs(t.Claim))
	}
	Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(len(f)), "all NodeClaims")
	Expect(s.Ever[*corev1.Pod](ctx)).To(HaveLen(len(f)), "all pods")
}

func (f fleet) driftAndAwaitReplacement(ctx context.Context, s *e2e.Scenario) {
	GinkgoHelper()
	for _, t := range f {
		driftAndAwait(ctx, s, t.pool, t.Claim)
	}
	for _, t := range f {
		s.Await(ctx, t.Pod, reconcile.Evicted())
		s.Await(ctx, t.Node, reconcile.Deleted())
		s.Await(ctx, t.Claim, reconcile.Deleted())
		s.Expect(ctx, t.pool, sameHashAs(s.AwaitRunning(ctx, t.app).Claim))
	}
}

func expectNeverDisturbed(ctx context.Context, s *e2e.Scenario, placed e2e.Placement) {
	GinkgoHelper()
	s.ExpectUntouched(ctx, placed)
	s.Never(ctx, placed.Claim, reconcile.True("Drifted"))
	s.Never(ctx, placed.Pod, reconcile.EvictionRequested(), reconcile.Deleting())
}

func sameHashVersionAs(claim *karpv1.NodeClaim) reconcile.Condition {
	return reconcile.Annotated(karpv1.NodePoolHashVersionAnnotationKey, claim.Annotations[karpv1.NodePoolHashVersionAnnotationKey])
}
