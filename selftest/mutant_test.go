package selftest

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/fixtures"
)

func registerPrey() {
	e2e.Register(e2e.Spec{ID: "prey/one-claim", Title: "A pod gets one claim", Run: func(ctx context.Context, s *e2e.Scenario) {
		pod := fixtures.Pod("pod")
		s.Create(ctx, fixtures.NodePool("pool"), pod)
		s.AwaitRunning(ctx, pod)
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1))
	}})
}

func TestAMutantFailsWhatTheProxyAlonePasses(t *testing.T) {
	m := newMachine(t)
	m.run(0, "run", "--focus", "^prey/", "--mutant", "none")
	stdout, _ := m.run(1, "run", "--focus", "^prey/", "--mutant", "duplicate-claims")
	m.Expect(stdout).To(And(MatchRegexp(`(?m)^rerun .*--mutant=duplicate-claims`), Not(ContainSubstring("--keep"))))
	m.Expect(m.read("results.json")).To(ContainSubstring(`"mutant": "duplicate-claims"`))
	m.Expect(m.read("summary.md")).To(ContainSubstring("say nothing about the release"))
}

// TestAReplayedCaseFindsAMutant plays a case as its first format stored it.
func TestAReplayedCaseFindsAMutant(t *testing.T) {
	m := newMachine(t)
	saved, err := filepath.Abs("../e2e/internal/explore/testdata/case-v1.json")
	m.Expect(err).NotTo(HaveOccurred())
	stdout, _ := m.run(1, "explore", "--replay", saved, "--mutant", "evictions-as-deletes")
	m.Expect(stdout).To(MatchRegexp(`(?m)^pdb: broken by 1 seed .*\n .* explore --replay \S+/cases/replay.json .*--mutant=evictions-as-deletes`))
	m.Expect(os.ReadFile(saved)).To(MatchJSON(m.read("cases/replay.json")))
	m.Expect(m.clusters()).To(BeEmpty())
}
