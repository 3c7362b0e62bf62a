package selftest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestResultsRecordTheVersionsThatRan(t *testing.T) {
	m := newMachine(t)
	stdout, _ := m.run(0, "run", "--focus", "passes-first")
	m.Expect(m.read("results.json")).To(MatchRegexp(`"reported": {\s+"karpenter": "v1.15.2",\s+"kubernetes": "v1.37.2"\s+}`))
	for _, report := range []string{stdout, m.read("results.json"), m.read("summary.md"), m.read("report.html")} {
		m.Expect(report).NotTo(ContainSubstring("compatibility table"), "the default pair is supported")
	}
}

func TestARunStopsIfAnotherVersionAnswers(t *testing.T) {
	m := newMachine(t)
	built := m.forgetKubernetes()
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		impostor := fmt.Sprintf("#!/bin/sh\n[ \"$1\" = --version ] && echo Kubernetes v1.36.7 && exit\nexec '%s' \"$@\"\n", filepath.Join(built, program))
		m.Expect(os.WriteFile(filepath.Join(m.dir, program), []byte(impostor), 0o755)).To(Succeed())
	}
	const complaint = `Kubernetes v1.36.7 was asked for, but the running API server reports "v1.37.2"`
	_, stderr := m.run(3, "run", "-p", "1", "--focus", "passes", "--binaries", m.dir, "--kubernetes", "1.36")
	m.Expect(stderr).To(HaveSuffix("plumbline: " + complaint + "\n"))
	m.Expect(m.results()).To(ConsistOf(ended("passes-first", "errored", "^"+complaint), ended("passes-last", "errored", "^not run: "+complaint)))
}
