package plan_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/kwok/aws"
)

var catalogue = lo.Map([]aws.InstanceType{
	{Name: "m5.large", CPUs: 2, MemoryMiB: 8 << 10, OnDemandPrice: 0.1},
	{Name: "m5.xlarge", CPUs: 4, MemoryMiB: 16 << 10, OnDemandPrice: 0.2},
	{Name: "m5.4xlarge", CPUs: 16, MemoryMiB: 64 << 10, OnDemandPrice: 0.8},
}, func(t aws.InstanceType, _ int) aws.InstanceType {
	t.Architecture, t.Zones = "x86_64", slices.Concat(aws.Zones(), aws.WorldZones())
	return t
})

func stockOf(t *testing.T, p *plan.Plan) plan.Stock {
	t.Helper()
	stock, err := p.Stock(catalogue)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return stock
}

func class(spec string) string {
	for field, usual := range map[string]string{
		"amiSelectorTerms": "[{alias: al2023@v20250915}]", "subnetSelectorTerms": "[{tags: {team: a}}]", "securityGroupSelectorTerms": "[{tags: {team: a}}]",
	} {
		if !strings.Contains(spec, field) {
			spec = field + ": " + usual + ", " + spec
		}
	}
	return "{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: default}, spec: {role: node, " + spec + "}}"
}

// claim is nine days old, and expires after 30 unless it is given another life.
func claim(name, instanceType, capacityType, status string) string {
	return fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: %s, creationTimestamp: "2026-12-20T12:00:00Z",
  labels: {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: %q, karpenter.sh/capacity-type: %s, topology.kubernetes.io/zone: eu-west-1b}},
  spec: {expireAfter: 720h, requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}, status: {%s}}`, name, instanceType, capacityType, status)
}

func TestTheAccountHasWhatTheSelectorsAskFor(t *testing.T) {
	account := stockOf(t, planOf(t, pool("general", "", ""), class(`amiFamily: AL2023, amiSelectorTerms: [{name: "golden-*"}],
  subnetSelectorTerms: [{tags: {tier: "priv*"}}, {id: subnet-0abc}], securityGroupSelectorTerms: [{name: nodes}], capacityReservationSelectorTerms: [{tags: {for: a}}]`))).Account
	g := NewWithT(t)
	g.Expect(account.Subnets).To(And(HaveLen(len(aws.Zones())+2), ContainElements(HaveField("Zone", aws.SpareZone), HaveField("ID", "subnet-0abc"), HaveField("Tags", HaveKeyWithValue("tier", "privx")))))
	g.Expect(account.SecurityGroups).To(ConsistOf(HaveField("Name", "nodes")))
	g.Expect(account.Images).To(And(HaveLen(2), HaveEach(HaveField("Name", "golden-x"))))
	g.Expect(account.Reservations).To(ConsistOf(And(HaveField("InstanceType", "m5.xlarge"), HaveField("Tags", HaveKeyWithValue("for", "a")))))
}

func TestTheFleetFollowsExportedClaims(t *testing.T) {
	p := planOf(t, pool("general", "", ""), class("capacityReservationSelectorTerms: [{id: cr-0abc}]"),
		claim("plain", "m5.large", "spot", ""),
		claim("drifted", "m5.large", "on-demand", `conditions: [{type: Drifted, status: "True"}]`),
		strings.Replace(claim("overdue", "m5.large", "reserved", ""), "720h", "200h", 1),
		claim("exotic", "x9.huge", "on-demand", `capacity: {cpu: "12", memory: 60Gi}`),
		claim("unlaunched", "", "spot", ""))
	stock, g := stockOf(t, p), NewWithT(t)
	g.Expect(lo.Map(stock.Claims, func(c plan.Claim, _ int) string {
		return fmt.Sprintf("%s %s %s %s drifted=%t overdue=%t", c.Name, c.InstanceType, c.Zone, c.CapacityType, c.Exported.Drifted, c.Overdue)
	})).To(Equal([]string{
		"plain m5.large us-east-1b spot drifted=false overdue=false",
		"drifted m5.large us-east-1b on-demand drifted=true overdue=false",
		"overdue m5.large us-east-1b reserved drifted=false overdue=true",
		"exotic m5.4xlarge us-east-1b on-demand drifted=false overdue=false",
	}))
	g.Expect(said(stock.Substitutions)).To(ContainElement("NodeClaim exotic: m5.4xlarge takes the place of x9.huge"))
	g.Expect(said(p.LeftOut)).To(ConsistOf(HavePrefix("NodeClaim unlaunched: it has not launched")))
	g.Expect(stock.Account.Reservations).To(ConsistOf(And(HaveField("ID", "cr-0abc"), HaveField("InstanceType", "m5.large"), HaveField("Count", 1))))

	stored := as[*karpv1.NodePool](t, p.Pools[0].Object)
	stored.Annotations = map[string]string{karpv1.NodePoolHashAnnotationKey: "now"}
	g.Expect(stock.Claims[0].NodeClaim(stored)).To(And(
		HaveField("Annotations", HaveKeyWithValue(karpv1.NodePoolHashAnnotationKey, "now")),
		HaveField("Spec.Requirements", ContainElement(And(HaveField("Key", corev1.LabelInstanceTypeStable), HaveField("Values", ConsistOf("m5.large")))))))
	g.Expect(stock.Claims[1].NodeClaim(stored).Annotations).To(HaveKeyWithValue(karpv1.NodePoolHashAnnotationKey, Not(Equal("now"))))
}

func TestOnlyTheTypesThatCouldBeLaunchedAreOffered(t *testing.T) {
	p := planOf(t, pool("general", "requirements: [{key: karpenter.k8s.aws/instance-size, operator: In, values: [large]}]", ""), claim("old", "m5.4xlarge", "spot", ""))
	NewWithT(t).Expect(stockOf(t, p).Account.Catalogue.Without).To(ConsistOf("m5.xlarge"))
}

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	NewWithT(t).Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

func TestTheLatestSpotPriceForLinuxGoesToTheZoneThatStandsForItsOwn(t *testing.T) {
	g, entry := NewWithT(t), func(zone, product, price, day string) string {
		return fmt.Sprintf(`{"AvailabilityZone": %q, "InstanceType": "m5.large", "ProductDescription": %q, "SpotPrice": %q, "Timestamp": "2026-12-%sT10:00:00+00:00"}`, zone, product, price, day)
	}
	var region plan.Region
	g.Expect(region.ReadSpotPrices(fileWith(t, "\ufeff"+`{"SpotPriceHistory": [`+strings.Join([]string{
		entry("eu-west-1f", "Linux/UNIX", "0.04", "28"), entry("eu-west-1f", "Linux/UNIX", "0.05", "27"), entry("eu-west-1f", "Windows", "0.2", "29"), entry("eu-west-1a", "Linux/UNIX", "0.03", "28"),
	}, ",\r\n")+"]}"))).To(Succeed())
	p := planWith(t, plan.Options{Region: region}, pool("general", "requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [eu-west-1f]}]", ""))
	g.Expect(stockOf(t, p).Account.Catalogue.SpotPrices).To(Equal(map[string]map[string]float64{"m5.large": {"us-east-1a": 0.04, "us-east-1b": 0.03}}))
}

func TestTheTypesOfAnOlderCLIHaveOneNetworkCard(t *testing.T) {
	var region plan.Region
	NewWithT(t).Expect(region.ReadInstanceTypes(fileWith(t, `{"InstanceTypes": [{"InstanceType": "t3.medium", "SupportedUsageClasses": ["spot"], "VCpuInfo": {"DefaultVCpus": 2}, "MemoryInfo": {"SizeInMiB": 4096},
  "ProcessorInfo": {"SupportedArchitectures": ["x86_64"]}, "NetworkInfo": {"MaximumNetworkInterfaces": 3, "Ipv4AddressesPerInterface": 6}}]}`))).To(Succeed())
	NewWithT(t).Expect(region.Described).To(ConsistOf(HaveField("NetworkInfo.NetworkCards", ConsistOf(HaveField("MaximumNetworkInterfaces", HaveValue(BeEquivalentTo(3)))))))
}

func TestOutputThatIsNotTheCLIsIsRefused(t *testing.T) {
	for content, cause := range map[string]string{
		"INSTANCETYPES\tTrue":                                        "is not the output of `aws ec2 describe-instance-types --output json`: line 1",
		`{"SpotPriceHistory": []}`:                                   "has no InstanceTypes",
		`{"InstanceTypes": [{"InstanceType": "m5.large"}]}`:          "m5.large lacks VCpuInfo.DefaultVCpus",
		`{"InstanceTypes": [{"VCpuInfo": {"DefaultVCpus": "two"}}]}`: "field InstanceTypes.0.VCpuInfo.DefaultVCpus",
	} {
		NewWithT(t).Expect(new(plan.Region).ReadInstanceTypes(fileWith(t, content))).To(MatchError(ContainSubstring(cause)))
	}
}
