package results_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results"
)

func TestAMeasurementChangesOnlyBeyondItsNoiseAndItsSpread(t *testing.T) {
	side := func(noise float64, values ...float64) []results.Result {
		return lo.Map(values, func(value float64, _ int) results.Result {
			return results.Result{Measurements: []history.Measurement{{Name: "CPU seconds", Value: value, Noise: noise}}}
		})
	}
	g := NewWithT(t)
	g.Expect(results.Changes(side(0.1, 100), side(0.1, 109))).To(BeEmpty())
	g.Expect(results.Changes(side(0, 3), side(0, 3))).To(BeEmpty())
	g.Expect(results.Changes(side(0, 1, 4), side(0, 3, 9))).To(BeEmpty())
	g.Expect(results.Changes(side(0, 3), nil)).To(BeEmpty())
	g.Expect(results.Changes(side(0, 0), side(0, 1))).To(HaveLen(1))
	g.Expect(results.Changes(side(0.1, 120, 130.456), side(0.1, 100))).To(ConsistOf(And(HaveField("A.String()", "120 to 130.46"), HaveField("B.String()", "100"))))
}
