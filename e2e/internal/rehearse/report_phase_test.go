package rehearse

import (
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
)

func TestALongTableKeepsTheWorkloadsThatWereWorstOff(t *testing.T) {
	g := NewWithT(t)
	whole := func(i int) observe.Workload { return observe.Workload{Name: strconv.Itoa(i), Replicas: 4, Lowest: 4} }
	from, to := lo.Times(workloadsShown+5, whole), lo.Times(workloadsShown+5, whole)
	from[26].Lowest, to[28].Lowest = 2, 0

	rows, omitted := availabilities(from, to, true)
	g.Expect(omitted).To(Equal(5))
	g.Expect(rows[:2]).To(Equal([][]string{{"28", "at least 4 of 4 up", "at least 0 of 4 up"}, {"26", "at least 2 of 4 up", "at least 4 of 4 up"}}))

	rows, omitted = availabilities(from, to, false)
	g.Expect(omitted).To(BeZero())
	g.Expect(rows).To(HaveExactElements(ContainElement("26"), ContainElement("28")))
}
