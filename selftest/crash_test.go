package selftest

import (
	"context"
	"path/filepath"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/fixtures"
)

const crashReason = `^expected Karpenter to keep running, but it crashed with panic: `

func registerCrashes() {
	e2e.Register(e2e.Spec{ID: "crash/in-a-spec", Title: "v1.15.2 panics on a bound that no value meets", Run: func(ctx context.Context, s *e2e.Scenario) {
		bound := karpv1.NodeSelectorRequirementWithMinValues{Key: "example.com/tier", Operator: corev1.NodeSelectorOpLt, Values: []string{"0"}}
		pod := fixtures.Pod("pod")
		s.Create(ctx, fixtures.NodePool("pool", fixtures.Requirements(bound)), pod)
		s.AwaitRunning(ctx, pod)
	}})
	e2e.Register(e2e.Spec{ID: "crash/at-its-start", Title: "It panics on a setting", Settings: []e2e.Setting{{Name: "FEATURE_GATES", Value: "NodeRepair=perhaps"}}, Run: passes})
}

func crashed(id string) OmegaMatcher {
	return And(HaveField("ID", "crash/"+id), HaveField("Status", "failed"), HaveField("Reason", MatchRegexp(crashReason)))
}

func TestKarpentersCrashIsAFailure(t *testing.T) {
	m := newMachine(t)
	stdout, _ := m.run(1, "run", "-p", "1", "--focus", "^crash/|passes-last", "--keep")
	m.Expect(m.results()).To(ConsistOf(crashed("in-a-spec"), crashed("at-its-start"), ended("passes-last", "passed", "")))
	m.Expect(m.read("crash/in-a-spec/failure.txt")).To(MatchRegexp(`(?s)panic: invalid argument to Intn.*goroutine \d+ .*scheduling/requirement\.go:\d+.*\nfault +product`))
	m.Expect(m.read("crash/in-a-spec/timeline.txt")).To(ContainSubstring("Pod pod"))
	m.Expect(m.read("results.json")).To(ContainSubstring(`"crash": true`))

	kept := regexp.MustCompile(`/\S+/kubeconfig`).FindAllString(stdout, -1)
	m.Expect(kept).To(HaveLen(2))
	for _, kubeconfig := range kept {
		m.Expect(running(workingIn(t, filepath.Dir(kubeconfig)))).To(ContainElements("etcd", "kube-apiserver"))
	}
}

func TestKindKarpentersCrashIsAFailure(t *testing.T) {
	m := newDockerMachine(t)
	stdout, _ := m.run(1, append([]string{"run", "--focus", "crash/in-a-spec", "--keep"}, onKind...)...)
	m.Expect(m.results()).To(ConsistOf(crashed("in-a-spec")))
	m.Expect(stdout).To(MatchRegexp(`scheduling/requirement\.go:\d+`))
	m.Expect(m.containers()).To(HaveLen(1))
}
