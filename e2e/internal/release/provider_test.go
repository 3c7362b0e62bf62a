package release

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAWSHasVersionsOfItsOwn(t *testing.T) {
	g := NewWithT(t)
	g.Expect(AWS.Parse("1.14")).To(Equal(Karpenter{Version: "v1.14.4", AWS: true}))
	g.Expect(AWS.ParseOrigin("1.6,1.36")).To(Equal(Pair{Karpenter: "v1.6.2", Kubernetes: "v1.36.7"}))
	_, err := AWS.Parse("1.0.8")
	g.Expect(err).To(MatchError(ContainSubstring("AWS provider v1.0.8 is too old: plumbline runs 1.6 and later")))
	for _, version := range AWS.Versions() {
		g.Expect(Tagged(AWS.KnownCore(version))).NotTo(BeEmpty(), version)
		g.Expect(AWS.Notices(version, DefaultKubernetes)).To(BeEmpty(), version)
	}
	g.Expect(AWS.Notices("v1.15.1", DefaultKubernetes)).To(ConsistOf(ContainSubstring("newer than any")))
	g.Expect(AWS.Notices("v1.12.0", DefaultKubernetes)).To(ConsistOf(ContainSubstring("not one of the measured")))
	g.Expect(Tagged("v1.15.1-0.20260101000000-0123456789ab")).To(BeEmpty())
}

func TestACheckoutOfTheOtherProviderNamesTheFlag(t *testing.T) {
	g := NewWithT(t)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())
	t.Chdir(dir)
	g.Expect(os.WriteFile("go.mod", []byte("module "+AWSModule+"\n"), 0o644)).To(Succeed())
	g.Expect(os.MkdirAll("cmd/controller", 0o755)).To(Succeed())
	g.Expect(os.WriteFile("cmd/controller/main.go", nil, 0o644)).To(Succeed())
	g.Expect(AWS.Parse(".")).To(Equal(Karpenter{Checkout: dir, AWS: true}))
	_, err = KWOK.Parse(".")
	g.Expect(err).To(MatchError(ContainSubstring("which takes --provider aws")))
}

func TestAWSForKeepsToTheCoresMinorVersion(t *testing.T) {
	for core, want := range map[string]string{"v1.15.2": "v1.15.0", "v1.14.3": "v1.14.4", "v1.12.1": "v1.12.0", "v1.0.8": "v1.0.8", "": DefaultAWS} {
		t.Run(strconv.Quote(core), func(t *testing.T) {
			NewWithT(t).Expect(AWSFor(core)).To(Equal(want), core)
		})
	}
}
