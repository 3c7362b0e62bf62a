package observe

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
)

// PendingChange names something that is yet to happen and that has no visible blocker. It is empty if there is none.
// A quiet cluster with a pending change is more likely starved than settled.
func (s *State) PendingChange(goal Goal) string {
	blocked, unexplained := s.blockedNodes(goal)
	// A node that is nominated for the pods of a blocked drain waits behind that.
	behindDrain := slices.ContainsFunc(blocked, func(h BlockedNode) bool { return h.From == Draining })
	for _, m := range unexplained {
		if m.deleting || !behindDrain {
			return fmt.Sprintf("NodeClaim %s is %s", m.ref.Name, lo.Ternary(m.deleting, "draining", "drifted"))
		}
	}
	for _, m := range s.machines {
		if !m.deleting && (!m.initialized || s.leaving(m)) {
			return fmt.Sprintf("NodeClaim %s is %s", m.ref.Name, lo.Ternary(m.initialized, "tainted", "starting"))
		}
	}
	for _, p := range s.pods {
		if p.terminating || p.node != "" && !p.ready || p.pending() && s.lastEvent[eventKey{p.ref.UID, "FailedScheduling"}] == "" {
			return fmt.Sprintf("Pod %s/%s is %s", p.ref.Namespace, p.ref.Name, lo.Ternary(p.terminating, "ending", "pending"))
		}
	}
	return s.Miscounted(goal)
}

// Miscounted names a workload whose controller has yet to make or remove a pod. It is empty if there is none.
func (s *State) Miscounted(goal Goal) string {
	pods := lo.GroupBy(lo.Values(s.pods), func(p pod) string { return p.workload })
	for _, workload := range s.plan.Workloads {
		name := workload.Object.Object
		wanted, applied := goal.Replicas[name]
		if !applied || workload.Sort == plan.Bare || workload.Sort == plan.Daemon || s.failed[name] {
			continue
		}
		// A StatefulSet makes its next pod only once the last is ready.
		waiting := workload.Ordered && slices.ContainsFunc(pods[name], pod.pending)
		if len(pods[name]) != wanted && !waiting {
			return fmt.Sprintf("%s has %d of %d pods", name, len(pods[name]), wanted)
		}
	}
	return ""
}

// Replaced reports whether the named NodeClaims are gone, and every pod runs again.
func (s *State) Replaced(claims []string, goal Goal) bool {
	named := lo.Keyify(claims)
	return !lo.SomeBy(lo.Values(s.machines), func(m machine) bool { return m.deleting || lo.HasKey(named, m.ref.Name) }) &&
		!lo.SomeBy(lo.Values(s.pods), pod.pending) && s.PendingChange(goal) == ""
}

// Unready is a NodePool or a NodeClass that launches nothing.
type Unready struct {
	Object string `json:"object"`
	Why    string `json:"why"`
}

// Unready returns the NodePools and NodeClasses that are not ready.
func (s *State) Unready() (unready []Unready) {
	for _, object := range slices.Sorted(maps.Keys(s.unready)) {
		if why := s.unready[object]; why != "" {
			unready = append(unready, Unready{object, why})
		}
	}
	return unready
}

// Tried reports whether the scheduler has seen to every pod.
func (s *State) Tried() bool {
	return lo.EveryBy(lo.Values(s.pods), func(p pod) bool { return p.tried })
}

// Booting reports whether some NodeClaim is not initialized.
func (s *State) Booting() bool {
	return slices.ContainsFunc(lo.Values(s.machines), func(m machine) bool { return !m.initialized })
}

// Size counts the nodes and the pods.
func (s *State) Size() (nodes, pods int) { return len(s.machines), len(s.pods) }

// Expirable names the NodeClaims that have an expireAfter, and are not going already.
func (s *State) Expirable() []string {
	return lo.FilterMap(s.sortedMachines(), func(m machine, _ int) (string, bool) { return m.ref.Name, !m.expires.IsZero() && !m.deleting })
}
