package rehearse

import (
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/results"
)

func TestWorkloadsThatFaredAlikeShareARowAndTheWorstOffComeFirst(t *testing.T) {
	g := NewWithT(t)
	moved := func(i int) observe.Workload {
		return observe.Workload{Name: strconv.Itoa(i), Replicas: 4, Lowest: 3, Evicted: 1}
	}
	from, to := lo.Times(6, moved), lo.Times(6, moved)
	to[4].Lowest, from[5], to[5] = 0, observe.Workload{Name: "5"}, observe.Workload{Name: "5"}
	rows, _ := workloadRows(from, to, false)
	g.Expect(rows).To(Equal([]results.Row{
		{Name: "4", From: "1 evicted, at least 3 of 4 up", To: "1 evicted, at least 0 of 4 up"}, {Name: "0, 1 and 2 more, each", From: "1 evicted, at least 3 of 4 up"},
	}))

	many := lo.Times(workloadsShown+5, func(i int) observe.Workload { return observe.Workload{Name: strconv.Itoa(i), Evicted: i + 1} })
	rows, omitted := workloadRows(many, many, true)
	g.Expect(omitted).To(Equal(5))
	g.Expect(rows[0].From).To(Equal("30 evicted"))
}
