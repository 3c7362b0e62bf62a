package api_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

func (g *rig) startController() {
	g.Expect(code(g.ec2.DescribeInstanceTypes(g.ctx, &ec2.DescribeInstanceTypesInput{DryRun: new(true)}))).To(Equal("DryRunOperation"))
}

func (g *rig) listTypes() {
	for pages := ec2.NewDescribeInstanceTypesPaginator(g.ec2, &ec2.DescribeInstanceTypesInput{}); pages.HasMorePages(); {
		lo.Must(pages.NextPage(g.ctx))
	}
}

func (g *rig) offeredZones() (zones []string) {
	for pages := ec2.NewDescribeInstanceTypeOfferingsPaginator(g.ec2, &ec2.DescribeInstanceTypeOfferingsInput{LocationType: "availability-zone"}); pages.HasMorePages(); {
		for _, o := range lo.Must(pages.NextPage(g.ctx)).InstanceTypeOfferings {
			zones = append(zones, *o.Location)
		}
	}
	return lo.Uniq(zones)
}

// expectOfferingsFollowPrices asks for offerings first, and for prices only after other calls have come and gone.
func (g *rig) expectOfferingsFollowPrices() {
	before, zones := len(g.calls()), make(chan []string, 1)
	go func() { zones <- g.offeredZones() }()
	g.listTypes()
	lo.Must(pricing.NewFromConfig(g.config).GetProducts(g.ctx, &pricing.GetProductsInput{ServiceCode: new("AmazonEC2")}))
	g.listTypes()
	lo.Must(g.ec2.DescribeSpotPriceHistory(g.ctx, &ec2.DescribeSpotPriceHistoryInput{}))
	g.Eventually(zones).Should(Receive(ConsistOf(slices.Concat(aws.Zones(), aws.WorldZones()))))
	actions := lo.Map(g.calls()[before:], func(call aws.Call, _ int) string { return call.Action })
	g.Expect(slices.Index(actions, "DescribeInstanceTypeOfferings")).To(BeNumerically(">", slices.Index(actions, "DescribeSpotPriceHistory")))
}

func TestWhatAControllerListsBeforeItHasPricesIsOutdatedOnceItHas(t *testing.T) {
	g := newRig(t)
	for range 2 {
		g.startController()
		g.listTypes()
		g.Expect(g.offeredZones()).To(ConsistOf(slices.Concat(aws.Zones(), aws.WorldZones(), []string{aws.SpareZone})))
		g.expectOfferingsFollowPrices()
	}
}

func TestSoIsWhatItListsOfAnAccountsOwnCatalogue(t *testing.T) {
	g := newRig(t)
	g.steer(func(a *aws.Account) { a.Catalogue = &aws.Catalogue{} })
	g.Expect(g.offeredZones()).To(ConsistOf(aws.Zones()))
	g.startController()
	g.listTypes()
	g.Expect(g.offeredZones()).To(ConsistOf(append(aws.Zones(), aws.SpareZone)))
}
