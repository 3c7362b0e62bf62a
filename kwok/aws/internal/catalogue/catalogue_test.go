package catalogue

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	kwok "sigs.k8s.io/karpenter/kwok/cloudprovider"
	"sigs.k8s.io/karpenter/kwok/options"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/gpu"
)

func byName(t *testing.T) map[string]Type {
	t.Helper()
	types, err := Types(t.Context())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return lo.KeyBy(types, func(it Type) string { return it.Name })
}

func podsOf(it Type) int64 {
	network := it.Info.NetworkInfo
	interfaces := *network.NetworkCards[*network.DefaultNetworkCardIndex].MaximumNetworkInterfaces
	return int64(interfaces*(*network.Ipv4AddressesPerInterface-1) + 2)
}

func TestEveryTypeIsListedOnceInOrderWithPricesAndZones(t *testing.T) {
	g := NewWithT(t)
	types, err := Types(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	names := lo.Map(types, func(it Type, _ int) string { return it.Name })
	g.Expect(slices.IsSorted(names)).To(BeTrue())
	g.Expect(lo.FindDuplicates(names)).To(BeEmpty())
	for _, it := range types {
		g.Expect(it.OnDemandPrice).To(BeNumerically(">", 0), it.Name)
		g.Expect(it.SpotPrice).To(BeNumerically("~", 0.7*it.OnDemandPrice), it.Name)
		g.Expect(podsOf(it)).To(BeNumerically(">", 2), it.Name)
		g.Expect(it.Zones).To(Equal(lo.Ternary(strings.Contains(it.Name, "."), aws.Zones(), aws.WorldZones())), it.Name)
	}
}

func TestOrdinaryTypesAreMoreThanALaunchNames(t *testing.T) {
	ordinary := regexp.MustCompile(`^[cmr].*\..*large$`)
	count := map[string]int{}
	for name, it := range byName(t) {
		if ordinary.MatchString(name) && it.CPUs >= 2 && it.Devices == 0 && it.OnRequest == "" {
			count[it.Architecture]++
		}
	}
	t.Log(count, "of", len(byName(t)))
	NewWithT(t).Expect(count).To(And(HaveKeyWithValue("x86_64", BeNumerically(">=", 80)), HaveKey("arm64")))
}

func TestShapes(t *testing.T) {
	type figures struct{ cpus, gib, devices, pods int }
	types := byName(t)
	for name, want := range map[string]figures{
		"m5.large": {2, 8, 0, 29}, "m5.metal": {96, 384, 0, 737}, "c6a.xlarge": {4, 8, 0, 58}, "r6g.4xlarge": {16, 128, 0, 234},
		"g4dn.8xlarge": {32, 128, 1, 58}, "trn1.2xlarge": {8, 32, 1, 58}, gpu.TypeWith4: {16, 69, 4, 110},
		"t3.small": {2, 2, 0, 11}, "c7g.medium": {1, 2, 0, 8}, "g6.12xlarge": {48, 192, 4, 234},
	} {
		NewWithT(t).Expect(types).To(HaveKey(name))
		it := types[name]
		NewWithT(t).Expect(figures{it.CPUs, it.MemoryMiB >> 10, it.Devices, int(podsOf(it))}).To(Equal(want), name)
	}
}

func TestWorldTypesAreTheKwokProviders(t *testing.T) {
	g := NewWithT(t)
	stock, err := kwok.ConstructInstanceTypes(options.ToContext(t.Context(), &options.Options{}))
	g.Expect(err).NotTo(HaveOccurred())
	types, compared := byName(t), 0
	for _, want := range stock {
		it, found := types[want.Name]
		if !found {
			continue
		}
		compared++
		g.Expect(it.CPUs).To(BeEquivalentTo(want.Capacity.Cpu().Value()), it.Name)
		g.Expect(NodeMemoryMiB(it.Info)<<20).To(Equal(want.Capacity.Memory().Value()), it.Name)
		g.Expect(podsOf(it)).To(Equal(want.Capacity.Pods().Value()), it.Name)
		g.Expect(it.OnDemandPrice).To(BeNumerically("~", want.Offerings.MostExpensive().Price), it.Name)
	}
	g.Expect(compared).To(Equal(48))
}
