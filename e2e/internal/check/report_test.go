package check

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

func render(g Gomega, report Report) (text, json string) {
	var asText, asJSON strings.Builder
	g.Expect(report.WriteText(&asText, false)).To(Succeed())
	g.Expect(report.WriteJSON(&asJSON)).To(Succeed())
	return asText.String(), asJSON.String()
}

func poolWithBudgets(budgets string) string {
	return strings.Replace(poolWith(""), "consolidateAfter: 1m", "budgets: ["+budgets+"]", 1)
}

func TestWeekTableIsInTheUsersZone(t *testing.T) {
	g := NewWithT(t)
	options := optionsFor(poolWithBudgets(`{nodes: 25%, reasons: [Empty]}, {nodes: "0", schedule: "30 12 * * mon-fri", duration: 4h, reasons: [Drifted]}`))
	options.Now, options.Nodes = options.Now.In(lo.Must(time.LoadLocation("Asia/Seoul"))), 10
	text, _ := render(g, run(t, options))
	g.Expect(text).To(HavePrefix(`NodePool pool (stdin:1): how many of 10 nodes may be disrupted at once, in the week of 21 Dec 2026, Asia/Seoul
  days     hours        Drifted  Empty  Underutilized  Unhealthy
  Mon      00:00-21:30  all      3      all            all
           21:30-24:00  0        3      all            all
  Tue-Fri  00:00-01:30  0        3      all            all
           01:30-21:30  all      3      all            all
           21:30-24:00  0        3      all            all
  Sat      00:00-01:30  0        3      all            all
           01:30-24:00  all      3      all            all
  Sun      00:00-24:00  all      3      all            all

`))
}

func TestPoolsShareAWeekOnlyIfTheirBudgetsAreTheSame(t *testing.T) {
	report := run(t, optionsFor(poolWithBudgets(`{nodes: "3"}`)+poolWithBudgets(`{nodes: "3", reasons: []}`)+poolWithBudgets(`{nodes: "${N}"}`)))
	g := NewWithT(t)
	g.Expect(lo.Map(report.Weeks, func(w Week, _ int) string { return rowsOf(w.days[0])[0] })).To(Equal([]string{"00:00-24:00\t3\t3\t3\t3", "00:00-24:00\tall\tall\tall\tall"}))
	g.Expect(report.LeftOut).To(ConsistOf(HaveField("Reason", ContainSubstring("no week table"))))
}

func TestJSONKeepsItsShape(t *testing.T) {
	g := NewWithT(t)
	report := run(t, optionsFor(poolWithBudgets(`{nodes: "0", reasons: [Empty]}`)+"a: b"))
	clear(report.Weeks[0].days[1:])
	report.Findings[0].Message, report.Findings[0].Consequence, report.Findings[0].Fix = "m", "c", "f"
	var json strings.Builder
	g.Expect(report.WriteJSON(&json)).To(Succeed())
	g.Expect(json.String()).To(MatchJSON(`{"karpenter": "v1.15.2", "awsProvider": "v1.15.0", "kubernetes": "v1.37.2", "objects": 1, "timezone": "UTC",
		"findings": [{"id": "budget-always-zero", "severity": "warning", "file": "stdin", "line": 1, "object": "NodePool pool",
			"message": "m", "consequence": "c", "fix": "f", "spec": "budgets/most-restrictive-wins"}],
		"weeks": [{"file": "stdin", "line": 1, "nodePool": "pool", "nodes": 100, "periods": [{"from": "2026-12-21T00:00:00Z", "to": "2026-12-22T00:00:00Z",
			"allowed": {"Drifted": null, "Empty": 0, "Underutilized": null, "Unhealthy": null}}]}],
		"leftOut": [{"file": "stdin", "line": 4, "reason": "not a Kubernetes object"}]}`))
}

func TestUsersTextStaysTextAndSecretsStaySecret(t *testing.T) {
	const hostile = `"a\e[2J\u009b\u202e\nforged"`
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "a\x1b[2J\nforged.yaml")
	content := strings.Replace(poolWith(hostile+": 1"), "name: pool", "name: "+hostile, 1) +
		"{apiVersion: example.com/v1, kind: " + hostile + "}\n---\n{apiVersion: v1, kind: " + hostile + "}\n---\n" +
		"{apiVersion: v1, kind: SecretList, items: [{metadata: {name: a}, hunter2: 1, data: {hunter2: \"${hunter2}\"}}]}\n"
	g.Expect(os.WriteFile(file, []byte(content), 0o444)).To(Succeed())
	options := optionsFor("")
	options.Source.Paths = []string{file}
	text, json := render(g, run(t, options))
	g.Expect([]string{text, json}).To(HaveEach(And(ContainSubstring("forged"), ContainSubstring("Secret a"), Not(MatchRegexp("\x1b|\u009b|\u202e|\nforged|hunter2")))))
	g.Expect(os.ReadFile(file)).To(BeEquivalentTo(content))
}

func TestTheREADMEShowsRealOutput(t *testing.T) {
	g := NewWithT(t)
	t.Chdir("../../..")
	options := optionsFor("")
	options.Source.Paths = []string{"examples/pool.yaml"}
	text, _ := render(g, run(t, options))
	g.Expect(string(lo.Must(os.ReadFile("README.md")))).To(ContainSubstring("$ plumbline check -f examples/pool.yaml\n%s```", text))
}

func TestAGatesFormatsKeepUsersTextAsText(t *testing.T) {
	report, _ := checkFolder(t, map[string]string{"::a, b%.yaml": poolWith(`"[x](y)\n::error::z": 1`), "main.tf": "karpenter.sh/v1\nkind: NodePool"})
	var commands, sarif strings.Builder
	g := NewWithT(t)
	g.Expect(errors.Join(report.WriteGitHub(&commands), report.WriteSARIF(&sarif))).To(Succeed())
	g.Expect(strings.Split(commands.String(), "\n")).To(HaveExactElements(
		HavePrefix("::error file=%3A%3Aa%2C b%25.yaml,line=2,title=invalid-field::NodePool pool: "), HavePrefix("::notice file=main.tf,line=1,"), HavePrefix("1 object against"), ""))

	var log struct {
		Version string
		Runs    []sarifRun
	}
	g.Expect(json.Unmarshal([]byte(sarif.String()), &log)).To(Succeed())
	g.Expect(log.Version).To(Equal("2.1.0"))
	g.Expect(log.Runs[0].Results).To(ConsistOf(And(HaveField("RuleID", "invalid-field"), HaveField("Level", Error), HaveField("Message.Text", ContainSubstring(`\[x\](y)`)),
		HaveField("Locations", ConsistOf(And(HaveField("Physical.Artifact.URI", "./::a,%20b%25.yaml"), HaveField("Physical.Region.StartLine", 2)))))))
	g.Expect(log.Runs[0].Invocations[0].Notifications).To(HaveLen(1))
}
