package health

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/plumbline/plumbline/e2e/internal/process/clock"
)

const (
	interval      = time.Second
	retryInterval = 100 * time.Millisecond
	// stallAfter is a silence that can make a correct Karpenter look wrong. It is half the lag that the invariants allow on the real clock.
	stallAfter = 5 * time.Second
	// hangAfter is a silence that ends the attempt.
	hangAfter = 30 * time.Second
)

// Cluster is what a monitor watches.
type Cluster interface {
	// Alive ends when a component dies, with that as its cause.
	Alive() context.Context
	// HealthChecks lists a component before those whose checks pass through it, as the first that is silent gets the blame.
	HealthChecks() []Check
	// Clock is nil if the cluster has the machine's time.
	Clock() *clock.Clock
}

// Report is what a monitor has seen.
type Report struct {
	// Broken says why there can be no verdict: a component died or hung.
	Broken error
	// Stall names a component that was silent for so long that a failure cannot be blamed on Karpenter.
	Stall error
	// Crash is set if Karpenter ended by itself while all else worked.
	Crash *CrashError
}

// Monitor asks each component for a sign of life once a second.
type Monitor struct {
	cluster Cluster
	// watching outlasts alive by the time that it takes, after Karpenter's crash, to show that all else works.
	watching, alive context.Context
	end, die        context.CancelCauseFunc
	unwatch         func() bool

	mu         sync.Mutex
	components []*component
	crash      *CrashError
	// looked is when this process last ran, and frozen the longest time for which it did not.
	looked time.Time
	frozen time.Duration
}

type component struct {
	Check
	paused bool
	// silentSince is when the first question that is still unanswered was asked, or zero.
	silentSince moment
	longest     time.Duration
	complaint   error
}

// moment is a time on both clocks. A stall must show on the cluster's too, by which Karpenter is judged.
type moment struct{ machine, cluster time.Time }

func (m *Monitor) now() moment { return moment{time.Now(), m.cluster.Clock().Now()} }

func (c *component) silence() time.Duration {
	if c.silentSince == (moment{}) {
		return 0
	}
	return time.Since(c.silentSince.machine)
}

func (m *Monitor) endSilence(c *component) {
	if c.silentSince != (moment{}) {
		// A question that is asked just as the clock skips seems slow by that clock alone.
		c.longest, c.silentSince = max(c.longest, min(c.silence(), m.now().cluster.Sub(c.silentSince.cluster))), moment{}
	}
}

var errStopped = errors.New("the monitor was stopped")

// Watch starts a monitor, which must be stopped.
func Watch(cluster Cluster) *Monitor {
	m := &Monitor{cluster: cluster, looked: time.Now()}
	m.watching, m.end = context.WithCancelCause(context.Background())
	m.alive, m.die = context.WithCancelCause(m.watching)
	for _, check := range cluster.HealthChecks() {
		m.components = append(m.components, &component{Check: check})
	}
	m.noteDeath()
	m.unwatch = context.AfterFunc(cluster.Alive(), m.noteDeath)
	for _, c := range m.components {
		go m.repeat(func() { m.ask(c) })
	}
	go m.repeat(m.look)
	return m
}

// Alive ends when a component dies or hangs, with that as its cause.
func (m *Monitor) Alive() context.Context { return m.alive }

// Pause exempts components while plumbline itself has them down. With no names, it exempts all.
func (m *Monitor) Pause(names ...string) { m.setPaused(true, names) }

// Resume undoes [Monitor.Pause].
func (m *Monitor) Resume(names ...string) { m.setPaused(false, names) }

func (m *Monitor) setPaused(paused bool, names []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.components {
		if len(names) == 0 || slices.Contains(names, c.Component) {
			m.endSilence(c)
			c.paused = paused
		}
	}
}

// Stop first waits for one more answer from each component, since one may have hung a moment ago.
func (m *Monitor) Stop(ctx context.Context) Report {
	defer m.end(errStopped)
	defer m.unwatch()
	defer context.AfterFunc(ctx, func() { m.end(context.Cause(ctx)) })()
	var asking sync.WaitGroup
	for _, c := range m.components {
		asking.Go(func() {
			for !m.ask(c) && m.sleep(retryInterval) {
				m.look()
			}
		})
	}
	asking.Wait()
	m.noteDeath()
	m.look()

	m.mu.Lock()
	defer m.mu.Unlock()
	report := Report{Broken: context.Cause(m.watching), Stall: m.firstSilent(stallAfter, func(c *component) time.Duration { return c.longest })}
	switch {
	case m.crash == nil || report.Broken != nil:
	case report.Stall != nil:
		report.Broken = fmt.Errorf("%w\nbesides: %s", report.Stall, m.crash.Error())
	default:
		report.Crash = m.crash
	}
	return report
}

func (m *Monitor) noteDeath() {
	death := context.Cause(m.cluster.Alive())
	crash, crashed := errors.AsType[*CrashError](death)
	if !crashed {
		if death != nil {
			m.end(death)
		}
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.crash = crash
	m.die(crash)
	for _, c := range m.components {
		if c.Component == Karpenter {
			c.silentSince = moment{}
		}
	}
}

func (m *Monitor) exempt(c *component) bool {
	return c.paused || m.crash != nil && c.Component == Karpenter
}

// ask reports whether a component has answered, or need not.
func (m *Monitor) ask(c *component) bool {
	m.mu.Lock()
	exempt := m.exempt(c)
	if !exempt && c.silentSince == (moment{}) {
		c.silentSince = m.now()
	}
	m.mu.Unlock()
	if exempt {
		return true
	}
	err := c.Ask(m.watching)

	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		m.endSilence(c)
	} else if m.watching.Err() == nil {
		c.complaint = err
	}
	return err == nil
}

// look ends the watch if this process was frozen, or a component has hung.
func (m *Monitor) look() {
	m.mu.Lock()
	defer m.mu.Unlock()
	gap := time.Since(m.looked)
	m.looked = time.Now()
	if m.cluster.Clock() == nil {
		m.frozen = max(m.frozen, gap)
	} else if gap > stallAfter {
		// A virtual clock has stood still meanwhile, so nothing is lost, and nobody is to blame.
		for _, c := range m.components {
			if c.silence() > 0 {
				c.silentSince.machine = m.looked
			}
		}
	}
	if m.firstSilent(hangAfter, (*component).silence) != nil {
		// The cause may have been asked a moment later than what depends on it.
		m.end(m.firstSilent(hangAfter-stallAfter, (*component).silence))
	}
}

// firstSilent blames this process before any component, as all of them seem silent while it is frozen.
func (m *Monitor) firstSilent(limit time.Duration, silence func(*component) time.Duration) error {
	if m.frozen >= limit {
		return fmt.Errorf("plumbline's worker was frozen for %s", m.frozen.Round(time.Second))
	}
	for _, c := range m.components {
		if silent := silence(c); silent >= limit && c.complaint != nil {
			return fmt.Errorf("%s did not answer for %s\nits last error: %w", c.Component, silent.Round(time.Second), c.complaint)
		} else if silent >= limit {
			return fmt.Errorf("%s did not answer for %s", c.Component, silent.Round(time.Second))
		}
	}
	return nil
}

func (m *Monitor) repeat(do func()) {
	for more := true; more; more = m.sleep(interval) {
		do()
	}
}

// sleep reports whether the watch goes on.
func (m *Monitor) sleep(length time.Duration) bool {
	select {
	case <-m.watching.Done():
		return false
	case <-time.After(length):
		return true
	}
}
