package selftest

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
)

// forgetKubernetes leaves the machine a cache with all but the control plane, whose folder it returns.
func (m *machine) forgetKubernetes() (controlPlane string) {
	m.t.Helper()
	listing, _ := m.run(0, "cache", "list")
	own := filepath.Join(m.cache, "bin")
	shared, err := os.Readlink(own)
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(os.Remove(own)).To(Succeed())
	m.Expect(os.Mkdir(own, 0o755)).To(Succeed())
	for line := range strings.Lines(listing) {
		switch entry, _, _ := strings.Cut(line, " "); {
		case !strings.HasSuffix(line, " current\n"):
		case strings.HasPrefix(entry, "kubernetes-v1.37.2-"):
			controlPlane = filepath.Join(shared, entry)
		case !strings.HasPrefix(entry, "official-"):
			m.Expect(os.Symlink(filepath.Join(shared, entry), filepath.Join(own, entry))).To(Succeed())
		}
	}
	return controlPlane
}

func TestBinariesTakesAReadyControlPlane(t *testing.T) {
	m := newMachine(t)
	stdout, stderr := m.run(0, "run", "--focus", "passes-first", "--binaries", m.forgetKubernetes())
	m.Expect(stdout).To(HaveSuffix("Kubernetes v1.37.2, local)\n"))
	m.Expect(stderr).NotTo(ContainSubstring("building"))
}

func TestPrebuiltRunsWhatItDownloads(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("official binaries exist only for Linux")
	}
	m := newMachine(t)
	controlPlane := m.forgetKubernetes()
	kubectl, _ := filepath.Glob(filepath.Join(controlPlane, "..", "kubectl-v1.37.2-*", "kubectl"))
	m.Expect(kubectl).NotTo(BeEmpty())
	etcd := "etcd-v3.7.0-linux-" + runtime.GOARCH
	m.env = append(m.env, "BUILT="+controlPlane, "ETCD="+etcd)
	m.shell(0, `mkdir "$ETCD" && cp "$BUILT/etcd" "$ETCD" && tar -c "$ETCD" | gzip -1 >"$ETCD.tar.gz" && sha256sum "$ETCD.tar.gz" >SHA256SUMS`)
	mirror := http.NewServeMux()
	mirror.Handle("/etcd/v3.7.0/", http.StripPrefix("/etcd/v3.7.0/", http.FileServer(http.Dir(m.dir))))
	mirror.HandleFunc("/release/v1.37.2/bin/linux/"+runtime.GOARCH+"/", func(w http.ResponseWriter, r *http.Request) {
		name, checksum := strings.CutSuffix(path.Base(r.URL.Path), ".sha256")
		file := filepath.Join(controlPlane, name)
		if name == "kubectl" {
			file = kubectl[0]
		}
		if content, err := os.ReadFile(file); err == nil && checksum {
			fmt.Fprintf(w, "%x", sha256.Sum256(content))
		} else {
			http.ServeFile(w, r, file)
		}
	})
	server := httptest.NewServer(mirror)
	defer server.Close()
	m.env = append(m.env, "PLUMBLINE_KUBERNETES_MIRROR="+server.URL+"/release", "PLUMBLINE_ETCD_MIRROR="+server.URL+"/etcd")

	_, stderr := m.run(0, "cache", "warm", "--prebuilt")
	m.Expect(stderr).To(And(ContainSubstring("downloading kube-apiserver"), Not(ContainSubstring("compiling"))))
	server.Close()
	m.run(0, "run", "--focus", "passes-first", "--prebuilt")
}

func TestTwoRunsShareAColdCache(t *testing.T) {
	m := newMachine(t)
	// Go's own cache usually leaves only the linking to do.
	m.SetDefaultEventuallyTimeout(30 * time.Minute)
	m.Expect(os.Remove(filepath.Join(m.cache, "bin"))).To(Succeed())
	first, second := m.start("run", "--focus", "passes-first"), m.start("run", "--focus", "passes-last", "--artifacts", "second")
	var progress string
	for _, session := range []*gexec.Session{first, second} {
		stdout, stderr := m.finish(session, 0)
		m.Expect(stdout).To(MatchRegexp(`(?m)^1 passed, 0 failed, 0 errored`))
		progress += stderr
	}
	m.Expect(progress).To(ContainSubstring("waiting for another plumbline"))
	m.Expect(regexp.MustCompile(`(?m)^built \S+`).FindAllString(progress, -1)).To(ConsistOf("built Karpenter", "built kwok", "built Kubernetes"))
	m.Expect(filepath.Glob(filepath.Join(m.cache, "build", "*", "*"))).To(HaveEach(MatchRegexp(`/(lock|\.plumbline)$`)))
	m.Expect(m.clusters()).To(BeEmpty())
}
