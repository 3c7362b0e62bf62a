package observe

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
)

// PendingChange names something that is yet to happen and that has no visible blocker. It is empty if there is none.
// A quiet cluster with a pending change is more likely starved than settled.
func (s *State) PendingChange(goal Goal, now time.Time) string {
	blocked, unexplained := s.blockedNodes(goal, now)
	// A node that is nominated for the pods of a blocked drain waits behind that.
	behindDrain := slices.ContainsFunc(blocked, func(h BlockedNode) bool { return h.From == Draining })
	for _, m := range unexplained {
		if m.deleting || !behindDrain {
			return fmt.Sprintf("NodeClaim %s is %s", m.ref.Name, lo.Ternary(m.deleting, "draining", "drifted"))
		}
	}
	for _, m := range s.machines {
		if !m.deleting && s.lasts(m) && (!m.initialized || s.leaving(m)) {
			return fmt.Sprintf("NodeClaim %s is %s", m.ref.Name, lo.Ternary(m.initialized, "tainted", "starting"))
		}
	}
	for _, p := range s.pods {
		if s.comesAndGoes(p) {
			continue
		}
		if p.terminating || p.node != "" && !p.ready && !p.unwell || p.pending() && s.lastEvent[eventKey{p.ref.UID, "FailedScheduling"}] == "" {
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
		if !applied || workload.Sort == plan.Bare || workload.Sort == plan.Daemon || workload.Sort == plan.Scheduled || s.failed[name] {
			continue
		}
		// A StatefulSet makes its next pod only once the last is ready.
		waiting := workload.Ordered && slices.ContainsFunc(pods[name], func(p pod) bool { return p.pending() || p.unwell })
		if len(pods[name]) != wanted && !waiting {
			return fmt.Sprintf("%s has %d of %d pods", name, len(pods[name]), wanted)
		}
	}
	return ""
}

// Replaced reports whether the named NodeClaims are gone, and every pod runs again.
func (s *State) Replaced(claims []string, goal Goal, now time.Time) bool {
	named := lo.Keyify(claims)
	return !lo.SomeBy(lo.Values(s.machines), func(m machine) bool { return m.deleting && s.lasts(m) || lo.HasKey(named, m.ref.Name) }) &&
		!s.AnyPending() && s.PendingChange(goal, now) == ""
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

// AnyPending leaves out the pods of CronJobs.
func (s *State) AnyPending() bool {
	return lo.SomeBy(lo.Values(s.pods), func(p pod) bool { return p.pending() && !p.brief })
}

// Allowed returns how many disruptions each PDB allows.
func (s *State) Allowed() map[string]int32 {
	return lo.MapEntries(s.pdbs, func(_ types.UID, b pdb) (string, int32) { return b.String(), b.status.allowed })
}

// Booting reports whether some NodeClaim is not initialized.
func (s *State) Booting() bool {
	return slices.ContainsFunc(lo.Values(s.machines), func(m machine) bool { return !m.initialized })
}

// Launching reports whether a NodeClaim has yet to get its instance.
func (s *State) Launching(claim string) bool {
	return lo.SomeBy(lo.Values(s.machines), func(m machine) bool { return m.ref.Name == claim && m.InstanceType == "" })
}

// Size counts the nodes and the pods.
func (s *State) Size() (nodes, pods int) { return len(s.machines), len(s.pods) }

// Life is when a NodeClaim was made, and when it expires.
type Life struct {
	Claim      string
	Born, Ends time.Time
}

// Expirable returns the NodeClaims that have an expireAfter, and are not going already.
func (s *State) Expirable() []Life {
	return lo.FilterMap(s.sortedMachines(), func(m machine, _ int) (Life, bool) {
		return Life{m.ref.Name, m.born, m.expires}, !m.expires.IsZero() && !m.deleting
	})
}

// Added counts the nodes of the fleet that were not exported.
func (s *State) Added() int {
	return lo.CountBy(lo.Values(s.machines), func(m machine) bool { return s.lasts(m) && !s.plan.HasClaim(m.ref.Name) })
}

// Nodes returns the Node of each NodeClaim that has one.
func (s *State) Nodes() map[string]string {
	return lo.OmitByValues(lo.MapEntries(s.machines, func(_ types.UID, m machine) (string, string) { return m.ref.Name, m.node }), []string{""})
}
