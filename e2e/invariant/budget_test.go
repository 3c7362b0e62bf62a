package invariant_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
)

const (
	drifted       = karpv1.DisruptionReasonDrifted
	empty         = karpv1.DisruptionReasonEmpty
	underutilized = karpv1.DisruptionReasonUnderutilized
	unhealthy     = karpv1.DisruptionReason("Unhealthy")
)

// drifts disrupts some of a pool's nodes at once.
func drifts(count, size int, budgets ...karpv1.Budget) func(*world) {
	return func(w *world) {
		for _, m := range w.fleet(size, budgets...)[:count] {
			w.disrupt(m, drifted)
		}
	}
}

// oneAfter disrupts a node under a budget of 1, after something has happened to another.
func oneAfter(reason karpv1.DisruptionReason, event func(*world, *machine)) func(*world) {
	return func(w *world) {
		all := w.fleet(2, budget("1"))
		event(w, all[0])
		w.disrupt(all[1], reason)
	}
}

func TestBudgetArithmetic(t *testing.T) {
	at := func(offset time.Duration) func(*world) {
		return func(w *world) {
			m := w.fleet(1, karpv1.Budget{Nodes: "0", Schedule: new("0 9 * * *"), Duration: &metav1.Duration{Duration: time.Hour}})[0]
			w.Wait(w.History.Start.Add(9*time.Hour + offset).Sub(w.Now()))
			w.disrupt(m, drifted)
		}
	}
	judge(t, invariant.Budget, map[string]testCase{
		"up to the budget": {build: drifts(2, 5, budget("2"))},
		"one more": {drifts(3, 5, budget("2")), `expected NodeClaim claim-3 to be disrupted only within the budgets of NodePool pool, but Karpenter began ` +
			`to disrupt it (Drifted) when the budget of "2" allowed 2 of the NodePool's 5 nodes, with 2 already being disrupted or deleted and 0 not ready`},
		"a percentage rounds up":         {build: drifts(2, 3, budget("50%"))},
		"but no further":                 {drifts(3, 4, budget("50%")), `"50%" allowed 2 of the NodePool's 4`},
		"another reason's budget":        {build: drifts(1, 1, budget("0", empty))},
		"its own reason's":               {drifts(1, 1, budget("100%"), budget("0", empty, drifted)), `"0" allowed 0`},
		"before a schedule":              {build: at(-time.Second)},
		"just as a schedule has begun":   {build: at(brief)},
		"within a schedule":              {at(long), "allowed 0"},
		"just before a schedule's end":   {at(time.Hour - time.Second), "allowed 0"},
		"as soon as a schedule has gone": {build: at(time.Hour)},
		"without an audit log": {func(w *world) {
			w.History.Unaudited = true
			drifts(2, 2, budget("1"))(w)
		}, "with 1 already"},
		"each pool has its own": {build: func(w *world) {
			drifts(1, 1, budget("1"))(w)
			w.newPool("other")
			drifts(1, 1, budget("1"))(w)
		}},
	})
}

func TestBudgetsAndPoolsThatChange(t *testing.T) {
	lowered := func(ago time.Duration) func(*world) {
		return oneAfter(drifted, func(w *world, _ *machine) { w.budgets(budget("0")); w.Wait(ago) })
	}
	half := func(change func(*world, []*machine)) func(*world) {
		return func(w *world) {
			all := w.fleet(2, budget("50%"))
			w.disrupt(all[0], drifted)
			change(w, all)
			w.disrupt(all[1], drifted)
		}
	}
	shrunk := func(ago time.Duration) func(*world) {
		return half(func(w *world, _ []*machine) {
			m := w.initialize(w.launch(""))
			w.deleteClaim(m, user)
			w.finish(m)
			w.Wait(ago)
		})
	}
	judge(t, invariant.Budget, map[string]testCase{
		"lowered just before": {build: lowered(brief)},
		"lowered long before": {lowered(long), "allowed 0"},
		"but on a slow machine": {build: func(w *world) {
			w.Add(history.Record{Request: &history.Request{Answered: w.Now().Add(time.Second)}})
			lowered(long)(w)
		}},
		"lowered afterwards":                {build: func(w *world) { drifts(1, 1, budget("1"))(w); w.budgets(budget("0")) }},
		"raised afterwards":                 {func(w *world) { drifts(1, 1, budget("0"))(w); w.budgets(budget("1")) }, "allowed 0"},
		"an initialized replacement counts": {build: half(func(w *world, _ []*machine) { w.initialize(w.replacement()) })},
		"a registered one does not":         {half(func(w *world, _ []*machine) { w.register(w.replacement()) }), "1 of the NodePool's 2"},
		"the pool has just shrunk":          {build: shrunk(brief)},
		"the pool shrank long before":       {shrunk(long), "1 of the NodePool's 2"},
	})
}

func TestWhatUsesABudget(t *testing.T) {
	unready := func(ago time.Duration) func(*world, *machine) {
		return func(w *world, m *machine) { w.ready(m, false); w.Wait(ago) }
	}
	deleted := func(ago time.Duration) func(*world, *machine) {
		return func(w *world, m *machine) { w.deleteClaim(m, user); w.Wait(ago) }
	}
	afterDrift := func(event func(*world, *machine)) func(*world) {
		return oneAfter(drifted, func(w *world, m *machine) { w.disrupt(m, empty); event(w, m) })
	}
	judge(t, invariant.Budget, map[string]testCase{
		"an unready node":                   {oneAfter(drifted, unready(long)), "0 already being disrupted or deleted and 1 not ready"},
		"not one that was ready just now":   {build: oneAfter(drifted, unready(brief))},
		"nor for repair":                    {build: oneAfter(unhealthy, unready(long))},
		"a deleted node":                    {oneAfter(unhealthy, deleted(long)), "with 1 already"},
		"not one that was deleted just now": {build: oneAfter(drifted, deleted(brief))},
		"a drain for another reason":        {afterDrift(func(w *world, m *machine) { w.deleteClaim(m, karpenter) }), "with 1 already"},
		"not a terminating instance":        {build: afterDrift(func(w *world, m *machine) { w.deleteClaim(m, karpenter); w.terminate(m) })},
		"nor a rollback":                    {build: afterDrift((*world).cancel)},
		"nor a taint from before a restart": {build: afterDrift(func(w *world, _ *machine) { w.restart("") })},
		"nor a taint set by hand":           {build: oneAfter(drifted, func(w *world, m *machine) { w.taint(m, user) })},
		"nor a command that was abandoned": {build: func(w *world) {
			all := w.fleet(2, budget("1"))
			w.disrupt(all[0], drifted)
			w.disrupt(all[1], drifted)
			w.cancel(all[0])
		}},
		"which excuses nothing later": {func(w *world) {
			all := w.fleet(2, budget("1"))
			w.disrupt(all[0], drifted)
			w.cancel(all[0])
			w.disrupt(all[0], drifted)
			w.disrupt(all[1], drifted)
		}, "claim-2"},
		"a reboot, even across a restart": {oneAfter(drifted, func(w *world, m *machine) { w.reboot(m); w.restart("NodeRepair=true") }), "with 1 already"},
		"not one that has ended": {build: oneAfter(drifted, func(w *world, m *machine) {
			w.reboot(m)
			w.status(m.claim).SetFalse("Rebooting", "RebootSucceeded", "it is back")
			w.Put(m.claim)
		})},
	})
}

func TestWhatNeedsABudget(t *testing.T) {
	underZero := func(event func(*world, *machine)) func(*world) {
		return func(w *world) { event(w, w.fleet(1, budget("0"))[0]) }
	}
	before12 := func(announcement string) func(*world) {
		return func(w *world) {
			w.History.Release = "v1.1.5"
			m := w.fleet(1, budget("0", drifted))[0]
			w.taint(m, karpenter)
			w.deleteClaim(m, karpenter)
			w.Event(m.claim, karpenter, "DisruptionTerminating", announcement)
		}
	}
	judge(t, invariant.Budget, map[string]testCase{
		"a reboot":                {underZero((*world).reboot), "(Unhealthy)"},
		"a repair":                {underZero(func(w *world, m *machine) { w.restart("NodeRepair=true"); w.disrupt(m, unhealthy) }), "(Unhealthy)"},
		"a taint with no reason":  {underZero(func(w *world, m *machine) { w.taint(m, karpenter) }), "(no reason given)"},
		"not a taint set by hand": {build: underZero(func(w *world, m *machine) { w.taint(m, user) })},
		"nor expiry, scale-down or legacy repair": {build: underZero(func(w *world, m *machine) {
			w.deleteClaim(m, karpenter)
			m.node.DeletionTimestamp = w.stamp(0)
			w.taint(m, karpenter)
		})},
		"nor the repair of an uninitialized node": {build: underZero(func(w *world, _ *machine) { w.disrupt(w.register(w.launch("")), unhealthy) })},
		"drift, by an old release's event":        {before12("Disrupting NodeClaim: Drifted/Replace"), "(Drifted)"},
		"not emptiness, by that event":            {build: before12("Disrupting NodeClaim: Empty/Delete")},
	})
}

func TestAVirtualClockExcusesLessLag(t *testing.T) {
	lowered := func(ago time.Duration, virtual bool) func(*world) {
		return oneAfter(drifted, func(w *world, _ *machine) { w.History.Virtual = virtual; w.budgets(budget("0")); w.Wait(ago) })
	}
	judge(t, invariant.Budget, map[string]testCase{
		"seconds on the real clock": {build: lowered(5*time.Second, false)},
		"seconds on a virtual one":  {lowered(5*time.Second, true), "allowed 0"},
		"a moment on a virtual one": {build: lowered(50*time.Millisecond, true)},
	})
}
