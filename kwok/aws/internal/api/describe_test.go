package api_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/aws/internal/catalogue"
)

func term(field, value string) pricingtypes.Filter {
	return pricingtypes.Filter{Type: "TERM_MATCH", Field: &field, Value: &value}
}

func (g *rig) parameter(name string) (string, error) {
	out, err := ssm.NewFromConfig(g.config).GetParameter(g.ctx, &ssm.GetParameterInput{Name: &name})
	if err != nil {
		return "", err
	}
	return *out.Parameter.Value, nil
}

func al2023(architecture, variant, name string) string {
	return fmt.Sprintf("/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/%s/%s/%s/image_id", architecture, variant, name)
}

func TestTheCatalogueArrivesWholeInPages(t *testing.T) {
	g := newRig(t)
	var infos []ec2types.InstanceTypeInfo
	for pages := ec2.NewDescribeInstanceTypesPaginator(g.ec2, &ec2.DescribeInstanceTypesInput{Filters: []ec2types.Filter{
		filter("supported-virtualization-type", "hvm"), filter("processor-info.supported-architecture", "x86_64", "arm64"),
	}}); pages.HasMorePages(); {
		infos = append(infos, lo.Must(pages.NextPage(g.ctx)).InstanceTypes...)
	}
	g.Expect(len(g.calls())).To(BeNumerically(">", 1))
	g.Expect(infos).To(HaveLen(len(types())))
	wanted := map[string]float64{}
	for i, t := range types() {
		g.Expect(infos[i]).To(Equal(t.Info))
		for _, zone := range t.Zones {
			wanted[t.Name+zone] = t.SpotPrice
		}
	}

	var offered []string
	for pages := ec2.NewDescribeInstanceTypeOfferingsPaginator(g.ec2, &ec2.DescribeInstanceTypeOfferingsInput{LocationType: "availability-zone"}); pages.HasMorePages(); {
		for _, o := range lo.Must(pages.NextPage(g.ctx)).InstanceTypeOfferings {
			offered = append(offered, string(o.InstanceType)+*o.Location)
		}
	}
	g.Expect(lo.ElementsMatch(offered, lo.Keys(wanted))).To(BeTrue())

	spot := map[string]float64{}
	for pages := ec2.NewDescribeSpotPriceHistoryPaginator(g.ec2, &ec2.DescribeSpotPriceHistoryInput{
		ProductDescriptions: []string{"Linux/UNIX", "Linux/UNIX (Amazon VPC)"}, StartTime: new(time.Now()), MaxResults: new(int32(2000)),
	}); pages.HasMorePages(); {
		for _, p := range lo.Must(pages.NextPage(g.ctx)).SpotPriceHistory {
			g.Expect(p.Timestamp).NotTo(BeNil())
			spot[string(p.InstanceType)+*p.AvailabilityZone] = lo.Must(strconv.ParseFloat(*p.SpotPrice, 64))
		}
	}
	g.Expect(spot).To(Equal(wanted))
	g.Expect(g.control.InstanceTypes(g.ctx)).To(HaveLen(len(types())))
}

func TestAFamilyIsOfferedOnRequest(t *testing.T) {
	g := newRig(t)
	g.Expect(g.control.InstanceTypes(g.ctx)).NotTo(ContainElement(HaveField("Name", "g5.xlarge")))
	g.steer(func(a *aws.Account) { a.Families = []string{"g5", "unheard-of"} })
	g.Expect(g.control.InstanceTypes(g.ctx)).To(And(ContainElement(HaveField("Name", "g5.xlarge")), Not(ContainElement(HaveField("Name", "g6.xlarge")))))
}

func TestEveryTypeHasAnOnDemandPrice(t *testing.T) {
	g := newRig(t)
	client, prices := pricing.NewFromConfig(g.config), map[string]float64{}
	for tenancy, family := range map[string]string{"Shared": "Compute Instance", "Dedicated": "Compute Instance (bare metal)"} {
		for pages := pricing.NewGetProductsPaginator(client, &pricing.GetProductsInput{ServiceCode: new("AmazonEC2"), Filters: []pricingtypes.Filter{
			term("regionCode", aws.Region), term("serviceCode", "AmazonEC2"), term("preInstalledSw", "NA"), term("operatingSystem", "Linux"),
			term("capacitystatus", "Used"), term("marketoption", "OnDemand"), term("tenancy", tenancy), term("productFamily", family),
		}}); pages.HasMorePages(); {
			list := lo.Must(pages.NextPage(g.ctx)).PriceList
			g.Expect(list).NotTo(BeEmpty())
			for _, text := range list {
				var entry struct {
					Product struct{ Attributes struct{ InstanceType string } }
					Terms   struct {
						OnDemand map[string]struct {
							PriceDimensions map[string]struct{ PricePerUnit map[string]string }
						}
					}
				}
				g.Expect(json.Unmarshal([]byte(text), &entry)).To(Succeed())
				price := lo.Values(lo.Values(entry.Terms.OnDemand)[0].PriceDimensions)[0].PricePerUnit["USD"]
				prices[entry.Product.Attributes.InstanceType] = lo.Must(strconv.ParseFloat(price, 64))
			}
		}
	}
	g.Expect(prices).To(Equal(lo.Associate(types(), func(t catalogue.Type) (string, float64) { return t.Name, t.OnDemandPrice })))
	g.Expect(len(g.calls())).To(BeNumerically(">", 2))
	g.Expect(code(client.GetProducts(g.ctx, &pricing.GetProductsInput{ServiceCode: new("AmazonEC2"), NextToken: new("x")}))).To(Equal("InvalidNextTokenException"))
}

func TestFilters(t *testing.T) {
	g := newRig(t)
	g.steer(aws.PutSubnet(aws.Subnet{ID: "subnet-x", Zone: aws.ZoneB, Tags: aws.Tags{"tier": "a.b*", "bare": ""}}))
	find := func(filters ...ec2types.Filter) []string {
		found := lo.Must(g.ec2.DescribeSubnets(g.ctx, &ec2.DescribeSubnetsInput{Filters: filters})).Subnets
		return lo.Map(found, func(s ec2types.Subnet, _ int) string { return *s.SubnetId })
	}
	g.Expect(find(filter("tag:"+aws.DiscoveryTag, aws.ClusterName))).To(HaveLen(3))
	g.Expect(find(filter("tag-key", "tier", aws.WorldTag))).To(HaveLen(6))
	g.Expect(g.lastCall().Filters).To(Equal([]string{"tag-key=tier," + aws.WorldTag}))
	g.Expect(find(filter("tag-key", "tier"), filter("tag-key", aws.WorldTag))).To(BeEmpty())
	for _, f := range []ec2types.Filter{filter("tag:tier", "*"), filter("tag:tier", `a?b\*`), filter("tag:bare", ""), filter("subnet-id", "subnet-x")} {
		g.Expect(find(f)).To(ConsistOf("subnet-x"))
	}
	g.Expect(find(filter("tag:tier", "a..*", "A*", "a"))).To(BeEmpty())
	g.Expect(g.ec2.DescribeSecurityGroups(g.ctx, &ec2.DescribeSecurityGroupsInput{Filters: []ec2types.Filter{filter("group-name", "no*")}})).
		To(HaveField("SecurityGroups", ConsistOf(HaveField("GroupId", HaveValue(Equal(aws.SecurityGroupID))))))
}

func TestAPageSkipsNothingWhenAnEarlierItemGoes(t *testing.T) {
	g := newRig(t)
	first := lo.Must(g.ec2.DescribeSubnets(g.ctx, &ec2.DescribeSubnetsInput{MaxResults: new(int32(5))}))
	g.Expect(first.Subnets).To(HaveLen(5))
	g.steer(func(a *aws.Account) {
		a.Subnets = lo.Reject(a.Subnets, func(s aws.Subnet, _ int) bool { return s.ID == *first.Subnets[0].SubnetId })
	})
	g.Expect(g.ec2.DescribeSubnets(g.ctx, &ec2.DescribeSubnetsInput{NextToken: first.NextToken})).To(And(HaveField("Subnets", HaveLen(3)), HaveField("NextToken", BeNil())))
	g.Expect(code(g.ec2.DescribeImages(g.ctx, &ec2.DescribeImagesInput{NextToken: first.NextToken}))).To(Equal("InvalidPaginationToken"))
	g.Expect(code(g.ec2.DescribeImages(g.ctx, &ec2.DescribeImagesInput{MaxResults: new(int32(-1))}))).To(Equal("InvalidParameterValue"))
}

func TestAmazonsImages(t *testing.T) {
	g := newRig(t)
	names := func(in ec2.DescribeImagesInput) []string {
		return lo.Map(lo.Must(g.ec2.DescribeImages(g.ctx, &in)).Images, func(i ec2types.Image, _ int) string {
			lo.Must(time.Parse(time.RFC3339, *i.CreationDate))
			return *i.Name
		})
	}
	for parameter, name := range map[string]string{
		al2023("x86_64", "neuron", "recommended"):                                       "amazon-eks-node-al2023-x86_64-neuron-1.33-v20260101",
		al2023("arm64", "nvidia", "amazon-eks-node-al2023-arm64-nvidia-1.33-v20240807"): "amazon-eks-node-al2023-arm64-nvidia-1.33-v20240807",
		"/aws/service/bottlerocket/aws-k8s-1.33-nvidia/arm64/latest/image_id":           "bottlerocket-aws-k8s-1.33-nvidia-aarch64-v1.50.0-",
		"/aws/service/bottlerocket/aws-k8s-1.33/x86_64/1.21.0/image_id":                 "bottlerocket-aws-k8s-1.33-x86_64-v1.21.0-",
	} {
		id := lo.Must(g.parameter(parameter))
		g.Expect(names(ec2.DescribeImagesInput{Filters: []ec2types.Filter{filter("image-id", id), filter("state", "available")}, IncludeDeprecated: new(true)})).To(ConsistOf(HavePrefix(name)))
	}
	for _, absent := range []string{"/mine", al2023("arm64", "neuron", "recommended"), al2023("arm64", "standard", "amazon-eks-node-al2023-x86_64-standard-1.33-v20240807")} {
		g.Expect(code(g.parameter(absent))).To(Equal("ParameterNotFound"))
	}

	latest, pinned := al2023("x86_64", "standard", "recommended"), al2023("x86_64", "standard", "amazon-eks-node-al2023-x86_64-standard-1.33-"+aws.FirstAL2023)
	first := lo.Must(g.parameter(latest))
	g.steer(aws.ReleaseAL2023("v20260201"), aws.PublishImage(aws.Image{ID: "ami-own", Name: "own", Architecture: "arm64", Created: time.Now()}))
	g.Expect(g.parameter(pinned)).To(Equal(first))
	g.Expect(g.parameter(latest)).NotTo(Equal(first))
	g.Expect(names(ec2.DescribeImagesInput{Owners: []string{"self"}})).To(ConsistOf("own"))
	g.Expect(names(ec2.DescribeImagesInput{Owners: []string{"amazon"}, Filters: []ec2types.Filter{filter("name", "own", "*-x86_64-standard-1.34-*")}})).To(HaveLen(2))
}

func TestInstanceProfiles(t *testing.T) {
	g := newRig(t)
	client, name, role := iam.NewFromConfig(g.config), new("a"), new(aws.Role)
	g.Expect(code(client.GetInstanceProfile(g.ctx, &iam.GetInstanceProfileInput{InstanceProfileName: name}))).To(Equal("NoSuchEntity"))
	tags := []iamtypes.Tag{{Key: new("k"), Value: new("<v>")}}
	for name, path := range map[string]string{"a": "/karpenter/1/", "b": "/karpenter/2/", "c": "/"} {
		lo.Must(client.CreateInstanceProfile(g.ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: &name, Path: &path, Tags: tags}))
	}
	g.Expect(code(client.CreateInstanceProfile(g.ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: name}))).To(Equal("EntityAlreadyExists"))
	add := &iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: role}
	lo.Must(client.AddRoleToInstanceProfile(g.ctx, add))
	g.Expect(code(client.AddRoleToInstanceProfile(g.ctx, add))).To(Equal("LimitExceeded"))
	g.Expect(lo.Must(client.GetInstanceProfile(g.ctx, &iam.GetInstanceProfileInput{InstanceProfileName: name})).InstanceProfile).
		To(And(HaveField("Tags", tags), HaveField("Roles", ConsistOf(HaveField("RoleName", role)))))

	var listed []string
	for pages := iam.NewListInstanceProfilesPaginator(client, &iam.ListInstanceProfilesInput{PathPrefix: new("/karpenter/"), MaxItems: new(int32(1))}); pages.HasMorePages(); {
		listed = append(listed, *lo.Must(pages.NextPage(g.ctx)).InstanceProfiles[0].InstanceProfileName)
	}
	g.Expect(listed).To(Equal([]string{"a", "b"}))

	remove := &iam.DeleteInstanceProfileInput{InstanceProfileName: name}
	g.Expect(code(client.DeleteInstanceProfile(g.ctx, remove))).To(Equal("DeleteConflict"))
	lo.Must(client.RemoveRoleFromInstanceProfile(g.ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: role}))
	lo.Must(client.DeleteInstanceProfile(g.ctx, remove))
	g.Expect(code(client.DeleteInstanceProfile(g.ctx, remove))).To(Equal("NoSuchEntity"))
}

func TestDescribeCluster(t *testing.T) {
	g := newRig(t)
	client := eks.NewFromConfig(g.config)
	g.Expect(client.DescribeCluster(g.ctx, &eks.DescribeClusterInput{Name: new(aws.ClusterName)})).
		To(HaveField("Cluster.KubernetesNetworkConfig.ServiceIpv4Cidr", HaveValue(HaveSuffix("/16"))))
	g.Expect(code(client.DescribeCluster(g.ctx, &eks.DescribeClusterInput{Name: new("other")}))).To(Equal("ResourceNotFoundException"))
}
