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
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/off-by-default",
	Title:    "An unhealthy node is left alone unless the NodeRepair gate is on",
	Takes:    25 * time.Second,
	Releases: ">=1.5",
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool, other := fixtures.NodePool("pool"), fixtures.NodePool("other")
		app := fixtures.Deployment("app", fixtures.On(pool), stayOnBrokenNode)
		s.Create(ctx, pool, other, app)
		broken := s.AwaitRunning(ctx, app)

		By("breaking the node")
		breakNodes(ctx, s, notReady, broken)

		By("seeing Karpenter at work, and the node left alone")
		s.AwaitDisruptionPasses(ctx)
		createAndAwait(ctx, s, fixtures.Deployment("control", fixtures.On(other)))
		s.ExpectUntouched(ctx, broken)

		By("turning the gate on")
		release := s.RestartKarpenter(ctx, repairShortCut(s, e2e.GateOn(e2e.NodeRepair))...)
		s.Await(ctx, broken.Claim, reconcile.Deleting().After(release))
		s.AwaitMetricAtLeast(ctx, e2e.NodeClaimsDisrupted("unhealthy").Of(pool), 1)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/waits-out-toleration",
	Title:    "With repair on, a node with a fault that its provider knows is replaced once the provider's toleration has passed, and no sooner",
	Takes:    2 * time.Minute,
	Releases: ">=1.5",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Needs:    []e2e.Capability{e2e.NodeFault},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		app, broken := runApp(ctx, s, fixtures.NodePool("pool"), stayOnBrokenNode)

		By("breaking the node")
		fault, toleration := s.BreakNode(ctx, broken.Node)
		deleted := s.Await(ctx, broken.Claim, reconcile.Deleting().After(fault).Within(toleration+reconcile.TimeoutOf(ctx)))
		// A condition's time has whole seconds.
		Expect(deleted.Time).To(BeTemporally(">=", fault.Time.Truncate(time.Second).Add(toleration)), "the deletion of %s", broken.Claim.Name)

		By("seeing the pod run on a new node")
		s.Await(ctx, broken.Node, reconcile.Deleted())
		s.Await(ctx, broken.Pod, reconcile.Deleting())
		Expect(s.AwaitRunning(ctx, app).Claim.Name).NotTo(Equal(broken.Claim.Name), "the pod's NodeClaim")
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(2), "all NodeClaims")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/replaces-unhealthy",
	Title:    "With repair on, a node that stays NotReady or unreachable for longer than the provider tolerates gets a replacement, and is then deleted",
	Takes:    95 * time.Second,
	Releases: ">=1.5",
	Differences: []e2e.Difference{
		{Releases: "<=1.14", Behaviour: "The node is deleted first, and its pods then get a new one, as with LEGACY_NODE_REPAIR=true in later releases"},
	},
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// headStart is the time that the control node's repair may take.
		const headStart = 90 * time.Second
		// Each node has a NodePool to itself, as two broken nodes in one would trip the breaker.
		controlPool := fixtures.NodePool("control")
		controlApp := fixtures.Deployment("control", fixtures.On(controlPool), stayOnBrokenNode)
		s.Create(ctx, controlPool, controlApp)
		cases := []*struct {
			name  string
			fault nodeFault
			pool  *karpv1.NodePool
			app   *appsv1.Deployment
			old   e2e.Placement
		}{{name: "not-ready", fault: notReady}, {name: "unreachable", fault: unreachable}}
		for _, c := range cases {
			c.pool = fixtures.NodePool(c.name)
			c.app = fixtures.Deployment(c.name, fixtures.On(c.pool), stayOnBrokenNode)
			s.Create(ctx, c.pool, c.app)
		}

		repair := func(replacesFirst bool, settings ...e2e.Setting) {
			control := s.AwaitRunning(ctx, controlApp)
			for _, c := range cases {
				c.old = s.AwaitRunning(ctx, c.app)
			}

			By("breaking a control node, and two others later")
			s.StopKarpenter(ctx)
			if s.OnVirtualClock() {
				s.UpdateStatus(ctx, control.Node, notReady.heldFor(0))
				s.Advance(ctx, headStart)
			} else {
				// The second fault is for releases that ignore the backdating.
				s.UpdateStatus(ctx, control.Node, notReady.backdated(), kwokUnhealthy.backdated())
			}
			due := s.Now().Truncate(time.Second).Add(notReady.toleration)
			for _, c := range cases {
				s.UpdateStatus(ctx, c.old.Node, c.fault.heldFor(0))
			}
			start := s.StartKarpenter(ctx, settings...)

			By("seeing only the control node go")
			s.Await(ctx, control.Claim, reconcile.Deleted().After(start).Within(notReady.toleration))
			for _, c := range cases {
				s.ExpectUntouched(ctx, c.old)
			}

			if s.OnVirtualClock() {
				By("seeing the other two taken as their toleration ends")
				for _, c := range cases {
					expectInWindow(s.First(ctx, c.old.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint)), due, disruptionSlack)
				}
			} else {
				By("backdating the other two faults")
				for _, c := range cases {
					s.UpdateStatus(ctx, c.old.Node, c.fault.backdated())
				}
				if replacesFirst {
					By("seeing that a fault cannot predate its Node, and shortening the toleration instead")
					s.AwaitDisruptionPasses(ctx)
					s.ExpectUntouched(ctx, cases[0].old, cases[1].old)
					s.RestartKarpenter(ctx, repairShortCut(s)...)
				}
			}

			By("seeing both replaced")
			for _, c := range cases {
				s.Await(ctx, c.old.Claim, reconcile.Deleted())
				s.AwaitMetricAtLeast(ctx, e2e.NodeClaimsDisrupted("unhealthy").Of(c.pool), 1)
				s.AwaitMetricAtLeast(ctx, e2e.Metric{Name: "karpenter_nodeclaims_unhealthy_disrupted_total"}.Of(c.pool).With("condition", "ready"), 1)
				deletion, replacement := s.First(ctx, c.old.Claim, reconcile.Deleting()), s.AwaitRunning(ctx, c.app).Claim
				if replacesFirst {
					s.ExpectOrder(s.First(ctx, replacement, reconcile.True("Initialized")), deletion)
				} else {
					s.ExpectOrder(deletion, s.First(ctx, replacement, reconcile.InPool(c.pool)))
				}
			}
		}
		repair(s.On(">=1.15"))
		if s.On(">=1.15") {
			By("doing the same to the new nodes, with LEGACY_NODE_REPAIR")
			repair(false, e2e.Setting{Name: "LEGACY_NODE_REPAIR", Value: "true"})
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/forces-drain",
	Title:    "A repair overrides PDBs and do-not-disrupt: it deletes the pods at once, or by the provider's deadline for the fault or the termination grace period, whichever is sooner",
	Takes:    130 * time.Second,
	Caveat:   "The pods tolerate a Node that is not Ready. Kubernetes deletes others after 5 minutes, which is before the repair.",
	Releases: ">=1.5",
	Differences: []e2e.Difference{
		{Releases: "<=1.14", Behaviour: "A provider can set no deadline, so the pods are always deleted at once"},
	},
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.AuditLog, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		type fault struct {
			name               string
			cause              nodeFault
			drainBound         time.Duration
			pool               []fixtures.PoolOption
			guarded, annotated e2e.Placement
		}
		faults := []*fault{{name: "not-ready", cause: notReady}}
		if s.On(">=1.15") {
			faults = append(faults, &fault{name: "unhealthy", cause: kwokUnhealthy, drainBound: 45 * time.Second},
				&fault{name: "hurried", cause: kwokUnhealthy, drainBound: 20 * time.Second, pool: []fixtures.PoolOption{fixtures.TerminationGracePeriod(20 * time.Second)}})
		}
		for _, f := range faults {
			pool := fixtures.NodePool(f.name, f.pool...)
			guarded := fixtures.Deployment(f.name+"-guarded", fixtures.On(pool), stayOnBrokenNode)
			annotated := fixtures.Deployment(f.name+"-annotated", fixtures.On(pool), fixtures.DoNotDisrupt(), stayOnBrokenNode)
			pdb := fixtures.PDB(guarded, fixtures.MaxUnavailable("0"))
			s.Create(ctx, pool, pdb, guarded, annotated)
			f.guarded, f.annotated = s.AwaitRunning(ctx, guarded), s.AwaitRunning(ctx, annotated)
			Expect(f.annotated.Node.Name).To(Equal(f.guarded.Node.Name), "the annotated pod's node")
			s.Await(ctx, pdb, reconcile.DisruptionsAllowed(0))
			s.Update(ctx, f.guarded.Node, fixtures.ForbidDisruption)
		}

		for _, f := range faults {
			By("breaking the " + f.name + " node")
			start := breakNodes(ctx, s, f.cause, f.guarded)

			By(fmt.Sprintf("seeing the %s node get %s to drain, and its pods deleted", f.name, f.drainBound))
			deleted := s.Await(ctx, f.guarded.Claim, reconcile.Deleting().After(start), repairDeadline(f.drainBound, start.Time).After(start))
			if s.On(">=1.15") {
				// The pods will go in the end, so they count for a replacement.
				s.ExpectOrder(s.First(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, start), reconcile.True("Initialized")), deleted)
			}
			if f.drainBound > 0 {
				s.Await(ctx, f.guarded.Pod, reconcile.EvictionRefused())
			}
			deadline, err := time.Parse(time.RFC3339, s.Latest(ctx, f.guarded.Claim).Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey])
			Expect(err).NotTo(HaveOccurred())
			for _, pod := range []*corev1.Pod{f.guarded.Pod, f.annotated.Pod} {
				grace := time.Duration(*pod.Spec.TerminationGracePeriodSeconds) * time.Second
				expectInWindow(s.Await(ctx, pod, reconcile.DeleteRequested()), deadline.Add(-grace), grace+forcedDeletionSlack(s))
				s.Await(ctx, pod, reconcile.Event("Disrupted"), reconcile.Deleted())
			}
			s.Await(ctx, f.guarded.Node, reconcile.Deleted())
		}
	},
})

// repairDeadline wants a NodeClaim's termination time to lie so far ahead of some moment between the earliest one and the NodeClaim's deletion.
func repairDeadline(ahead time.Duration, earliest time.Time) reconcile.Condition {
	return reconcile.That(fmt.Sprintf("to have a termination time %s after its repair began", ahead), func(claim *karpv1.NodeClaim) error {
		deadline, err := time.Parse(time.RFC3339, claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey])
		if err != nil || claim.DeletionTimestamp == nil {
			return errors.New("it has none, or is not being deleted")
		}
		if began := deadline.Add(-ahead); began.Before(earliest.Truncate(time.Second)) || began.After(claim.DeletionTimestamp.Time) {
			return fmt.Errorf("it is %s after its deletion", deadline.Sub(claim.DeletionTimestamp.Time))
		}
		return nil
	})
}
