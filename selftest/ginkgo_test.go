package selftest

import (
	"encoding/xml"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/onsi/ginkgo/v2/reporters"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/cli"
)

// asSuite is the value of [asPlumbline] that makes the test binary a user's suite of the specimens.
const asSuite = "suite"

func TestSpecimens(t *testing.T) {
	if os.Getenv(asPlumbline) != asSuite {
		t.Skip("the tests of Ginkgo start it")
	}
	cli.Test(t, flag.Args()...)
}

// ginkgo runs the real command on the specimens.
func (m *machine) ginkgo(code int, args ...string) (stdout string) {
	m.t.Helper()
	command, err := exec.Command("go", "tool", "-n", "ginkgo").Output()
	m.Expect(err).NotTo(HaveOccurred())
	self, err := os.Executable()
	m.Expect(err).NotTo(HaveOccurred())
	suite := filepath.Join(m.dir, "specimens.test")
	m.Expect(errors.Join(os.RemoveAll(suite), os.Symlink(self, suite))).To(Succeed())
	args = slices.Concat([]string{asPlumbline + "=" + asSuite, strings.TrimSpace(string(command)), "--no-color"}, args, []string{suite, "--", "-test.run=^TestSpecimens$", "--", "--artifacts", "artifacts"})
	stdout, _ = m.finish(m.startCommand("env", args...), code)
	return stdout
}

func TestGinkgoGivesTheVerdictsOfRun(t *testing.T) {
	m := newMachine(t)
	const focus = "specimen/(passes-first|gomega|skips|panics|exits|declared-(bug-as-predicted|for-the-past|leaks))"
	verdicts := func() map[string]string {
		return lo.SliceToMap(m.results(), func(r result) (string, string) { return r.ID, r.Status })
	}
	m.run(1, "run", "-p", "2", "--focus", focus)
	want := verdicts()
	m.Expect(lo.Uniq(lo.Values(want))).To(ConsistOf("passed", "failed", "errored", "skipped", "known-issue"))

	m.ginkgo(1, "--procs=2", "--focus", focus, "--junit-report=out.xml")
	m.Expect(verdicts()).To(Equal(want))
	m.Expect(m.read("specimen/gomega/failure.txt")).To(HavePrefix("FAILED specimen/gomega"))
	m.Expect(m.clusters()).To(BeEmpty())

	var junit reporters.JUnitTestSuites
	m.Expect(xml.Unmarshal([]byte(m.read("../out.xml")), &junit)).To(Succeed())
	for id, status := range want {
		inGinkgo := map[string]string{"passed": "passed", "failed": "failed", "errored": "failed", "skipped": "skipped", "known-issue": "skipped"}[status]
		t.Run(id, func(t *testing.T) {
			NewWithT(t).Expect(junit.TestSuites[0].TestCases).To(ContainElement(And(HaveField("Name", ContainSubstring(id+":")), HaveField("Status", inGinkgo))))
		})
	}
}

func TestGinkgoSelectsByLabelAndStartsNothingInADryRun(t *testing.T) {
	m := newMachine(t)
	stdout := m.ginkgo(0, "--dry-run", "-v", "--label-filter=crash && needs:karpenter-control")
	m.Expect(stdout).To(And(ContainSubstring("crash/at-its-start"), ContainSubstring("Will run 1 of ")))
	m.Expect(filepath.Join(m.dir, "artifacts")).NotTo(BeADirectory())
	m.Expect(filepath.Join(m.cache, "clusters")).NotTo(BeADirectory())
}
