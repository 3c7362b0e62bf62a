package build

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/plumbline/plumbline/e2e/internal/process/clock"
)

// ticker works through each hour that it has waited for, and says so. It gives up if an hour passes during the work.
const ticker = `package main
import "time"
var version string
func main() {
	start := time.Now()
	println("ready")
	for hour := 1; ; hour++ {
		time.Sleep(time.Until(start.Add(time.Duration(hour) * time.Hour)))
		woke := time.Now()
		for i := 0; i < 200_000_000; i++ { version = "" }
		if time.Since(woke) > 10*time.Minute { panic("time was skipped during work") }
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
	g.Expect(clock.Create(path)).To(Succeed())
	shared, err := clock.Open(path)
	g.Expect(err).NotTo(HaveOccurred())
	defer shared.Close()
	start := func(env ...string) (*os.Process, *gbytes.Buffer) {
		cmd, output := exec.CommandContext(t.Context(), filepath.Join(dir, "renamed")), gbytes.NewBuffer()
		cmd.Env, cmd.Stderr = env, output
		g.Expect(cmd.Start()).To(Succeed())
		t.Cleanup(func() { _ = cmd.Wait() })
		g.Eventually(output, time.Minute).Should(gbytes.Say("ready\n"))
		return cmd.Process, output
	}
	follower, followed := start(clock.Variable + "=" + path)
	other, ignored := start("NOTHING=")
	advance := func(by time.Duration) error {
		return shared.Advance(t.Context(), by, []int{follower.Pid, other.Pid}, func() bool { return false })
	}

	g.Expect(advance(3*time.Hour + 30*time.Minute)).To(Succeed())
	g.Eventually(followed.Contents, time.Minute).Should(BeEquivalentTo("ready\nhour 1 by the wall clock 1\nhour 2 by the wall clock 2\nhour 3 by the wall clock 3\n"))
	g.Expect(ignored.Contents()).To(BeEquivalentTo("ready\n"), "without the variable, a program keeps the machine's time")

	g.Expect(follower.Signal(syscall.SIGSTOP)).To(Succeed())
	ahead := shared.Ahead()
	g.Expect(advance(time.Hour)).To(MatchError(MatchRegexp(`^renamed, process \d+, is stopped$`)))
	g.Expect(shared.Ahead()).To(Equal(ahead))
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
