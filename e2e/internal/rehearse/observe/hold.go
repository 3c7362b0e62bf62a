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

// The sorts of holder. ByOther is any other reason that Karpenter gives.
const (
	ByPDB        = "pdb"
	ByAnnotation = "annotation"
	ByBudget     = "budget"
	ByOther      = "other"
)

// Hold is one thing that keeps one node from going.
type Hold struct {
	// Node is the name of its NodeClaim.
	Node string `json:"node"`
	Pool string `json:"pool"`
	From string `json:"from"`
	// Empty says that it has no pods but daemons.
	Empty bool `json:"empty,omitempty"`
	Holder
	// Until is the terminationGracePeriod at whose end a held drain went on. It is empty if nothing ends the hold.
	Until string `json:"until,omitempty"`
}

// Holder is a PDB, an annotation or a budget.
type Holder struct {
	By   string `json:"by"`
	Name string `json:"holder"`
}

// Goal is what a phase has asked of the cluster.
type Goal struct {
	// Replicas has each workload that was applied.
	Replicas map[string]int
	// Repack asks why a node that is not empty stays. Frozen says that plumbline itself holds the fleet.
	Repack, Frozen bool
}

// holds returns what keeps each node that should go, and those that stay for no reason that can be seen.
func (s *State) holds(goal Goal) (holds []Hold, unexplained []machine) {
	onNode := lo.GroupBy(lo.Values(s.pods), func(p pod) string { return p.node })
	machines := s.sortedMachines()
	pools := lo.KeyBy(s.plan.Pools, func(p *plan.Pool) string { return p.Name })
	ofPool := lo.GroupBy(machines, func(m machine) string { return m.Pool })
	for _, m := range machines {
		pool, pods := pools[m.Pool], onNode[m.node]
		if pool == nil || m.node == "" {
			continue
		}
		budgets := func(reason karpv1.DisruptionReason) []Holder { return s.budgetHolders(pool, ofPool[m.Pool], reason) }
		from, holders, due := Consolidated, s.podHolders(pods), true
		empty := lo.EveryBy(pods, func(p pod) bool { return p.daemon })
		switch {
		case m.deleting:
			from = Draining
		case goal.Frozen:
			continue
		case m.driftedBy != "":
			// With a grace period, Karpenter replaces a drifted node whatever its pods say.
			from, holders = Replacement, slices.Concat(s.nodeHolders(m), lo.Ternary(m.grace == "", holders, nil), budgets(karpv1.DisruptionReasonDrifted))
		case empty && m.consolidatable:
			holders, due = slices.Concat(s.nodeHolders(m), holders, budgets(karpv1.DisruptionReasonEmpty)), false
		case goal.Repack && pool.Repacks && !empty:
			holders, due = slices.Concat(s.nodeHolders(m), holders, budgets(karpv1.DisruptionReasonUnderutilized)), false
		default:
			continue
		}
		if len(holders) == 0 {
			holders = s.otherHolders(m, from)
		}
		if len(holders) == 0 && due {
			unexplained = append(unexplained, m)
		}
		for _, holder := range holders {
			holds = append(holds, Hold{Node: m.ref.Name, Pool: m.Pool, From: from, Empty: empty, Holder: holder, Until: lo.Ternary(m.deleting, m.grace, "")})
		}
	}
	return holds, unexplained
}

func (s *State) nodeHolders(m machine) []Holder {
	return lo.Ternary(s.nodes[m.node].protected, []Holder{{ByAnnotation, "do-not-disrupt on the node"}}, nil)
}

func (s *State) podHolders(pods []pod) (holders []Holder) {
	for _, p := range pods {
		if p.terminating {
			continue
		}
		if p.protected {
			holders = append(holders, Holder{ByAnnotation, "do-not-disrupt on " + p.workload})
		}
		set, _ := labels.ConvertSelectorToLabelsMap(p.labels) // the server has validated them
		selecting := lo.Filter(lo.Values(s.pdbs), func(b pdb, _ int) bool {
			return !p.daemon && b.ref.Namespace == p.ref.Namespace && b.selector.Matches(set)
		})
		for _, b := range selecting {
			if name := "PodDisruptionBudget " + b.ref.Namespace + "/" + b.ref.Name; len(selecting) > 1 {
				holders = append(holders, Holder{ByPDB, name + ", as it shares pods with another"})
			} else if b.closed {
				holders = append(holders, Holder{ByPDB, name})
			}
		}
	}
	slices.SortFunc(holders, func(a, b Holder) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(holders)
}

// budgetHolders names a closed budget only once Karpenter has said that it had a node to disrupt and no budget for it.
func (s *State) budgetHolders(pool *plan.Pool, machines []machine, reason karpv1.DisruptionReason) (holders []Holder) {
	allowed := func(budgets ...karpv1.Budget) int { return budget.Allowed(budgets, time.Now(), len(machines), reason) }
	lowest, draining := allowed(pool.BudgetsApplied()...), lo.CountBy(machines, func(m machine) bool { return m.deleting })
	if lowest > draining || lowest == 0 && s.said[saying{s.pools[pool.Name], "DisruptionBlocked" + string(reason)}] == "" {
		return nil
	}
	for _, b := range pool.Budgets {
		if allowed(b.Budget) == lowest {
			holders = append(holders, Holder{ByBudget, fmt.Sprintf("the budget %s of NodePool %s%s", b.Written, pool.Name, lo.Ternary(lowest > 0, ", which draining nodes use up", ""))})
		}
	}
	return holders
}

// otherHolders quotes Karpenter, unless what it last said was true only for a while, or means that there is nothing to gain.
func (s *State) otherHolders(m machine, from string) []Holder {
	blocked, unconsolidatable := s.said[saying{m.ref.UID, "DisruptionBlocked"}], s.said[saying{m.ref.UID, "Unconsolidatable"}]
	switch {
	case from == Replacement && strings.Contains(strings.ToLower(blocked), "not all pods would schedule"):
		return []Holder{{ByOther, blocked}}
	case from == Consolidated && strings.Contains(unconsolidatable, "SpotToSpotConsolidation"):
		return []Holder{{ByOther, unconsolidatable}}
	}
	return nil
}

// AwaitingGrace names the claims whose drain is held, and whose terminationGracePeriod will end that.
func (s *State) AwaitingGrace(goal Goal) []string {
	holds, _ := s.holds(goal)
	return lo.Uniq(lo.FilterMap(holds, func(h Hold, _ int) (string, bool) { return h.Node, h.Until != "" }))
}
