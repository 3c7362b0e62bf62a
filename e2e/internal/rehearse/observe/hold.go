package observe

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/check/budget"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// Explanation is why an exported node is still there.
type Explanation struct {
	Claim string `json:"nodeClaim"`
	Node  string `json:"node,omitempty"`
	Offering
	// From is what it is kept from: [Draining], [Replacement] or [Consolidated].
	From string `json:"from,omitempty"`
	// Removed is the reason for which the controller went on to remove it, if it did.
	Removed string `json:"removed,omitempty"`
	Holds   []Hold `json:"holds"`
	// Says has the controller's own events about it.
	Says    []string  `json:"says,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// Hold is one thing that keeps a node.
type Hold struct {
	Object string `json:"object"`
	Why    string `json:"why"`
	Fix    string `json:"fix"`
}

// Explain says what holds each exported node as a span begins, and what the controller did about it during the span.
// podNames gives the exported name of each simulated pod.
func Explain(h *history.History, stock plan.Stock, span Span, podNames map[string]string) ([]Explanation, error) {
	m := newReplayer(h, stock, span.Plan)
	m.begin(Span{})
	// What the controller said before its last start was about a fleet that was half made.
	started, _, _ := lo.FindLastIndexOf(m.records, func(record history.Record) bool { return record.Controller != nil })
	m.replayUntil(started.Time)
	clear(m.lastEvent)
	m.replayUntil(span.From)
	m.begin(span)
	machines, onNode := lo.KeyBy(lo.Values(m.machines), func(each machine) string { return each.ref.Name }), m.podsByNode()
	nodes := lo.Map(stock.Claims, func(claim plan.Claim, _ int) *heldNode {
		n := &heldNode{State: m.State, claim: claim, machine: machines[claim.Name], pods: onNode[machines[claim.Name].node], podNames: podNames}
		n.examine(lo.Filter(stock.Claims, func(other plan.Claim, _ int) bool { return other.Pool == claim.Pool }))
		return n
	})
	m.replayUntil(span.To)
	return lo.Map(nodes, func(n *heldNode, _ int) Explanation {
		if gone, removed := lo.Find(m.removed, func(gone machine) bool { return gone.ref == n.machine.ref }); removed && !lo.HasKey(m.machines, gone.ref.UID) {
			n.Removed = m.removal(gone).Reason
		} else if removed && n.From != Draining {
			n.From = Draining
			n.holdByPods(lo.Filter(n.pods, func(p pod, _ int) bool { return lo.HasKey(m.pods, p.ref.UID) }))
		}
		n.hear()
		n.Holds = append([]Hold{}, lo.Uniq(n.Holds)...)
		return n.Explanation
	}), m.err
}

type heldNode struct {
	*State
	Explanation
	claim    plan.Claim
	machine  machine
	pods     []pod
	podNames map[string]string
	// load is how full it is.
	load string
}

func (n *heldNode) hold(object, fix, why string, args ...any) {
	n.Holds = append(n.Holds, Hold{object, fmt.Sprintf(why, args...), fix})
}

func (n *heldNode) poolAt(path string) string {
	return fmt.Sprintf("%s (%s)", n.claim.Pool.Object.Object, n.claim.Pool.Where(path))
}

// examine finds every hold that the objects show, as Karpenter names only the first.
func (n *heldNode) examine(siblings []plan.Claim) {
	exported, at := n.claim.Exported, n.plan.At
	n.Explanation = Explanation{Claim: n.claim.Name, Node: exported.Node, Offering: n.machine.Offering, Expires: exported.Expires, From: Consolidated}
	n.Pool, n.InstanceType = n.claim.Pool.Name, exported.InstanceType
	slices.SortFunc(n.pods, func(a, b pod) int { return cmp.Compare(a.ref.Name, b.ref.Name) })
	has, asked := n.nodes[n.machine.node].allocatable, amounts{}
	for _, p := range n.pods {
		asked = amounts{asked.milliCPU + p.requests.milliCPU, asked.memory + p.requests.memory}
	}
	n.load = fmt.Sprintf("its pods request %d%% of its CPU and %d%% of its memory", 100*asked.milliCPU/max(has.milliCPU, 1), 100*asked.memory/max(has.memory, 1))
	if exported.Deleting || n.claim.Overdue {
		n.From = Draining
		for _, name := range exported.Ending {
			n.hold(name, "wait for its grace period to end, or remove its finalizers if it has", "it is still terminating")
		}
		n.holdByPods(n.pods)
		return
	}
	if exported.Starting != "" {
		n.Holds = append(n.Holds, Starting(n.claim))
	}
	if exported.Protected {
		n.hold("Node "+cmp.Or(exported.Node, n.claim.Name), "remove the annotation", "it has the annotation %s", karpv1.DoNotDisruptAnnotationKey)
	}
	reason := lo.Ternary(lo.EveryBy(n.pods, func(p pod) bool { return p.daemon }), karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonUnderutilized)
	if exported.Drifted || n.machine.driftedBy != "" {
		n.From, reason = Replacement, karpv1.DisruptionReasonDrifted
	} else {
		n.holdByPolicy(reason == karpv1.DisruptionReasonEmpty, at)
	}
	// With a grace period, Karpenter starts on a drifted node whatever its pods say.
	if n.From == Consolidated || n.machine.grace == "" {
		n.holdByPods(n.pods)
	}
	n.holdByBudgets(siblings, reason, at)
}

// Starting is the hold on a NodeClaim that has not finished starting.
func Starting(claim plan.Claim) Hold {
	return Hold{claim.Object, "Karpenter disrupts no node before it is initialized, and " + claim.Exported.Starting, "mend what that names, such as a startup taint or a missing device plugin, or delete the NodeClaim"}
}

func (n *heldNode) holdByPods(pods []pod) {
	var until string
	if n.From == Draining {
		until = lo.Ternary(n.machine.grace == "", "; the node has no terminationGracePeriod to end the wait", "; its terminationGracePeriod of "+n.machine.grace+" will end the wait")
	}
	for _, p := range pods {
		name := fmt.Sprintf("Pod %s/%s", p.ref.Namespace, cmp.Or(n.podNames[p.ref.Name], p.ref.Name))
		if !lo.HasKey(n.podNames, p.ref.Name) {
			name = "a pod of " + p.workload
		}
		if p.isProtected(n.plan.At) {
			n.hold(name, "let it finish, or remove the annotation"+lo.Ternary(name == p.workload, "", " from it and from "+p.workload),
				"it has the annotation %s%s", karpv1.DoNotDisruptAnnotationKey, until)
		}
		against := n.pdbsAgainst(p)
		for _, b := range against {
			switch status := b.status; {
			case len(against) > 1:
				n.hold(b.String(), "leave each pod to one PDB", "it is one of %d that select the pods of %s, and Kubernetes evicts no such pod%s", len(against), p.workload, until)
			case status.healthy < status.expected && status.desired < status.expected:
				n.hold(b.String(), "mend the pods that are not ready, or set unhealthyPodEvictionPolicy: AlwaysAllow",
					"it allows no eviction from %s, as %d of %d pods are ready and %d must be%s", p.workload, status.healthy, status.expected, status.desired, until)
			default:
				n.hold(b.String(), "allow one pod to be unavailable, or add a replica", "it allows no eviction from %s, as %d of %d pods must stay%s", p.workload, status.desired, status.expected, until)
			}
		}
	}
}

func (n *heldNode) holdByPolicy(empty bool, at time.Time) {
	spec, rested := n.claim.Pool.Spec(), n.claim.Exported.LastPodEvent
	after := spec.Disruption.ConsolidateAfter.Duration
	switch {
	case spec.Replicas != nil:
		n.hold(n.poolAt("spec.replicas"), "lower its replicas", "it is static, and keeps %s", text.Counted(int(*spec.Replicas), "node"))
		return
	case after == nil:
		n.hold(n.poolAt("spec.disruption.consolidateAfter"), "give consolidateAfter a duration", "its consolidateAfter is Never")
	case rested.Add(*after).After(at):
		n.hold(n.poolAt("spec.disruption.consolidateAfter"), "wait, shorten consolidateAfter, or keep short-lived pods in a NodePool of their own",
			"its consolidateAfter is %s, and a pod last came or went %s ago", text.Duration(*after), text.Duration(max(at.Sub(rested), 0)))
	}
	if !empty && spec.Disruption.ConsolidationPolicy == karpv1.ConsolidationPolicyWhenEmpty {
		n.hold(n.poolAt("spec.disruption.consolidationPolicy"), "set consolidationPolicy: WhenEmptyOrUnderutilized", "it consolidates only empty nodes, and this one is not: %s", n.load)
	}
}

func (n *heldNode) holdByBudgets(siblings []plan.Claim, reason karpv1.DisruptionReason, at time.Time) {
	going := lo.FilterMap(siblings, func(c plan.Claim, _ int) (string, bool) { return c.Name, c.Exported.Deleting || c.Overdue })
	for _, b := range n.claim.Pool.Budgets {
		object := fmt.Sprintf("the budget %s of %s", b.Written, n.claim.Pool.Object.Object)
		switch allowed := budget.Allowed([]karpv1.Budget{b.Budget}, lo.Ternary(n.plan.ShortCuts, time.Now(), at), len(siblings), reason); {
		case allowed > len(going):
		case budget.ScheduleError(b.Budget) != nil:
			n.hold(object, "correct the schedule", "Karpenter cannot read its schedule, and so allows no disruption")
		case allowed > 0:
			n.hold(object, "see what holds those, or raise the budget", "it allows %s at a time, and is used up by %s", text.Counted(allowed, "node"), strings.Join(going, ", "))
		default:
			opens := budget.NextAllowing(n.claim.Pool.Spec().Disruption.Budgets, at, at.AddDate(1, 0, 0), len(siblings), 0, reason)
			if opens.IsZero() || n.plan.ShortCuts {
				n.hold(object, "raise it, or limit it to other reasons or hours", "it allows no disruption for the reason %s", reason)
			} else {
				n.hold(object, "wait, or change its schedule", "it allows no disruption for the reason %s until %s", reason, opens.UTC().Format("Mon 2 Jan 15:04 UTC"))
			}
		}
	}
}

var podName = regexp.MustCompile(`/[a-z0-9.-]+`)

// hear adds what only Karpenter can tell: that the pods have nowhere to go, or that there is nothing to gain.
func (n *heldNode) hear() {
	if n.Removed != "" {
		// What the simulation did not hold it by is a hold only where the export is known to differ.
		n.Holds = lo.Ternary(n.claim.Exported.Starting != "" || len(n.claim.Exported.Ending) > 0, n.Holds, nil)
		return
	}
	for _, reason := range []string{"DisruptionBlocked", "Unconsolidatable", "FailedDraining", nominated} {
		n.Says = lo.Compact(append(n.Says, podName.ReplaceAllStringFunc(n.lastEvent[eventKey{n.machine.ref.UID, reason}], func(name string) string {
			return "/" + cmp.Or(n.podNames[name[1:]], name[1:])
		})))
	}
	pool := n.poolAt("spec.template.spec.requirements")
	for _, said := range n.Says {
		switch lower := strings.ToLower(said); {
		case n.From == Draining:
		case strings.Contains(lower, "not all pods would schedule"):
			n.hold(pool, "relax the selector, affinity, volume zone or limit that Karpenter names", "its pods fit on no other node, and on none that could be launched")
		case strings.Contains(said, "SpotToSpotConsolidation is disabled"):
			n.hold("the feature gate SpotToSpotConsolidation", "turn it on, or pass your --values if it is", "it is off, so a spot node is not replaced by a cheaper one; %s", n.load)
		case strings.Contains(said, "SpotToSpotConsolidation requires"), strings.Contains(lower, "filtering by price"):
			n.hold(pool, "allow more instance types, or lower minValues", "it allows too few types that are cheaper; %s", n.load)
		case strings.Contains(lower, "cheaper node"), strings.Contains(lower, "can't remove without creating"):
			n.hold(pool, "lower the pods' requests, or allow smaller or cheaper types", "there is nothing to gain: its pods fit on no other node, and it allows no cheaper one for them; %s", n.load)
		case strings.Contains(lower, "is nominated") && len(n.Holds) == 0:
			n.hold(n.claim.Object, "free the pods that are pending, or the drain that is blocked", "Karpenter keeps its room for pods that are yet to move")
		case len(n.Holds) == 0:
			n.hold(n.claim.Object, "see what Karpenter says", "Karpenter declines to disrupt it")
		}
	}
	if len(n.Holds) > 0 {
		return
	}
	if why := n.unready[n.claim.Pool.Object.Object]; why != "" {
		n.hold(n.claim.Pool.Object.Object, "make it ready", "it is not ready: %s", why)
	} else if n.machines[n.machine.ref.UID].since.After(n.plan.At) {
		n.hold(n.poolAt("spec.disruption.consolidateAfter"), "none is needed", "it takes the pods of nodes that go, and then waits for consolidateAfter again")
	}
}
