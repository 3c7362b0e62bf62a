package selftest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// freeze is long enough to excuse a failure, and too short to end a spec.
const freeze = 8 * time.Second

func registerImpatient() {
	e2e.Register(e2e.Spec{ID: "specimen/gives-up", Title: "fails a while after its step", Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		s.Create(ctx, pool)
		By(waitingStep)
		s.Await(ctx, pool, reconcile.Deleted().Within(freeze/2))
	}})
}

func (m *machine) startGivingUp(flags ...string) *gexec.Session {
	m.t.Helper()
	session := m.start(append([]string{"run", "--focus", "specimen/gives-up"}, flags...)...)
	m.Eventually(session.Err).Should(gbytes.Say(regexp.QuoteMeta(waitingStep)))
	return session
}

func (m *machine) find(family []*process.Process, program string) *process.Process {
	m.t.Helper()
	m.Expect(running(family)).To(ContainElement(program))
	return family[slices.IndexFunc(family, func(p *process.Process) bool { return programOf(p) == program })]
}

func TestFailureBesideAFrozenProcessIsErrored(t *testing.T) {
	worker := filepath.Base(os.Args[0])
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kwok", "karpenter", worker} {
		t.Run(program, func(t *testing.T) {
			m := newMachine(t)
			session := m.startGivingUp()
			victim := m.find(m.descendants(session), program)
			m.Expect(victim.Suspend()).To(Succeed())
			time.Sleep(freeze)
			m.Expect(victim.Resume()).To(Succeed())

			stdout, _ := m.finish(session, 3)
			reason := "^" + program + ` did not answer for \d+s$`
			if program == worker {
				reason = `^plumbline's worker was frozen for \d+s$`
			}
			m.Expect(m.results()).To(ConsistOf(ended("gives-up", "errored", reason)))
			m.Expect(stdout).To(ContainSubstring("besides: expected NodePool pool to be gone"))
		})
	}
}

func TestFailureOnAWorkingClusterIsFailed(t *testing.T) {
	m := newMachine(t)
	m.finish(m.startGivingUp(), 1)
}

func TestHungComponentErrorsOnlyItsSpec(t *testing.T) {
	m := newMachine(t)
	session := m.startWaiting()
	family := m.descendants(session)
	m.Expect(m.find(family, "kube-scheduler").Suspend()).To(Succeed())

	m.finish(session, 3)
	m.Expect(m.results()).To(ConsistOf(
		ended("passes-first", "passed", ""), ended("waits", "errored", `^kube-scheduler did not answer for 3\ds$`), ended("passes-last", "passed", "")))
	m.Expect(running(family)).To(BeEmpty())
}

func TestHungWorkerIsReplaced(t *testing.T) {
	m := newMachine(t)
	session := m.startWaiting()
	family := m.descendants(session)
	for _, p := range family {
		m.Expect(p.Suspend()).To(Succeed())
	}

	m.finish(session, 3)
	m.Expect(m.results()).To(ConsistOf(
		ended("passes-first", "passed", ""), ended("waits", "errored", `^plumbline's worker was silent for 45s`), ended("passes-last", "passed", "")))
	m.Expect(running(family)).To(BeEmpty())
	m.Expect(m.clusters()).To(BeEmpty())
}

func TestKindFailureBesideAFrozenKubeletIsErrored(t *testing.T) {
	m := newDockerMachine(t)
	session := m.startGivingUp(onKind...)
	m.docker("exec", m.node(), "sh", "-c", `kill -STOP $(pidof kubelet); sleep $0; kill -CONT $(pidof kubelet)`, fmt.Sprint(freeze.Seconds()))
	m.finish(session, 3)
	m.Expect(m.results()).To(ConsistOf(ended("gives-up", "errored", `^kubelet did not answer for \d+s$`)))
	m.expectNothingLeft()
}
