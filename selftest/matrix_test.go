package selftest

import (
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

func TestMatrixOutlivesABrokenCellAndResumes(t *testing.T) {
	m := newMachine(t)
	const broken, first, last = "checkout-fork-on-v1.37.2-local-focus", "v1.15.2-on-v1.37.2-local-focus", "v1.15.2-on-v1.37.2-local-focus-2"
	for path, content := range map[string]string{
		"fork/go.mod":       "module sigs.k8s.io/karpenter\n",
		"fork/kwok/main.go": "package main\n",
		"cells.yaml":        "cells:\n- {karpenter: [./fork, 1.15], focus: passes-first}\n- {karpenter: 1.15, focus: passes-last}\n",
	} {
		m.Expect(os.MkdirAll(filepath.Dir(filepath.Join(m.dir, path)), 0o755)).To(Succeed())
		m.Expect(os.WriteFile(filepath.Join(m.dir, path), []byte(content), 0o644)).To(Succeed())
	}
	command := []string{"matrix", "--file", "cells.yaml", "--kubernetes", "1.37"}

	session := m.start(command...)
	m.Eventually(session.Err).Should(gbytes.Say(regexp.QuoteMeta(last + ": running it")))
	session.Signal(syscall.SIGKILL)
	m.finish(session, 128+int(syscall.SIGKILL))
	_, stderr := m.run(2, "report", "artifacts/matrix")
	m.Expect(stderr).To(And(ContainSubstring("cell "+last+": it has not finished"), ContainSubstring("INCOMPLETE, 3 cells: 1 missing, 1 broken, 1 passed")))
	before := m.read("matrix/" + first + "/results.json")

	stdout, stderr := m.run(3, command...)
	m.Expect(stderr).To(And(ContainSubstring(broken+": running it again"), ContainSubstring(first+": reusing its results")))
	m.Expect(stdout).To(ContainSubstring("3 cells: 1 broken, 2 passed"))
	m.Expect(m.read("matrix/" + first + "/results.json")).To(Equal(before))
	m.run(0, "report", "artifacts/matrix")
}
