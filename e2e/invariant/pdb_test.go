package invariant_test

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
)

type guarded struct {
	*world
	on  *machine
	web *corev1.Pod
	its *policyv1.PodDisruptionBudget
}

// guard goes on from where a node has long run a pod under a PDB. A period of 0 is none.
func guard(allowed int32, period time.Duration, rest func(guarded)) func(*world) {
	return func(w *world) {
		if period != 0 {
			w.pool.Spec.Template.Spec.TerminationGracePeriod = &metav1.Duration{Duration: period}
		}
		m := w.fleet(1)[0]
		g := guarded{w, m, w.pod(m, "web"), w.pdb("web", allowed)}
		w.Wait(long)
		rest(g)
	}
}

func evictedAfter(change func(guarded)) func(*world) {
	return guard(0, 0, func(g guarded) {
		change(g)
		g.its.Generation++
		g.Put(g.its)
		g.Put(g.web)
		g.evict(g.web, user)
	})
}

func TestEvictions(t *testing.T) {
	// Karpenter evicts only from a node that is to go.
	guard := func(allowed int32, period time.Duration, then func(guarded)) func(*world) {
		return guard(allowed, period, func(g guarded) { g.deleteClaim(g.on, user); then(g) })
	}
	judge(t, invariant.PDB, map[string]testCase{
		"within the allowance": {build: guard(1, 0, func(g guarded) { g.evict(g.web, karpenter, g.its) })},
		"without one": {evictedAfter(func(guarded) {}), "expected Pod pod-2 to be evicted only within its PodDisruptionBudget, but it was evicted while healthy, " +
			"and PodDisruptionBudget pdb-3 (disruptionsAllowed 0, currentHealthy 0, desiredHealthy 0) spent no allowance on it"},
		"on credit": {guard(0, 0, func(g guarded) { g.evict(g.web, karpenter, g.its) }), "disruptionsAllowed -1"},
		"two for one": {guard(1, 0, func(g guarded) {
			g.evict(g.web, karpenter, g.its)
			g.evict(g.pod(g.on, "web"), karpenter)
		}), "pod-4"},
		"from a stale status": {guard(1, 0, func(g guarded) {
			g.its.Generation++
			g.Put(g.its)
			g.evict(g.web, karpenter, g.its)
		}), "spent no allowance"},
		"under two PDBs":          {guard(1, 0, func(g guarded) { g.pdb("web", 1); g.evict(g.web, karpenter, g.its) }), "pdb-4"},
		"under a selector of all": {evictedAfter(func(g guarded) { g.its.Spec.Selector = &metav1.LabelSelector{} }), "pdb-3"},
		"without an audit log":    {guard(0, 0, func(g guarded) { g.History.Unaudited = true; g.evict(g.web, "") }), "pdb-3"},
		"refused":                 {build: guard(0, 0, func(g guarded) { g.Evict(g.web, karpenter, http.StatusTooManyRequests) })},
		"an unready pod":          {build: evictedAfter(func(g guarded) { g.web.Status.Conditions[0].Status = corev1.ConditionFalse })},
		"a terminating pod":       {build: evictedAfter(func(g guarded) { g.terminatePod(g.web, podGrace) })},
		"a relabelled pod":        {build: evictedAfter(func(g guarded) { g.web.Labels["team"] = "theirs" })},
		"no selector":             {build: evictedAfter(func(g guarded) { g.its.Spec.Selector = nil })},
		"a deleted PDB":           {build: guard(0, 0, func(g guarded) { g.Remove(g.its); g.evict(g.web, karpenter) })},
		"a PDB made during the request": {build: guard(0, 0, func(g guarded) {
			pod := g.pod(g.on, "db")
			g.Evict(pod, karpenter, http.StatusCreated)
			g.pdb("db", 0)
			g.evict(pod, karpenter)
		})},
	})
}

func TestCandidatesThatAPDBBlocks(t *testing.T) {
	disrupted := func(reason karpv1.DisruptionReason, period time.Duration, before func(guarded)) func(*world) {
		return guard(0, period, func(g guarded) { before(g); g.disrupt(g.on, reason) })
	}
	nothing := func(guarded) {}
	judge(t, invariant.PDB, map[string]testCase{
		"drift":                         {disrupted(drifted, 0, nothing), "(Drifted) when it ran the healthy Pod pod-2 under PodDisruptionBudget pdb-3 (disruptionsAllowed 0"},
		"drift with a grace period":     {build: disrupted(drifted, time.Minute, nothing)},
		"consolidation even with one":   {disrupted(underutilized, time.Minute, nothing), "(Underutilized)"},
		"repair":                        {build: disrupted(unhealthy, 0, nothing)},
		"there was an allowance lately": {build: disrupted(drifted, 0, func(g guarded) { g.allow(g.its, 1); g.allow(g.its, 0); g.Wait(brief) })},
		"the pod has gone":              {build: disrupted(drifted, 0, func(g guarded) { g.Remove(g.web) })},
		"the pod would stay": {build: disrupted(drifted, 0, func(g guarded) {
			g.web.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			g.Put(g.web)
		})},
	})
}

func TestDirectDeletes(t *testing.T) {
	draining := func(period time.Duration, before func(guarded)) func(*world) {
		return guard(0, period, func(g guarded) {
			g.deleteClaim(g.on, user)
			before(g)
			g.deletePod(g.web, karpenter, time.Minute)
		})
	}
	after := func(d time.Duration) func(guarded) { return func(g guarded) { g.Wait(d) } }
	judge(t, invariant.PDB, map[string]testCase{
		"by a user":                  {build: guard(0, 0, func(g guarded) { g.deletePod(g.web, user, podGrace) })},
		"with no drain":              {guard(0, time.Second, func(g guarded) { g.deletePod(g.web, karpenter, podGrace) }), "when NodeClaim claim-1 was not being deleted"},
		"with no grace period":       {draining(0, after(time.Hour)), "has no terminationGracePeriod and was not under repair"},
		"too early":                  {draining(time.Minute, after(28*time.Second)), "32.0s before the deadline of NodeClaim claim-1, though it needs only 30s of grace"},
		"on time":                    {build: draining(time.Minute, after(30*time.Second))},
		"to cut a long grace short":  {build: draining(time.Minute, func(g guarded) { g.deletePod(g.web, user, time.Hour) })},
		"by a deadline from repair":  {build: draining(time.Hour, func(g guarded) { g.restart("NodeRepair=true"); g.setDeadline(g.on, 0, karpenter) })},
		"before repair's deadline":   {draining(0, func(g guarded) { g.restart("NodeRepair=true"); g.setDeadline(g.on, 45*time.Second, karpenter) }), "45.0s before"},
		"by a deadline from a user":  {build: draining(0, func(g guarded) { g.setDeadline(g.on, 0, user) })},
		"by a deadline from nowhere": {draining(time.Hour, func(g guarded) { g.setDeadline(g.on, 0, karpenter) }), "before the deadline"},
		"by a deadline for an impaired instance": {build: draining(0, func(g guarded) {
			g.setDeadline(g.on, 0, karpenter)
			g.Event(g.on.claim, karpenter, "InstanceUnhealthy", "An unhealthy warning was triggered for the instance")
		})},
		"as a dry run": {build: guard(0, 0, func(g guarded) {
			g.Add(history.Record{Request: &history.Request{User: karpenter, Verb: "delete", Object: history.RefOf(g.web), DryRun: true, Code: http.StatusOK}})
		})},
	})
}
