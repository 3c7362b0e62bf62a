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

// refusalsOfAHeldDrain is enough to show that a PDB is what keeps a node. Every drain takes at least 5 s,
// and Karpenter's retries, which double from 100 ms, take longer than that to reach this count.
const refusalsOfAHeldDrain = 7

var _ = e2e.Register(e2e.Spec{
	ID:    "drain/node-delete-honours-pdb",
	Title: "Deleting a Node drains it through evictions, so a PDB holds it",
	Smoke: true,
	Takes: 25 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog},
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

var _ = e2e.Register(e2e.Spec{
	ID:    "drain/real-pod-gets-sigterm",
	Title: "An evicted container gets SIGTERM and its grace period, and a simulated pod takes as long to go",
	Takes: 20 * time.Second,
	Needs: []e2e.Capability{e2e.RealKubelet, e2e.SimulatedWorld},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const (
			grace = 10 * time.Second
			// A kubelet takes a moment to clear a pod away, on what may be a busy machine.
			slack = 10 * time.Second
		)
		pool := fixtures.NodePool("pool")
		container := fixtures.Pod("real", fixtures.OnRealNode(), fixtures.GracePeriod(grace))
		simulated := fixtures.Pod("simulated", fixtures.On(pool), fixtures.GracePeriod(grace))
		s.Create(ctx, pool, container, simulated)
		s.Await(ctx, container, reconcile.True("Ready"))
		s.AwaitRunning(ctx, simulated)

		By("evicting both")
		pods := []*corev1.Pod{container, simulated}
		evictions := []history.Mark{s.Evict(ctx, container), s.Evict(ctx, simulated)}
		s.Await(ctx, container, reconcile.KilledAfterGrace(grace, container.DeletionTimestamp.Time))

		By("seeing both use their whole grace period, and no more")
		for i, pod := range pods {
			gone := s.Await(ctx, pod, reconcile.Deleted())
			Expect(gone.Time.Sub(evictions[i].Time)).To(And(BeNumerically(">=", grace), BeNumerically("<", grace+slack)), "the time that %s took to go", pod.Name)
		}
	},
})
