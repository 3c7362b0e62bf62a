package results

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
)

// Change is a measurement whose values on two sides lie apart.
type Change struct {
	Name string
	A, B Span
}

// Span is the least and the greatest value of a measurement.
type Span struct{ Least, Greatest float64 }

func (s Span) String() string {
	rounded := func(value float64) string { return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64) }
	return strings.Join(lo.Uniq([]string{rounded(s.Least), rounded(s.Greatest)}), " to ")
}

// Changes compares the attempts of two sides. A measurement has changed if even the closest two of their values differ by more than its noise.
func Changes(a, b []Result) (changes []Change) {
	byName := func(attempts []Result) map[string][]history.Measurement {
		all := lo.FlatMap(attempts, func(r Result, _ int) []history.Measurement { return r.Measurements })
		return lo.GroupBy(all, func(m history.Measurement) string { return m.Name })
	}
	ofA, ofB := byName(a), byName(b)
	for _, name := range slices.Sorted(maps.Keys(ofA)) {
		if len(ofB[name]) == 0 {
			continue
		}
		spanA, spanB, noise := spanOf(ofA[name]), spanOf(ofB[name]), max(ofA[name][0].Noise, ofB[name][0].Noise)
		if below, above := min(spanA.Greatest, spanB.Greatest), max(spanA.Least, spanB.Least); above-below > noise*math.Abs(below) {
			changes = append(changes, Change{name, spanA, spanB})
		}
	}
	return changes
}

func spanOf(measurements []history.Measurement) Span {
	values := lo.Map(measurements, func(m history.Measurement, _ int) float64 { return m.Value })
	return Span{slices.Min(values), slices.Max(values)}
}
