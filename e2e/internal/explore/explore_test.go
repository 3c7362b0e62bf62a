package explore

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
)

const seedsTried = 300

var newest = Target{Releases: []string{""}}

func TestEverySeedGivesAValidCaseThatSurvivesItsFile(t *testing.T) {
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "case.json")
	used := map[Verb]bool{}
	for seed := range uint64(seedsTried) {
		c := Generate(seed, newest)
		g.Expect(Generate(seed, newest)).To(Equal(c))
		g.Expect(os.WriteFile(file, c.JSON(), 0o644)).To(Succeed())
		g.Expect(Load(file)).To(Equal(c))
		g.Expect(Vary(c, seed, newest).validate()).To(Succeed())
		g.Expect(c).To(Equal(Generate(seed, newest)), "the case that was varied")
		for _, action := range c.Actions {
			used[action.Do] = true
		}
	}
	g.Expect(used).To(HaveLen(len(verbs)))
}

func TestTheFirstFormatStillLoads(t *testing.T) {
	g := NewWithT(t)
	c, err := Load("testdata/case-v1.json")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(c.Actions).To(ConsistOf(HaveField("String()", "deleting NodeClaim 1 of pool-a")))
	g.Expect(c.Pools[0].object(nil).Spec.Disruption.Budgets).To(HaveExactElements(
		HaveField("Reasons", BeEmpty()), Equal(karpv1.Budget{Nodes: "0", Reasons: []karpv1.DisruptionReason{"Empty"}})))
	g.Expect(c.Workloads[0].objects()).To(HaveExactElements(HaveField("Spec.MaxUnavailable.IntVal", BeZero()), HaveField("Name", "app-1")))
}

func TestACaseSavedOnWindowsLoadsAlike(t *testing.T) {
	want := Generate(1, newest)
	for name, saved := range map[string]encoding.Encoding{"UTF-8": unicode.UTF8BOM, "UTF-16": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		t.Run(name, func(t *testing.T) {
			g, file := NewWithT(t), filepath.Join(t.TempDir(), "case.json")
			content := lo.Must(saved.NewEncoder().String(strings.ReplaceAll(string(want.JSON()), "\n", "\r\n")))
			g.Expect(os.WriteFile(file, []byte(content), 0o644)).To(Succeed())
			g.Expect(Load(file)).To(Equal(want))
		})
	}
}

func TestABadCaseIsRefusedByItsCause(t *testing.T) {
	valid, err := os.ReadFile("testdata/case-v1.json")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for cause, edit := range map[string][2]string{
		"lacks schemaVersion 1":                  {`"schemaVersion": 1`, `"schemaVersion": 2`},
		"field workloads.0.replica: unknown":     {`"replicas"`, `"replica"`},
		"line 3: field seed":                     {`"seed": 7`, `"seed": -7`},
		`actions.0.do has "explode"`:             {`"delete-claim"`, `"explode"`},
		`actions.0.target has "app-1"`:           {`"target": "pool-a"`, `"target": "app-1"`},
		"actions.0.number is -1":                 {`"number": 1`, `"number": -1`},
		`workloads.0.pool has "pool-z"`:          {`"pool": "pool-a"`, `"pool": "pool-z"`},
		`the name "pool-a" is used twice`:        {`"name": "app-1"`, `"name": "pool-a"`},
		`the name "A b" is not`:                  {`"name": "app-1"`, `"name": "A b"`},
		`pools.0.budgets.nodes is "101%"`:        {`"nodes": "1"`, `"nodes": "101%"`},
		"pools.0.capacityTypes lacks on-demand":  {`"on-demand", `, ``},
		`requires has ["x"] for Gt`:              {`"maxUnavailable"`, `"requires": [{"key": "a", "operator": "Gt", "values": ["x"]}], "maxUnavailable"`},
		`workloads.0.beside has "nobody"`:        {`"maxUnavailable"`, `"beside": "nobody", "maxUnavailable"`},
		"minAvailable and maxUnavailable are bo": {`"maxUnavailable"`, `"minAvailable": "1", "maxUnavailable"`},
	} {
		t.Run(cause, func(t *testing.T) {
			g, file := NewWithT(t), filepath.Join(t.TempDir(), "case.json")
			g.Expect(os.WriteFile(file, []byte(strings.Replace(string(valid), edit[0], edit[1], 1)), 0o644)).To(Succeed())
			_, err := Load(file)
			g.Expect(err).To(MatchError(And(ContainSubstring(file), ContainSubstring(cause))))
		})
	}
}

func TestShrinkingKeepsOnlyWhatTheFailureNeeds(t *testing.T) {
	g := NewWithT(t)
	does := func(verb Verb) func(Action) bool { return func(a Action) bool { return a.Do == verb } }
	fails := func(c Case) bool {
		drift := slices.IndexFunc(c.Actions, does("drift"))
		return drift >= 0 && slices.ContainsFunc(c.Actions[drift:], does(kill)) && slices.ContainsFunc(c.Workloads, Workload.hasPDB)
	}
	shrunk := 0
	for seed := range uint64(150) {
		c := Generate(seed, newest)
		if !fails(c) {
			continue
		}
		least := Shrink(c, 4, func(batch []Case) []bool {
			g.Expect(len(batch)).To(BeNumerically("<=", 4))
			return lo.Map(batch, func(c Case, _ int) bool { return fails(c) })
		})
		shrunk++
		g.Expect(least.validate()).To(Succeed())
		g.Expect(least.Actions).To(HaveExactElements(HaveField("Do", Verb("drift")), HaveField("Do", kill)))
		g.Expect(least.Workloads).To(ConsistOf(HaveField("Replicas", 1)))
		g.Expect(c).To(Equal(Generate(seed, newest)), "the original")
	}
	g.Expect(shrunk).To(BeNumerically(">", 5))
}

func TestShrinkingStopsWhenNothingMoreIsPlayed(t *testing.T) {
	NewWithT(t).Expect(Shrink(Generate(1, newest), 4, func([]Case) []bool { return nil })).To(Equal(Generate(1, newest)))
}

func TestConsecutiveSeedsCoverEveryPairOfFeatures(t *testing.T) {
	pairs, n := map[[2]string]bool{}, len(features)
	for seed := range uint64(n * (n / 2)) {
		pair := pairOf(1000+seed, features)
		pairs[[2]string{min(pair[0].name, pair[1].name), max(pair[0].name, pair[1].name)}] = true
	}
	NewWithT(t).Expect(pairs).To(HaveLen(n * (n - 1) / 2))
}

func TestACaseUsesOnlyWhatItsTargetHas(t *testing.T) {
	g := NewWithT(t)
	for _, target := range []Target{{Releases: []string{"", "v1.0.8"}}, {Releases: []string{"v1.8.2"}}, {Releases: []string{""}, Lacks: capability.Lacks{capability.KWOKProvider: "it is AWS"}}} {
		refused := 0
		for seed := range uint64(seedsTried) {
			c := Generate(seed, target)
			g.Expect(c.validate()).To(Succeed())
			g.Expect(target.Refuses(Vary(c, seed, target))).To(BeEmpty())
			refused += min(len(target.Refuses(Generate(seed, newest))), 1)
		}
		g.Expect(refused).NotTo(BeZero(), "the cases for the newest release that %v refuses", target)
	}
}

func TestASweepHasEveryWriteAndEveryWatchAtEveryAction(t *testing.T) {
	g, c := NewWithT(t), lo.Must(Load("testdata/case-v1.json"))
	points := c.Points([]history.Measurement{{Name: writesMeasurement, Value: 2}})
	g.Expect(points).To(HaveLen(2 + len(watches)))
	g.Expect(points[1]).To(And(HaveField("Name", "kill-2"), HaveField("Case.KillAfterWrite", 2)))
	g.Expect(points[2].Case.Actions).To(HaveExactElements(
		Equal(Action{c.Actions[0].AfterSeconds, stale, "pods", sweptHold}), And(HaveField("Do", c.Actions[0].Do), HaveField("AfterSeconds", 0))))
}
