package suites

import (
	"context"
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "pdb/blocks-disruption",
	Title:    "A PDB that allows no eviction keeps a drifted node from being replaced at all",
	Smoke:    true,
	Takes:    35 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog, e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app, pdb, blocked := runAppUnderPDB(ctx, s, pool, fixtures.MinAvailable("1"))
		s.Await(ctx, pdb, reconcile.DisruptionsAllowed(0))
		forgetEarlyEvents(ctx, s)

		By("drifting the node")
		driftAndAwait(ctx, s, pool, blocked.Claim)

		By("seeing Karpenter consider the node, and decline")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, blocked)
		s.Await(ctx, blocked.Claim, blockedByPDB(pdb))
		s.Never(ctx, blocked.Pod, reconcile.EvictionRequested())
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "no replacement is launched")

		By("letting the PDB allow an eviction")
		release := s.Update(ctx, pdb, fixtures.MinAvailable("0"))
		s.Await(ctx, blocked.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint).After(release))
		s.Await(ctx, blocked.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(release))
		s.Never(ctx, s.AwaitRunning(ctx, app).Claim, reconcile.True("Drifted"))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "pdb/paces-consolidation",
	Title:    "A PDB that allows no eviction stops consolidation, and one that allows a single eviction has it move the pods one at a time",
	Takes:    85 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.KarpenterControl, e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Two pods fill the CPUs of this type, and need none of the memory that makes it expensive.
		const oversizedType = "m-4x-amd64-linux"
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(oversizedType))
		app := fixtures.Replicated("app", 4, fixtures.On(pool), fixtures.CPU("1500m"), fixtures.ReadyAfter(2*time.Second))
		pdb := fixtures.PDB(app, fixtures.MinAvailable("4"))
		s.Create(ctx, pool, pdb, app)
		blocked := s.AwaitAllRunning(ctx, app)
		s.Await(ctx, pdb, healthyPods(4, 4), reconcile.DisruptionsAllowed(0))
		forgetEarlyEvents(ctx, s)

		By("offering a cheaper type that holds all the pods")
		edit := s.Update(ctx, pool, fixtures.InstanceTypes(oversizedType, fixtures.TypeWith8CPUs), fixtures.ConsolidateAfter(0))
		for _, old := range blocked {
			s.Await(ctx, old.Claim, reconcile.True("Consolidatable").After(edit))
		}

		By("seeing Karpenter consider the nodes, and decline")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, blocked...)
		for _, old := range blocked {
			s.Await(ctx, old.Claim, blockedByPDB(pdb))
		}

		By("letting the PDB allow one eviction")
		release := s.Update(ctx, pdb, fixtures.MinAvailable("3"))
		for _, old := range blocked {
			s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized))
			s.Await(ctx, old.Claim, reconcile.Deleted().After(release))
		}
		s.Expect(ctx, sharedNode(s.AwaitAllRunning(ctx, app)...).Node, reconcile.HasLabel(corev1.LabelInstanceTypeStable, fixtures.TypeWith8CPUs))
		fewest, _ := s.AtOnce[*corev1.Pod](ctx, edit, reconcile.True("Ready"), reconcile.Not(reconcile.Deleting()))
		Expect(fewest).To(Equal(3), "the fewest pods that were Ready and not terminating")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "pdb/overlapping",
	Title: "A pod under two PDBs cannot be evicted however much they allow, so Karpenter leaves its drifted node alone",
	Takes: 35 * time.Second,
	Needs: []e2e.Capability{e2e.AuditLog, e2e.Metrics, e2e.KarpenterControl},
	Differences: []e2e.Difference{{
		Releases: "<=1.7", Behaviour: "Karpenter starts to replace the node, and its drain sticks until only one PDB is left.",
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app, blocked := runApp(ctx, s, pool)
		// When a pod changes, Kubernetes updates only one of its PDBs. So they come after it.
		first, second := fixtures.PDB(app, fixtures.MaxUnavailable("1")), fixtures.PDB(app, fixtures.MaxUnavailable("1"))
		second.Name = "second-pdb"
		s.Create(ctx, first, second)
		s.Await(ctx, first, reconcile.DisruptionsAllowed(1))
		s.Await(ctx, second, reconcile.DisruptionsAllowed(1))
		forgetEarlyEvents(ctx, s)

		By("asking whether the pod could be evicted")
		expectRefusal(s.DryRunEvict(ctx, blocked.Pod), http.StatusInternalServerError, "more than one PodDisruptionBudget")

		By("drifting the node")
		edit := driftAndAwait(ctx, s, pool, blocked.Claim)
		if s.On(">=1.8") {
			By("seeing Karpenter consider the node, and decline")
			s.AwaitDisruptionPasses(ctx)
			s.ExpectUntouched(ctx, blocked)
			s.Await(ctx, blocked.Claim, reconcile.Event("DisruptionBlocked", "eviction does not support multiple PDBs"))
		} else {
			By("seeing the drain begin, and stick")
			s.Await(ctx, blocked.Claim, reconcile.Deleting().After(edit))
			s.Await(ctx, blocked.Node, reconcile.Event("FailedDraining"))
			s.Await(ctx, blocked.Pod, reconcile.EvictionRequested().Times(refusalsOfABlockedDrain))
		}
		s.Never(ctx, blocked.Pod, reconcile.Deleting())

		By("deleting one PDB")
		awaitDrainAfter(ctx, s, blocked, s.Delete(ctx, second))
	},
})

func blockedByPDB(pdb *policyv1.PodDisruptionBudget) reconcile.Condition {
	return reconcile.Event("DisruptionBlocked", "prevents pod evictions", pdb.Name)
}

// healthyPods wants a PDB to count so many healthy pods, and to desire so many.
func healthyPods(current, desired int32) reconcile.Condition {
	return reconcile.StatusThat(fmt.Sprintf("to count %d healthy pods and desire %d", current, desired), func(pdb *policyv1.PodDisruptionBudget) error {
		if status := pdb.Status; status.CurrentHealthy != current || status.DesiredHealthy != desired {
			return fmt.Errorf("it counts %d and desires %d", status.CurrentHealthy, status.DesiredHealthy)
		}
		return nil
	})
}
