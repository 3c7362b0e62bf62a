package metrics

import (
	"testing"

	. "github.com/onsi/gomega"
)

const scrape = `# TYPE passes histogram
passes_bucket{reason="empty",le="1"} 7
passes_count{reason="empty"} 7
# TYPE disrupted counter
disrupted{pool="a",reason="expired"} 2
disrupted{pool="b \"x\"",reason="expired"} 1e+00
disrupted{pool="a",reason="drifted"} 5
disrupted_more{reason="expired"} 100
up 1
`

func TestSelect(t *testing.T) {
	g := NewWithT(t)
	sum := func(name string, labels map[string]string) float64 {
		series, err := Select([]byte(scrape), name, labels)
		g.Expect(err).NotTo(HaveOccurred())
		return series.Sum()
	}
	g.Expect(sum("disrupted", map[string]string{"reason": "expired"})).To(Equal(3.0))
	g.Expect(sum("disrupted", nil)).To(Equal(8.0))
	g.Expect(sum("passes_count", nil)).To(Equal(7.0))
	g.Expect(sum("up", nil)).To(Equal(1.0))
	g.Expect(Select([]byte(scrape), "disrupted", map[string]string{"reason": "Expired"})).To(BeEmpty())
	g.Expect(Select([]byte(scrape), "absent", nil)).To(BeEmpty())
}
