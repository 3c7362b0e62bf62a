package build

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

const printsVersion = "package main\nvar version string\nfunc main() { print(version) }\n"

func writeTree(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		NewWithT(t).Expect((&scratch{dir: dir}).write(name, []byte(content))).To(Succeed())
	}
	return dir
}

// tiny is a component that the real go command builds in a moment, with no network.
func tiny(t *testing.T, main string) recipe {
	t.Helper()
	return recipe{
		name: "tiny", module: "example.test/tiny", version: "v0.1.0",
		checkout: writeTree(t, filepath.Join(t.TempDir(), "a b"), map[string]string{"go.mod": "module example.test/tiny\ngo 1.24\n", "cmd/v3/main.go": main}),
		programs: map[string]string{"renamed": "example.test/tiny/cmd/v3"},
		stamps:   []string{"main.version=v0.1.0"},
	}
}

func TestBuildsOnceAndStamps(t *testing.T) {
	g, progress := NewWithT(t), gbytes.NewBuffer()
	t.Setenv("GOOS", "windows")
	t.Setenv("GOFLAGS", "-mod=vendor")
	c, r := cache{dir: t.TempDir(), progress: progress}, tiny(t, printsVersion)
	dir, err := c.ensure(t.Context(), r)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(exec.Command(filepath.Join(dir, "renamed")).CombinedOutput()).To(BeEquivalentTo("v0.1.0"))
	g.Expect(progress).To(gbytes.Say(`(?s)building tiny .* min .*compiling \d+ packages.*built tiny .*\n`))

	g.Expect(c.ensure(t.Context(), r)).To(Equal(dir))
	g.Expect(progress).NotTo(gbytes.Say("."))

	// A cleaner of old files may take the programs and leave their folder.
	g.Expect(os.Remove(filepath.Join(dir, "renamed"))).To(Succeed())
	g.Expect(c.ensure(t.Context(), r)).To(Equal(dir))
	g.Expect(filepath.Join(dir, "renamed")).To(BeARegularFile())
}

func TestFailedBuildQuotesTheCompiler(t *testing.T) {
	g := NewWithT(t)
	c := cache{dir: t.TempDir(), progress: io.Discard}
	_, err := c.ensure(t.Context(), tiny(t, "package main\nfunc main() { missing() }\n"))
	g.Expect(err).To(MatchError(MatchRegexp(`(?s)^building tiny .*go build ended \(exit status 1\).*undefined: missing`)))
	g.Expect(os.ReadDir(filepath.Join(c.dir, "bin"))).To(BeEmpty())
}

// cancelAt ends a context when the progress says something.
type cancelAt struct {
	word   string
	cancel context.CancelCauseFunc
}

var errInterrupted = errors.New("interrupted")

func (c cancelAt) Write(p []byte) (int, error) {
	if strings.Contains(string(p), c.word) {
		c.cancel(errInterrupted)
	}
	return len(p), nil
}

func TestInterruptedBuildLeavesTheCacheUsable(t *testing.T) {
	g := NewWithT(t)
	dir, r := t.TempDir(), tiny(t, printsVersion)
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	_, err := cache{dir, cancelAt{"compiling", cancel}}.ensure(ctx, r)
	g.Expect(err).To(MatchError(errInterrupted))
	g.Expect(os.ReadDir(filepath.Join(dir, "bin"))).To(BeEmpty())

	// A killed build does not get to clean up.
	writeTree(t, filepath.Join(dir, "build", r.key()), map[string]string{"work/output/renamed": "half a program", "work/module/go.mod": "half"})
	built, err := cache{dir, io.Discard}.ensure(t.Context(), r)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(exec.Command(filepath.Join(built, "renamed")).CombinedOutput()).To(BeEquivalentTo("v0.1.0"))
}

func TestParallelRunsShareOneBuild(t *testing.T) {
	g := NewWithT(t)
	c, r := cache{dir: t.TempDir(), progress: io.Discard}, tiny(t, printsVersion)
	var builds atomic.Int32
	r.prepare = func(context.Context, *scratch) error {
		builds.Add(1)
		return nil
	}
	errs := make([]error, 3)
	var runs sync.WaitGroup
	for i := range errs {
		runs.Go(func() { _, errs[i] = c.ensure(t.Context(), r) })
	}
	runs.Wait()
	g.Expect(errors.Join(errs...)).To(Succeed())
	g.Expect(builds.Load()).To(BeEquivalentTo(1))
}

func TestScratchModuleRepeatsReplacements(t *testing.T) {
	g := NewWithT(t)
	source := writeTree(t, t.TempDir(), map[string]string{"go.mod": `module k8s.io/kubernetes
go 1.26.0
godebug default=go1.26
require k8s.io/api v0.0.0
replace k8s.io/api => ./staging/src/k8s.io/api
replace example.test/a => example.test/fork v1.0.0
`})
	g.Expect(scratchGoMod(controlPlaneRecipe("v1.37.2"), source)).To(WithTransform(func(b []byte) string { return string(b) }, And(
		ContainSubstring("module "+scratchModule), ContainSubstring("godebug default=go1.26"), ContainSubstring("k8s.io/kubernetes v1.37.2"),
		ContainSubstring("k8s.io/api => k8s.io/api v0.37.2"), ContainSubstring("example.test/a => example.test/fork v1.0.0"))))
	g.Expect(scratchGoMod(recipe{module: "k8s.io/kubernetes", version: "v0.0.0", checkout: source}, source)).
		To(ContainSubstring("k8s.io/api => " + filepath.Join(source, "staging/src/k8s.io/api")))
}

func TestCheckoutsKeyFollowsItsSources(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	keyWith := func(files map[string]string) string {
		r, err := controllerRecipe(provider.Controller{Provider: providers.Default(), Checkout: writeTree(t, dir, files)})
		g.Expect(err).NotTo(HaveOccurred())
		return r.key()
	}
	original := keyWith(map[string]string{"go.mod": "module " + release.KarpenterModule, "pkg/a.go": "package a"})
	g.Expect(keyWith(map[string]string{"README.md": "words", "pkg/a_test.go": "package a", ".git/x.json": "{}", "artifacts/results.json": "{}"})).To(Equal(original))
	edited := keyWith(map[string]string{"pkg/a.go": "package a // edited"})
	g.Expect(edited).NotTo(Equal(original))
	g.Expect(keyWith(map[string]string{"pkg/apis/crds/a.yaml": "kind: x"})).NotTo(Equal(edited))
}

func TestUnmarkedFolderInABuildsWayIsLeftAlone(t *testing.T) {
	for _, parent := range []string{finishedDir, unfinishedDir} {
		t.Run(parent, func(t *testing.T) {
			g, c, r := NewWithT(t), cache{dir: t.TempDir(), progress: io.Discard}, tiny(t, printsVersion)
			theirs := writeTree(t, filepath.Join(c.dir, parent, r.key()), map[string]string{"work/notes": "mine"})
			g.Expect(c.ensure(t.Context(), r)).Error().To(MatchError(ContainSubstring("lacks plumbline's marker")))
			g.Expect(filepath.Join(theirs, "work/notes")).To(BeARegularFile())
		})
	}
}

func TestKubectlIsBuiltOnlyIfItIsOrdered(t *testing.T) {
	g := NewWithT(t)
	t.Setenv(CacheVariable, t.TempDir())
	order := Request{Kubernetes: release.DefaultKubernetes, Karpenter: provider.Controller{Provider: providers.Default(), Version: release.DefaultKarpenter}}
	g.Expect(controlPlaneRecipe(order.Kubernetes).programs).NotTo(HaveKey("kubectl"))
	g.Expect(Binaries{}.Backlog(order)).To(HaveField("Names", HaveLen(3)))
	order.Kubectl = true
	g.Expect(Binaries{}.Backlog(order)).To(HaveField("Names", ContainElement(HavePrefix("kubectl"))))
}
