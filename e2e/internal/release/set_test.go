package release

import (
	"slices"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
)

func TestSets(t *testing.T) {
	known := []string{"v1.0.8", "v1.1.5", "v1.2.0", "v1.5.5", "v1.9.0", "v1.10.0", "v1.14.3", "v1.15.2"}
	for set, want := range map[Set]struct {
		members []string
		words   string
	}{
		"":                      {known, "all"},
		">=1.9":                 {known[4:], "1.9 and later"},
		"<=1.14":                {known[:7], "up to 1.14"},
		"<=1.14.1":              {known[:6], "up to 1.14.1"},
		"1.1":                   {known[1:2], "1.1"},
		"1.2.0":                 {known[2:3], "1.2.0"},
		"1.5 - 1.14":            {known[3:7], "1.5 to 1.14"},
		"1.1.5 - 1.1 || >=1.14": {[]string{"v1.1.5", "v1.14.3", "v1.15.2"}, "1.1.5 to 1.1, 1.14 and later"},
	} {
		t.Run(strconv.Quote(string(set)), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(set.Validate()).To(Succeed())
			g.Expect(slices.DeleteFunc(slices.Clone(known), func(version string) bool { return !set.Has(version) })).To(Equal(want.members), string(set))
			g.Expect(set.InWords()).To(Equal(want.words))
		})
	}
	for _, set := range []Set{"all", "1", ">1.5", ">= 1.5", "v1.5", "1.5,1.6", ">=1.5 ||", "1.5-1.6", " ", "1.9 - 1.5"} {
		t.Run(strconv.Quote(string(set)), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(set.Validate()).To(MatchError(ContainSubstring("valid forms")), string(set))
		})
	}
}

func TestWhatIsNoReleaseIsExpectedToActLikeTheNewest(t *testing.T) {
	for name, want := range map[string]string{
		"v1.14.3": "v1.14.3", "1.6.2": "v1.6.2", "v1.9.0-eks.1": "v1.9.0", "v1.99.0": DefaultKarpenter,
		"": DefaultKarpenter, "unknown": DefaultKarpenter, "v0.0.0-checkout": DefaultKarpenter, "/src/v1.2.3": DefaultKarpenter,
	} {
		t.Run(strconv.Quote(name), func(t *testing.T) {
			NewWithT(t).Expect(Expected(name)).To(Equal(want), name)
		})
	}
}

func TestGates(t *testing.T) {
	g := NewWithT(t)
	with := func(gates string) map[string]string { return map[string]string{GatesSetting: gates} }
	g.Expect(ReservedCapacity.IsOn("v1.6.4", nil)).To(BeTrue())
	g.Expect(ReservedCapacity.IsOn("v1.5.5", nil)).To(BeFalse())
	g.Expect(ReservedCapacity.IsOn("v1.6.4", with("ReservedCapacity=false"))).To(BeFalse())
	g.Expect(NodeRepair.IsOn("v1.15.2", with("Drift=false, NodeRepair=true"))).To(BeTrue())
	g.Expect(NodeRepair.IsOn("v1.15.2", with("NodeRepair=true,NodeRepair=false"))).To(BeFalse())
	g.Expect(TerminateFirstDrift.IsOn("v1.14.3", with("TerminateFirstDrift=true"))).To(BeFalse())
	for _, gate := range Gates() {
		g.Expect(gate.Releases().Validate()).To(Succeed())
	}
}
