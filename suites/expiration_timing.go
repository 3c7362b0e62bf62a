package suites

import (
	"context"
	"fmt"
	"slices"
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

const (
	// briefLifetime leaves time for a node to start, and then for editTime.
	briefLifetime = 35 * time.Second
	// editTime is what Karpenter is given to notice an edit of a NodePool before its node expires.
	editTime = 8 * time.Second
)

var _ = e2e.Register(e2e.Spec{
	ID:       "expiration/no-wait-for-replacement",
	Title:    "An expired node is drained without waiting for a replacement, so its pods can be left Pending",
	Takes:    60 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog, e2e.QuickNodes},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Budget("0"), fixtures.ExpireAfter(briefLifetime))
		app, old := runApp(ctx, s, pool)
		s.RequireSetUpBy(old.Claim.CreationTimestamp.Add(briefLifetime - editTime))

		By("keeping new nodes from initializing")
		edit := s.Update(ctx, pool, fixtures.NeverExpire(), fixtures.TemplateStartupTaint())
		s.Await(ctx, old.Claim, reconcile.True("Drifted").After(edit))

		By("seeing the node expire before a new one is asked for")
		expiry := awaitPunctualExpiry(ctx, s, old.Claim)
		replacement := s.AwaitNew[*karpv1.NodeClaim](ctx, edit)
		s.ExpectOrder(expiry, s.First(ctx, replacement, reconcile.InPool(pool)))

		By("seeing the node go, while the pod's successor has nowhere to run")
		awaitDrainAfter(ctx, s, old, expiry)
		successor := s.AwaitNew[*corev1.Pod](ctx, expiry)
		s.Await(ctx, replacement, reconcile.True("Registered"))
		s.Expect(ctx, successor, reconcile.InPhase(corev1.PodPending), reconcile.Not(reconcile.Scheduled()))
		s.Never(ctx, replacement, reconcile.True("Initialized"))

		By("letting the new node initialize")
		release := s.Update(ctx, s.AwaitNew[*corev1.Node](ctx, expiry), fixtures.RemoveStartupTaint())
		s.Await(ctx, successor, reconcile.Scheduled().After(release))
		s.AwaitRunning(ctx, app)
		s.Never(ctx, replacement, reconcile.Event("DisruptionLaunching"))
		Expect(claimsEverIn(ctx, s, pool)).To(ConsistOf(old.Claim.Name, replacement.Name))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "expiration/pool-edit-does-not-save",
	Title:    "Setting a NodePool's expireAfter to Never does not save its existing nodes: they drift, and still expire on time",
	Takes:    40 * time.Second,
	Needs:    []e2e.Capability{e2e.QuickNodes},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Budget("0"), fixtures.ExpireAfter(briefLifetime))
		app, old := runApp(ctx, s, pool)
		s.RequireSetUpBy(old.Claim.CreationTimestamp.Add(briefLifetime - editTime))

		By("setting the NodePool to never expire")
		edit := s.Update(ctx, pool, fixtures.NeverExpire())
		drift := s.Await(ctx, old.Claim, reconcile.True("Drifted").After(edit), reconcile.Reason("Drifted", "NodePoolDrifted").After(edit))

		By("seeing the node expire all the same")
		s.ExpectOrder(drift, awaitPunctualExpiry(ctx, s, old.Claim))
		s.Never(ctx, old.Claim, reconcile.Not(expiringAfter(briefLifetime.String())))

		By("seeing that only its replacement never expires")
		s.Await(ctx, old.Pod, reconcile.Deleting())
		s.Expect(ctx, s.AwaitRunning(ctx, app).Claim, expiringAfter(karpv1.Never))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "expiration/overdue-at-start",
	Title:    "Nodes that passed their expiry while Karpenter was down are all drained at once when it starts, whatever the budget",
	Takes:    50 * time.Second,
	Needs:    []e2e.Capability{e2e.KarpenterControl, e2e.QuickNodes, e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const nodes = 3
		pool := fixtures.NodePool("pool", fixtures.Budget("1"), fixtures.ExpireAfter(briefLifetime))
		app := fixtures.Replicated("app", nodes, fixtures.On(pool), fixtures.OnePerNode())
		pdb := fixtures.PDB(app, fixtures.MaxUnavailable("0"))
		s.Create(ctx, pool, pdb, app)
		overdue := s.AwaitAllRunning(ctx, app)
		s.Await(ctx, pdb, reconcile.DisruptionsAllowed(0))

		By("stopping Karpenter until all the nodes are overdue")
		s.StopKarpenter(ctx)
		s.RequireSetUpBy(pool.CreationTimestamp.Add(briefLifetime))
		youngest := slices.MaxFunc(overdue, func(a, b e2e.Placement) int { return a.Claim.CreationTimestamp.Compare(b.Claim.CreationTimestamp.Time) })
		// Nothing in the cluster marks that moment, but for a pod that turns Ready then.
		createAndAwait(ctx, s, fixtures.Pod("alarm", fixtures.On(pool), fixtures.ReadyAfter(youngest.Claim.CreationTimestamp.Add(briefLifetime).Sub(s.Now()))))
		s.ExpectUntouched(ctx, overdue...)

		By("starting Karpenter")
		start := s.StartKarpenter(ctx)
		for _, old := range overdue {
			expiry := s.Await(ctx, old.Claim, reconcile.Deleting().After(start))
			Expect(expiry.Time).To(BeTemporally("<", start.Time.Add(briefLifetime)), "the deletion of %s, whose age does not begin anew", old.Claim.Name)
			s.Await(ctx, old.Node, reconcile.Event("FailedDraining"))
		}
		s.AwaitCount[*karpv1.NodeClaim](ctx, nodes, reconcile.Deleting())

		By("deleting the PDB")
		release := s.Delete(ctx, pdb)
		for _, old := range overdue {
			awaitGoneAfter(ctx, s, old, release)
		}
	},
})

// awaitPunctualExpiry returns the point at which a NodeClaim with the briefLifetime was deleted.
func awaitPunctualExpiry(ctx context.Context, s *e2e.Scenario, claim *karpv1.NodeClaim) history.Mark {
	GinkgoHelper()
	expiry := s.First(ctx, claim, reconcile.Deleting())
	s.Expect(ctx, claim, reconcile.DeletedAtAge(briefLifetime, drainSlack))
	return expiry
}

func expiringAfter(want string) reconcile.Condition {
	return reconcile.That("to have expireAfter: "+want, func(claim *karpv1.NodeClaim) error {
		got := karpv1.Never
		if lifetime := claim.Spec.ExpireAfter.Duration; lifetime != nil {
			got = lifetime.String()
		}
		if got != want {
			return fmt.Errorf("it has %s", got)
		}
		return nil
	})
}
