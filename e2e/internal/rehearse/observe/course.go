package observe

import (
	"math"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
)

// mostSamples is about as many as a chart has room for.
const mostSamples = 400

// course follows the fleet and the workloads through a phase.
type course struct {
	from time.Time
	// wanted has the replicas at the moment, and scalings what is yet to change them.
	wanted   map[string]int
	scalings []plan.Scaling

	fleet Fleet
	// paidUntil is how far spent has got.
	paidUntil time.Time
	spent     map[string]float64
	assumed   bool
	samples   []Sample
}

func (m *replayer) noteFleet(at time.Time) {
	c := &m.course
	if c.from.IsZero() {
		return
	}
	for _, share := range c.fleet.Mix {
		c.spent = lo.Assign(c.spent, map[string]float64{share.Pool: c.spent[share.Pool] + share.HourlyCost*at.Sub(c.paidUntil).Hours()})
	}
	c.fleet, c.paidUntil = m.fleet(m.prices), at
	c.assumed = c.assumed || c.fleet.Assumed()
	c.note(at, m.available)
}

func (c *course) note(at time.Time, available map[string]int) {
	if c.from.IsZero() {
		return
	}
	for ; len(c.scalings) > 0 && !c.scalings[0].At.After(at); c.scalings = c.scalings[1:] {
		c.wanted[c.scalings[0].Workload] = c.scalings[0].Replicas
	}
	sample := Sample{Second: seconds(at.Sub(c.from)), Nodes: c.fleet.Nodes, HourlyCost: c.fleet.HourlyCost, Available: 100}
	if wanted := lo.Sum(lo.Values(c.wanted)); wanted > 0 {
		ready := lo.SumBy(lo.Entries(c.wanted), func(w lo.Entry[string, int]) int { return min(available[w.Key], w.Value) })
		sample.Available = math.Round(1000*float64(ready)/float64(wanted)) / 10
	}
	last, begun := lo.Last(c.samples)
	if last.Second = sample.Second; !begun || last != sample {
		c.samples = append(c.samples, sample)
	}
}

// thinned keeps the extremes and the last sample of each slice of time, so that neither a dip nor the recovery from it is lost.
func thinned(samples []Sample) []Sample {
	if len(samples) <= mostSamples {
		return samples
	}
	width := max(samples[len(samples)-1].Second, 1) / (mostSamples / 3)
	kept := samples[:1:1]
	for _, slice := range lo.PartitionBy(samples[1:], func(s Sample) int { return int(s.Second / width) }) {
		lowest, dearest := lo.MinBy(slice, func(a, b Sample) bool { return a.Available < b.Available }), lo.MaxBy(slice, func(a, b Sample) bool { return a.HourlyCost > b.HourlyCost })
		kept = append(kept, lo.Filter(slice, func(s Sample, i int) bool { return s == lowest || s == dearest || i == len(slice)-1 })...)
	}
	return kept
}
