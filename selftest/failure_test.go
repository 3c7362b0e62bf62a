package selftest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/history"
)

func TestFailureExplainsItself(t *testing.T) {
	m := newMachine(t)
	stdout, stderr := m.run(1, "run", "--focus", "breach")

	explanation := m.read("specimen/breach/failure.txt")
	m.Expect(stdout).To(HavePrefix(explanation))
	for _, part := range []string{
		`^FAILED specimen/breach \(Karpenter v1.15.2, Kubernetes v1.37.2, local\)$`,
		`^step +deleting the Node, and claiming that its claim stays$`,
		`^at +.*specimens_test.go:\d+$`,
		`^expected +NodeClaim pool-\w+ never to be deleted$`,
		`^observed +it did at \+\d+\.\ds$`,
		`^fault +product: `,
		`^history .*NodeClaim pool-\w+ +created`,
		`NodeClaim pool-\w+ +DELETE by karpenter, 200$`,
		`NodeClaim pool-\w+ +deletionTimestamp set.*<- breach$`,
		`^events +\S`,
		`Pod app-\S+ +event Evicted from karpenter`,
		`karpenter.log:\d+ +launched nodeclaim NodeClaim=\{pool-\w+\}`,
		`^evidence +/.*/artifacts/specimen/breach$`,
		`^rerun +\S+ run --focus '\^specimen/breach\$' --karpenter v1.15.2 --kubernetes v1.37.2 --keep `,
	} {
		m.Expect(explanation).To(MatchRegexp("(?m)" + part))
	}
	m.Expect(stderr).To(ContainSubstring("specimen/breach: deleting the Node"), "progress")
	m.Expect(m.read("junit.xml")).To(ContainSubstring(`<failure message="expected NodeClaim`))
	recorded, err := history.Read(strings.NewReader(m.read("specimen/breach/history.jsonl")))
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(recorded.Objects("Node")).NotTo(BeEmpty())
	m.Expect(m.clusters()).To(BeEmpty())

	// The command that it offers fails again, and keeps the cluster.
	stdout, _ = m.shell(1, regexp.MustCompile(`(?m)^rerun +(.*)$`).FindStringSubmatch(explanation)[1])
	m.Expect(m.read("specimen/breach/failure.txt")).To(Equal(explanation), "the first run's evidence is still there")
	m.Expect(stdout).To(ContainSubstring("export KUBECONFIG="))
	kubeconfig := regexp.MustCompile(`export KUBECONFIG=(\S+)`).FindStringSubmatch(stdout)[1]
	m.Expect(poolsIn(t, kubeconfig)).To(ConsistOf("pool"))
	components := workingIn(t, filepath.Dir(kubeconfig))
	m.Expect(running(components)).To(HaveLen(6))
	m.run(0, "down")
	m.Expect(running(components)).To(BeEmpty())
	_, err = os.Stat(kubeconfig)
	m.Expect(err).To(MatchError(os.ErrNotExist))
}

func TestEachEndingGetsItsStatus(t *testing.T) {
	m := newMachine(t)
	stdout, _ := m.run(1, "run", "-p", "1", "--focus", "timeout|gomega|refused|skips|misuses|unrecorded|missteers|runs-late|panics|exits|passes-last")
	m.Expect(m.results()).To(ConsistOf(
		ended("timeout", "failed", `^expected NodePool pool to have Ready=True, but after 1s, it has Ready=False, reason "UnhealthyDependents"`),
		ended("gomega", "failed", `NodePool pool.* to be empty$`),
		ended("refused", "failed", `^expected the API to accept the create of NodePool pool, but .*budgets\[0\].nodes`),
		ended("skips", "skipped", `^it needs <something> & more$`),
		ended("misuses", "errored", `NodePool never-created is not in the history`),
		ended("unrecorded", "errored", `the kind ReplicaSet is not recorded`),
		ended("missteers", "errored", `^the simulated cloud is misconfigured: reservation r is for the unknown instance type mistyped`),
		ended("runs-late", "errored", `^the spec's set-up ended 1m.* too late`),
		ended("panics", "errored", `^the spec panicked: a bug in the spec$`),
		ended("exits", "errored", `^the worker ended`),
		ended("passes-last", "passed", `^$`),
	))
	m.Expect(stdout).To(ContainSubstring("\n1 passed, 3 failed, 6 errored, 1 skipped, 0 known issues in "))
	m.Expect(m.read("specimen/gomega/failure.txt")).To(MatchRegexp(`(?m)^history .*NodePool pool +created`))
	m.Expect(m.clusters()).To(BeEmpty())
}

func TestRepeatGivesAnEntryAndAFolderPerAttempt(t *testing.T) {
	m := newMachine(t)
	m.run(0, "run", "-p", "1", "--focus", "passes-first", "--repeat", "2")
	m.Expect(m.results()).To(HaveExactElements(ended("passes-first", "passed", ""), ended("passes-first", "passed", "")))
	for _, folder := range []string{"attempt-1", "attempt-2"} {
		log := m.read("specimen/passes-first/" + folder + "/karpenter.log")
		m.Expect(strings.Count(log, "discovered karpenter version")).To(Equal(1), "each attempt has its own Karpenter, and its own log")
	}

	// A run in which nothing was tested is no success, and leaves nothing of the earlier one.
	m.run(2, "run", "--focus", "skips")
	m.Expect(filepath.Glob(filepath.Join(m.dir, "artifacts", "specimen", "*"))).To(ConsistOf(HaveSuffix("skips")))
}
