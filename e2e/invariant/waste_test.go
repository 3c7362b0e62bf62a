package invariant_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
)

func TestCheaper(t *testing.T) {
	replaced := func(reason karpv1.DisruptionReason, price string, oldPrices ...string) func(*world) {
		return func(w *world) {
			old := lo.Map(oldPrices, func(price string, _ int) *machine { return w.priced(w.launch(""), price) })
			w.Wait(long)
			for _, m := range old {
				w.disrupt(m, reason)
			}
			w.priced(w.replacement(), price)
		}
	}
	const underutilized = karpv1.DisruptionReasonUnderutilized
	judge(t, invariant.Cheaper, map[string]testCase{
		"a cheaper node":     {replaced(underutilized, "0.1", "0.2"), ""},
		"an equal one":       {replaced(underutilized, "0.2", "0.2"), "cost 0.2000 an hour"},
		"one for two":        {replaced(underutilized, "0.3", "0.2", "0.2"), ""},
		"a dearer for two":   {replaced(underutilized, "0.5", "0.2", "0.2"), "costs 0.5000"},
		"a dearer for drift": {replaced(drifted, "0.5", "0.2"), ""},
		"a reservation":      {replaced(underutilized, "0.000000", "0.000000"), ""},
	})
}

func TestNotUndone(t *testing.T) {
	relaunched := func(pods int, meanwhile func(*world)) func(*world) {
		return func(w *world) {
			m := w.fleet(2)[0]
			moved := lo.Times(pods, func(int) *corev1.Pod { return w.pod(m, "app") })
			w.Wait(time.Minute)
			w.disrupt(m, karpv1.DisruptionReasonUnderutilized)
			w.deleteClaim(m, karpenter)
			for _, pod := range moved {
				w.evict(pod, karpenter)
				w.pending("1000")
			}
			w.finish(m)
			meanwhile(w)
			w.provision()
		}
	}
	nothing := func(*world) {}
	judge(t, invariant.NotUndone, map[string]testCase{
		"its one pod needs a node":   {relaunched(1, nothing), "Karpenter removed it as Underutilized"},
		"several pods were moved":    {relaunched(2, nothing), ""},
		"a new pod has come":         {relaunched(1, func(w *world) { w.pending("1000") }), ""},
		"a user has changed a thing": {relaunched(1, func(w *world) { w.Wrote(user, "patch", w.pool) }), ""},
		"long after":                 {relaunched(1, func(w *world) { w.Wait(time.Minute) }), ""},
	})
}

func TestBoundedLaunches(t *testing.T) {
	replacing := func(times int, remove func(*world, *machine)) func(*world) {
		return func(w *world) {
			m := w.fleet(1)[0]
			w.Add(history.Record{Step: "watching"})
			for range times {
				next := w.initialize(w.provision())
				w.Wait(long)
				remove(w, m)
				w.finish(m)
				m = next
			}
		}
	}
	drift := func(w *world, m *machine) { w.disrupt(m, drifted); w.deleteClaim(m, karpenter) }
	failing := func(pause time.Duration) func(*world) {
		return func(w *world) {
			for range 40 {
				m := w.provision()
				w.deleteClaim(m, karpenter)
				w.finish(m)
				w.Wait(pause)
			}
		}
	}
	judge(t, invariant.BoundedLaunches, map[string]testCase{
		"a node is replaced a few times": {replacing(8, drift), ""},
		"a node is replaced without end": {replacing(30, drift), "it had made 9, where the pods and nodes call for at most 8"},
		"each is deleted by a user":      {replacing(30, func(w *world, m *machine) { w.deleteClaim(m, user) }), ""},
		"each expires":                   {replacing(30, func(w *world, m *machine) { w.deleteClaim(m, karpenter) }), ""},
		"launches fail in a loop":        {failing(time.Second), "in a row had failed to launch"},
		"launches fail with pauses":      {failing(2 * time.Minute), ""},
	})
}

func TestBoundedEvictions(t *testing.T) {
	returning := func(times int) func(*world) {
		return func(w *world) {
			m := w.fleet(1)[0]
			w.deleteClaim(m, user)
			w.Wait(long)
			for range times {
				w.evict(w.pod(m, "app"), karpenter)
			}
		}
	}
	judge(t, invariant.BoundedEvictions, map[string]testCase{
		"from a node that stays":  {func(w *world) { w.evict(w.pod(w.fleet(1)[0], "app"), karpenter) }, "was neither"},
		"by a user":               {func(w *world) { w.evict(w.pod(w.fleet(1)[0], "app"), user) }, ""},
		"a few pods come late":    {returning(3), ""},
		"a pod keeps coming back": {returning(9), "had evicted 4 that came to it after its drain began"},
	})
}
