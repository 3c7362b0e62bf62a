package build

import (
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/plumbline/plumbline/e2e/internal/process/clock"
)

// ticker tells the time when it starts. It then works through each hour that it has waited for, and gives up if time is skipped meanwhile.
const ticker = `package main
import "time"
var version string
func main() {
	start := time.Now()
	println(start.UnixNano())
	for hour := 1; ; hour++ {
		time.Sleep(time.Until(start.Add(time.Duration(hour) * time.Hour)))
		woke := time.Now()
		for i := 0; i < 200_000_000; i++ { version = "" }
		if time.Since(woke) > time.Minute { panic("time was skipped during work") }
		println("hour", hour, "by the wall clock", int(time.Now().Round(0).Sub(start.Round(0)).Hours()))
	}
}
`

func TestProgramsFollowTheSharedClock(t *testing.T) {
	g := NewWithT(t)
	dir, err := cache{dir: t.TempDir(), progress: io.Discard}.ensure(t.Context(), tiny(t, ticker))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(Binaries{Karpenter: dir}.FollowClock()).To(BeTrue())
	g.Expect(Binaries{Karpenter: dir, ControlPlane: t.TempDir()}.FollowClock()).To(BeFalse())

	path := filepath.Join(t.TempDir(), clock.File)
	shared, err := clock.Create(path)
	g.Expect(err).NotTo(HaveOccurred())
	// start expects a program to tell the time of this clock, and returns what it says after that.
	start := func(follows *clock.Clock, env string) (pid int, later func() string) {
		cmd, output := exec.CommandContext(t.Context(), filepath.Join(dir, "renamed")), gbytes.NewBuffer()
		cmd.Env, cmd.Stderr = []string{env}, output
		before := follows.Now()
		g.Expect(cmd.Start()).To(Succeed())
		t.Cleanup(func() { _ = cmd.Wait() })
		g.Eventually(output, time.Minute).Should(gbytes.Say("\n"))
		first := string(output.Contents())
		g.Expect(strconv.ParseInt(strings.TrimSpace(first), 10, 64)).To(And(BeNumerically(">=", before.UnixNano()), BeNumerically("<=", follows.Now().UnixNano())))
		return cmd.Process.Pid, func() string { return strings.TrimPrefix(string(output.Contents()), first) }
	}
	follower, followed := start(shared, clock.Variable+"="+path)
	other, ignored := start(nil, "NOTHING=")

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	stop, err := shared.Drive(clock.Cluster{PIDs: func() []int { return []int{follower, other} }, AuditLog: filepath.Join(t.TempDir(), "audit.log")})
	g.Expect(err).NotTo(HaveOccurred())
	err = shared.Sleep(ctx, 2*time.Hour+10*time.Minute)
	stop()
	g.Expect(err).NotTo(HaveOccurred())
	g.Eventually(followed, time.Minute).Should(Equal("hour 1 by the wall clock 1\nhour 2 by the wall clock 2\n"))
	g.Expect(ignored()).To(BeEmpty(), "without the variable, a program keeps the machine's time")

	// The two clocks are now hours apart, and a released one is read by another formula.
	shared.Release()
	start(shared, clock.Variable+"="+path)
	start(nil, "NOTHING=")
}

func TestAGoThatThePatchDoesNotFitStillBuilds(t *testing.T) {
	g, progress := NewWithT(t), gbytes.NewBuffer()
	fitting := clock.RuntimeSource
	t.Cleanup(func() { clock.RuntimeSource = fitting })
	clock.RuntimeSource = strings.ReplaceAll(fitting, "wakeNetPoller", "renamedInALaterGo")

	dir, err := cache{dir: t.TempDir(), progress: progress}.ensure(t.Context(), tiny(t, printsVersion))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(progress).To(gbytes.Say(`(?s)the virtual clock does not fit this Go.*renamedInALaterGo`))
	g.Expect(exec.Command(filepath.Join(dir, "renamed")).CombinedOutput()).To(BeEquivalentTo("v0.1.0"))
	g.Expect(Binaries{Karpenter: dir}.FollowClock()).To(BeFalse())
}
