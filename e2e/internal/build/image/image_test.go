package image

import (
	"archive/tar"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/gomega"
)

func TestArchiveHoldsEachImageWithItsFiles(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	program, base, archive := filepath.Join(dir, "tool"), filepath.Join(dir, "base.tar"), filepath.Join(dir, "images.tar")
	g.Expect(os.WriteFile(program, []byte("code"), 0o600)).To(Succeed())
	g.Expect(WriteLayer(base, Entry{Path: "/etc/config", Mode: 0o644, Content: []byte("old")})).To(Succeed())
	g.Expect(WriteArchive(archive, Of("example.invalid/tool:1", program, "arg"), Image{Tag: "example.invalid/node:1", Base: base, Entries: []Entry{
		{Path: "/etc/config", Mode: 0o600, Content: []byte("new")}, {Path: "/init", Link: "/etc/config"}, {Path: "/empty", Mode: fs.ModeDir},
	}})).To(Succeed())

	open := func(tag string) (entrypoint, files []string) {
		reference, err := name.NewTag(tag)
		g.Expect(err).NotTo(HaveOccurred())
		image, err := tarball.ImageFromPath(archive, &reference)
		g.Expect(err).NotTo(HaveOccurred())
		config, err := image.ConfigFile()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(config.OS).To(Equal("linux"))
		root := tar.NewReader(mutate.Extract(image))
		for header, err := root.Next(); err == nil; header, err = root.Next() {
			content, _ := io.ReadAll(root)
			files = append(files, fmt.Sprintf("%s %o %s%s", filepath.Clean(header.Name), header.Mode, content, header.Linkname))
		}
		return config.Config.Entrypoint, files
	}
	entrypoint, files := open("example.invalid/tool:1")
	g.Expect(entrypoint).To(Equal([]string{"/usr/local/bin/tool", "arg"}))
	g.Expect(files).To(ConsistOf("usr 755 ", "usr/local 755 ", "usr/local/bin 755 ", "usr/local/bin/tool 755 code"), "a pod's user is not root")
	_, files = open("example.invalid/node:1")
	g.Expect(files).To(ConsistOf("etc 755 ", "etc/config 600 new", "init 777 /etc/config", "empty 755 "))
	g.Expect(os.ReadDir(dir)).To(HaveLen(3), "no layer is left lying")
}
