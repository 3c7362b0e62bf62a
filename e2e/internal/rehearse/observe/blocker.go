package observe

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check/budget"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
)

// What a node may be kept from.
const (
	Draining     = "draining"
	Replacement  = "replacement"
	Consolidated = "consolidation"
)

// The kinds of blocker. ByOther is any other reason that Karpenter gives.
const (
	ByPDB        = "pdb"
	ByAnnotation = "annotation"
	ByBudget     = "budget"
	ByOther      = "other"
)

// BlockedNode is a node, and one thing that keeps it from being removed.
type BlockedNode struct {
	// Node is the name of its NodeClaim.
	Node string `json:"node"`
	Pool string `json:"pool"`
	From string `json:"from"`
	// Empty says that it has no pods but daemons.
	Empty bool `json:"empty,omitempty"`
	Blocker
	// Until is the terminationGracePeriod at whose end a blocked drain went on. It is empty if nothing unblocks the node.
	Until string `json:"until,omitempty"`
}

// Blocker is a PDB, an annotation or a budget.
type Blocker struct {
	By   string `json:"by"`
	Name string `json:"holder"`
}

// Goal is what a phase has asked of the cluster.
type Goal struct {
	// Replicas has each workload that was applied.
	Replicas map[string]int
	// Repack asks why a node that is not empty stays.
	Repack bool
	// Frozen says that plumbline itself blocks all disruption, and Paused that it has the pools consolidate only empty nodes.
	Frozen, Paused bool
}

// blockedNodes returns what keeps each node that should go, and those that stay for no reason that can be seen.
func (s *State) blockedNodes(goal Goal, now time.Time) (blocked []BlockedNode, unexplained []machine) {
	onNode := s.podsByNode()
	machines := s.sortedMachines()
	ofPool := lo.GroupBy(machines, func(m machine) string { return m.Pool })
	for _, m := range machines {
		pool, pods := s.plan.Pool(m.Pool), onNode[m.node]
		if pool == nil && !m.deleting || m.node == "" || !s.lasts(m) {
			continue
		}
		budgets := func(reason karpv1.DisruptionReason) []Blocker {
			return s.budgetBlockers(pool, ofPool[m.Pool], reason, now)
		}
		from, due := Consolidated, true
		// A CronJob's pod is in the way only for a while.
		blockers := s.podBlockers(lo.Reject(pods, func(p pod, _ int) bool { return p.brief }), now)
		empty := lo.EveryBy(pods, func(p pod) bool { return p.daemon })
		switch {
		case m.deleting:
			from = Draining
		case goal.Frozen:
			continue
		case m.driftedBy != "":
			// With a grace period, Karpenter replaces a drifted node whatever its pods say.
			from, blockers = Replacement, slices.Concat(s.nodeBlockers(m), lo.Ternary(m.grace == "", blockers, nil), budgets(karpv1.DisruptionReasonDrifted))
		case empty && m.consolidatable:
			blockers, due = slices.Concat(s.nodeBlockers(m), blockers, budgets(karpv1.DisruptionReasonEmpty)), false
		case goal.Repack && pool.Repacks && !empty:
			blockers, due = slices.Concat(s.nodeBlockers(m), blockers, budgets(karpv1.DisruptionReasonUnderutilized)), false
		default:
			continue
		}
		if len(blockers) == 0 {
			blockers = s.otherBlockers(m, from)
		}
		if len(blockers) == 0 && due {
			unexplained = append(unexplained, m)
		}
		for _, blocker := range blockers {
			blocked = append(blocked, BlockedNode{Node: m.ref.Name, Pool: m.Pool, From: from, Empty: empty, Blocker: blocker, Until: lo.Ternary(m.deleting, m.grace, "")})
		}
	}
	return blocked, unexplained
}

func (s *State) podsByNode() map[string][]pod {
	return lo.GroupBy(lo.Values(s.pods), func(p pod) string { return p.node })
}

func (s *State) nodeBlockers(m machine) []Blocker {
	return lo.Ternary(s.nodes[m.node].protected, []Blocker{{ByAnnotation, "do-not-disrupt on the node"}}, nil)
}

func (p pod) isProtected(now time.Time) bool {
	return p.protected && !p.terminating && (p.protectedUntil.IsZero() || p.protectedUntil.After(now))
}

// pdbsAgainst returns those that keep a pod from being evicted: one that allows nothing, or several that select it.
func (s *State) pdbsAgainst(p pod) []pdb {
	if p.terminating || p.daemon || p.tolerant {
		return nil
	}
	set, _ := labels.ConvertSelectorToLabelsMap(p.labels) // the server has validated them
	selecting := lo.Filter(lo.Values(s.pdbs), func(b pdb, _ int) bool { return b.ref.Namespace == p.ref.Namespace && b.selector.Matches(set) })
	if len(selecting) == 1 && (selecting[0].status.allowed > 0 || selecting[0].sparesUnready && !p.ready) {
		return nil
	}
	return selecting
}

func (b pdb) String() string { return "PodDisruptionBudget " + b.ref.Namespace + "/" + b.ref.Name }

func (s *State) podBlockers(pods []pod, now time.Time) (blockers []Blocker) {
	for _, p := range pods {
		if p.isProtected(now) {
			blockers = append(blockers, Blocker{ByAnnotation, "do-not-disrupt on " + p.workload})
		}
		against := s.pdbsAgainst(p)
		for _, b := range against {
			blockers = append(blockers, Blocker{ByPDB, b.String() + lo.Ternary(len(against) > 1, ", as it shares pods with another", "")})
		}
	}
	slices.SortFunc(blockers, func(a, b Blocker) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(blockers)
}

// budgetBlockers names a closed budget only once Karpenter has said that it had a node to disrupt and no budget for it.
func (s *State) budgetBlockers(pool *plan.Pool, machines []machine, reason karpv1.DisruptionReason, now time.Time) (blockers []Blocker) {
	allowed := func(budgets ...karpv1.Budget) int { return budget.Allowed(budgets, now, len(machines), reason) }
	lowest, draining := allowed(pool.Spec().Disruption.Budgets...), lo.CountBy(machines, func(m machine) bool { return m.deleting })
	if lowest > draining || lowest == 0 && s.lastEvent[eventKey{s.pools[pool.Name], "DisruptionBlocked" + string(reason)}] == "" {
		return nil
	}
	for _, b := range pool.Budgets {
		if allowed(b.Budget) == lowest {
			blockers = append(blockers, Blocker{ByBudget, fmt.Sprintf("the budget %s of NodePool %s%s", b.Written, pool.Name, lo.Ternary(lowest > 0, ", which draining nodes use up", ""))})
		}
	}
	return blockers
}

// otherBlockers quotes Karpenter, unless what it last said was true only for a while, or means that there is nothing to gain.
func (s *State) otherBlockers(m machine, from string) []Blocker {
	blocked, unconsolidatable := s.lastEvent[eventKey{m.ref.UID, "DisruptionBlocked"}], s.lastEvent[eventKey{m.ref.UID, "Unconsolidatable"}]
	switch {
	case from == Replacement && strings.Contains(strings.ToLower(blocked), "not all pods would schedule"):
		return []Blocker{{ByOther, blocked}}
	case from == Consolidated && strings.Contains(unconsolidatable, "SpotToSpotConsolidation"):
		return []Blocker{{ByOther, unconsolidatable}}
	}
	return nil
}

// AwaitingGrace names the NodeClaims whose drain is blocked, and whose terminationGracePeriod will end that.
func (s *State) AwaitingGrace(goal Goal, now time.Time) []string {
	blocked, _ := s.blockedNodes(goal, now)
	return lo.Uniq(lo.FilterMap(blocked, func(h BlockedNode, _ int) (string, bool) { return h.Node, h.Until != "" }))
}
