package invariant_test

import (
	"slices"
	"testing"
	"time"

	opstatus "github.com/awslabs/operatorpkg/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e/invariant"
)

// rewrite changes or adds one condition and nothing else, as no library would.
func (w *world) rewrite(object opstatus.Object, conditionType string, change func(*opstatus.Condition)) {
	all := slices.Clone(object.GetConditions())
	i := slices.IndexFunc(all, func(c opstatus.Condition) bool { return c.Type == conditionType })
	if i < 0 {
		i, all = len(all), append(all, opstatus.Condition{Type: conditionType, LastTransitionTime: *w.stamp(0), ObservedGeneration: object.GetGeneration()})
	}
	change(&all[i])
	object.SetConditions(all)
	w.Put(object)
}

func to(status metav1.ConditionStatus, reason, message string) func(*opstatus.Condition) {
	return func(c *opstatus.Condition) { c.Status, c.Reason, c.Message = status, reason, message }
}

func movedBy(d time.Duration) func(*opstatus.Condition) {
	return func(c *opstatus.Condition) { c.LastTransitionTime.Time = c.LastTransitionTime.Add(d) }
}

// claimHas gives a settled claim a condition, and then writes the claim again.
func claimHas(release, conditionType string, change func(*opstatus.Condition)) func(*world) {
	return func(w *world) {
		w.History.Release = release
		claim := w.fleet(1)[0].claim
		w.rewrite(claim, conditionType, change)
		w.status(claim).SetTrue("Consolidatable")
		w.Put(claim)
	}
}

func (w *world) reconcilePool() {
	w.status(w.pool).SetTrue("ValidationSucceeded")
	w.Put(w.pool)
	w.status(w.pool).SetTrue("NodeClassReady")
	w.Put(w.pool)
}

// poolEchoes makes the pool give a reason for its class's unreadiness.
func poolEchoes(reason, message string) func(*world) {
	return func(w *world) {
		w.rewrite(w.class, "Ready", to("False", "OutOfSubnets", ""))
		w.status(w.pool).SetFalse("NodeClassReady", reason, message)
		w.Put(w.pool)
	}
}

func TestKnownTypes(t *testing.T) {
	judge(t, invariant.KnownTypes, map[string]testCase{
		"invented":        {claimHas("v1.15.2", "Happy", to("True", "Happy", "")), "that Karpenter v1.15.2 has, but it had Happy=True (Happy)"},
		"a pool's":        {claimHas("v1.15.2", "NodeClassReady", to("True", "NodeClassReady", "")), "NodeClassReady=True"},
		"of this release": {build: claimHas("v1.15.2", "Rebooting", to("False", "RebootFailed", "no"))},
		"of a later one":  {claimHas("v1.14.3", "Rebooting", to("False", "RebootFailed", "no")), "v1.14.3"},
		"after a rollback": {build: func(w *world) {
			claimHas("v1.15.2", "Rebooting", to("False", "RebootFailed", "no"))(w)
			w.History.UpgradedFrom = "v1.14.3"
		}},
		"in neither release of an upgrade": {func(w *world) {
			claimHas("v1.14.3", "Rebooting", to("False", "RebootFailed", "no"))(w)
			w.History.UpgradedFrom = "v1.0.8"
		}, "v1.0.8 or v1.14.3"},
		"twice": {func(w *world) {
			claim := w.fleet(1)[0].claim
			claim.Status.Conditions = append(claim.Status.Conditions, *w.status(claim).Get("Launched"))
			w.Put(claim)
		}, "it had Launched twice"},
	})
}

func TestExplained(t *testing.T) {
	judge(t, invariant.Explained, map[string]testCase{
		"False with both":          {build: claimHas("v1.15.2", "ConsistentStateFound", to("False", "ConsistencyCheckFailed", "why"))},
		"False without a message":  {claimHas("v1.15.2", "ConsistentStateFound", to("False", "ConsistencyCheckFailed", "")), `its reason was "ConsistencyCheckFailed" and its message ""`},
		"False without a reason":   {claimHas("v1.15.2", "ConsistentStateFound", to("False", "", "why")), "to explain ConsistentStateFound=False"},
		"Unknown without one":      {claimHas("v1.15.2", "ConsistentStateFound", to("Unknown", "AwaitingReconciliation", "")), "=Unknown"},
		"the class's own silence":  {build: poolEchoes("OutOfSubnets", "")},
		"Karpenter's own about it": {poolEchoes("NodeClassNotFound", ""), "NodeClassReady=False"},
	})
}

func TestEnumeratedReasons(t *testing.T) {
	judge(t, invariant.EnumeratedReasons, map[string]testCase{
		"listed":                  {build: claimHas("v1.15.2", "Drifted", to("True", "ImageDrifted", ""))},
		"not the simulated one's": {claimHas("v1.15.2", "Drifted", to("True", "AMIDrift", "")), "InstanceTypeNotFound, but it had Drifted=True (AMIDrift)"},
		"another provider's": {build: func(w *world) {
			w.pool.Spec.Template.Spec.NodeClassRef.Kind = "EC2NodeClass"
			claimHas("v1.15.2", "Drifted", to("True", "AMIDrift", ""))(w)
		}},
		"a status that it never has": {claimHas("v1.15.2", "Drifted", to("False", "NodePoolDrifted", "no")), "never to have Drifted=False"},
		"an old release's":           {build: claimHas("v1.2.0", "DisruptionReason", to("True", "DisruptionReason", "Empty"))},
		"which a new one lacks":      {claimHas("v1.5.5", "DisruptionReason", to("True", "DisruptionReason", "Empty")), "Drifted, Empty, Underutilized,"},
		"the class's":                {build: poolEchoes("OutOfSubnets", "none left")},
		"not the class's":            {poolEchoes("OutOfImages", "none left"), "(OutOfImages)"},
	})
}

func TestNoContradiction(t *testing.T) {
	launching := func(conditionType, reason string) func(*world) {
		return func(w *world) {
			claim := w.launch("").claim
			w.status(claim)
			w.rewrite(claim, conditionType, to("True", reason, ""))
		}
	}
	deleting := func(types ...string) func(*world) {
		return func(w *world) {
			m := w.fleet(1)[0]
			w.deleteClaim(m, user)
			for _, conditionType := range types {
				w.rewrite(m.claim, conditionType, to("True", conditionType, ""))
			}
		}
	}
	judge(t, invariant.NoContradiction, map[string]testCase{
		"Ready and not initialized": {func(w *world) { w.rewrite(w.fleet(1)[0].claim, "Initialized", to("Unknown", "NodeNotReady", "no")) },
			"to have Ready=True only with Initialized=True, but it had Launched=True, Registered=True, Initialized=Unknown, Ready=True"},
		"a reboot undoes both": {build: func(w *world) {
			claim := w.fleet(1)[0].claim
			w.status(claim).SetUnknownWithReason("Initialized", "Rebooting", "node is rebooting")
			w.Put(claim)
		}},
		"a Ready pool without its class": {func(w *world) {
			w.reconcilePool()
			w.rewrite(w.pool, "NodeClassReady", to("False", "NodeClassNotFound", "no"))
		}, "NodeClassReady=True"},
		"unready for no cause":          {claimHas("v1.15.2", "Ready", to("False", "UnhealthyDependents", "?")), "Ready=False only when"},
		"initialized before registered": {launching("Initialized", "Initialized"), "only with Registered=True"},
		"registered before launched":    {launching("Registered", "Registered"), "only with Launched=True"},
		"drifted before launched":       {launching("Drifted", "NodePoolDrifted"), "Drifted=True only with"},
		"terminating and not deleted":   {claimHas("v1.15.2", "InstanceTerminating", to("True", "InstanceTerminating", "")), "and no deletionTimestamp"},
		"a whole termination":           {build: deleting("Drained", "VolumesDetached", "InstanceTerminating")},
		"detached before drained":       {deleting("VolumesDetached"), "only with Drained=True"},
	})
}

func TestMonotonic(t *testing.T) {
	edited := func(release string, change func(*opstatus.Condition)) func(*world) {
		return func(w *world) {
			w.History.Release = release
			w.budgets()
			w.rewrite(w.pool, "ValidationSucceeded", to("True", "ValidationSucceeded", ""))
			w.budgets()
			w.rewrite(w.pool, "ValidationSucceeded", change)
		}
	}
	observes := func(generation int64, d time.Duration) func(*opstatus.Condition) {
		return func(c *opstatus.Condition) { c.ObservedGeneration = generation; movedBy(d)(c) }
	}
	overwritten := func(after time.Duration) func(*world) {
		return func(w *world) {
			m := w.register(w.launch(""))
			cached := m.claim.DeepCopy()
			w.Wait(time.Minute)
			w.initialize(m)
			w.Wait(after)
			w.rewrite(m.claim, "Ready", func(c *opstatus.Condition) { *c = *w.status(cached).Root() })
		}
	}
	returns := func(d time.Duration) func(*world) {
		return func(w *world) {
			claim := w.fleet(1)[0].claim
			w.rewrite(claim, "Consolidatable", to("True", "Consolidatable", ""))
			_ = w.status(claim).Clear("Consolidatable")
			w.Put(claim)
			w.Wait(time.Minute)
			w.rewrite(claim, "Consolidatable", func(c *opstatus.Condition) { to("True", "Consolidatable", "")(c); movedBy(d)(c) })
		}
	}
	judge(t, invariant.Monotonic, map[string]testCase{
		"an edit takes Ready through Unknown": {build: func(w *world) { w.reconcilePool(); w.Wait(long); w.budgets(); w.reconcilePool() }},
		"a time goes back": {claimHas("v1.15.2", "Registered", movedBy(-time.Minute)), "never to have the lastTransitionTime of Registered go back, " +
			"but it went from 2026-01-01T00:00:00Z with Registered=True (Registered) to 2025-12-31T23:59:00Z with"},
		"the spec backdates it": {build: func(w *world) {
			m := w.register(w.launch(""))
			w.Wait(long)
			w.rewrite(m.claim, "Registered", movedBy(-time.Hour))
			w.Forged(m.claim)
			w.Wait(long)
			w.initialize(m)
		}},
		"a time moves by itself":      {edited("", observes(3, time.Second)), "move only with its status"},
		"a claim is registered again": {build: claimHas("v1.15.2", "Registered", movedBy(time.Second))},
		"but is not drifted again": {func(w *world) {
			claim := w.fleet(1)[0].claim
			w.rewrite(claim, "Drifted", to("True", "NodePoolDrifted", ""))
			w.Wait(long)
			w.rewrite(claim, "Drifted", movedBy(long))
		}, "Drifted move only with its status"},
		"on 1.0 any time may move":        {build: edited("v1.0.8", observes(2, time.Second))},
		"the generation is observed":      {build: edited("", observes(3, 0))},
		"observedGeneration goes back":    {edited("", observes(1, 0)), "it went from 2 to 1"},
		"observedGeneration runs ahead":   {edited("", observes(4, 0)), "it was 4 at generation 3"},
		"observedGeneration is frozen":    {edited("", to("False", "NodePoolValidationFailed", "no")), "written with observedGeneration 2 at generation 3"},
		"a write from a lagging cache":    {build: overwritten(brief)},
		"a write from long ago":           {overwritten(long), "lastTransitionTime of Ready go back"},
		"a condition comes back":          {build: returns(0)},
		"it comes back older than it was": {returns(-time.Hour), "lastTransitionTime of Consolidatable go back"},
	})
}
