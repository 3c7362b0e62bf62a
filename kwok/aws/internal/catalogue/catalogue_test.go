package catalogue

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	"github.com/aws/karpenter-provider-aws/pkg/providers/pricing"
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
		"t3.small": {2, 2, 0, 11}, "c7g.medium": {1, 2, 0, 8}, "g6.xlarge": {4, 16, 1, 58},
		"t3.medium": {2, 4, 0, 17}, "g4dn.4xlarge": {16, 64, 1, 29}, "x2iedn.metal": {128, 4096, 0, 737}, "u-6tb1.56xlarge": {224, 6144, 0, 737}, "inf2.48xlarge": {192, 768, 12, 737},
	} {
		NewWithT(t).Expect(types).To(HaveKey(name))
		it := types[name]
		NewWithT(t).Expect(figures{it.CPUs, it.MemoryMiB >> 10, it.Devices, int(podsOf(it))}).To(Equal(want), name)
	}
}

func TestTheModulesDevicesAreUsed(t *testing.T) {
	shippedGPUs["p5.48xlarge"], shippedEFAs["p5.48xlarge"] = 8, 32
	t.Cleanup(func() { shippedGPUs, shippedEFAs = map[string]int32{}, map[string]int32{} })
	NewWithT(t).Expect(byName(t)["p5.48xlarge"]).To(And(HaveField("Devices", 8), HaveField("MemoryMiB", 2<<20),
		HaveField("Info.NetworkInfo.EfaInfo.MaximumEfaInterfaces", HaveValue(BeEquivalentTo(32))), HaveField("Info.NetworkInfo.EncryptionInTransitSupported", HaveValue(BeTrue()))))
}

func TestEveryTypeWithAPriceAndLimitsIsThereWithThoseLimits(t *testing.T) {
	g, types := NewWithT(t), byName(t)
	for name := range pricing.InitialOnDemandPricesAWS[aws.Region] {
		if limits := instancetype.Limits[string(name)]; limits != nil {
			g.Expect(types).To(HaveKey(string(name)))
			g.Expect(aws.CheckDescription(types[string(name)].Info)).To(Succeed())
			g.Expect(podsOf(types[string(name)])).To(Equal(limits.NetworkCards[limits.DefaultNetworkCardIndex].MaximumNetworkInterfaces*int64(limits.IPv4PerInterface-1)+2), string(name))
		}
	}
}

func TestAnAccountsOwnCatalogueTakesThePlaceOfTheUsualOne(t *testing.T) {
	g, types := NewWithT(t), byName(t)
	large, unpriced := types["m5.large"].Info, types["m5.large"].Info
	large.MemoryInfo, unpriced.InstanceType = &ec2types.MemoryInfo{SizeInMiB: new(int64(7))}, "m99.large"
	offered := Offered(lo.Values(types), aws.Account{Catalogue: &aws.Catalogue{
		Described: []ec2types.InstanceTypeInfo{large, unpriced, types["c5.large"].Info}, Without: []string{"c5.large"}, SpotPrices: map[string]map[string]float64{"m5.large": {aws.ZoneB: 0.01}},
	}})
	g.Expect(offered).To(ConsistOf(HaveField("MemoryMiB", 7)))
	g.Expect([]float64{offered[0].SpotPriceIn(aws.ZoneA), offered[0].SpotPriceIn(aws.ZoneB)}).To(Equal([]float64{types["m5.large"].SpotPrice, 0.01}))
	g.Expect(Offered(lo.Values(types), aws.Account{Catalogue: &aws.Catalogue{}})).To(And(ContainElement(HaveField("Name", "p4d.24xlarge")), Not(ContainElement(HaveField("Name", gpu.TypeWith4)))))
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
