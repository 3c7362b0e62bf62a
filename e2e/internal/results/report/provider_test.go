package report

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/kwok/aws"
)

func TestReportsNameTheProviderAndItsCore(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	run := sample(t, dir, "")
	run.Provider, run.Karpenter, run.Core, run.UpgradeFrom.Karpenter = "aws", "v1.14.4", "v1.14.3", "v1.6.2"
	finish(t, dir, run)
	var printed bytes.Buffer
	g.Expect(Print(&printed, run)).To(Succeed())
	for _, report := range []string{printed.String(), get(t, dir, summaryFile), get(t, dir, pageFile)} {
		g.Expect(report).To(And(ContainSubstring("AWS provider v1.6.2 to v1.14.4"), ContainSubstring("Karpenter core v1.6.1 to v1.14.3")))
	}
	g.Expect(get(t, dir, junitFile)).To(ContainSubstring(`name="core" value="v1.14.3"`))
}

func TestGridKeepsAWSsOwnRowsToItsColumns(t *testing.T) {
	g := NewWithT(t)
	neutral := results.Result{ID: "a/b", Status: results.Passed}
	onAWS := columnOf("v1.8.2", neutral, results.Result{ID: "aws/own", Status: results.Passed}, results.Result{ID: "c/d", Status: results.Passed})
	onAWS.Provider = "aws"
	markdown, page := written(t, t.TempDir(), Grid{Columns: []Column{onAWS, columnOf("v1.9.0", neutral, results.Result{ID: "c/d", Status: results.Passed}), columnOf("v1.8.2", neutral)}})
	const head = "AWS 1.8.2<br><sub>core 1.8.0</sub><br><sub>1.35.11</sub> |\n"
	g.Expect(markdown).To(And(
		ContainSubstring("| Behaviour | 1.8.2<br><sub>1.35.11</sub> | 1.9.0<br><sub>1.35.11</sub> | "+head),
		ContainSubstring("### aws\n\n| Behaviour | "+head), Not(ContainSubstring("❓"))))
	g.Expect(page).To(And(ContainSubstring("AWS 1.8.2<small>core 1.8.0</small>"), Not(ContainSubstring(`class="missing"`))))
}

func TestPageDrawsTheCloudsLane(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	run := sample(t, dir, "")
	h, err := history.Read(strings.NewReader(get(t, dir, "spec/1/"+HistoryFile)))
	g.Expect(err).NotTo(HaveOccurred())
	h.Append(history.Record{Time: h.Start, AWS: &aws.Call{Service: "ec2", Action: "CreateTags" + hostile, Resources: []string{hostile}}})
	var file bytes.Buffer
	g.Expect(h.Write(&file)).To(Succeed())
	put(t, filepath.Join(dir, "spec/1", HistoryFile), file.String())
	finish(t, dir, run)
	g.Expect(visit(t, dir, "#b/breaks")).To(And(HaveField("Lanes", []string{"AWS", "claim", "pod"}), HaveField("Fetchers", 0)))
}
