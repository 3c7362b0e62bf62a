package selftest

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"github.com/samber/lo"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

func registerClockUsers() {
	e2e.Register(e2e.Spec{ID: "specimen/clock-leaps", Title: "lets time pass", Takes: 2, Needs: []e2e.Capability{e2e.VirtualClock}, Run: func(ctx context.Context, s *e2e.Scenario) {
		start := s.Now()
		s.Advance(ctx, 10*time.Minute)
		pool := fixtures.NodePool("pool")
		s.Create(ctx, pool)
		Expect(pool.CreationTimestamp.Time).To(And(BeTemporally("~", start.Add(10*time.Minute), 5*time.Second), BeTemporally("~", s.Now(), 5*time.Second)))
	}})
	e2e.Register(e2e.Spec{ID: "specimen/clock-is-the-machines", Title: "calls time.Now", Takes: 1, Run: func(ctx context.Context, s *e2e.Scenario) {
		before, pool := time.Now().Truncate(time.Second), fixtures.NodePool("pool")
		s.Create(ctx, pool)
		Expect(pool.CreationTimestamp.Time).To(And(BeTemporally(">=", before), BeTemporally("<=", time.Now())))
	}})
	// Each round would miss its deadline on the real clock if a freeze fell into it, and the rounds go on until one has.
	e2e.Register(e2e.Spec{ID: "specimen/in-a-hurry", Title: "has no time to lose", AnyClock: true, Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		s.Create(ctx, pool)
		By(waitingStep)
		for took := time.Duration(0); took < freeze; {
			began, deadline := time.Now(), s.Now().Add(freeze/2)
			s.Await(ctx, pool, reconcile.True("Ready"))
			s.Advance(ctx, time.Second)
			s.RequireSetUpBy(deadline)
			took = time.Since(began)
		}
		s.Await(ctx, pool, reconcile.Deleted().Within(time.Second))
	}})
}

func newVirtualMachine(t *testing.T) *machine {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the virtual clock needs Linux")
	}
	return newMachine(t)
}

func TestOnlyASpecThatSaysSoGetsTheVirtualClock(t *testing.T) {
	m := newVirtualMachine(t)
	m.run(0, "run", "-p", "1", "--focus", "specimen/clock-")
	m.Expect(m.results()).To(ConsistOf(
		And(ended("clock-leaps", "passed", ""), HaveField("VirtualSeconds", BeNumerically("~", 600, 5))),
		And(ended("clock-is-the-machines", "passed", ""), HaveField("VirtualSeconds", BeZero()))))
	m.Expect(m.read("results.json")).To(ContainSubstring(`"clock": "virtual"`))

	m.run(0, "run", "--clock", "real", "--focus", "specimen/clock-")
	m.Expect(m.results()).To(ConsistOf(ended("clock-leaps", "skipped", "^needs virtual-clock"), ended("clock-is-the-machines", "passed", "")))
}

func (m *machine) startHurrying() (*gexec.Session, []*process.Process) {
	m.t.Helper()
	session := m.start("run", "--focus", "specimen/in-a-hurry")
	m.Eventually(session.Err).Should(gbytes.Say(regexp.QuoteMeta(waitingStep)))
	return session, m.descendants(session)
}

func TestAFreezeChangesNoVerdictOnTheVirtualClock(t *testing.T) {
	for name, frozen := range map[string]func(program string) bool{
		"karpenter":   func(program string) bool { return program == "karpenter" },
		"the worker":  func(program string) bool { return program == filepath.Base(os.Args[0]) },
		"the machine": func(string) bool { return true },
	} {
		t.Run(name, func(t *testing.T) {
			m := newVirtualMachine(t)
			session, family := m.startHurrying()
			victims := lo.Filter(family, func(p *process.Process, _ int) bool { return frozen(programOf(p)) })
			for _, victim := range victims {
				m.Expect(victim.Suspend()).To(Succeed())
			}
			time.Sleep(freeze + time.Second)
			for _, victim := range victims {
				m.Expect(victim.Resume()).To(Succeed())
			}
			m.finish(session, 1)
			m.Expect(m.results()).To(ConsistOf(ended("in-a-hurry", "failed", "^expected NodePool pool to be gone")))
		})
	}
}

func TestAHungComponentIsErroredOnTheVirtualClock(t *testing.T) {
	m := newVirtualMachine(t)
	session, family := m.startHurrying()
	m.Expect(m.find(family, "kube-scheduler").Suspend()).To(Succeed())
	m.finish(session, 3)
	m.Expect(m.results()).To(ConsistOf(ended("in-a-hurry", "errored", `^kube-scheduler did not answer for 3\ds$`)))
	m.Expect(running(family)).To(BeEmpty())
}
