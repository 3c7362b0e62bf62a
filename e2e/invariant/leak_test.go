package invariant_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
	"github.com/plumbline/plumbline/e2e/invariant"
)

func TestLeaks(t *testing.T) {
	deleted := func(rest func(*world, *machine)) func(*world) {
		return func(w *world) {
			m := w.fleet(1)[0]
			w.deleteClaim(m, user)
			rest(w, m)
		}
	}
	letGo := func(by string) func(*world) {
		return deleted(func(w *world, m *machine) {
			w.Remove(m.node)
			w.Remove(m.claim)
			w.wrote(by, "patch", m.claim)
			w.Settle()
		})
	}
	fault := func(stale bool) func(*world, *machine) {
		return func(w *world, _ *machine) {
			w.Add(history.Record{Fault: &history.Fault{Until: w.Now().Add(time.Minute), Stale: stale}})
		}
	}
	unrecorded := func(meanwhile func(*world, *machine)) func(*world) {
		return func(w *world) {
			m := w.launch("")
			meanwhile(w, m)
			w.deleteClaim(m, user)
			w.Remove(m.claim)
			w.Settle()
		}
	}
	onAWS := func(rest func(*world, *machine)) func(*world) {
		return deleted(func(w *world, m *machine) {
			w.Remove(m.entry)
			m.entry.Name, m.entry.UID = "i-1", "entry-of-i-1"
			w.Put(m.entry)
			rest(w, m)
			w.Settle()
		})
	}
	outage := func(w *world) { w.Add(history.Record{Fault: &history.Fault{Until: w.Now().Add(time.Second)}}) }
	judge(t, invariant.Leak, map[string]testCase{
		"all gone":      {build: deleted(func(w *world, m *machine) { w.finish(m); w.Settle() })},
		"never settled": {build: deleted(func(w *world, _ *machine) { w.Add(history.Record{Teardown: &history.Teardown{Version: 1}}) })},
		"a held claim": {deleted(func(w *world, m *machine) { w.Remove(m.entry); w.Remove(m.node); w.Settle() }),
			"expected NodeClaim claim-1 to be gone once teardown had settled, but it was deleted and still held by the finalizer karpenter.sh/termination"},
		"which went later, by force": {deleted(func(w *world, m *machine) { w.Settle(); w.finish(m) }), "still held"},
		"a held Node, reported once": {deleted(func(w *world, m *machine) {
			m.node.DeletionTimestamp = w.stamp(0)
			w.Put(m.node)
			w.Remove(m.entry)
			w.Remove(m.claim)
			w.Settle()
		}), "Node node-of-claim-1"},
		"another's finalizer": {build: deleted(func(w *world, m *machine) {
			m.claim.Finalizers = []string{"example.test/keep"}
			w.Put(m.claim)
			w.Settle()
		})},
		"a Node":                      {deleted(func(w *world, m *machine) { w.Remove(m.entry); w.Remove(m.claim); w.Settle() }), "no NodeClaim had its provider ID kwok://claim-1"},
		"an instance":                 {deleted(func(w *world, m *machine) { w.Remove(m.node); w.Remove(m.claim); w.Settle() }), "running instance, whose NodeClaim claim-1 was gone"},
		"an instance known by its id": {onAWS(func(w *world, m *machine) { w.Remove(m.node); w.Remove(m.claim) }), "running instance, whose NodeClaim claim-1 was gone"},
		"one such that ended":         {build: onAWS(func(w *world, m *machine) { w.finish(m) })},
		"one that the spec let go":    {build: letGo(user)},
		"one that Karpenter let go":   {letGo(karpenter), "running instance"},
		"a change that arrived late": {build: deleted(func(w *world, m *machine) {
			w.Add(history.Record{Teardown: &history.Teardown{Settled: true, Version: 1000}})
			w.finish(m)
		})},
		"an unmanaged Node": {build: func(w *world) {
			w.Put(&corev1.Node{ObjectMeta: historytest.Meta("real"), Spec: corev1.NodeSpec{ProviderID: "kind://real"}})
			w.Settle()
		}},
		"a launch that was not stored":            {unrecorded(func(*world, *machine) {}), "running instance"},
		"because a deletion outran the finalizer": {build: func(w *world) { w.Remove(w.launch("").claim); w.Settle() }},
		"because of an outage":                    {build: unrecorded(func(w *world, _ *machine) { outage(w) })},
		"or of one that was under way":            {build: func(w *world) { outage(w); unrecorded(func(*world, *machine) {})(w) }},
		"but not of one that was over":            {func(w *world) { outage(w); w.Wait(time.Minute); unrecorded(func(*world, *machine) {})(w) }, "running instance"},
		"nor of one that came after": {func(w *world) {
			claim := w.launch("").claim
			claim.DeletionTimestamp = w.stamp(0)
			w.Put(claim)
			w.Remove(claim)
			outage(w)
			w.restart("")
			w.Settle()
		}, "running instance"},
		"because Karpenter was killed":     {build: unrecorded(func(w *world, m *machine) { w.boot(m); w.restart("") })},
		"because its writes failed":        {build: unrecorded(fault(false))},
		"while its caches were only stale": {unrecorded(fault(true)), "running instance"},
	})
}
