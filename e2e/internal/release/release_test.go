package release

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
)

func TestVersionsAsUsersWriteThem(t *testing.T) {
	g := NewWithT(t)
	for _, input := range []string{"v1.15.2", "1.15.2", "1.15", "v1.15", " 1.15\n"} {
		t.Run(strconv.Quote(input), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(KWOK.Parse(input)).To(Equal(Karpenter{Version: "v1.15.2"}), input)
		})
	}
	g.Expect(ParseKubernetes("1.37")).To(Equal("v1.37.2"))
	for _, input := range []string{"", "1", "1.3", "1.16", "1.15.", "1.15.02", "2.0.0", "latest", "vv1.15.2"} {
		t.Run(strconv.Quote(input), func(t *testing.T) {
			g := NewWithT(t)
			_, err := KWOK.Parse(input)
			g.Expect(err).To(MatchError(MatchRegexp(`^unknown Karpenter version ".*"; valid choices: v1.15.2, .*checkout$`)), input)
		})
	}
}

func TestCheckout(t *testing.T) {
	g := NewWithT(t)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())
	t.Chdir(dir)
	refusal := func() error {
		_, err := KWOK.Parse(".")
		return err
	}
	g.Expect(refusal()).To(MatchError(ContainSubstring("go.mod: no such file")))
	g.Expect(os.WriteFile("go.mod", []byte("module example.test/other\n"), 0o644)).To(Succeed())
	g.Expect(refusal()).To(MatchError(ContainSubstring(`declares the module "example.test/other"`)))
	g.Expect(os.WriteFile("go.mod", []byte("module sigs.k8s.io/karpenter\r\n"), 0o644)).To(Succeed())
	g.Expect(refusal()).To(MatchError(ContainSubstring("main.go: no such file")))
	g.Expect(os.Mkdir("kwok", 0o755)).To(Succeed())
	g.Expect(os.WriteFile("kwok/main.go", nil, 0o644)).To(Succeed())
	g.Expect(KWOK.Parse(".")).To(Equal(Karpenter{Checkout: dir}))
}

func TestPinnedVersionsAreThoseInGoMod(t *testing.T) {
	g := NewWithT(t)
	g.Expect(os.ReadFile("../../../go.mod")).To(And(ContainSubstring("sigs.k8s.io/kind "+Kind+"\n"), ContainSubstring("k8s.io/kubelet "+KubeletAPI+"\n")))
	for _, kubernetes := range KubernetesVersions() {
		g.Expect(Etcd(kubernetes)).To(HavePrefix("v3."), kubernetes)
	}
}
