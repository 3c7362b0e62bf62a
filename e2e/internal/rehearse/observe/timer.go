package observe

import (
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check/budget"
)

// Timers returns the moments, between two, at which Karpenter may act again in a cluster that is quiet. Each is by what it is for.
func (s *State) Timers(goal Goal, now, limit time.Time) map[string]time.Time {
	timers, onNode := map[string]time.Time{}, s.podsByNode()
	ofPool := lo.GroupBy(lo.Values(s.machines), func(m machine) string { return m.Pool })
	for _, m := range lo.Filter(lo.Values(s.machines), func(m machine, _ int) bool { return s.lasts(m) }) {
		pool, pods := s.plan.Pool(m.Pool), onNode[m.node]
		for _, p := range pods {
			name := "Pod " + p.ref.Namespace + "/" + p.ref.Name
			switch {
			case p.terminating:
				timers[name+" to end"] = p.ends
			case p.brief && (p.protected || len(s.pdbsAgainst(p)) > 0):
				timers["a run of "+p.workload+" to end on NodeClaim "+m.ref.Name] = p.ends
			case m.deleting && !m.deadline.IsZero():
				// Karpenter deletes a pod in time for its own grace period.
				timers["the terminationGracePeriod to end "+name] = m.deadline.Add(-p.grace)
			}
			if !p.brief && !goal.Frozen {
				timers["the protection of "+name+" to end"] = p.protectedUntil
			}
		}
		if m.deleting || goal.Frozen || pool == nil {
			continue
		}
		empty, disruption := lo.EveryBy(pods, func(p pod) bool { return p.daemon || p.brief }), pool.Spec().Disruption
		reason := lo.Ternary(empty, karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonUnderutilized)
		switch after := disruption.ConsolidateAfter.Duration; {
		case m.driftedBy != "":
			reason = karpv1.DisruptionReasonDrifted
		case after == nil || pool.Spec().Replicas != nil || !empty && (!pool.Repacks || goal.Paused):
			continue
		case !m.consolidatable:
			timers["consolidateAfter to pass on NodeClaim "+m.ref.Name] = m.since.Add(*after)
			continue
		}
		nodes := ofPool[m.Pool]
		timers["a budget of NodePool "+m.Pool+" to open for "+string(reason)] =
			budget.NextAllowing(disruption.Budgets, now, limit, len(nodes), lo.CountBy(nodes, func(m machine) bool { return m.deleting }), reason)
	}
	return lo.PickBy(timers, func(_ string, at time.Time) bool { return at.After(now) && at.Before(limit) })
}
