package suites

import (
	"context"
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

const (
	// instancePoll is how long Karpenter waits before it looks again at an instance that it has terminated.
	instancePoll = 5 * time.Second
	// lateForcedDeletion are the releases that delete a pod only when they next retry its eviction. Others look every second.
	lateForcedDeletion e2e.Releases = ">=1.15"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "tgp/bounds-drain",
	Title: "A termination grace period ends a drain: as its deadline nears, Karpenter deletes the pods that a PDB or do-not-disrupt protects",
	Takes: 50 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog, e2e.SimulatedWorld},
	Differences: []e2e.Difference{{
		Releases: lateForcedDeletion, Behaviour: "The pods are deleted up to 10 s late, which can be after the deadline.",
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const period, grace = 45 * time.Second, 20 * time.Second
		pool := fixtures.NodePool("pool", fixtures.TerminationGracePeriod(period))
		budgeted := fixtures.Deployment("budgeted", fixtures.On(pool), fixtures.GracePeriod(grace))
		annotated := fixtures.Pod("annotated", fixtures.On(pool), fixtures.GracePeriod(grace), fixtures.DoNotDisrupt())
		pdb := fixtures.PDB(budgeted, fixtures.MaxUnavailable("0"))
		s.Create(ctx, pool, pdb, budgeted, annotated)
		old := sharedNode(s.AwaitRunning(ctx, budgeted), s.AwaitRunning(ctx, annotated))
		s.Await(ctx, pdb, reconcile.DisruptionsAllowed(0))

		By("deleting the NodeClaim, and seeing Karpenter announce the deadline")
		s.Delete(ctx, old.Claim)
		deadline := awaitDrainDeadline(ctx, s, old.Claim, period)
		announcement := reconcile.Event("TerminationGracePeriodExpiring")
		s.Await(ctx, old.Claim, announcement)
		s.Await(ctx, old.Node, announcement)

		By("seeing both pods deleted once only their own grace period is left")
		for _, pod := range []*corev1.Pod{old.Pod, annotated} {
			s.Await(ctx, pod, reconcile.Deleting())
			s.Never(ctx, pod, reconcile.Evicted())
			expectInWindow(s.Await(ctx, pod, reconcile.DeleteRequested()), deadline.Add(-grace), forcedDeletionSlack(s))
			s.Await(ctx, pod, reconcile.Event("Disrupted"))
		}
		s.Expect(ctx, old.Pod, reconcile.EvictionRefused())
		s.Never(ctx, annotated, reconcile.EvictionRequested())

		By("seeing the node go, with the PDB still in place")
		gone := s.Await(ctx, old.Node, reconcile.Deleted())
		Expect(gone.Time).To(BeTemporally("<", deadline.Add(forcedDeletionSlack(s)+instancePoll)), "the end of %s", old.Node.Name)
		s.Await(ctx, old.Claim, reconcile.Deleted())
		for _, pod := range []*corev1.Pod{old.Pod, annotated} {
			s.ExpectOrder(s.Await(ctx, pod, reconcile.Deleted()), gone)
		}
		s.Never(ctx, pdb, reconcile.Deleting(), reconcile.DisruptionsAllowed(1))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "tgp/deletes-pod-early",
	Title: "Karpenter deletes a protected pod early enough for it to stop by the node's deadline, and cuts a grace period that would run past it",
	Takes: 65 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog, e2e.SimulatedWorld},
	Differences: []e2e.Difference{{
		Releases: lateForcedDeletion, Behaviour: "A pod whose grace period would fit is deleted up to 10 s late, and loses that much of it.",
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const period, shortGrace, longGrace = 60 * time.Second, 40 * time.Second, 300 * time.Second
		pool := fixtures.NodePool("pool", fixtures.TerminationGracePeriod(period))
		short := fixtures.Pod("short", fixtures.On(pool), fixtures.DoNotDisrupt(), fixtures.GracePeriod(shortGrace))
		// A critical pod would otherwise wait for the others to go.
		long := fixtures.Pod("long", fixtures.On(pool), fixtures.DoNotDisrupt(), fixtures.GracePeriod(longGrace), clusterCritical)
		free := fixtures.Pod("free", fixtures.On(pool), fixtures.GracePeriod(shortGrace))
		s.Create(ctx, pool, short, long, free)
		old := sharedNode(s.AwaitRunning(ctx, short), s.AwaitRunning(ctx, long), s.AwaitRunning(ctx, free))

		By("deleting the NodeClaim, and seeing the pod that needs longer deleted at once")
		deletion := s.Delete(ctx, old.Claim)
		deadline := awaitDrainDeadline(ctx, s, old.Claim, period)
		expectInWindow(s.Await(ctx, long, reconcile.DeleteRequested()), deletion.Time, drainSlack)
		s.First(ctx, long, givenGrace(period-drainSlack, period))

		By("seeing the other deleted once only its own grace period is left")
		expectInWindow(s.Await(ctx, short, reconcile.DeleteRequested()), deadline.Add(-shortGrace), forcedDeletionSlack(s))
		s.First(ctx, short, givenGrace(shortGrace-forcedDeletionSlack(s), shortGrace))

		By("seeing both gone by the deadline, and then the node")
		nodeGone := s.Await(ctx, old.Node, reconcile.Deleted())
		for _, pod := range []*corev1.Pod{long, short} {
			gone := s.Await(ctx, pod, reconcile.Deleted())
			Expect(gone.Time).To(BeTemporally("<", deadline.Add(drainSlack)), "the end of %s", pod.Name)
			s.ExpectOrder(gone, nodeGone)
		}

		By("seeing that a pod which was evicted in good time was left to stop")
		s.Await(ctx, free, reconcile.Evicted(), reconcile.Deleted())
		s.Never(ctx, free, reconcile.DeleteRequested())
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "tgp/lets-drift-pass-blockers",
	Title:    "With a termination grace period, a drifted node is removed despite a do-not-disrupt pod or a blocking PDB; without one it is left alone",
	Takes:    60 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const period = 10 * time.Second
		boundedPool, patientPool := fixtures.NodePool("bounded", fixtures.TerminationGracePeriod(period)), fixtures.NodePool("patient")
		s.Create(ctx, boundedPool, patientPool)
		boundedApps, patientApps := createBlockers(ctx, s, boundedPool), createBlockers(ctx, s, patientPool)
		bounded, patient := boundedApps.await(ctx, s), patientApps.await(ctx, s)
		forgetEarlyEvents(ctx, s)

		By("drifting both NodePools")
		edit := s.Update(ctx, patientPool, fixtures.Drift())
		s.Update(ctx, boundedPool, fixtures.Drift())
		for _, blocked := range patient {
			s.Await(ctx, blocked.Claim, reconcile.True("Drifted").After(edit))
		}

		By("seeing Karpenter consider the nodes without a termination grace period, and decline")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, patient[:]...)
		s.Await(ctx, patient[0].Claim, blockedByPodAnnotation())
		s.Await(ctx, patient[1].Claim, blockedByPDB(patientApps.pdb))

		By("seeing the nodes with one go by their deadlines")
		for _, old := range bounded {
			s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted))
			deadline := awaitDrainDeadline(ctx, s, old.Claim, period)
			gone := s.Await(ctx, old.Node, reconcile.Deleted())
			Expect(gone.Time).To(BeTemporally("<", deadline.Add(forcedDeletionSlack(s)+instancePoll)), "the end of %s", old.Node.Name)
		}
		s.ExpectUntouched(ctx, patient[:]...)

		By("removing the blockers")
		release := s.Update(ctx, patient[0].Pod, fixtures.AllowDisruption)
		s.Delete(ctx, patientApps.pdb)
		for _, blocked := range patient {
			s.Await(ctx, blocked.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(release))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "tgp/not-for-consolidation",
	Title:    "A termination grace period does not let consolidation pass a do-not-disrupt pod",
	Takes:    50 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.KarpenterControl, e2e.InstanceTypes},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", onlyLargeNodes(s), fixtures.TerminationGracePeriod(30*time.Second))
		app, blocked := runApp(ctx, s, pool, fixtures.DoNotDisrupt())
		forgetEarlyEvents(ctx, s)

		By("offering a smaller type")
		edit := s.Update(ctx, pool, smallNodesToo(s), fixtures.ConsolidateAfter(0))
		s.Await(ctx, blocked.Claim, reconcile.True("Consolidatable").After(edit))

		By("seeing Karpenter consider the node, and decline")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, blocked)
		s.Await(ctx, blocked.Claim, blockedByPodAnnotation())

		By("removing the annotation")
		release := s.Update(ctx, blocked.Pod, fixtures.AllowDisruption)
		s.Await(ctx, blocked.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleted().After(release))
		s.Expect(ctx, s.AwaitRunning(ctx, app).Node, reconcile.HasLabel(corev1.LabelInstanceTypeStable, s.Small().Name))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/terminating-pod-outlives-tgp",
	Area:  "tgp",
	Title: "A termination grace period also cuts short a pod that was deleted or evicted before the drain began",
	Takes: 35 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog, e2e.SimulatedWorld},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2316, Releases: "<=1.5", Summary: "A pod that is already terminating keeps its own grace period, and the node waits for it",
		Symptom: `^expected Pod deleted to be sent a DELETE by Karpenter`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const period = 20 * time.Second
		pool := fixtures.NodePool("pool", fixtures.TerminationGracePeriod(period))
		slowPod := func(name string) *corev1.Pod {
			return fixtures.Pod(name, fixtures.On(pool), fixtures.GracePeriod(10*time.Minute))
		}
		deleted, evicted, control := slowPod("deleted"), slowPod("evicted"), slowPod("control")
		createPending(ctx, s, 3, deleted, evicted, control)
		s.Create(ctx, pool)
		old := sharedNode(s.AwaitRunning(ctx, deleted), s.AwaitRunning(ctx, evicted), s.AwaitRunning(ctx, control))

		By("starting to stop two pods, and then deleting the NodeClaim")
		s.Delete(ctx, deleted)
		s.Evict(ctx, evicted)
		s.Delete(ctx, old.Claim)
		deadline := awaitDrainDeadline(ctx, s, old.Claim, period)

		By("seeing them cut short, as the pod that was still running is")
		s.Await(ctx, control, reconcile.DeleteRequested(), reconcile.Deleted())
		for _, pod := range []*corev1.Pod{deleted, evicted} {
			s.Expect(ctx, pod, reconcile.DeleteRequested())
			Expect(s.Await(ctx, pod, reconcile.Deleted()).Time).To(BeTemporally("<", deadline.Add(drainSlack)), "the end of %s", pod.Name)
		}
		s.Await(ctx, old.Node, reconcile.Deleted())
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "tgp/deadline-by-annotation",
	Title:    "A termination timestamp that a user writes on a draining NodeClaim ends the drain, whether that had no deadline or a later one",
	Takes:    40 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog, e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const key, period, grace = karpv1.NodeClaimTerminationTimestampAnnotationKey, time.Hour, 5 * time.Second
		pools := []*karpv1.NodePool{fixtures.NodePool("unbounded"), fixtures.NodePool("generous", fixtures.TerminationGracePeriod(period))}
		_, nodes := runOneAppOnEach(ctx, s, pools, fixtures.DoNotDisrupt(), fixtures.GracePeriod(grace))

		By("deleting both NodeClaims, and seeing both drains stick")
		for _, node := range nodes {
			s.Delete(ctx, node.Claim)
			s.Await(ctx, node.Node, reconcile.Event("FailedDraining"))
		}
		awaitDrainDeadline(ctx, s, nodes[1].Claim, period)

		By("giving both a near deadline")
		deadline := s.Now().Add(2 * grace).Truncate(time.Second)
		written := deadline.UTC().Format(time.RFC3339)
		for _, node := range nodes {
			s.Update(ctx, node.Claim, fixtures.Annotate[*karpv1.NodeClaim](key, written))
		}
		for _, node := range nodes {
			expectInWindow(s.Await(ctx, node.Pod, reconcile.DeleteRequested()), deadline.Add(-grace), forcedDeletionSlack(s))
			s.Await(ctx, node.Claim, reconcile.Deleted())
			Expect(s.Latest(ctx, node.Claim).Annotations).To(HaveKeyWithValue(key, written), "the last annotations of %s", node.Claim.Name)
		}
	},
})

// drainBlockers are two pods, each with a node of its own: one is annotated do-not-disrupt, and one is under a blocking PDB.
type drainBlockers struct {
	annotated, budgeted *appsv1.Deployment
	pdb                 *policyv1.PodDisruptionBudget
}

func createBlockers(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool) (b drainBlockers) {
	GinkgoHelper()
	b.annotated = fixtures.Deployment(pool.Name+"-annotated", fixtures.On(pool), fixtures.DoNotDisrupt())
	b.budgeted = fixtures.Deployment(pool.Name+"-budgeted", fixtures.On(pool), fixtures.ApartFrom(b.annotated))
	fixtures.ApartFrom(b.budgeted)(&b.annotated.Spec.Template)
	b.pdb = fixtures.PDB(b.budgeted, fixtures.MaxUnavailable("0"))
	s.Create(ctx, b.pdb, b.annotated, b.budgeted)
	return b
}

// await returns where the annotated pod runs, and where the other does.
func (b drainBlockers) await(ctx context.Context, s *e2e.Scenario) [2]e2e.Placement {
	GinkgoHelper()
	s.Await(ctx, b.pdb, reconcile.DisruptionsAllowed(0))
	return [2]e2e.Placement{s.AwaitRunning(ctx, b.annotated), s.AwaitRunning(ctx, b.budgeted)}
}

// awaitDrainDeadline waits until a NodeClaim is annotated with the end of its termination grace period, and returns that time.
func awaitDrainDeadline(ctx context.Context, s *e2e.Scenario, claim *karpv1.NodeClaim, period time.Duration) time.Time {
	GinkgoHelper()
	s.First(ctx, claim, reconcile.Deleting(), reconcile.HasAnnotation(karpv1.NodeClaimTerminationTimestampAnnotationKey))
	claim = s.Latest(ctx, claim)
	deadline := claim.DeletionTimestamp.Add(period)
	// Karpenter writes it in its own time zone.
	Expect(time.Parse(time.RFC3339, claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey])).
		To(BeTemporally("==", deadline), "the termination timestamp of %s", claim.Name)
	return deadline
}

// forcedDeletionSlack is how late Karpenter may delete a pod that it has been waiting to evict.
func forcedDeletionSlack(s *e2e.Scenario) time.Duration {
	if s.On(lateForcedDeletion) {
		return longestEvictionRetry + drainSlack
	}
	return drainSlack
}

func givenGrace(least, most time.Duration) reconcile.Condition {
	return reconcile.That(fmt.Sprintf("to be given between %s and %s to stop", least, most), func(pod *corev1.Pod) error {
		if pod.DeletionGracePeriodSeconds == nil {
			return errors.New("it is not being deleted")
		}
		if grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second; grace < least || grace > most {
			return fmt.Errorf("it is given %s", grace)
		}
		return nil
	})
}
