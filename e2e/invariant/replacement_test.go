package invariant_test

import (
	"testing"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
)

// replacing goes on from where a drifted node has an uninitialized replacement.
func replacing(rest func(w *world, old, next *machine)) func(*world) {
	return func(w *world) {
		w.pool.Spec.Template.Spec.ExpireAfter = karpv1.MustParseNillableDuration("1h")
		old := w.fleet(1)[0]
		w.disrupt(old, drifted)
		rest(w, old, w.register(w.replacement()))
	}
}

func deletedAfter(event func(*world, *machine)) func(*world) {
	return replacing(func(w *world, old, _ *machine) { event(w, old); w.deleteClaim(old, karpenter) })
}

func TestReplacementFirst(t *testing.T) {
	judge(t, invariant.ReplacementFirst, map[string]testCase{
		"in order": {build: replacing(func(w *world, old, next *machine) { w.initialize(next); w.deleteClaim(old, karpenter) })},
		"too early": {replacing(func(w *world, old, next *machine) {
			w.deleteClaim(old, karpenter)
			w.Wait(3 * time.Second)
			w.initialize(next)
		}),
			"expected NodeClaim claim-1 to be drained only after its replacement was initialized, but its drain began, and its replacement, NodeClaim claim-2, was initialized only 3.0s later"},
		"one of two replacements": {replacing(func(w *world, old, next *machine) { w.replacement(); w.initialize(next); w.deleteClaim(old, karpenter) }),
			"claim-3, was never initialized"},
		"an eviction before the deletion": {replacing(func(w *world, old, _ *machine) {
			w.Add(history.Record{Waiver: &history.Waiver{Rule: invariant.BoundedEvictions}})
			w.evict(w.pod(old, "web"), karpenter)
		}), "never initialized"},
		"a user's eviction":             {build: replacing(func(w *world, old, _ *machine) { w.evict(w.pod(old, "web"), user) })},
		"an unready node":               {deletedAfter(func(w *world, m *machine) { w.ready(m, false) }), "never initialized"},
		"not yet expired":               {deletedAfter(func(w *world, _ *machine) { w.Wait(59 * time.Minute) }), "never initialized"},
		"expired":                       {build: deletedAfter(func(w *world, _ *machine) { w.Wait(time.Hour) })},
		"its Node was deleted":          {build: deletedAfter(func(w *world, m *machine) { m.node.DeletionTimestamp = w.stamp(0); w.Put(m.node) })},
		"its instance vanished":         {build: deletedAfter(func(w *world, m *machine) { w.Remove(m.entry); w.ready(m, false) })},
		"deleted by a user":             {build: replacing(func(w *world, old, _ *machine) { w.deleteClaim(old, user) })},
		"rolled back, then found empty": {build: deletedAfter(func(w *world, m *machine) { w.cancel(m); w.disrupt(m, empty) })},
		"decided again after a restart": {build: deletedAfter(func(w *world, _ *machine) { w.restart("") })},
		"legacy repair": {build: func(w *world) {
			w.History.Release = "v1.14.3"
			w.restart("NodeRepair=true")
			deletedAfter(func(w *world, m *machine) { w.setDeadline(m, 0, karpenter) })(w)
		}},
	})
}

func TestWhoseReplacementItIs(t *testing.T) {
	two := func(reason karpv1.DisruptionReason, between func(*world), deleted int) func(*world) {
		return func(w *world) {
			all := w.fleet(2)
			w.disrupt(all[0], reason)
			between(w)
			w.disrupt(all[1], reason)
			w.replacement()
			w.deleteClaim(all[deleted], karpenter)
		}
	}
	atOnce := func(*world) {}
	withItsOwn := func(w *world) { w.initialize(w.replacement()) }
	judge(t, invariant.ReplacementFirst, map[string]testCase{
		"not a drifted node's that needs none":  {build: two(drifted, atOnce, 0)},
		"nor one's that has its own":            {build: two(drifted, withItsOwn, 0)},
		"the next one's":                        {two(drifted, withItsOwn, 1), "claim-2"},
		"each node's of one consolidation":      {two(underutilized, atOnce, 0), "claim-1"},
		"not those of the consolidation before": {build: two(underutilized, func(w *world) { w.Wait(15 * time.Second) }, 0)},
		"a claim for pending pods is nobody's": {build: func(w *world) {
			old := w.fleet(1)[0]
			w.disrupt(old, drifted)
			w.launch("")
			w.deleteClaim(old, karpenter)
		}},
	})
}

func TestReplacementWithoutAnAuditLog(t *testing.T) {
	deleted := func(waitEndsFirst bool) func(*world) {
		return func(w *world) {
			w.History.Unaudited = true
			replacing(func(w *world, old, next *machine) {
				w.deleteClaim(old, "")
				if !waitEndsFirst {
					w.initialize(next)
				}
				w.Event(old.claim, karpenter, "DisruptionTerminating", "Disrupting NodeClaim: Drifted")
				w.initialize(next)
			})(w)
		}
	}
	judge(t, invariant.ReplacementFirst, map[string]testCase{
		"Karpenter did not wait": {deleted(true), "was initialized only"},
		"someone else did not":   {build: deleted(false)},
	})
}

func TestStaticReplacement(t *testing.T) {
	static := func(gates string, initialized, deleted int, meanwhile func(*world)) func(*world) {
		return func(w *world) {
			w.restart(gates)
			w.replicas(2)
			old := w.fleet(2)
			w.disrupt(old[0], drifted)
			w.disrupt(old[1], drifted)
			for _, next := range []*machine{w.replacement(), w.replacement()}[:initialized] {
				w.initialize(next)
			}
			meanwhile(w)
			for _, m := range old[:deleted] {
				w.deleteClaim(m, karpenter)
			}
		}
	}
	nothing := func(*world) {}
	judge(t, invariant.ReplacementFirst, map[string]testCase{
		"either may be the first's": {build: static("", 1, 1, nothing)},
		"one each":                  {build: static("", 2, 2, nothing)},
		"one for both":              {static("", 1, 2, nothing), "claim-2 to be drained only after its replacement was initialized, but its drain began when the static NodePool pool had"},
		"terminate-first":           {build: static("TerminateFirstDrift=true", 0, 2, nothing)},
		"the gate for repair":       {static("TerminateFirstRepair=true", 0, 1, nothing), "no terminate-first gate"},
		"scaled down meanwhile":     {build: static("", 0, 1, func(w *world) { w.replicas(1) })},
	})
}
