package health

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/process/clock"
)

// cluster has components that answer unless they are frozen or dead.
type cluster struct {
	alive context.Context
	die   context.CancelCauseFunc
	// silent holds when each component will answer again.
	silent sync.Map
	clock  atomic.Pointer[clock.Clock]
	dir    string
}

func (c *cluster) Alive() context.Context { return c.alive }
func (c *cluster) Clock() *clock.Clock    { return c.clock.Load() }

// setClock gives the cluster a virtual clock that shows the bubble's time, and then stands still.
func (c *cluster) setClock() {
	c.clock.Store(lo.Must(clock.Create(filepath.Join(lo.Must(os.MkdirTemp(c.dir, "")), clock.File))))
}

func (c *cluster) freeze(component string, length time.Duration) {
	c.silent.Store(component, time.Now().Add(length))
}

func (c *cluster) crash() {
	c.freeze(Karpenter, time.Hour)
	c.die(&CrashError{Status: 2, Panic: "panic: boom"})
}

func (c *cluster) HealthChecks() (checks []Check) {
	for _, component := range []string{"api", "scheduler", Karpenter} {
		checks = append(checks, Check{component, func(context.Context) error {
			for _, needed := range []string{"api", component} {
				if until, frozen := c.silent.Load(needed); frozen && time.Now().Before(until.(time.Time)) {
					return errors.New("timeout")
				}
			}
			return nil
		}})
	}
	return checks
}

// freezeWorker leaves a monitor as it would be had this process not run for a minute, which a bubble cannot bring about.
func freezeWorker(c *cluster, m *Monitor) {
	c.freeze("scheduler", 3*time.Second)
	time.Sleep(interval + interval/2)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.looked = m.looked.Add(-time.Minute)
	for _, asked := range m.components {
		if asked.silence() > 0 {
			asked.silentSince.machine = asked.silentSince.machine.Add(-time.Minute)
		}
	}
}

func TestMonitor(t *testing.T) {
	for name, test := range map[string]struct {
		happen         func(*cluster, *Monitor)
		broken, stall  string
		crash, virtual bool
	}{
		"all answer":    {happen: func(*cluster, *Monitor) { time.Sleep(time.Hour) }},
		"a slow answer": {happen: func(c *cluster, _ *Monitor) { c.freeze("scheduler", 3*time.Second) }},
		"a stall that is over": {stall: "^scheduler did not answer for [78]s", happen: func(c *cluster, _ *Monitor) {
			c.freeze("scheduler", 8*time.Second)
			time.Sleep(time.Minute)
		}},
		"a stall of what others depend on": {stall: "^api did not", happen: func(c *cluster, _ *Monitor) { c.freeze("api", 8*time.Second) }},
		"a hang that has just begun":       {broken: "^scheduler did not answer for 30s", happen: func(c *cluster, _ *Monitor) { c.freeze("scheduler", time.Hour) }},
		"a hang ends the spec": {broken: "^api did not answer for 3[01]s", happen: func(c *cluster, m *Monitor) {
			c.freeze("api", time.Hour)
			<-m.Alive().Done()
		}},
		"a death": {broken: "^killed$", happen: func(c *cluster, _ *Monitor) { c.die(errors.New("killed")) }},
		"a crash": {crash: true, happen: func(c *cluster, m *Monitor) {
			c.crash()
			<-m.Alive().Done()
			time.Sleep(time.Minute)
		}},
		"a crash in an outage": {broken: "(?s)^api did not answer.*besides: Karpenter crashed", stall: "^api", happen: func(c *cluster, _ *Monitor) {
			c.freeze("api", 20*time.Second)
			time.Sleep(15 * time.Second)
			c.crash()
		}},
		"a restart by the spec": {happen: func(c *cluster, m *Monitor) {
			m.Pause(Karpenter)
			c.freeze(Karpenter, time.Minute)
			time.Sleep(time.Minute)
			m.Resume(Karpenter)
		}},
		"a hang after a restart": {broken: "^karpenter did not", happen: func(c *cluster, m *Monitor) {
			m.Pause()
			m.Resume()
			c.freeze(Karpenter, time.Hour)
		}},
		"a freeze of this process":                       {broken: "^plumbline's worker was frozen for 1m", stall: "^plumbline's worker", happen: freezeWorker},
		"one on a virtual clock":                         {virtual: true, happen: freezeWorker},
		"a silence in which a virtual clock stood still": {virtual: true, happen: func(c *cluster, _ *Monitor) { c.freeze("scheduler", 20*time.Second) }},
		"one in which it went on": {virtual: true, stall: "^scheduler did not answer", happen: func(c *cluster, _ *Monitor) {
			c.freeze("scheduler", 20*time.Second)
			time.Sleep(15 * time.Second)
			c.setClock()
		}},
		"a hang on a virtual clock": {virtual: true, broken: "^api did not answer for 3[01]s", happen: func(c *cluster, m *Monitor) {
			c.freeze("api", time.Hour)
			<-m.Alive().Done()
		}},
		"one that outlasts a freeze": {virtual: true, broken: "^scheduler did not answer for 30s", happen: func(c *cluster, m *Monitor) {
			freezeWorker(c, m)
			c.freeze("scheduler", time.Hour)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, c := NewWithT(t), &cluster{dir: t.TempDir()}
				if test.virtual {
					c.setClock()
				}
				c.alive, c.die = context.WithCancelCause(t.Context())
				m := Watch(c)
				synctest.Wait()
				test.happen(c, m)
				report := m.Stop(t.Context())
				g.Expect(report.Broken).To(errorLike(test.broken))
				g.Expect(report.Stall).To(errorLike(test.stall))
				g.Expect(report.Crash != nil).To(Equal(test.crash))
			})
		})
	}
}

func errorLike(pattern string) OmegaMatcher {
	if pattern == "" {
		return Succeed()
	}
	return MatchError(MatchRegexp(pattern))
}
