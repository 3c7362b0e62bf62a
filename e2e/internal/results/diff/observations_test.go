package diff_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/diff"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
)

func TestMetricsOfTwoBuildsOfOneRelease(t *testing.T) {
	for name, test := range map[string]struct {
		// Each side exposes its lines in this many of nine specs.
		specs        int
		a, b         string
		sure, unsure []string
	}{
		"a change of case shows at once": {specs: 1, a: `karpenter_x{reason="Drifted"} 1`, b: `karpenter_x{reason="drifted"} 1`,
			sure: []string{"Label values that are spelt differently (A -> B) | karpenter_x{reason} | Drifted -> drifted"}},
		"a new label shows at once, without its values": {specs: 1, a: `karpenter_x 1`, b: `karpenter_x{mode="hard"} 1`,
			sure: []string{"Labels that only B has | mode | karpenter_x"}},
		"the help gives a rename away": {specs: 1, a: "# HELP karpenter_x Pods.\nkarpenter_x 1", b: "# HELP karpenter_y Pods.\nkarpenter_y 1",
			sure: []string{"Metrics that are renamed (A -> B) | metric | karpenter_x -> karpenter_y"}},
		"one help text for a wait and its end": {specs: 1,
			a:      "# HELP karpenter_x Time.\n# TYPE karpenter_x gauge\nkarpenter_x 1",
			b:      "# HELP karpenter_y Time.\n# TYPE karpenter_y histogram\nkarpenter_y_sum 1\nkarpenter_y_count 1",
			unsure: []string{"Metrics seen only on A | karpenter_x", "Metrics seen only on B | karpenter_y"}},
		"a summary became a histogram": {specs: 1,
			a:    "# TYPE karpenter_x summary\nkarpenter_x{quantile=\"1\"} 1\nkarpenter_x_sum 1\nkarpenter_x_count 1",
			b:    "# TYPE karpenter_x histogram\nkarpenter_x_bucket{le=\"1\"} 1\nkarpenter_x_sum 1\nkarpenter_x_count 1",
			sure: []string{"Metric types that differ (A -> B) | karpenter_x | summary -> histogram"}},
		"a value is replaced in three specs": {specs: 3, a: `karpenter_x{reason="old"} 1`, b: `karpenter_x{reason="new"} 1`,
			sure: []string{"Label values that replace each other (A -> B) | karpenter_x{reason} | old -> new"}},
		"a race goes either way in two": {specs: 2, a: `karpenter_x{code="200"} 1`, b: `karpenter_x{code="404"} 1`,
			unsure: []string{"Label values seen only on A | karpenter_x{code} | 200", "Label values seen only on B | karpenter_x{code} | 404"}},
		"a metric in most specs": {specs: 7, b: `karpenter_x{mode="hard"} 1`, sure: []string{"Metrics that only B has | karpenter_x"}},
		"a metric in some specs": {specs: 6, b: `karpenter_x{mode="hard"} 1`, unsure: []string{"Metrics seen only on B | karpenter_x"}},
		"names, picks, builds and the runtime": {specs: 9,
			a: "go_a 1\nkarpenter_build_info{version=\"1\"} 1\nkarpenter_x{zone=\"a\",instance_type=\"a\",scheduling_id=\"a\",claim=\"pool-x7k2p\"} 1",
			b: "go_b 1\nkarpenter_build_info{version=\"2\"} 1\nkarpenter_x{zone=\"b\",instance_type=\"b\",scheduling_id=\"b\",claim=\"pool-x7k2p\"} 2"},
	} {
		t.Run(name, func(t *testing.T) {
			g, c := NewWithT(t), compare(t, passing("v1.6.4", 9).exposing(test.specs, test.a), passing("v1.6.4", 9).exposing(test.specs, test.b))
			g.Expect(c.Differences).To(say(test.sure...))
			g.Expect(c.Unsure).To(say(test.unsure...))
		})
	}
}

func TestAbsenceNeedsOpportunity(t *testing.T) {
	for name, spoil := range map[string]func(b *folder){
		"seen once, in a spec that A left out": func(b *folder) { b.add("area/other").scrape += "karpenter_nodes_x 1\n" },
		"another type of cluster":              func(b *folder) { b.run.Cluster = "kind" },
		"Karpenter was stopped at the end": func(b *folder) {
			for _, s := range b.specs[1:] {
				s.scrape = "karpenter_cluster_state_synced 1\n"
			}
		},
		"every spec ended before a timer": func(b *folder) {
			for _, s := range b.specs {
				s.Seconds = 3
			}
		},
		"the specs were cut short": func(b *folder) {
			for _, s := range b.specs[1:] {
				s.Status = results.Failed
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := passing("v1.6.4", 9)
			spoil(b)
			NewWithT(t).Expect(compare(t, passing("v1.6.4", 9).exposing(9, "karpenter_nodes_x 1"), b).Differences).
				NotTo(ContainElement(HaveField("Topic", diff.Metrics)))
		})
	}
}

func TestALongListLosesNoName(t *testing.T) {
	var lines []string
	for i := range 100 {
		lines = append(lines, fmt.Sprintf("karpenter_metric_%d 1", i))
	}
	text := compare(t, passing("v1.6.4", 9), passing("v1.6.4", 9).exposing(9, strings.Join(lines, "\n"))).Text(false)
	NewWithT(t).Expect(strings.Count(text, "karpenter_metric_")).To(Equal(100))
}

func TestRepeatsAreOpportunities(t *testing.T) {
	a, b := passing("../one", 0), passing("../other", 0)
	for range 6 {
		a.add("area/rare")
		b.add("area/rare")
	}
	NewWithT(t).Expect(compare(t, a, b.exposing(6, "karpenter_x 1")).Differences).To(say("Metrics that only B has | karpenter_x"))
}

func TestWhatASpecReadBeforeARestartCounts(t *testing.T) {
	a, b := passing("v1.0.8", 1), passing("v1.2.0", 1)
	a.specs[0].Add(history.Record{Metrics: "karpenter_x{reason=\"Empty\"} 1\n"})
	NewWithT(t).Expect(compare(t, a, b.exposing(1, `karpenter_x{reason="empty"} 1`)).Differences).To(say(
		"Label values that are spelt differently (v1.0.8 -> v1.2.0) | karpenter_x{reason} | Empty -> empty"))
}

func TestConditionsAndKarpentersEvents(t *testing.T) {
	g, a, b := NewWithT(t), passing("v1.0.8", 9), passing("v1.6.4", 9)
	for i, s := range b.specs {
		s.claim.Status.Conditions = []status.Condition{{Type: "Launched", Reason: "Passing"}}
		s.Put(s.claim)
		s.claim.Status.Conditions = []status.Condition{{Type: "Drained", Reason: "Draining"}, {Type: "Launched", Reason: "Soon"}}
		s.Put(s.claim)
		s.Wait(time.Minute)
		s.Remove(s.claim)
		s.Event(s.claim, "karpenter", "Finalized", fmt.Sprint(i))
		s.Event(s.claim, "kubelet", "Pulled", "")
		before := a.specs[i]
		before.claim.Status.Conditions = []status.Condition{{Type: "Launched", Reason: "Launched"}}
		before.Put(before.claim)
	}
	a.specs[0].Event(a.specs[0].claim, "karpenter", "Blocked", "No budget")
	b.specs[0].Event(b.specs[0].claim, "karpenter", "Held", "No budget")
	b.specs[1].Event(b.specs[1].claim, "karpenter", "Rare", "")
	c := compare(t, a, b)
	g.Expect(c.Differences).To(say(
		"Condition types that only v1.6.4 has | NodeClaim | Drained",
		"Condition reasons that only v1.6.4 has | NodeClaim Launched | Soon",
		"Event reasons that only v1.6.4 has | NodeClaim | Finalized",
		"Event reasons that are renamed (v1.0.8 -> v1.6.4) | NodeClaim | Blocked -> Held"))
	g.Expect(c.Text(false)).To(ContainSubstring(`
May be chance
  Condition reasons seen only on v1.6.4:
    NodeClaim Launched: Passing
  Event reasons seen only on v1.6.4:
    NodeClaim: Rare
`))
}

func TestAnUpgradeSpeaksForNeitherRelease(t *testing.T) {
	g := NewWithT(t)
	a := passing("v1.0.8", 2).exposing(2, `karpenter_x{reason="Drifted"} 1`)
	b := passing("v1.2.0", 2).exposing(2, `karpenter_x{reason="drifted"} 1`).exposing(1, `karpenter_x{reason="Drifted"} 1`)
	b.specs[0].History.UpgradedFrom = "v1.0.8"
	c := compare(t, a, b)
	g.Expect(c.Differences).To(ConsistOf(HaveField("Items", ConsistOf(And(HaveField("Detail", "Drifted -> drifted"), HaveField("Specs", ConsistOf("area/1")))))))
	g.Expect(c.NotCompared).To(say("The metrics, conditions and events of upgrades, in which two releases ran | area/0"))
}

func TestAMissingHistoryIsSaidAndADamagedOneRefused(t *testing.T) {
	g, a, b := NewWithT(t), passing("v1.6.4", 1).write(t), passing("v1.6.4", 1).write(t)
	path := filepath.Join(b, "area/0/0", report.HistoryFile)
	content, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	for damaged, complaint := range map[string]string{
		string(content[:len(content)-20]):                             "the history is damaged after 1 of its 2 records",
		strings.Replace(string(content), "synced 1", "synced one", 1): "the field metrics",
	} {
		t.Run(complaint, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(os.WriteFile(path, []byte(damaged), 0o644)).To(Succeed())
			g.Expect(diff.Compare(t.Context(), a, b)).Error().To(MatchError(HavePrefix(path + ": " + complaint)))
		})
	}
	g.Expect(os.Remove(path)).To(Succeed())
	g.Expect(diff.Compare(t.Context(), a, b)).To(HaveField("NotCompared", say("Metrics, conditions and events, as history.jsonl is missing on B | area/0")))
}

// BenchmarkCompare is of two runs of 160 specs, each with 100 changes and 2,000 series.
func BenchmarkCompare(b *testing.B) {
	var scrape strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&scrape, "karpenter_metric_%d{nodepool=\"pool\",reason=\"reason-%d\"} 1\n", i/10, i%10)
	}
	f := passing("v1.6.4", 160).exposing(160, scrape.String())
	for _, s := range f.specs {
		for range 100 {
			s.Put(s.claim)
		}
	}
	g, dir := NewWithT(b), f.write(b)
	b.ReportAllocs()
	for b.Loop() {
		g.Expect(diff.Compare(b.Context(), dir, dir)).To(HaveField("Differences", BeEmpty()))
	}
}
