package suites

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// These assert what the reporter of an open bug expects.

var _ = e2e.Register(e2e.Spec{
	ID:    "known/drift-starves-other-pools",
	Title: "A drifted node is replaced although another pool's older drift keeps failing for lack of capacity",
	Takes: 40 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.KarpenterControl},
	KnownIssues: []e2e.KnownIssue{{
		Number: 3080, Race: true, Summary: "The oldest drift is tried again at once whenever it fails, so other pools' nodes never get their turn",
		Symptom: `^expected NodeClaim healthy-\w+ to get its turn`,
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// A replacement takes as long as two or three failed ones.
		const patience = 8
		zones := []string{fixtures.Zone, fixtures.ZoneB, fixtures.ZoneC, fixtures.ZoneD}
		types := slices.DeleteFunc(stockTypesWithCPUs(1, 2, 4, 8), func(name string) bool { return !strings.HasSuffix(name, "amd64-linux") })
		failing := fixtures.NodePool("failing", fixtures.InstanceTypes(types...))
		healthy := fixtures.NodePool("healthy", fixtures.CapacityTypes(karpv1.CapacityTypeSpot))
		_, old := runOneAppOnEach(ctx, s, []*karpv1.NodePool{failing, healthy})

		By("running out of each offering of one pool, which a launch finds out one at a time")
		var shortages []cloud.Change
		for _, name := range types {
			for _, zone := range zones {
				shortages = append(shortages, cloud.RunOutOf(cloud.Shortage{InstanceType: name, Zone: zone, CapacityType: karpv1.CapacityTypeOnDemand}))
			}
		}
		s.Steer(ctx, shortages...)
		editAndRestart(ctx, s, fixtures.Drift(), failing)
		s.AwaitEver[*karpv1.NodeClaim](ctx, 2, reconcile.InPool(failing), reconcile.Event("InsufficientCapacityError"))

		By("drifting the other pool")
		edit := s.Update(ctx, healthy, fixtures.Drift())
		drifted := s.Await(ctx, old[1].Claim, reconcile.True("Drifted").After(edit))
		waiting := func(h *history.History, subject history.Ref) bool {
			return h.Latest(subject).Common().DeletionTimestamp == nil
		}
		s.Await(ctx, old[1].Claim, reconcile.InHistory("to be replaced, or passed over", func(h *history.History, subject history.Ref) error {
			if waiting(h, subject) && launchesSince(h, failing, drifted) < patience {
				return errors.New("it is still waiting")
			}
			return nil
		}))
		s.Expect(ctx, old[1].Claim, reconcile.InHistory("to get its turn", func(h *history.History, subject history.Ref) error {
			if waiting(h, subject) {
				return fmt.Errorf("the other pool was tried %d times instead", launchesSince(h, failing, drifted))
			}
			return nil
		}))
		s.Await(ctx, old[1].Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted))
		s.Never(ctx, old[0].Claim, reconcile.Deleting())
	},
})

func launchesSince(h *history.History, pool *karpv1.NodePool, mark history.Mark) (count int) {
	for _, ref := range h.Objects("NodeClaim") {
		if first := h.Versions(ref)[0]; first.After(mark) && first.Change.Common().Labels[karpv1.NodePoolLabelKey] == pool.Name {
			count++
		}
	}
	return count
}

var _ = e2e.Register(e2e.Spec{
	ID:    "known/stuck-node-eats-budget",
	Title: "An empty node is removed although another node of its pool is stuck in a drain that no budget allowed",
	Takes: 35 * time.Second,
	Needs: []e2e.Capability{e2e.KarpenterControl},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2387, Summary: "A node that was deleted by hand uses its pool's budget for as long as its drain is stuck",
		Symptom: `^expected NodeClaim pool-\w+ to be deleted, but it has no deletionTimestamp`,
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool, controlPool := fixtures.NodePool("pool", fixtures.Budget("1"), fixtures.ConsolidateWhenEmpty()), fixtures.NodePool("control")
		guarded := fixtures.Pod("guarded", fixtures.On(pool), fixtures.DoNotDisrupt())
		leaving, bystander := fixtures.Pod("leaving", fixtures.On(pool), fixtures.ApartFrom(guarded)), fixtures.Pod("bystander", fixtures.On(controlPool))
		s.Create(ctx, pool, controlPool, guarded, bystander)
		stuck, control := s.AwaitRunning(ctx, guarded), s.AwaitRunning(ctx, bystander)
		s.Create(ctx, leaving)
		empty := s.AwaitRunning(ctx, leaving)

		By("deleting the claim that a pod holds, and emptying another node in each pool")
		s.Delete(ctx, stuck.Claim)
		s.Await(ctx, stuck.Node, reconcile.Event("FailedDraining"))
		for _, pod := range []*corev1.Pod{leaving, bystander} {
			s.Delete(ctx, pod)
			s.Await(ctx, pod, reconcile.Deleted())
		}
		offerForConsolidation(ctx, s, pool, []e2e.Placement{empty})
		offerForConsolidation(ctx, s, controlPool, []e2e.Placement{control})
		start := startConsolidating(ctx, s, empty, control)

		By("seeing both go in one decision")
		s.Await(ctx, control.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleted().After(start))
		s.Never(ctx, stuck.Node, reconcile.Deleted())
		s.Expect(ctx, empty.Claim, reconcile.Deleting())
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:     "known/hidden-gpu-never-times-out",
	Title:  "A node that has not advertised its GPUs after a day is given up",
	Takes:  25 * time.Second,
	Needs:  []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics, e2e.KarpenterControl},
	Caveat: "The day is played by backdating the claim's conditions, so a limit that counted from its creation would not show.",
	KnownIssues: []e2e.KnownIssue{{
		Summary: "Only launch and registration have a time limit, so the node stays uninitialized and its pod pending (karpenter-provider-aws issue 6803)",
		Symptom: `^expected NodeClaim pool-\w+ to be deleted, but it has no deletionTimestamp`,
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const day = 24 * time.Hour
		s.Steer(ctx, cloud.WithholdDevicePlugin())
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(gpu.TypeWith1))
		pod := fixtures.Pod("training", fixtures.On(pool), fixtures.GPUs(1))
		claim := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, pool, pod))
		s.Await(ctx, claim, reconcile.True("Registered"), reconcile.Reason("Initialized", "ResourceNotRegistered"))

		By("letting a day pass")
		s.StopKarpenter(ctx)
		s.UpdateStatus(ctx, claim, fixtures.Backdate("Launched", day), fixtures.Backdate("Registered", day), fixtures.Backdate("Initialized", day), fixtures.Backdate("Ready", day))
		s.StartKarpenter(ctx)

		By("seeing Karpenter look at the claim, and delete it")
		s.AwaitMetricAtLeast(ctx, reconcilesOf("nodeclaim.lifecycle"), 1)
		s.AwaitDisruptionPasses(ctx)
		s.Never(ctx, pod, reconcile.Scheduled())
		s.Expect(ctx, claim, reconcile.Deleting())
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "known/bad-cron-stops-disruption",
	Title: "A pool whose budget has a schedule that Karpenter cannot parse is refused, or says so in its status",
	Takes: 5 * time.Second,
	KnownIssues: []e2e.KnownIssue{{
		Number: 1866, Summary: "The pool is accepted and Ready, and then allows no disruption on any day",
		Symptom: `^expected NodePool pool to name its schedule in a condition`,
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const schedule = "0 0 * * sat-sun"
		pool := fixtures.NodePool("pool", func(pool *karpv1.NodePool) {
			pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "10%"}, {Nodes: "0", Schedule: new(schedule), Duration: &metav1.Duration{Duration: 24 * time.Hour}}}
		})
		if answer := s.TryCreate(ctx, pool); answer != nil {
			expectInvalid(answer, "the schedule "+schedule, "schedule")
			return
		}

		By("seeing Karpenter validate the pool")
		s.Await(ctx, pool, reconcile.HasCondition("ValidationSucceeded"), reconcile.Not(reconcile.Unknown("ValidationSucceeded")))
		s.Expect(ctx, pool, reconcile.That("to name its schedule in a condition", func(pool *karpv1.NodePool) error {
			for _, condition := range pool.Status.Conditions {
				if strings.Contains(condition.Message, "sat-sun") {
					return nil
				}
			}
			return errors.New("none does")
		}))
	},
})
