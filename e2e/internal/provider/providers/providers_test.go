package providers_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

var onKWOK, onAWS = providers.Named("kwok"), providers.Named("aws")

func TestAWSHasVersionsOfItsOwn(t *testing.T) {
	g := NewWithT(t)
	g.Expect(providers.Parse(onAWS, "1.14")).To(Equal(provider.Controller{Provider: onAWS, Version: "v1.14.4"}))
	g.Expect(onAWS.Product().ParseOrigin("1.6,1.36")).To(Equal(release.Pair{Karpenter: "v1.6.2", Kubernetes: "v1.36.7"}))
	_, err := providers.Parse(onAWS, "0.37.0")
	g.Expect(err).To(MatchError(ContainSubstring("AWS provider v0.37.0 is too old: plumbline runs 1.0 and later")))
	for _, version := range onAWS.Product().Versions() {
		g.Expect(release.Tagged(onAWS.Product().KnownCore(version))).NotTo(BeEmpty(), version)
		g.Expect(onAWS.Product().Notices(version, release.DefaultKubernetes)).NotTo(ContainElement(ContainSubstring("assumed")), version)
	}
	g.Expect(onAWS.Product().Notices("v1.15.1", release.DefaultKubernetes)).To(ConsistOf(ContainSubstring("newer than any")))
	g.Expect(onAWS.Product().Notices("v1.11.0", release.DefaultKubernetes)).To(ConsistOf(ContainSubstring("not one of the measured")))
	g.Expect(release.Tagged("v1.15.1-0.20260101000000-0123456789ab")).To(BeEmpty())
}

func TestACheckoutOfTheOtherProviderNamesTheFlag(t *testing.T) {
	g := NewWithT(t)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())
	t.Chdir(dir)
	g.Expect(os.WriteFile("go.mod", []byte("module "+onAWS.Product().Module+"\n"), 0o644)).To(Succeed())
	g.Expect(os.MkdirAll("cmd/controller", 0o755)).To(Succeed())
	g.Expect(os.WriteFile("cmd/controller/main.go", nil, 0o644)).To(Succeed())
	g.Expect(providers.Parse(onAWS, ".")).To(Equal(provider.Controller{Provider: onAWS, Checkout: dir}))
	_, err = providers.Parse(onKWOK, ".")
	g.Expect(err).To(MatchError(ContainSubstring("which takes --provider aws")))
}

func TestAWSForKeepsToTheCoresMinorVersion(t *testing.T) {
	for core, want := range map[string]string{"v1.15.2": "v1.15.0", "v1.14.3": "v1.14.4", "v1.12.1": "v1.12.0", "v1.0.8": "v1.0.8", "": "v1.15.0"} {
		t.Run(strconv.Quote(core), func(t *testing.T) {
			NewWithT(t).Expect(onAWS.Product().ForCore(core)).To(Equal(want), core)
		})
	}
}

func TestVersionsAsUsersWriteThem(t *testing.T) {
	g := NewWithT(t)
	for _, input := range []string{"v1.15.2", "1.15.2", "1.15", "v1.15", " 1.15\n"} {
		t.Run(strconv.Quote(input), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(providers.Parse(onKWOK, input)).To(Equal(provider.Controller{Provider: onKWOK, Version: "v1.15.2"}), input)
		})
	}
	g.Expect(release.ParseKubernetes("1.37")).To(Equal("v1.37.2"))
	for _, input := range []string{"", "1", "1.3", "1.16", "1.15.", "1.15.02", "2.0.0", "latest", "vv1.15.2"} {
		t.Run(strconv.Quote(input), func(t *testing.T) {
			g := NewWithT(t)
			_, err := providers.Parse(onKWOK, input)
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
		_, err := providers.Parse(onKWOK, ".")
		return err
	}
	g.Expect(refusal()).To(MatchError(ContainSubstring("go.mod: no such file")))
	g.Expect(os.WriteFile("go.mod", []byte("module example.test/other\n"), 0o644)).To(Succeed())
	g.Expect(refusal()).To(MatchError(ContainSubstring(`declares the module "example.test/other"`)))
	g.Expect(os.WriteFile("go.mod", []byte("module sigs.k8s.io/karpenter\r\n"), 0o644)).To(Succeed())
	g.Expect(refusal()).To(MatchError(ContainSubstring("main.go: no such file")))
	g.Expect(os.Mkdir("kwok", 0o755)).To(Succeed())
	g.Expect(os.WriteFile("kwok/main.go", nil, 0o644)).To(Succeed())
	g.Expect(providers.Parse(onKWOK, ".")).To(Equal(provider.Controller{Provider: onKWOK, Checkout: dir}))
}

func TestEveryProviderIsComplete(t *testing.T) {
	for _, p := range providers.All() {
		t.Run(p.Name(), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(providers.Named(p.Name())).To(Equal(p))
			g.Expect(apiutil.GVKForObject(p.NodeClass("a", nil), scheme.Scheme)).To(Equal(p.NodeClassKind()))
			own, _ := p.Capability()
			g.Expect(capability.All()).To(ContainElement(own))
			g.Expect(providers.Lacks(p)).To(And(HaveLen(len(providers.All())-1), Not(HaveKey(own))))
			config := p.Config("https://api", "http://simulator")
			for setting := range lo.Assign(config.Env, config.Settings) {
				g.Expect(p.Reserves(setting)).To(BeTrue(), setting)
			}
			g.Expect(p.Reserves(release.GatesSetting)).To(BeFalse())
			g.Expect(yaml.YAMLToJSONStrict(config.ChartValues)).To(HavePrefix("{"))
		})
	}
}
