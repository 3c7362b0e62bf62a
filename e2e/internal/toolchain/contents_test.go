package toolchain

import (
	"io"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

const staleImage = "node-image-v1.30.0-linux-amd64-0123456789ab"

func TestPruneRemovesOnlyWhatPlumblineBuilt(t *testing.T) {
	g, current := NewWithT(t), kwokRecipe().key()
	// The user has pointed the cache at a folder with a bin/ and a build/ of their own.
	dir := writeTree(t, t.TempDir(), map[string]string{
		"bin/" + current + "/kwok": "12345", "bin/" + staleImage + "/image.tar": "1",
		"build/" + current + "/half": "", "build/" + current + ".lock": "",
		"bin/my-tool-v1.0-linux-amd64/tool": "mine", "bin/script": "mine", "build/notes": "mine",
	})
	t.Setenv(CacheVariable, dir)
	left := func() ([]string, error) { return filepath.Glob(filepath.Join(dir, "*", "*")) }
	g.Expect(Contents()).To(ConsistOf(
		And(HaveField("Name", current), HaveField("Current", true), HaveField("Bytes", int64(5))),
		And(HaveField("Current", false), HaveField("NodeImage", "plumbline.invalid/node:v1.30.0-linux-amd64-0123456789ab"))))

	var removed []string
	note := func(entry Entry) { removed = append(removed, entry.Name) }
	g.Expect(Prune(false, note)).To(Succeed())
	g.Expect(removed).To(Equal([]string{staleImage}))
	g.Expect(left()).To(HaveLen(4))
	g.Expect(Prune(true, note)).To(Succeed())
	g.Expect(left()).To(ConsistOf(HaveSuffix("my-tool-v1.0-linux-amd64"), HaveSuffix("script"), HaveSuffix("notes")))
}

func TestPruneSparesACacheInUse(t *testing.T) {
	g := NewWithT(t)
	t.Setenv(CacheVariable, writeTree(t, t.TempDir(), map[string]string{"bin/" + staleImage + "/image.tar": "1"}))
	g.Expect(supply(t.Context(), nil, io.Discard)).To(Succeed())
	g.Expect(Prune(true, func(Entry) {})).To(MatchError(ErrInUse))
	g.Expect(Contents()).To(HaveLen(1))
}

func TestEveryKeyCanBePruned(t *testing.T) {
	g := NewWithT(t)
	keys, err := currentKeys()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(keys).To(And(HaveKey(HavePrefix("official-kubernetes-")), HaveKey(HavePrefix("debian-"))))
	for key := range keys {
		g.Expect(key).To(MatchRegexp(keyPattern.String()))
	}
}
