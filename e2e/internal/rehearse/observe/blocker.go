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
	// Repack asks why a node that is not empty stays. Frozen says that plumbline itself blocks all disruption.
	Repack, Frozen bool
}

// blockedNodes returns what keeps each node that should go, and those that stay for no reason that can be seen.
func (s *State) blockedNodes(goal Goal) (blocked []BlockedNode, unexplained []machine) {
	onNode := lo.GroupBy(lo.Values(s.pods), func(p pod) string { return p.node })
	machines := s.sortedMachines()
	pools := lo.KeyBy(s.plan.Pools, func(p *plan.Pool) string { return p.Name })
	ofPool := lo.GroupBy(machines, func(m machine) string { return m.Pool })
	for _, m := range machines {
		pool, pods := pools[m.Pool], onNode[m.node]
		if pool == nil || m.node == "" {
			continue
		}
		budgets := func(reason karpv1.DisruptionReason) []Blocker { return s.budgetBlockers(pool, ofPool[m.Pool], reason) }
		from, blockers, due := Consolidated, s.podBlockers(pods), true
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

func (s *State) nodeBlockers(m machine) []Blocker {
	return lo.Ternary(s.nodes[m.node].protected, []Blocker{{ByAnnotation, "do-not-disrupt on the node"}}, nil)
}

func (s *State) podBlockers(pods []pod) (blockers []Blocker) {
	for _, p := range pods {
		if p.terminating {
			continue
		}
		if p.protected {
			blockers = append(blockers, Blocker{ByAnnotation, "do-not-disrupt on " + p.workload})
		}
		set, _ := labels.ConvertSelectorToLabelsMap(p.labels) // the server has validated them
		selecting := lo.Filter(lo.Values(s.pdbs), func(b pdb, _ int) bool {
			return !p.daemon && b.ref.Namespace == p.ref.Namespace && b.selector.Matches(set)
		})
		for _, b := range selecting {
			name := "PodDisruptionBudget " + b.ref.Namespace + "/" + b.ref.Name
			if len(selecting) > 1 {
				blockers = append(blockers, Blocker{ByPDB, name + ", as it shares pods with another"})
			} else if b.closed {
				blockers = append(blockers, Blocker{ByPDB, name})
			}
		}
	}
	slices.SortFunc(blockers, func(a, b Blocker) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(blockers)
}

// budgetBlockers names a closed budget only once Karpenter has said that it had a node to disrupt and no budget for it.
func (s *State) budgetBlockers(pool *plan.Pool, machines []machine, reason karpv1.DisruptionReason) (blockers []Blocker) {
	allowed := func(budgets ...karpv1.Budget) int { return budget.Allowed(budgets, time.Now(), len(machines), reason) }
	lowest, draining := allowed(pool.BudgetsApplied()...), lo.CountBy(machines, func(m machine) bool { return m.deleting })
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
func (s *State) AwaitingGrace(goal Goal) []string {
	blocked, _ := s.blockedNodes(goal)
	return lo.Uniq(lo.FilterMap(blocked, func(h BlockedNode, _ int) (string, bool) { return h.Node, h.Until != "" }))
}
