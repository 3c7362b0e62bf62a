package selftest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e"
)

// fillerVariable names the file with which a specimen fills its disk.
const fillerVariable = "SELFTEST_FILLER"

func registerDiskUsers() {
	fill := func() {
		Expect(os.WriteFile(os.Getenv(fillerVariable), make([]byte, 32<<20), 0o600)).To(MatchError(syscall.ENOSPC))
	}
	free := func() { Expect(os.Remove(os.Getenv(fillerVariable))).To(Succeed()) }
	for i, user := range []struct {
		id     string
		before func()
		run    func(context.Context, *e2e.Scenario)
	}{
		{"disk/fills", fill, passes},
		{"disk/meets-it-full", func() {}, passes},
		{"disk/misconfigures", func() {}, missteers},
		{"disk/frees", free, passes},
	} {
		e2e.Register(e2e.Spec{ID: user.id, Title: user.id, Takes: time.Duration(10 - i), Run: func(ctx context.Context, s *e2e.Scenario) {
			user.before()
			user.run(ctx, s)
		}})
	}
}

// runOnSmallDisk gives a run's artifacts a file system of their own, and copies them out afterwards.
func (m *machine) runOnSmallDisk(code int, focus string) (stdout, stderr string) {
	m.t.Helper()
	const mount = `mount -t tmpfs -o size=16m tmpfs "$0"`
	if output, err := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", mount, m.dir).CombinedOutput(); err != nil {
		m.t.Skipf("needs a mount namespace, for a disk that can be filled: %v: %s", err, output)
	}
	self, err := os.Executable()
	m.Expect(err).NotTo(HaveOccurred())
	disk := m.t.TempDir()
	m.env = append(m.env, fillerVariable+"="+filepath.Join(disk, "filler"))
	script := mount + ` && "$1" run -p 1 --focus "$2" --artifacts "$0/artifacts"; code=$?; cp -R "$0/artifacts" . && exit $code`
	return m.finish(m.startCommand("unshare", "--map-root-user", "--mount", "sh", "-c", script, disk, self, focus), code)
}

func TestAFullDiskErrorsOnlyTheSpecsThatMeetIt(t *testing.T) {
	m := newMachine(t)
	m.runOnSmallDisk(3, "^disk/")
	full := And(HaveField("Status", "errored"), HaveField("Reason", MatchRegexp("^saving the evidence: .*no space left on device")))
	m.Expect(m.results()).To(ConsistOf(
		And(HaveField("ID", "disk/fills"), full),
		And(HaveField("ID", "disk/meets-it-full"), full),
		And(HaveField("ID", "disk/misconfigures"), HaveField("Status", "errored"), HaveField("Reason", ContainSubstring("misconfigured"))),
		And(HaveField("ID", "disk/frees"), HaveField("Status", "passed"))))
	m.Expect(m.read("report.html")).NotTo(BeEmpty())
	m.Expect(m.clusters()).To(BeEmpty())
}

func TestADiskThatStaysFullStillGetsItsResultsPrinted(t *testing.T) {
	m := newMachine(t)
	stdout, stderr := m.runOnSmallDisk(3, "^disk/(fills|meets-it-full)$")
	m.Expect(stdout).To(MatchRegexp(`(?m)^errored +disk/meets-it-full .*no space left on device`))
	m.Expect(stderr).To(MatchRegexp(`plumbline: writing the results: .*no space left on device`))
	m.Expect(m.results()).To(And(HaveLen(2), HaveEach(HaveField("Status", "errored"))))
	m.Expect(filepath.Glob(filepath.Join(m.dir, "artifacts", ".*"))).To(ConsistOf(HaveSuffix(".plumbline-files")), "half-written files")
	m.Expect(m.clusters()).To(BeEmpty())
}
