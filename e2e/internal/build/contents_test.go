package build

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/build/marker"
)

const (
	staleImage = "node-image-v1.30.0-linux-amd64-0123456789ab"
	lookalike  = "my-tool-v1.0-linux-amd64-0123456789ab"
)

// cacheWith makes a cache with these folders of plumbline's own, and then these files.
func cacheWith(t *testing.T, own []string, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	t.Setenv(CacheVariable, dir)
	for _, folder := range own {
		NewWithT(t).Expect(errors.Join(os.MkdirAll(filepath.Join(dir, filepath.Dir(folder)), 0o755), marker.Mkdir(filepath.Join(dir, folder)))).To(Succeed())
	}
	return writeTree(t, dir, files)
}

func TestPruneRemovesOnlyWhatPlumblineBuilt(t *testing.T) {
	g, current := NewWithT(t), kwokRecipe().key()
	// The user has pointed the cache at a folder with a bin/ and a build/ of their own.
	dir := cacheWith(t, []string{"bin/" + current, "bin/" + staleImage, "build/" + current}, map[string]string{
		"bin/" + current + "/kwok": "12345", "bin/" + staleImage + "/image.tar": "1",
		"build/" + current + "/half": "", "build/" + lookalike + "/notes": "mine",
		"bin/" + lookalike + "/tool": "mine", "bin/script": "mine", "build/notes": "mine",
	})
	left := func() ([]string, error) { return filepath.Glob(filepath.Join(dir, "*", "*")) }
	g.Expect(Contents()).To(ConsistOf(
		And(HaveField("Name", current), HaveField("Current", true), HaveField("Bytes", int64(5))),
		And(HaveField("Current", false), HaveField("NodeImage", "plumbline.invalid/node:v1.30.0-linux-amd64-0123456789ab"))))

	var removed []string
	note := func(entry Entry) { removed = append(removed, entry.Name) }
	g.Expect(Prune(false, note)).To(Succeed())
	g.Expect(removed).To(Equal([]string{staleImage}))
	g.Expect(left()).To(HaveLen(5))
	g.Expect(Prune(true, note)).To(Succeed())
	g.Expect(left()).To(ConsistOf(HaveSuffix("bin/"+lookalike), HaveSuffix("build/"+lookalike), HaveSuffix("script"), HaveSuffix("notes")))
}

func TestPruneSparesACacheInUse(t *testing.T) {
	g := NewWithT(t)
	cacheWith(t, []string{"bin/" + staleImage}, nil)
	g.Expect(supply(t.Context(), nil, io.Discard)).To(Succeed())
	g.Expect(Prune(true, func(Entry) {})).To(MatchError(ErrInUse))
	g.Expect(Contents()).To(HaveLen(1))
}

func TestEveryPartOfAKnownReleaseIsCurrent(t *testing.T) {
	NewWithT(t).Expect(currentKeys()).To(And(HaveKey(HavePrefix("official-kubernetes-")), HaveKey(HavePrefix("debian-")), HaveKey(HavePrefix("kubectl-"))))
}
