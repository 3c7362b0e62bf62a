package sonobuoy

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestDefinitionCarriesFlagsAndFilesAsText(t *testing.T) {
	g, plugin := NewWithT(t), Plugin{Image: "example.test/plumbline:1"}
	plugin.AddFlag("pod-image", "$(HOME)")
	plugin.AddFile("cloud", []byte("core: 1.15\n"))
	g.Expect(plugin.Definition()).To(MatchYAML(`
sonobuoy-config: {driver: Job, plugin-name: plumbline, description: Karpenter conformance, result-format: junit, result-files: [junit.xml, conformance-junit.xml]}
config-map: {cloud.yaml: "core: 1.15\n"}
spec:
  name: plugin
  image: example.test/plumbline:1
  command: [/usr/local/bin/plumbline, sonobuoy-run]
  args: ["--pod-image=$$(HOME)", "--cloud=/tmp/sonobuoy/config/cloud.yaml"]
  resources: {}
  volumeMounts: [{name: results, mountPath: /tmp/sonobuoy/results}]`))
}

func TestRunThatWroteNothingIsHandedBackAsAFailure(t *testing.T) {
	g, pod := NewWithT(t), Pod{Results: t.TempDir()}
	g.Expect(pod.HandBack(errors.New("a <bad> flag"))).To(Succeed())
	named, err := os.ReadFile(filepath.Join(pod.Results, "done"))
	g.Expect(err).NotTo(HaveOccurred())
	file, err := os.Open(string(named))
	g.Expect(err).NotTo(HaveOccurred())
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	g.Expect(err).NotTo(HaveOccurred())
	archive := tar.NewReader(unzipped)
	g.Expect(archive.Next()).To(HaveField("Name", verdictFile))
	g.Expect(io.ReadAll(archive)).To(ContainSubstring(`<failure message="a &lt;bad&gt; flag"`))
}

func TestImageNeedsAProgramForLinux(t *testing.T) {
	err := (&Plugin{Image: "a:b"}).WriteImage(filepath.Join(t.TempDir(), "image.tar"), "plugin.go")
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("plugin.go is not a program for Linux")))
}
