package matrix

import (
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

func cellOf(karpenter string, seconds int, specs ...string) Cell {
	return Cell{Selection: "smoke", Seconds: seconds, Test: Test{
		Karpenter: karpenter, Kubernetes: "v1.35.11", Cluster: "local", Provider: "kwok", Repeat: 1, Specs: lo.CoalesceSliceOrEmpty(specs, []string{"a/one"}),
	}}
}

func names(cells []Cell) []string {
	return lo.Map(cells, func(cell Cell, _ int) string { return cell.Name })
}

func TestLongCellsAreSpread(t *testing.T) {
	g := NewWithT(t)
	cells := []Cell{cellOf("v1.0.8", 900), cellOf("v1.1.5", 0), cellOf("v1.2.0", 800), cellOf("v1.5.5", 60), cellOf("v1.6.4", 0)}
	shardsOf := func(count int) []int {
		plan, _ := Distribute(cells, count)
		return lo.Map(plan.Cells, func(cell Cell, _ int) int { return cell.Shard })
	}
	g.Expect(shardsOf(2)).To(Equal([]int{1, 2, 2, 2, 2}))
	g.Expect(shardsOf(5)).To(Equal([]int{1, 4, 2, 3, 5}), "as many shards as cells have one each")
	g.Expect(shardsOf(7)).To(Equal([]int{1, 4, 2, 3, 5}))
}

func TestCoveredCellsAreLeftOut(t *testing.T) {
	g := NewWithT(t)
	whole, onKind, upgrade, checkout := cellOf("v1.0.8", 9, "a/one", "a/two"), cellOf("v1.0.8", 1), cellOf("v1.6.4", 1), cellOf("/home/me/My Fork", 1)
	onKind.Cluster, upgrade.UpgradeFrom, checkout.Sources = "kind", results.Versions{Karpenter: "v1.5.5"}, "abc"
	plan, positions := Distribute([]Cell{cellOf("v1.0.8", 1), whole, whole, onKind, cellOf("v1.0.8", 1, "b/other"), upgrade, checkout}, 1)
	g.Expect(positions).To(Equal([]int{1, 3, 4, 5, 6}))
	g.Expect(names(plan.Cells)).To(Equal([]string{
		"v1.0.8-on-v1.35.11-local-smoke", "v1.0.8-on-v1.35.11-kind-smoke", "v1.0.8-on-v1.35.11-local-smoke-2",
		"v1.5.5-to-v1.6.4-on-v1.35.11-local-smoke", "checkout-my-fork-on-v1.35.11-local-smoke",
	}))
}

func TestParseShard(t *testing.T) {
	g := NewWithT(t)
	g.Expect(ParseShard("2/3")).To(Equal(Shard{2, 3}))
	for _, input := range []string{"", "2", "0/3", "4/3", "1/0", "-1/2", "a/b", "1/2/3", "1.5/2", "1/1001"} {
		t.Run(strconv.Quote(input), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(ParseShard(input)).Error().To(MatchError(ContainSubstring("valid choices: I/N")), input)
		})
	}
}
