package diff_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/diff"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
)

const baseScrape = "karpenter_cluster_state_synced 1\nkarpenter_cluster_state_node_count 1\n"

// folder is an artifacts folder in the making.
type folder struct {
	run  results.Run
	crds results.CRDs
	// specs are the attempts.
	specs []*spec
}

// spec is an attempt whose history has one claim, and ends with a scrape.
type spec struct {
	results.Result
	*historytest.Builder
	claim  *karpv1.NodeClaim
	scrape string
}

// passing returns a folder in which the specs area/0, area/1 and so on have passed.
func passing(karpenter string, specs int) *folder {
	f := &folder{run: results.Run{SchemaVersion: results.SchemaVersion, Karpenter: karpenter, Kubernetes: "v1.35.11", Cluster: "local", Provider: "kwok"}}
	for i := range specs {
		f.add(fmt.Sprint("area/", i))
	}
	return f
}

func (f *folder) add(id string) *spec {
	s := &spec{
		Result:  results.Result{ID: id, Title: "Title", Status: results.Passed, Seconds: 30, Folder: fmt.Sprint(id, "/", len(f.specs)), Boundaries: map[release.Set]bool{}},
		Builder: historytest.New(), scrape: baseScrape,
		claim: &karpv1.NodeClaim{TypeMeta: metav1.TypeMeta{APIVersion: "karpenter.sh/v1", Kind: "NodeClaim"}, ObjectMeta: historytest.Meta("pool-x7k2p")},
	}
	s.Put(s.claim)
	f.specs = append(f.specs, s)
	return s
}

// exposing adds lines to the scrapes of the first specs.
func (f *folder) exposing(specs int, lines string) *folder {
	for _, s := range f.specs[:specs] {
		s.scrape += lines + "\n"
	}
	return f
}

func (f *folder) write(tb testing.TB) string {
	tb.Helper()
	g, dir := NewWithT(tb), tb.TempDir()
	for _, s := range f.specs {
		f.run.Specs = append(f.run.Specs, s.Result)
		s.Add(history.Record{Metrics: s.scrape})
		g.Expect(os.MkdirAll(filepath.Join(dir, s.Folder), 0o755)).To(Succeed())
		file, err := os.Create(filepath.Join(dir, s.Folder, report.HistoryFile))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(s.Builder.History.Write(file)).To(Succeed())
		g.Expect(file.Close()).To(Succeed())
	}
	g.Expect((&report.Folder{Path: dir}).Write(f.run)).To(Succeed())
	g.Expect(report.WriteCRDs(dir, f.crds)).To(Succeed())
	return dir
}

func compare(t *testing.T, a, b *folder) diff.Comparison {
	t.Helper()
	comparison, err := diff.Compare(t.Context(), a.write(t), b.write(t))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return comparison
}

// say matches findings that are exactly these lines, of the form statement | subject | detail | a | b, less the empty parts.
func say(lines ...string) types.GomegaMatcher {
	return WithTransform(func(findings diff.Findings) (said []string) {
		for _, finding := range findings {
			if len(finding.Items) == 0 {
				said = append(said, finding.Statement)
			}
			for _, item := range finding.Items {
				line := finding.Statement
				for _, part := range []string{item.Subject, item.Detail, item.A, item.B} {
					if part != "" {
						line += " | " + part
					}
				}
				said = append(said, line)
			}
		}
		return said
	}, ConsistOf(lines))
}
