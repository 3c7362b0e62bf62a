package environment

import (
	"encoding/json"
	"io"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

func TestEveryTypeReachesAWorkerWhole(t *testing.T) {
	source := Source{Kubernetes: "v1.36.7", Prebuilt: true}
	examples := map[string]Driver{
		TypeLocal:    &Local{Source: source, Binaries: build.Binaries{Karpenter: "/new"}, Older: build.Binaries{Karpenter: "/old"}},
		TypeKind:     &Kind{Source: source, NodeImage: "mine", Parts: build.KindParts{Helm: "/helm"}},
		TypeExisting: &Existing{},
	}
	for name := range drivers {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			sent := Environment{Info: Info{Cluster: name, Provider: "aws", Mutant: "none"}, Options: Options{Proxy: true}, Driver: examples[name]}
			var received Environment
			g.Expect(json.Unmarshal(lo.Must(json.Marshal(sent)), &received)).To(Succeed())
			g.Expect(received).To(Equal(sent))
		})
	}
}

func TestTheCoreUnderTest(t *testing.T) {
	for name, test := range map[string]struct {
		Info
		want string
	}{
		"kwok":                          {Info{Provider: "kwok", Karpenter: "v1.14.3"}, "v1.14.3"},
		"a checkout":                    {Info{Provider: "kwok", Karpenter: "/src"}, ""},
		"a known release of AWS's":      {Info{Provider: "aws", Karpenter: "v1.6.2"}, "v1.6.1"},
		"a checkout of AWS's":           {Info{Provider: "aws", Karpenter: "/src", Core: "v1.14.3"}, "v1.14.3"},
		"a core between releases":       {Info{Provider: "aws", Karpenter: "/src", Core: "v1.14.4-0.20260101000000-0123456789ab"}, ""},
		"a shared cluster on AWS":       {Info{Provider: "karpenter.k8s.aws", Karpenter: "1.8.2"}, "v1.8.2"},
		"one with numbers of their own": {Info{Provider: "karpenter.azure.com", Karpenter: "1.6.5"}, ""},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(test.Release()).To(Equal(test.want)) })
	}
}

func TestOnlyWhatASpecUpgradesStartsOlder(t *testing.T) {
	info := Info{Provider: "aws", Karpenter: "v1.15.0", Kubernetes: "v1.37.2", UpgradeFrom: release.Pair{Karpenter: "v1.6.2", Kubernetes: "v1.36.7"}}
	target := release.Pair{Karpenter: "v1.15.0", Kubernetes: "v1.37.2"}
	for need, want := range map[capability.Capability]cluster.Releases{
		capability.Metrics:           {Origin: target, OriginCore: "v1.15.0"},
		capability.KarpenterUpgrade:  {Origin: release.Pair{Karpenter: "v1.6.2", Kubernetes: "v1.37.2"}, OriginCore: "v1.6.1"},
		capability.KubernetesUpgrade: {Origin: release.Pair{Karpenter: "v1.15.0", Kubernetes: "v1.36.7"}, OriginCore: "v1.15.0"},
	} {
		t.Run(string(need), func(t *testing.T) {
			want.Target, want.TargetCore = target, "v1.15.0"
			NewWithT(t).Expect(info.Releases([]capability.Capability{need})).To(Equal(want))
		})
	}
	t.Run("a shared cluster is asked for no version", func(t *testing.T) {
		shared := Info{Provider: "kwok", Karpenter: "v1.14.3", Shared: true}
		NewWithT(t).Expect(shared.Releases(nil)).To(Equal(cluster.Releases{OriginCore: "v1.14.3", TargetCore: "v1.14.3"}))
	})
}

func TestProbeAddsUpWhatIsLacking(t *testing.T) {
	g := NewWithT(t)
	env := &Environment{Driver: &Local{}, Info: Info{Provider: "aws", Karpenter: "v1.15.0", Kubernetes: "v1.37.2", UpgradeFrom: release.Pair{Karpenter: "v1.6.2"}}}
	g.Expect(env.Probe(t.Context(), io.Discard)).To(Succeed())
	g.Expect(lo.Keys(env.Lacks)).To(ConsistOf(capability.RealKubelet, capability.KWOKProvider, capability.KubernetesUpgrade, capability.VirtualClock, capability.NodeFault,
		capability.Faults, capability.NoOtherNodes))
	g.Expect(env.OlderCore).To(Equal("v1.6.1"))
	g.Expect(env.LogNames()).To(ContainElement("aws.log"))
}

func TestUpgradingLeavesTheOriginalAlone(t *testing.T) {
	g, kwok := NewWithT(t), providers.Default()
	base := &Environment{Info: Info{Cluster: TypeLocal}, Driver: &Local{}}
	env, err := base.Upgrading(t.Context(), provider.ControllerOf(kwok, "/src"), provider.ControllerOf(kwok, "v1.15.2"), io.Discard)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(env.Driver).NotTo(BeIdenticalTo(base.Driver))
	g.Expect(base.Info).To(Equal(Info{Cluster: TypeLocal}))
	g.Expect(env.Releases([]capability.Capability{capability.KarpenterUpgrade})).To(Equal(cluster.Releases{
		Origin: release.Pair{Karpenter: build.CheckoutVersion}, Target: release.Pair{Karpenter: "v1.15.2"}, TargetCore: "v1.15.2",
	}))
}

func TestOnRealClockLeavesTheOriginalAlone(t *testing.T) {
	g := NewWithT(t)
	env := &Environment{Driver: &Local{}, Info: Info{Provider: "kwok", Karpenter: "v1.15.2", Kubernetes: "v1.37.2"}, Options: Options{VirtualClock: true}}
	g.Expect(env.Probe(t.Context(), io.Discard)).To(Succeed())
	g.Expect(env.OnRealClock()).To(And(HaveField("Options.VirtualClock", false), HaveField("Lacks", And(HaveKey(capability.VirtualClock), HaveKey(capability.RealKubelet)))))
	g.Expect(env).To(And(HaveField("Options.VirtualClock", true), HaveField("Lacks", Not(HaveKey(capability.VirtualClock)))))
}
