package invariant_test

import (
	"testing"
	"time"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
)

func TestNoPanic(t *testing.T) {
	const counted = `counter controller_runtime_reconcile_panics_total{controller="provisioner"} `
	judge(t, invariant.NoPanic, map[string]testCase{
		"in the log":    {func(w *world) { w.Add(history.Record{Panic: "Observed a panic: nil map"}) }, "its log has Observed a panic: nil map"},
		"in the metric": {func(w *world) { w.scrape(counted + "2") }, `controller="provisioner"} was 2`},
		"in both":       {func(w *world) { w.scrape(counted + "2"); w.Add(history.Record{Panic: "Observed a panic"}) }, "its log has"},
		"none":          {func(w *world) { w.scrape(counted + "0") }, ""},
	})
}

func TestNoSpin(t *testing.T) {
	patching := func(times int, pause time.Duration, users ...string) func(*world) {
		return func(w *world) {
			for i := range times {
				w.Wait(pause)
				w.Wrote(users[i%len(users)], "patch", w.pool)
			}
		}
	}
	reconciling := func(runs string) func(*world) {
		return func(w *world) {
			const series = `counter controller_runtime_reconcile_total{controller="disruption",result="requeue"} `
			w.scrape(series + "100000")
			w.Wait(20 * time.Second)
			w.scrape(series + runs)
		}
	}
	judge(t, invariant.NoSpin, map[string]testCase{
		"a loop of writes":        {patching(500, 100*time.Millisecond, karpenter), "NodePool pool to be written at most 50 times"},
		"a write each second":     {patching(500, time.Second, karpenter), ""},
		"answers to another's":    {patching(500, time.Millisecond, karpenter, user), ""},
		"a loop that only reads":  {reconciling("150000"), "it ran 50000 times"},
		"a reconcile each second": {reconciling("100020"), ""},
	})
}
