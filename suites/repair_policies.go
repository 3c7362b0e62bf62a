package suites

import (
	"context"
	"encoding/json"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// repairPolicy is 1.15's cloudprovider.RepairPolicy, which plumbline's own module is too old to have.
type repairPolicy struct {
	ConditionType          corev1.NodeConditionType
	ConditionStatus        corev1.ConditionStatus
	ReasonRegex            string
	TolerationDuration     time.Duration
	TerminationGracePeriod *time.Duration
	Priority               int
	Action                 string
}

const (
	replaceNode = "ReplaceNode"
	rebootNode  = "RebootNode"
)

// fallbackPolicy is the one with no ReasonRegex, which a provider must have.
var fallbackPolicy = repairPolicy{ConditionType: corev1.NodeReady, ConditionStatus: corev1.ConditionFalse, TolerationDuration: 5 * time.Second, Action: replaceNode}

func policyFor(fault nodeFault, action string, edits ...func(*repairPolicy)) repairPolicy {
	policy := repairPolicy{ConditionType: fault.condition, ConditionStatus: fault.status, ReasonRegex: ".*", TolerationDuration: 5 * time.Second, Action: action}
	for _, edit := range edits {
		edit(&policy)
	}
	return policy
}

func repairPolicies(policies ...repairPolicy) e2e.Setting {
	encoded, _ := json.Marshal(policies) // it holds nothing that JSON cannot
	return e2e.Setting{Name: cloud.RepairPoliciesSetting, Value: string(encoded)}
}

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/refuses-bad-policies",
	Title:    "With NodeRepair, Karpenter does not start on a provider whose repair policies are malformed, and says what is wrong with them",
	Takes:    20 * time.Second,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.KarpenterControl, e2e.Faults},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		besideFallback := func(edit func(*repairPolicy)) e2e.Setting {
			return repairPolicies(fallbackPolicy, policyFor(kwokUnhealthy, replaceNode, edit))
		}
		rebootingFallback := fallbackPolicy
		rebootingFallback.Action = rebootNode
		s.StopKarpenter(ctx)
		for _, c := range []struct {
			complaint string
			policies  e2e.Setting
		}{
			{"defines none", repairPolicies()},
			{"must define one default fallback", repairPolicies(policyFor(kwokUnhealthy, replaceNode))},
			{"multiple default fallbacks", repairPolicies(fallbackPolicy, fallbackPolicy)},
			{"must use action", repairPolicies(rebootingFallback)},
			{"empty condition type", besideFallback(func(p *repairPolicy) { p.ConditionType = "" })},
			{"invalid condition status", besideFallback(func(p *repairPolicy) { p.ConditionStatus = "Maybe" })},
			{"negative toleration duration", besideFallback(func(p *repairPolicy) { p.TolerationDuration = -time.Second })},
			{"negative termination grace period", besideFallback(func(p *repairPolicy) { p.TerminationGracePeriod = new(-time.Second) })},
			{"outside the supported range", besideFallback(func(p *repairPolicy) { p.Priority = 101 })},
			{"unsupported action", besideFallback(func(p *repairPolicy) { p.Action = "KickNode" })},
			{"missing closing )", besideFallback(func(p *repairPolicy) { p.ReasonRegex = "(" })},
		} {
			By("starting Karpenter, which is to say: " + c.complaint)
			Expect(s.FailToStartKarpenter(ctx, c.policies)).To(ContainSubstring(c.complaint), "Karpenter's last words")
		}

		By("starting it with sound policies, and without the gate on none")
		s.StartKarpenter(ctx, besideFallback(func(p *repairPolicy) { p.Priority = 100 }))
		s.RestartKarpenter(ctx, repairPolicies(), e2e.GateOff(e2e.NodeRepair))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/worst-fault-decides",
	Title:    "A node with one fault that calls for a reboot and another that calls for a replacement is replaced, with no reboot",
	Takes:    40 * time.Second,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	// The reboot's priority is the higher, which orders nodes and not actions.
	Settings: []e2e.Setting{repairPolicies(fallbackPolicy, policyFor(kwokUnhealthy, replaceNode), policyFor(rebootRequired, rebootNode, func(p *repairPolicy) { p.Priority = 100 }))},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		_, placed := runOneAppOnEach(ctx, s, []*karpv1.NodePool{fixtures.NodePool("both"), fixtures.NodePool("one")})
		both, one := placed[0], placed[1]

		By("giving one node both faults, and another only the first")
		s.StopKarpenter(ctx)
		s.UpdateStatus(ctx, both.Node, rebootRequired.heldFor(0), kwokUnhealthy.heldFor(0))
		s.UpdateStatus(ctx, one.Node, rebootRequired.heldFor(0))
		start := s.StartKarpenter(ctx)

		s.Await(ctx, one.Claim, reconcile.True("Rebooting").After(start))
		s.Await(ctx, both.Claim, reconcile.DisruptedFor(repairReason), reconcile.Deleted().After(start))
		s.Never(ctx, both.Claim, reconcile.True("Rebooting"))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/policy-by-reason",
	Title:    "A repair policy applies only to the reasons that it matches, and a fault with any other reason gets the provider's fallback",
	Takes:    40 * time.Second,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Settings: []e2e.Setting{repairPolicies(fallbackPolicy,
		policyFor(rebootRequired, rebootNode, func(p *repairPolicy) { p.ReasonRegex = "^Simul" }),
		policyFor(kwokUnhealthy, rebootNode, func(p *repairPolicy) { p.ReasonRegex = "^Another$" }))},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		_, placed := runOneAppOnEach(ctx, s, []*karpv1.NodePool{fixtures.NodePool("matched"), fixtures.NodePool("unmatched")})
		matched, unmatched := placed[0], placed[1]

		By("giving each node a fault with the reason Simulated")
		start := s.UpdateStatus(ctx, matched.Node, rebootRequired.heldFor(0))
		s.UpdateStatus(ctx, unmatched.Node, kwokUnhealthy.heldFor(0))

		s.Await(ctx, matched.Claim, reconcile.True("Rebooting").After(start))
		s.Await(ctx, unmatched.Claim, reconcile.DisruptedFor(repairReason), reconcile.Deleted().After(start))
		s.Never(ctx, unmatched.Claim, reconcile.True("Rebooting"))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "repair/reboot-waits-for-pdb",
	Title:    "Where neither the repair policy nor the NodePool has a termination grace period, a PDB keeps a reboot from starting, but a policy's period of zero reboots the node under its pods",
	Takes:    160 * time.Second,
	Releases: ">=1.15",
	Gates:    []e2e.Gate{e2e.NodeRepair},
	Settings: []e2e.Setting{repairPolicies(fallbackPolicy,
		policyFor(rebootRequired, rebootNode), policyFor(kwokUnhealthy, rebootNode, func(p *repairPolicy) { p.TerminationGracePeriod = new(time.Duration(0)) }))},
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.KarpenterControl, e2e.AuditLog},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		apps, placed := runOneAppOnEach(ctx, s, []*karpv1.NodePool{fixtures.NodePool("patient"), fixtures.NodePool("forceful")})
		patient, forceful := placed[0], placed[1]
		pdb := fixtures.PDB(apps[0], fixtures.MaxUnavailable("0"))
		s.Create(ctx, pdb)
		s.Await(ctx, pdb, reconcile.DisruptionsAllowed(0))
		issued := reconcile.Reason("Rebooting", "RebootIssued")

		By("giving each node its fault")
		s.StopKarpenter(ctx)
		s.UpdateStatus(ctx, patient.Node, rebootRequired.heldFor(0))
		s.UpdateStatus(ctx, forceful.Node, kwokUnhealthy.heldFor(0))
		start := s.StartKarpenter(ctx)

		By("seeing the one reboot with no eviction")
		rebooted := s.Await(ctx, forceful.Claim, issued.After(start))
		s.Never(ctx, forceful.Pod, reconcile.EvictionRequested(), reconcile.Deleting())
		s.UpdateStatus(ctx, forceful.Node, fixtures.NodeCondition(kwokUnhealthy.condition, corev1.ConditionFalse, 0))
		awaitRebooted(ctx, s, forceful, rebooted)

		By("seeing the other declined")
		s.Await(ctx, patient.Claim, reconcile.Event("DisruptionBlocked", "requires a termination grace period").Within(3*time.Minute))
		s.Never(ctx, patient.Claim, reconcile.True("Rebooting"))

		By("deleting the PDB, and seeing the pod gone before the reboot")
		lifted := s.Delete(ctx, pdb)
		s.Await(ctx, patient.Pod, reconcile.Evicted().After(lifted))
		s.ExpectOrder(s.Await(ctx, patient.Pod, reconcile.Deleted()), s.Await(ctx, patient.Claim, issued.After(lifted)))
	},
})
