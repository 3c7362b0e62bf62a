package clusterdir

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/build"
)

func sleeperIn(t *testing.T, dir string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command("sleep", "600")
	cmd.Dir = dir
	NewWithT(t).Expect(cmd.Start()).To(Succeed())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return cmd
}

func TestStopEndsOnlyTheClustersOwnProcesses(t *testing.T) {
	g := NewWithT(t)
	t.Setenv(build.CacheVariable, t.TempDir())
	dir, err := Create("kept")
	g.Expect(err).NotTo(HaveOccurred())
	component, reusedID, visitor := sleeperIn(t, dir.Path(".")), sleeperIn(t, t.TempDir()), sleeperIn(t, dir.Path("."))
	g.Expect(dir.Keep([]int{component.Process.Pid, reusedID.Process.Pid})).To(Succeed())
	g.Expect(Kept()).To(BeEmpty(), "it is still in use")
	dir.Unlock()
	g.Expect(Kept()).To(ConsistOf("kept"))
	g.Expect(Create("kept")).Error().To(MatchError(ErrExists))

	g.Expect(Stop(t.Context(), "kept")).To(Succeed())
	g.Expect(component.Wait()).To(MatchError("signal: killed"))
	g.Expect(dir.Path(".")).NotTo(BeADirectory())
	for _, bystander := range []*exec.Cmd{reusedID, visitor} {
		g.Expect(bystander.Process.Signal(os.Interrupt)).To(Succeed())
		g.Expect(bystander.Wait()).To(MatchError("signal: interrupt"))
	}
}

func TestAbandonedFolderIsClearedAway(t *testing.T) {
	g := NewWithT(t)
	t.Setenv(build.CacheVariable, t.TempDir())
	abandoned, err := Create("abandoned")
	g.Expect(err).NotTo(HaveOccurred())
	inUse, err := Create("in-use")
	g.Expect(err).NotTo(HaveOccurred())
	defer inUse.Unlock()
	abandoned.Unlock()

	g.Expect(Kept()).To(BeEmpty())
	g.Expect(abandoned.Path(".")).NotTo(BeADirectory())
	g.Expect(inUse.Path(".")).To(BeADirectory())
	g.Expect(Create("../escape")).Error().To(MatchError(ContainSubstring("invalid cluster name")))
}

func TestUsersFoldersAreLeftAlone(t *testing.T) {
	g, cache := NewWithT(t), t.TempDir()
	t.Setenv(build.CacheVariable, cache)
	ours, err := Create("ours")
	g.Expect(err).NotTo(HaveOccurred())
	in := func(name string) string { return filepath.Join(cache, "clusters", name) }
	g.Expect(errors.Join(
		os.CopyFS(in("copy-of-ours"), os.DirFS(ours.Path("."))), os.Mkdir(in("empty"), 0o755), os.MkdirAll(in("production/nodes"), 0o755),
		os.WriteFile(in("production/"+containerFile), []byte(ContainerPrefix+"theirs"), 0o600), os.Symlink(ours.Path("."), in("link")))).To(Succeed())
	ours.Unlock()

	g.Expect(Kept()).To(BeEmpty())
	g.Expect(errors.Join(Stop(t.Context(), "production"), RemoveAbandoned(t.Context()))).To(Succeed())
	for _, name := range []string{"empty", "production"} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(Create(name)).Error().To(MatchError(ContainSubstring("lacks plumbline's marker")))
		})
	}
	g.Expect(filepath.Glob(in("*"))).To(ConsistOf(in("copy-of-ours"), in("empty"), in("link"), in("production")))
	g.Expect(in("production/nodes")).To(BeADirectory())
}
