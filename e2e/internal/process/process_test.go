package process

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const parentVariable = "PROCESS_TEST_PARENT"

// TestMain can act as a parent whose child, and that one's child, hold our standard output open for as long as they live.
func TestMain(m *testing.M) {
	if os.Getenv(parentVariable) == "" {
		m.Run()
		return
	}
	group, err := NewGroup()
	if err == nil {
		child := exec.Command("/bin/sh", "-c", "trap '' TERM HUP; sleep 600 & echo started; wait")
		child.Stdout = os.Stdout
		_, err = group.Start("child", child, os.DevNull)
	}
	if err != nil {
		panic(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	group.Kill()
}

func TestGroupDiesWithItsParent(t *testing.T) {
	g := NewWithT(t)
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), parentVariable+"=1")
	_, err := parent.StdinPipe()
	g.Expect(err).NotTo(HaveOccurred())
	output, err := parent.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(parent.Start()).To(Succeed())
	lines := bufio.NewReader(output)
	g.Expect(lines.ReadString('\n')).To(Equal("started\n"))

	g.Expect(parent.Process.Kill()).To(Succeed())
	ended := make(chan error)
	go func() {
		_, err := lines.ReadByte()
		ended <- err
	}()
	g.Eventually(ended, "1m").Should(Receive(Equal(io.EOF)))
	g.Expect(parent.Wait()).To(MatchError("signal: killed"))
}

func TestReleasedGroupLivesOn(t *testing.T) {
	g := NewWithT(t)
	group, err := NewGroup()
	g.Expect(err).NotTo(HaveOccurred())
	cmd := exec.Command("cat")
	input, err := cmd.StdinPipe()
	g.Expect(err).NotTo(HaveOccurred())
	child, err := group.Start("cat", cmd, os.DevNull)
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(group.Release()).To(Succeed())
	group.Kill()
	g.Expect(input.Close()).To(Succeed())
	g.Expect(child.ExitCode()).To(BeZero())
	g.Expect(group.Start("late", exec.Command("true"), os.DevNull)).Error().To(MatchError(ContainSubstring("has ended")))
}

func TestExitErrorQuotesTheEndOfTheLog(t *testing.T) {
	g := NewWithT(t)
	group, err := NewGroup()
	g.Expect(err).NotTo(HaveOccurred())
	defer group.Kill()
	script := fmt.Sprintf("echo early; echo 'panic: the cause' >&2; printf '%s'; echo last; exit 2", strings.Repeat(`frame\n`, 50))
	child, err := group.Start("etcd", exec.Command("/bin/sh", "-c", script), filepath.Join(t.TempDir(), "log"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(child.ExitError()).To(MatchError(And(
		HavePrefix("etcd ended (exit status 2)\nthe end of its log:\n  panic: the cause\n  frame"), HaveSuffix("\n  last"))))
}
