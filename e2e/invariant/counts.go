package invariant

import (
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// nodeCounts counts nodes as Karpenter does for a budget, in the most favourable view that its lagging caches can give it:
// a node adds to the size if it did at any recent moment, and uses the budget only if Karpenter must know that it does.
type nodeCounts struct {
	size int
	// leaving nodes are being disrupted or deleted. Unready ones are not counted twice.
	leaving, unready int
}

// budgetState is one machine's part in its NodePool's counts.
type budgetState struct {
	counted, deleting, unready streak
	// countedUntil is until when Karpenter may still count a machine that has ceased to count.
	countedUntil time.Time
	share        nodeCounts
}

// recount is a machine whose share may change with time alone.
type recount struct {
	due     time.Time
	machine *machine
}

func (r *run) recount(m *machine) {
	status := m.claim.Status.Conditions
	counted := !m.gone && m.node != nil && !status.isTrue(karpv1.ConditionTypeInstanceTerminating) &&
		(m.node.Metadata.Labels[karpv1.NodeInitializedLabelKey] == "true" || status.isTrue(rebooting))
	before := m.budgetState
	// One that was known to be deleted takes more from a budget than it adds, so forgetting it is the favourable view.
	if m.counted.holds() && !counted && (m.share.leaving == 0 || !m.deleting.holds()) {
		m.countedUntil = r.now.Add(r.lag)
	}
	m.counted.set(r.now, counted)
	m.deleting.set(r.now, m.claim.Metadata.deleting())
	m.unready.set(r.now, !m.node.ready())
	if m.budgetState != before {
		r.recounts = append(r.recounts, recount{r.now.Add(r.lag), m})
	}
	r.updateShare(m)
}

// countsOf returns a NodePool's present counts.
func (r *run) countsOf(p *pool) nodeCounts {
	for ; len(r.recounts) > 0 && !r.recounts[0].due.After(r.now); r.recounts = r.recounts[1:] {
		r.updateShare(r.recounts[0].machine)
	}
	return p.counts
}

func (r *run) updateShare(m *machine) {
	var share nodeCounts
	if m.counted.holds() || r.now.Before(m.countedUntil) {
		share.size = 1
	}
	switch known := m.counted.heldSince(r.horizon); {
	// Karpenter remembers its own decisions, with no cache in between.
	case m.disruption != nil && (known || m.counted.holds() && !m.disruption.exemptFromBudgets()), known && m.deleting.heldSince(r.horizon):
		share.leaving = 1
	case known && m.unready.heldSince(r.horizon):
		share.unready = 1
	}
	total := &m.pool.counts
	total.size += share.size - m.share.size
	total.leaving += share.leaving - m.share.leaving
	total.unready += share.unready - m.share.unready
	m.share = share
}
