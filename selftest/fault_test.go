package selftest

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
)

func TestDeadComponentErrorsOnlyItsSpec(t *testing.T) {
	for _, component := range []string{"etcd", "kube-apiserver", "kwok", "karpenter"} {
		t.Run(component, func(t *testing.T) {
			m := newMachine(t)
			session := m.startWaiting()
			family := m.descendants(session)
			m.Expect(m.find(family, component).Kill()).To(Succeed())

			stdout, _ := m.finish(session, 3)
			m.Expect(m.results()).To(ConsistOf(
				ended("passes-first", "passed", ""),
				ended("waits", "errored", "^"+component+` ended \(signal: killed\)$`),
				ended("passes-last", "passed", "")))
			m.Expect(stdout).To(MatchRegexp(`the end of its log:\n +\S`))
			m.Expect(stdout).To(MatchRegexp(`(?m)^fault +environment`))
			m.Expect(running(family)).To(BeEmpty())
			m.Expect(m.clusters()).To(BeEmpty())
		})
	}
}

func TestInterruptKeepsResultsAndLeavesNothing(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			m := newMachine(t)
			session := m.startWaiting()
			family := m.descendants(session)
			m.Expect(running(family)).To(ContainElements("etcd", "karpenter"))

			m.finish(session.Signal(signal), 3)
			m.Expect(running(family)).To(BeEmpty())
			m.Expect(m.results()).To(ConsistOf(
				ended("passes-first", "passed", ""), ended("waits", "errored", "^interrupted$"), ended("passes-last", "errored", "^not run: ")))
			m.Expect(m.read("junit.xml")).To(ContainSubstring(`errors="2"`))
			m.Expect(m.read("specimen/waits/timeline.txt")).To(ContainSubstring(waitingStep))
			m.Expect(m.clusters()).To(BeEmpty())
		})
	}
}

func TestKillLeavesNoProcess(t *testing.T) {
	m := newMachine(t)
	session := m.startWaiting()
	family := m.descendants(session)
	m.Expect(running(family)).To(ContainElements("etcd", "karpenter"))

	stdout, _ := m.run(0, "down")
	m.Expect(stdout).To(Equal("no cluster was left running\n"), "down leaves a run in progress alone")
	m.Expect(running(family)).To(ContainElements("etcd", "karpenter"))

	session.Kill()
	m.Eventually(running).WithArguments(family).Should(BeEmpty())
	m.Expect(m.results()).To(ConsistOf(
		ended("passes-first", "passed", ""), ended("waits", "errored", "ended before"), ended("passes-last", "errored", "ended before")))
	m.run(0, "down")
	m.Expect(m.clusters()).To(BeEmpty())
}

func TestFailedBuildErrorsEverySpec(t *testing.T) {
	m := newMachine(t)
	checkout := filepath.Join(m.dir, "my karpenter")
	m.Expect(os.MkdirAll(filepath.Join(checkout, "kwok"), 0o755)).To(Succeed())
	m.Expect(os.WriteFile(filepath.Join(checkout, "go.mod"), []byte("module sigs.k8s.io/karpenter\n"), 0o644)).To(Succeed())
	m.Expect(os.WriteFile(filepath.Join(checkout, "kwok", "main.go"), []byte("package main\n"), 0o644)).To(Succeed())

	_, stderr := m.run(3, "run", "--focus", "passes", "--karpenter", checkout)
	m.Expect(stderr).To(MatchRegexp(`plumbline: building Karpenter from .*my karpenter: its kwok/main.go lacks the import`))
	m.Expect(m.results()).To(ConsistOf(ended("passes-first", "errored", "^not run: building"), ended("passes-last", "errored", "^not run: building")))
}
