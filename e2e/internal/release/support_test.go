package release

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

func TestPairsOutsideTheCompatibilityTableAreMarked(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Unsupported("v1.8.2", "v1.35.11")).To(HaveSuffix("wants 1.9 or later on Kubernetes 1.35"))
	g.Expect(Unsupported("v1.12.1", "v1.36.7-eks-1")).To(HaveSuffix("wants 1.13 or later on Kubernetes 1.36"))
	g.Expect(Unsupported("v1.14.3", "v1.37.2")).To(HaveSuffix("wants 1.15 or later on Kubernetes 1.37"))
	g.Expect(Unsupported("v1.15.2", "v1.38.0")).To(HaveSuffix("names no release for Kubernetes 1.38"))
	for _, pair := range []Pair{{DefaultKarpenter, DefaultKubernetes}, {"v1.9.0", "v1.35.11"}, {"v1.15.2", "v1.36.7"}, {"v1.0.8", "v1.31.0"}, {"", "v1.35.11"}, {"v1.15.2", "unknown"}} {
		t.Run(fmt.Sprint(pair), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(Unsupported(pair.Karpenter, pair.Kubernetes)).To(BeEmpty(), "%v", pair)
		})
	}
	for karpenter, nearest := range map[string]string{"v1.0.8": "v1.35.11", "v1.12.1": "v1.35.11", "v1.14.3": "v1.36.7", "/checkout": "v1.37.2"} {
		t.Run(karpenter, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(NearestKubernetes(karpenter)).To(Equal(nearest), karpenter)
		})
	}
}

func TestANewerReleaseIsAssumedToBehaveLikeTheNewestKnownAndSaysSo(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Core().Parse("1.16.0")).To(Equal("v1.16.0"))
	g.Expect(Set(">=1.16").Has("v1.16.0")).To(BeTrue(), "a user's spec may know more")
	g.Expect(Core().Notices("v1.16.0", "v1.38.0")).To(HaveExactElements(
		"Karpenter v1.16.0 is newer than any that this plumbline knows, so it is assumed to behave like v1.15.2", HavePrefix("Kubernetes v1.38.0 is newer")))
	g.Expect(Core().Notices("v1.13.0", DefaultKubernetes)).To(HaveExactElements(ContainSubstring("not one of the measured releases")))
	g.Expect(Core().Notices("v1.0.8", DefaultKubernetes)).To(HaveExactElements(ContainSubstring("no observedGeneration")))
	g.Expect(Core().Notices(DefaultKarpenter, DefaultKubernetes)).To(BeEmpty())
	g.Expect(Core().Notices("", "")).To(BeEmpty())
}

func TestReleasesBeforeTheV1APIAreRefused(t *testing.T) {
	for _, input := range []string{"0.37", "v0.37.8", "0.1.0"} {
		t.Run(input, func(t *testing.T) {
			NewWithT(t).Expect(Core().Parse(input)).Error().To(MatchError(ContainSubstring("is too old: plumbline runs 1.0 and later")), input)
		})
	}
}

func TestUpgradeOrigins(t *testing.T) {
	g := NewWithT(t)
	for input, want := range map[string]Pair{
		"1.14": {Karpenter: "v1.14.3"}, "v1.36.7": {Kubernetes: "v1.36.7"}, "1.0, 1.35": {"v1.0.8", "v1.35.11"}, "karpenter=1.36.0": {Karpenter: "v1.36.0"},
	} {
		t.Run(input, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(Core().ParseOrigin(input)).To(Equal(want), input)
			g.Expect(Core().ParseOrigin(want.Flag())).To(Equal(want), input)
		})
	}
	for input, complaint := range map[string]string{
		"1.0,1.5": "two releases of karpenter", "etcd=3.6": "nothing to upgrade", "1.34": "Kubernetes v1.34 is too old", "1.14,": "two releases", "./checkout": "unknown Karpenter",
	} {
		t.Run(input, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(Core().ParseOrigin(input)).Error().To(MatchError(ContainSubstring(complaint)), input)
		})
	}
	g.Expect(Pair{"v1.9.0", "v1.36.7"}.CheckUpgradeTo("v1.12.1", "v1.37.2")).To(Succeed())
	g.Expect(Pair{Karpenter: "v1.15.2"}.CheckUpgradeTo("", "v1.37.2")).To(Succeed())
	g.Expect(Pair{Karpenter: "v1.15.2"}.CheckUpgradeTo("v1.15.2", "v1.37.2")).To(MatchError(ContainSubstring("older than --karpenter")))
	g.Expect(Pair{Kubernetes: "v1.37.2"}.CheckUpgradeTo("v1.15.2", "v1.36.7")).To(MatchError(ContainSubstring("older than --kubernetes")))
	g.Expect(Pair{Kubernetes: "v1.35.11"}.CheckUpgradeTo("v1.15.2", "v1.37.2")).To(MatchError(HaveSuffix("give it as 1.36")))
}
