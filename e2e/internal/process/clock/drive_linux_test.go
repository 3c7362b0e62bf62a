package clock

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

const (
	// watch is long enough for hundreds of steps, were any taken.
	watch = 100 * time.Millisecond
	// patience only ends a test that hangs.
	patience = 5 * time.Minute
)

// driven is a clock with a driver.
type driven struct {
	*WithT
	*Clock
	ctx      context.Context
	auditLog string
	trouble  chan error
	// began is the clock's time, and machine the machine's, before it was driven.
	began, machine time.Time
}

func drive(t *testing.T, pids ...int) *driven {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	d := &driven{WithT: NewWithT(t), Clock: create(t), ctx: ctx, auditLog: filepath.Join(t.TempDir(), "audit.log"), trouble: make(chan error, 1)}
	d.SetDefaultEventuallyTimeout(patience)
	d.machine, d.began = time.Now(), d.Now()
	stop, err := d.Drive(Cluster{PIDs: func() []int { return pids }, AuditLog: d.auditLog, Trouble: func(err error) {
		select {
		case d.trouble <- err:
		default:
		}
	}})
	d.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(stop)
	return d
}

// expectNoSkip holds however busy the machine is, as only a skip takes the clock far ahead of it.
func (d *driven) expectNoSkip() {
	d.Expect(d.Since(d.began)).To(BeNumerically("<", 2*time.Since(d.machine)))
}

// shell runs a script, in which read waits for ever.
func shell(t *testing.T, script string, args ...string) *os.Process {
	t.Helper()
	g, cmd := NewWithT(t), exec.CommandContext(t.Context(), "sh", append([]string{"-c", script}, args...)...)
	g.Expect(cmd.StdinPipe()).Error().NotTo(HaveOccurred())
	g.Expect(cmd.Start()).To(Succeed())
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd.Process
}

func TestHoursAreSkippedUpToTheFirstDeadline(t *testing.T) {
	d := drive(t, shell(t, "read _").Pid)
	d.Expect(d.Sleep(d.ctx, time.Hour)).To(Succeed())
	d.Expect(d.Since(d.began)).To(BeNumerically(">=", time.Hour))

	ctx, cancel := d.WithTimeout(d.ctx, time.Hour, errLate)
	defer cancel()
	d.Expect(d.Sleep(ctx, 24*time.Hour)).To(MatchError(errLate))
	d.Expect(d.Since(d.began)).To(And(BeNumerically(">=", 2*time.Hour), BeNumerically("<", 2*time.Hour+2*time.Since(d.machine))))
	d.Expect(d.trouble).NotTo(Receive())
}

func TestNothingIsSkippedWithNoDeadline(t *testing.T) {
	d := drive(t)
	ended, end := context.WithCancel(d.ctx)
	end()
	d.Expect(d.Sleep(ended, time.Hour)).To(MatchError(context.Canceled), "a wait that was given up is no deadline")
	time.Sleep(watch)
	d.expectNoSkip()
}

func TestNothingIsSkippedWhileAProcessWorks(t *testing.T) {
	work := filepath.Join(t.TempDir(), "work")
	NewWithT(t).Expect(os.WriteFile(work, nil, 0o600)).To(Succeed())
	d := drive(t, shell(t, "read _").Pid, shell(t, `while [ -e "$0" ]; do :; done; read _`, work).Pid)
	ctx, cancel := d.WithTimeout(d.ctx, 10*time.Minute, errLate)
	defer cancel()
	time.Sleep(watch)
	d.expectNoSkip()

	d.Expect(os.Remove(work)).To(Succeed())
	<-ctx.Done()
	d.Expect(context.Cause(ctx)).To(MatchError(errLate))
}

func TestNothingIsSkippedWhileThisProcessWorks(t *testing.T) {
	d := drive(t)
	ctx, cancel := d.WithTimeout(d.ctx, 10*time.Minute, errLate)
	defer cancel()
	for began := time.Now(); time.Since(began) < watch; {
		continue
	}
	d.expectNoSkip()

	<-ctx.Done()
	d.Expect(context.Cause(ctx)).To(MatchError(errLate))
}

func TestAStoppedProcessHoldsTheClock(t *testing.T) {
	stopped := shell(t, "read _")
	d := drive(t, stopped.Pid)
	d.Expect(stopped.Signal(syscall.SIGSTOP)).To(Succeed())
	d.Eventually(d.trouble).Should(Receive(MatchError(fmt.Sprintf("sh, process %d, is stopped", stopped.Pid))))
	ctx, cancel := d.WithTimeout(d.ctx, 10*time.Minute, errLate)
	defer cancel()
	time.Sleep(watch)
	d.expectNoSkip()

	d.Expect(stopped.Signal(syscall.SIGCONT)).To(Succeed())
	<-ctx.Done()
	d.Expect(context.Cause(ctx)).To(MatchError(errLate))
}

func TestAProcessThatHasEndedIsTrouble(t *testing.T) {
	ended := shell(t, "exit")
	d := drive(t, ended.Pid)
	d.Eventually(d.trouble).Should(Receive(MatchError(fmt.Sprintf("sh, process %d, has ended", ended.Pid))))
}

func TestLoggedIsClosedEachTimeTheAuditLogGrows(t *testing.T) {
	d := drive(t)
	log, err := os.OpenFile(d.auditLog, os.O_APPEND|os.O_WRONLY, 0)
	d.Expect(err).NotTo(HaveOccurred())
	defer log.Close()
	for _, verb := range []string{"create", "get"} {
		logged := d.Logged()
		d.Expect(d.Sleep(d.ctx, time.Second)).To(Succeed())
		d.Expect(logged).NotTo(BeClosed())
		d.Expect(fmt.Fprintf(log, `{"verb":%q}`, verb)).Error().NotTo(HaveOccurred())
		d.Eventually(logged).Should(BeClosed())
	}
}
