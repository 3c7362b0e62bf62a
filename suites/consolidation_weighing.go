package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "consolidation/finished-pod-frees-room",
	Title:    "A pod that has finished takes no room, so consolidation moves another node's pod into its place",
	Takes:    50 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith2CPUs))
		job := fixtures.Pod("job", fixtures.On(pool), fixtures.CPU("1500m"))
		job.Spec.RestartPolicy = corev1.RestartPolicyNever
		s.Create(ctx, pool)
		createAndAwait(ctx, s, job)
		kept := sharedNode(s.AwaitRunning(ctx, job), createAndAwait(ctx, s, fixtures.Deployment("stays", fixtures.On(pool), fixtures.DoNotDisrupt())))
		app := fixtures.Deployment("moves", fixtures.On(pool), fixtures.CPU("600m"))
		other := createAndAwait(ctx, s, app)

		By("seeing the second node stay while the job runs")
		prepareConsolidation(ctx, s, pool, []e2e.Placement{other})
		start := startConsolidating(ctx, s, other)
		s.Await(ctx, other.Claim, reconcile.Event("Unconsolidatable", "cheaper").After(start))
		s.ExpectUntouched(ctx, other)

		By("letting the job finish")
		end := s.Update(ctx, job, fixtures.Exit(0))
		s.Await(ctx, job, reconcile.InPhase(corev1.PodSucceeded))
		// A pod's end alone need not make Karpenter weigh the nodes again for 5 minutes.
		s.Update(ctx, pool, fixtures.Budget("1"))
		s.Await(ctx, other.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleted().After(end))
		Expect(s.AwaitRunning(ctx, app).Node.Name).To(Equal(kept.Node.Name), "the moved pod's node")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "known/balanced-forgets-pods",
	Area:     "consolidation",
	Title:    "The policy Balanced weighs a move against all of a NodePool's pods, so a small saving passes where it disturbs few of them",
	Takes:    45 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics, e2e.KarpenterControl},
	Releases: ">=1.14",
	KnownIssues: []e2e.KnownIssue{{
		Releases: ">=1.14", Race: true, Summary: "Each time Karpenter looks at a NodeClaim it forgets that node's pods, so a move seems to disturb more of the NodePool than it does",
		Symptom: `^expected karpenter_consolidation_moves_total.*rejected.* is to have no series|ConsolidationApproved with \["score 0.75"\].*score 0\.[56]`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const typeWith48CPUs, typeWith64CPUs = "c-48x-amd64-linux", "c-64x-amd64-linux"
		pool := fixtures.NodePool("pool", fixtures.ConsolidationPolicy(karpv1.ConsolidationPolicyBalanced), fixtures.InstanceTypes(typeWith64CPUs))
		many := fixtures.Replicated("many", 9, fixtures.On(pool), fixtures.DoNotDisrupt())
		createPending(ctx, s, 9, many)
		s.Create(ctx, pool)
		sharedNode(s.AwaitAllRunning(ctx, many)...)
		one := fixtures.Deployment("one", fixtures.On(pool), fixtures.ApartFrom(many))
		old := createAndAwait(ctx, s, one)

		// A node counts as one pod more, so this saves an eighth of the cost for a sixth of the disruption.
		By("offering a type at three quarters of the price")
		prepareConsolidation(ctx, s, pool, []e2e.Placement{old}, fixtures.InstanceTypes(typeWith64CPUs, typeWith48CPUs))
		startConsolidating(ctx, s, old)
		moves := e2e.Metric{Name: "karpenter_consolidation_moves_total"}.Of(pool)
		s.AwaitMetricAtLeast(ctx, moves, 1)
		expectNoSeries(ctx, s, moves.With("decision", "rejected"))
		s.Await(ctx, old.Claim, reconcile.Event("ConsolidationApproved", "score 0.75"))
		s.Await(ctx, old.Claim, reconcile.Deleted())
		s.Expect(ctx, s.AwaitRunning(ctx, one).Node, reconcile.HasLabel(corev1.LabelInstanceTypeStable, typeWith48CPUs))
	},
})
