package build

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

const (
	kubernetesAt = "v1.37.2/bin/linux/" + runtime.GOARCH + "/"
	etcdFolder   = "etcd-v3.7.0-linux-" + runtime.GOARCH
	etcdArchive  = "v3.7.0/" + etcdFolder + ".tar.gz"
)

func publishEtcd(t *testing.T, files fstest.MapFS, member string) {
	t.Helper()
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	members := tar.NewWriter(zipped)
	NewWithT(t).Expect(errors.Join(members.AddFS(fstest.MapFS{etcdFolder + "/" + member: {Data: []byte("etcd")}}), members.Close(), zipped.Close())).To(Succeed())
	files[etcdArchive] = &fstest.MapFile{Data: archive.Bytes()}
	files["v3.7.0/SHA256SUMS"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%x  other.zip\n%x  %s.tar.gz\n", sha256.Sum256(nil), sha256.Sum256(archive.Bytes()), etcdFolder)}
}

// serveReleases lays files out as the official sites do.
func serveReleases(t *testing.T, spoil func(fstest.MapFS)) {
	t.Helper()
	files := fstest.MapFS{}
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"} {
		files[kubernetesAt+program] = &fstest.MapFile{Data: []byte(program)}
		files[kubernetesAt+program+".sha256"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%x", sha256.Sum256([]byte(program)))}
	}
	publishEtcd(t, files, "etcd")
	spoil(files)
	server := httptest.NewServer(http.FileServerFS(files))
	t.Cleanup(server.Close)
	withPassword := strings.Replace(server.URL, "//", "//user:hunter2@", 1)
	t.Setenv(KubernetesMirrorVariable, withPassword+"/")
	t.Setenv(EtcdMirrorVariable, withPassword)
}

func TestPrebuiltDownloadsEveryProgram(t *testing.T) {
	g := NewWithT(t)
	serveReleases(t, func(fstest.MapFS) {})
	dir, err := cache{t.TempDir(), io.Discard}.ensure(t.Context(), prebuiltControlPlaneRecipe("v1.37.2"))
	g.Expect(err).NotTo(HaveOccurred())
	for _, program := range append(ControlPlanePrograms(), "kubectl") {
		g.Expect(os.ReadFile(filepath.Join(dir, program))).To(BeEquivalentTo(program))
		g.Expect(os.Stat(filepath.Join(dir, program))).To(WithTransform(func(info os.FileInfo) bool { return info.Mode()&0o100 != 0 }, BeTrue()))
	}
}

func TestPrebuiltCachesNothingUnverified(t *testing.T) {
	for complaint, spoil := range map[string]func(fstest.MapFS){
		`kubectl has the SHA-256 \w{64}, but \w{64} is published`: func(files fstest.MapFS) { files[kubernetesAt+"kubectl"].Data = []byte("kube") },
		`tar.gz has the SHA-256`:                                  func(files fstest.MapFS) { files[etcdArchive].Data = []byte("other") },
		`kubectl.sha256 has no checksum for kubectl`:              func(files fstest.MapFS) { files[kubernetesAt+"kubectl.sha256"].Data = []byte("<html>") },
		`kubectl.sha256 answered 404.*\n.*without --prebuilt`:     func(files fstest.MapFS) { delete(files, kubernetesAt+"kubectl.sha256") },
		`it has no ` + etcdFolder + `/etcd`:                       func(files fstest.MapFS) { publishEtcd(t, files, "etcdctl") },
	} {
		t.Run(complaint, func(t *testing.T) {
			g := NewWithT(t)
			serveReleases(t, spoil)
			c := cache{t.TempDir(), io.Discard}
			_, err := c.ensure(t.Context(), prebuiltControlPlaneRecipe("v1.37.2"))
			g.Expect(err).To(MatchError(And(MatchRegexp(complaint), Not(ContainSubstring("hunter2")))))
			g.Expect(os.ReadDir(filepath.Join(c.dir, finishedDir))).To(BeEmpty())
		})
	}
}

func TestPrebuiltFallsBackToSourceOffLinux(t *testing.T) {
	g := NewWithT(t)
	var progress strings.Builder
	g.Expect(hostControlPlane(Request{Kubernetes: "v1.37.2", Prebuilt: true}, "darwin", &progress).key()).To(Equal(controlPlaneRecipe("v1.37.2").key()))
	g.Expect(progress.String()).To(ContainSubstring("no servers for darwin"))
}

func TestColdBuildSaysHowLongAndNamesTheShortcuts(t *testing.T) {
	g := NewWithT(t)
	t.Setenv(CacheVariable, t.TempDir())
	t.Setenv("PATH", "")
	var progress strings.Builder
	order := Request{Kubernetes: release.DefaultKubernetes, Karpenter: provider.Controller{Provider: providers.Default(), Version: release.DefaultKarpenter}}
	_, err := Binaries{}.Complete(t.Context(), order, &progress)
	g.Expect(err).To(MatchError(ContainSubstring("Go, which is not on the PATH")))
	g.Expect(progress.String()).To(MatchRegexp(`^not cached yet: Karpenter .*, Kubernetes v1.37.2; .* about 13 min.*\n.*--prebuilt.*--binaries`))

	progress.Reset()
	_, err = KindParts{}.Complete(t.Context(), order, &progress)
	g.Expect(err).To(MatchError(MatchRegexp("mmdebstrap|only on Linux")))
	g.Expect(progress.String()).To(BeEmpty(), "a missing tool is found before anything is built")
}

func TestGivenControlPlaneIsAskedForItsVersion(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	says := func(program, output string) {
		g.Expect(os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\necho "+output+"\n"), 0o755)).To(Succeed())
	}
	says("kube-apiserver", "Kubernetes v1.36.1")
	says("kube-controller-manager", "Kubernetes v1.35.0")
	says("kube-scheduler", "hello")
	_, err := InspectControlPlane(t.Context(), dir)
	g.Expect(err).To(MatchError(MatchRegexp(
		`^etcd does not run: .*\nkube-controller-manager is v1.35.0, and the others are v1.36.1\nkube-scheduler reports no Kubernetes version, but "hello"$`)))
	for _, program := range ControlPlanePrograms() {
		says(program, "Kubernetes v1.36.1")
	}
	g.Expect(InspectControlPlane(t.Context(), dir)).To(Equal("v1.36.1"))
}
