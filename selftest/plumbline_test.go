package selftest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/plumbline/plumbline/e2e/cluster/local"
)

// patience is how long a test waits for what normally takes seconds.
const patience = 4 * time.Minute

// machine is a user's computer as one test sees it: built binaries, but no clusters or files of other tests.
type machine struct {
	*WithT
	t     *testing.T
	dir   string
	cache string
	env   []string
}

// builtBinaries returns the folder of builds in the real cache, after a cluster's creation has filled it.
var builtBinaries = sync.OnceValues(func() (string, error) {
	cluster := local.NewProvider()
	cluster.WithName(fmt.Sprintf("selftest-%d", os.Getpid()))
	kubeconfig, err := cluster.Create(context.Background())
	if err != nil {
		return "", err
	}
	// Only this builds kubectl.
	return filepath.Join(kubeconfig, "..", "..", "..", "bin"), errors.Join(cluster.Destroy(context.Background()), warmCache())
})

// warmCache fills the real cache, which takes longer than any test is patient.
func warmCache(flags ...string) error {
	cmd := exec.Command(os.Args[0], append([]string{"cache", "warm"}, flags...)...)
	cmd.Env = append(cmd.Environ(), asPlumbline+"=1")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	needsCluster(t)
	t.Parallel()
	m := (&machine{dir: t.TempDir(), cache: t.TempDir()}).in(t)
	binaries, err := builtBinaries()
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(os.Symlink(binaries, filepath.Join(m.cache, "bin"))).To(Succeed())
	m.env = append(os.Environ(), asPlumbline+"=1", "PLUMBLINE_CACHE="+m.cache)
	t.Cleanup(func() { m.run(0, "down") })
	return m
}

// in returns the same machine, with its failures reported to t, such as a subtest.
func (m *machine) in(t *testing.T) *machine {
	t.Helper()
	sub := *m
	sub.WithT, sub.t = NewWithT(t), t
	sub.SetDefaultEventuallyTimeout(patience)
	sub.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	return &sub
}

func (m *machine) startCommand(name string, args ...string) *gexec.Session {
	m.t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = m.dir, m.env
	session, err := gexec.Start(cmd, nil, nil)
	m.Expect(err).NotTo(HaveOccurred())
	m.t.Cleanup(func() { <-session.Kill().Exited })
	return session
}

func (m *machine) start(args ...string) *gexec.Session {
	m.t.Helper()
	self, err := os.Executable()
	m.Expect(err).NotTo(HaveOccurred())
	return m.startCommand(self, args...)
}

// finish waits for a command, checks its exit code, and returns its standard output and error.
func (m *machine) finish(session *gexec.Session, code int) (stdout, stderr string) {
	m.t.Helper()
	m.Eventually(session.Exited).Should(BeClosed())
	stdout, stderr = string(session.Out.Contents()), string(session.Err.Contents())
	m.Expect(session.ExitCode()).To(Equal(code), "%s\n%s", stderr, stdout)
	return stdout, stderr
}

func (m *machine) run(code int, args ...string) (stdout, stderr string) {
	m.t.Helper()
	return m.finish(m.start(args...), code)
}

func (m *machine) shell(code int, script string) (stdout, stderr string) {
	m.t.Helper()
	return m.finish(m.startCommand("/bin/sh", "-c", script), code)
}

// startWaiting starts a run of one spec that passes, one that waits, and one more, and returns while the second waits.
func (m *machine) startWaiting(flags ...string) *gexec.Session {
	m.t.Helper()
	session := m.start(append([]string{"run", "-p", "1", "--focus", "passes|waits"}, flags...)...)
	m.Eventually(session.Err).Should(gbytes.Say(regexp.QuoteMeta(waitingStep)))
	return session
}

func (m *machine) read(name string) string {
	m.t.Helper()
	content, err := os.ReadFile(filepath.Join(m.dir, "artifacts", name))
	m.Expect(err).NotTo(HaveOccurred())
	return string(content)
}

// result has the fields of the contract only, as a user's script would.
type result struct {
	ID, Status, Reason      string
	Seconds, VirtualSeconds float64
}

func (m *machine) results() []result {
	m.t.Helper()
	var run struct{ Specs []result }
	m.Expect(json.NewDecoder(bytes.NewBufferString(m.read("results.json"))).Decode(&run)).To(Succeed())
	return run.Specs
}

func ended(id, status, reason string) OmegaMatcher {
	return And(HaveField("ID", "specimen/"+id), HaveField("Status", status), HaveField("Reason", MatchRegexp(reason)))
}

func (m *machine) clusters() []string {
	folders, _ := filepath.Glob(filepath.Join(m.cache, "clusters", "*"))
	return folders
}

// descendants returns the processes that a command has started, directly or not.
func (m *machine) descendants(session *gexec.Session) []*process.Process {
	m.t.Helper()
	all, err := process.Processes()
	m.Expect(err).NotTo(HaveOccurred())
	family := []*process.Process{{Pid: int32(session.Command.Process.Pid)}}
	for i := 0; i < len(family); i++ {
		for _, candidate := range all {
			if parent, _ := candidate.Ppid(); parent == family[i].Pid {
				family = append(family, candidate)
			}
		}
	}
	return family[1:]
}

// workingIn returns the processes whose working directory is a cluster's folder, which are its components.
func workingIn(tb testing.TB, folder string) []*process.Process {
	tb.Helper()
	all, listErr := process.Processes()
	folder, err := filepath.EvalSymlinks(folder)
	if err := errors.Join(listErr, err); err != nil {
		tb.Fatal(err)
	}
	return slices.DeleteFunc(all, func(p *process.Process) bool {
		cwd, _ := p.Cwd()
		return cwd != folder
	})
}

// running returns the programs of those processes that have not ended.
func running(processes []*process.Process) (programs []string) {
	for _, p := range processes {
		if status, err := p.Status(); err == nil && !slices.Contains(status, process.Zombie) {
			programs = append(programs, programOf(p))
		}
	}
	return programs
}

func programOf(p *process.Process) string {
	path, _ := p.Exe()
	return filepath.Base(path)
}
