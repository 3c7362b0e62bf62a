package suites

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/aws"
)

// Two of the conditions that EKS's node monitoring agent reports.
const (
	acceleratorReady corev1.NodeConditionType = "AcceleratedHardwareReady"
	storageReady     corev1.NodeConditionType = "StorageReady"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/node-registration-healthy",
	Title:    "Two instances that never join make a NodePool's NodeRegistrationHealthy False without stopping it, three that join make it True, and an edit of the NodePool or its EC2NodeClass resets it",
	Takes:    70 * time.Second,
	Releases: ">=1.3",
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.SimulatedWorld, e2e.Metrics},
	Differences: []e2e.Difference{
		{Releases: "<=1.6", Behaviour: "One instance is enough, either way."},
	},
	KnownIssues: []e2e.KnownIssue{lostJoin},
	Caveat:      "On the real clock the NodeClaims are backdated, instead of waiting 15 minutes each.",
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const health = registrationHealthy
		failures, successes := 2, int32(3)
		if s.On("<=1.6") {
			failures, successes = 1, 1
		}
		s.AWS().Steer(ctx, aws.WithholdNodes(true))
		pool := fixtures.NodePool("pool")
		app := fixtures.Deployment("app", fixtures.On(pool), fixtures.OnePerNode())
		last := s.Create(ctx, pool, app)
		s.Await(ctx, pool, reconcile.Unknown(health), reconcile.True("Ready"))

		for range failures {
			By("letting a NodeClaim time out")
			claim := s.AwaitNew[*karpv1.NodeClaim](ctx, last)
			s.Never(ctx, pool, reconcile.False(health), reconcile.True(health))
			last = leaveUnregisteredFor(ctx, s, claim, registrationTimeout)
			s.Await(ctx, claim, reconcile.Deleted().After(last))
			Expect(s.AWS().InstanceOf(ctx, claim).State).To(Equal(aws.Terminated), "the state of its instance")
		}
		failed := s.Await(ctx, pool, reconcile.False(health).After(last), reconcile.Reason(health, "RegistrationFailed").After(last))

		By("seeing the NodePool go on launching")
		toRemove := s.AwaitNew[*karpv1.NodeClaim](ctx, failed)
		s.Await(ctx, toRemove, reconcile.True("Launched"))
		s.Never(ctx, pool, reconcile.Not(reconcile.True("Ready")).After(failed))

		By("letting instances join, one at a time")
		s.AWS().Steer(ctx, aws.WithholdNodes(false))
		last = s.Delete(ctx, toRemove)
		s.AwaitRunning(ctx, app)
		for joined := int32(1); joined < successes; joined++ {
			// Karpenter judges the NodePool before it reports the NodeClaim as registered.
			s.Never(ctx, pool, reconcile.Not(reconcile.False(health)).After(failed))
			last = s.Update(ctx, app, fixtures.Replicas(joined+1))
			s.AwaitAllRunning(ctx, app)
		}
		expectHealthyByJoin(ctx, s, pool, last)

		By("editing the NodePool")
		edit := s.Update(ctx, pool, fixtures.Weight(10))
		s.Await(ctx, pool, reconcile.Unknown(health).After(edit))

		By("letting one more instance join, and editing the EC2NodeClass")
		expectHealthyByJoin(ctx, s, pool, s.Update(ctx, app, fixtures.Replicas(*app.Spec.Replicas+1)))
		edit = s.Update(ctx, s.AWS().NodeClass(), sameSecurityGroupByID())
		s.Await(ctx, pool, reconcile.Unknown(health).After(edit))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/node-repair",
	Title:    "With repair on, and only then, a node is deleted after 10 minutes of a faulty accelerator or 30 of faulty storage, whatever the budget",
	Takes:    45 * time.Second,
	Releases: "1.1 - 1.14",
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.SimulatedWorld, e2e.Metrics, e2e.KarpenterControl},
	Caveat:   "The spec writes the conditions, and backdates them on the real clock. On EKS they exist only if the node monitoring agent is installed.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Six nodes are the fewest of which two may be unhealthy without stopping repair.
		pool := fixtures.NodePool("pool", fixtures.Budget("0"))
		app, nodes := runAppOnNodes(ctx, s, pool, 6)
		accelerator, storage := nodes[0], nodes[1]

		By("giving two nodes a fault that is 10 minutes old")
		began, age := s.Now().Truncate(time.Second), 10*time.Minute
		if s.OnVirtualClock() {
			age = 0
		}
		s.UpdateStatus(ctx, accelerator.Node, fixtures.NodeCondition(acceleratorReady, corev1.ConditionFalse, age))
		s.UpdateStatus(ctx, storage.Node, fixtures.NodeCondition(storageReady, corev1.ConditionFalse, age))
		s.Advance(ctx, 10*time.Minute-age)

		By("seeing Karpenter at work, with no controller for repair")
		runOneAppOn(ctx, s, fixtures.NodePool("control"))
		expectNoSeries(ctx, s, reconcilesOf("node.health"))
		s.ExpectUntouched(ctx, nodes...)

		By("turning the gate on")
		start := s.RestartKarpenter(ctx, e2e.GateOn(e2e.NodeRepair))
		s.Await(ctx, accelerator.Claim, reconcile.Deleted().After(start))
		s.AwaitMetricAtLeast(ctx, e2e.NodeClaimsDisrupted("unhealthy").Of(pool), 1)

		By("seeing Karpenter put off the other repair")
		s.AwaitMetricAtLeast(ctx, reconcilesOf("node.health").With("result", "requeue_after"), 1)
		s.AwaitAllRunning(ctx, app)
		s.ExpectUntouched(ctx, nodes[1:]...)

		By("letting that fault become 30 minutes old")
		if s.OnVirtualClock() {
			awaitDeletionDue(ctx, s, storage.Claim, began.Add(30*time.Minute), awsSlack)
		} else {
			release := s.UpdateStatus(ctx, storage.Node, fixtures.NodeCondition(storageReady, corev1.ConditionFalse, 30*time.Minute))
			s.Await(ctx, storage.Claim, reconcile.Deleting().After(release))
		}
		s.ExpectUntouched(ctx, nodes[2:]...)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/node-repair-by-reason",
	Title:    "The reason of an accelerator's fault decides when its node is due for repair, how long it may drain and whether a reboot will do, unless LEGACY_NODE_REPAIR is set",
	Takes:    50 * time.Second,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Settings: []e2e.Setting{{Name: "LOG_LEVEL", Value: "debug"}},
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.SimulatedWorld, e2e.Metrics, e2e.KarpenterControl},
	Caveat: "Reboots and the limits on a drain are read from the plans in Karpenter's log. " +
		"On the real clock so are the times: the faults are backdated, and only the legacy repair is seen through.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const replace, reboot = "ReplaceNode", "RebootNode"
		faults := []struct {
			name, reason     string
			tolerated, drain time.Duration
			withReboots      string
		}{
			{"fatal", "NvidiaXID79Error", 10 * time.Minute, 5 * time.Minute, replace},
			{"transient", "NvidiaXID48Error", 10 * time.Minute, 5 * time.Minute, reboot},
			{"unknown", "SomethingElse", 30 * time.Minute, 10 * time.Minute, replace},
		}
		// Each node has a NodePool to itself, as two broken nodes in one would trip the breaker.
		var pools []*karpv1.NodePool
		for _, fault := range faults {
			pools = append(pools, fixtures.NodePool(fault.name))
		}
		apps, nodes := runOneAppOnEach(ctx, s, pools)
		due := make([]time.Time, len(faults))
		expectPlans := func(reboots bool) {
			for i, fault := range faults {
				plan := repairPlan{Action: replace, Due: due[i].UTC(), Drain: fault.drain.String()}
				if reboots {
					plan.Action = fault.withReboots
				}
				Expect(lastRepairPlan(ctx, s, nodes[i].Node)).To(Equal(plan), "the plan for the %s fault", fault.name)
			}
			s.ExpectUntouched(ctx, nodes...)
		}

		By("giving each node a fault, and allowing reboots")
		s.StopKarpenter(ctx)
		for i, fault := range faults {
			due[i] = breakAccelerator(ctx, s, nodes[i].Node, fault.reason).Add(fault.tolerated)
		}
		s.StartKarpenter(ctx, awsGateOn("RebootForRepair"))

		By("seeing Karpenter plan their repairs, and begin none")
		s.AwaitDisruptionPasses(ctx)
		s.AwaitMetric(ctx, e2e.EligibleNodes(repairReason), 0)
		expectPlans(true)

		By("forbidding reboots, as by default")
		s.RestartKarpenter(ctx)
		// The first pass sets this, and waits until Karpenter has read every Node.
		s.AwaitMetric(ctx, e2e.EligibleNodes(repairReason), 0)
		expectPlans(false)

		if s.OnVirtualClock() {
			// A pass begins one repair, and the replacement comes first.
			const replaced = time.Minute
			const fatal, transient, unknown = 0, 1, 2
			By("seeing the two known faults repaired after 10 minutes")
			awaitDeletionDue(ctx, s, nodes[fatal].Claim, due[fatal], replaced)
			awaitDeletionDue(ctx, s, nodes[transient].Claim, due[transient], replaced)

			By("giving a replacement the unknown fault, and seeing the first such fault repaired after 30 minutes")
			s.Await(ctx, nodes[fatal].Claim, reconcile.Deleted())
			later := s.AwaitRunning(ctx, apps[fatal])
			breakAccelerator(ctx, s, later.Node, faults[unknown].reason)
			awaitDeletionDue(ctx, s, nodes[unknown].Claim, due[unknown], replaced)
			s.Await(ctx, nodes[unknown].Claim, reconcile.Deleted())
			for _, pool := range pools {
				s.AwaitMetric(ctx, e2e.NodeClaimsDisrupted("unhealthy").Of(pool), 1)
			}
			s.ExpectUntouched(ctx, later)
			nodes, pools = []e2e.Placement{later}, []*karpv1.NodePool{pools[fatal]}
		}

		By("going back to the legacy repair, which reads no reason")
		start := s.RestartKarpenter(ctx, e2e.Setting{Name: "LEGACY_NODE_REPAIR", Value: "true"})
		for i, node := range nodes {
			s.Await(ctx, node.Claim, reconcile.Deleting().After(start))
			s.AwaitMetricAtLeast(ctx, e2e.NodeClaimsDisrupted("unhealthy").Of(pools[i]), 1)
		}
	},
})

// breakAccelerator gives a Node a fault, and returns the time from which Karpenter counts it.
// On the real clock it is backdated by 10 minutes. Only the legacy repair believes that: the other counts from the Node's creation.
func breakAccelerator(ctx context.Context, s *e2e.Scenario, node *corev1.Node, reason string) time.Time {
	GinkgoHelper()
	counted := s.Now().Truncate(time.Second)
	began := counted
	if !s.OnVirtualClock() {
		counted, began = node.CreationTimestamp.Time, began.Add(-10*time.Minute)
	}
	s.UpdateStatus(ctx, node, func(node *corev1.Node) {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: acceleratorReady, Status: corev1.ConditionFalse, Reason: reason, LastTransitionTime: metav1.NewTime(began),
		})
	})
	return counted
}

// repairPlan is what Karpenter logs when a Node's condition matches a repair policy.
type repairPlan struct {
	Action string    `json:"action"`
	Due    time.Time `json:"eligible-at"`
	Drain  string    `json:"termination-grace-period"`
}

func lastRepairPlan(ctx context.Context, s *e2e.Scenario, node *corev1.Node) (plan repairPlan) {
	GinkgoHelper()
	var lines []string
	Expect(s.KarpenterLog(ctx, "matched repair policy")).To(
		ContainElement(And(ContainSubstring(fmt.Sprintf("%q", node.Name)), ContainSubstring(string(acceleratorReady))), &lines), "the plans in Karpenter's log")
	Expect(json.Unmarshal([]byte(lines[len(lines)-1]), &plan)).To(Succeed())
	plan.Due = plan.Due.UTC()
	return plan
}
