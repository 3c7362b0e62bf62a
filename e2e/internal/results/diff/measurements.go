package diff

import (
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

// compareMeasurements takes the figures of the attempts that passed. Those of unlike clusters or clocks would differ whatever Karpenter did.
func (c *comparer) compareMeasurements(judged []string) {
	for _, id := range judged {
		passed := func(r *run) []results.Result {
			return lo.Map(r.specs[id].with(results.Passed), func(a *attempt, _ int) results.Result { return a.Result })
		}
		a, b := passed(c.a), passed(c.b)
		for _, change := range results.Changes(a, b) {
			item := Item{Subject: id + ": " + change.Name, A: change.A.String(), B: change.B.String()}
			if c.a.Cluster == c.b.Cluster && c.a.Provider == c.b.Provider && (a[0].VirtualSeconds == 0) == (b[0].VirtualSeconds == 0) {
				c.Differences.add(Performance, "Changed by more than its noise", item)
			} else {
				c.NotCompared.add(Performance, "Measured on another type of cluster, provider or clock", Item{Subject: item.Subject})
			}
		}
	}
}
