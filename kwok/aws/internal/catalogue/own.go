package catalogue

import (
	"slices"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/karpenter-provider-aws/pkg/providers/pricing"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

// Offered returns what an account is offered of the known types.
func Offered(known []Type, account aws.Account) []Type {
	own := account.Catalogue
	if own == nil {
		return lo.Filter(known, func(t Type, _ int) bool { return t.OnRequest == "" || slices.Contains(account.Families, t.OnRequest) })
	}
	types := lo.Filter(known, func(t Type, _ int) bool { return slices.Equal(t.Zones, aws.Zones()) })
	if len(own.Described) > 0 {
		types = lo.FilterMap(own.Described, func(info ec2types.InstanceTypeInfo, _ int) (Type, bool) {
			price := pricing.InitialOnDemandPricesAWS[aws.Region][info.InstanceType]
			return offered(info, price, aws.Zones()), price > 0
		})
	}
	without := lo.Keyify(own.Without)
	return lo.FilterMap(types, func(t Type, _ int) (Type, bool) {
		t.SpotPrices = own.SpotPrices[t.Name]
		return t, !lo.HasKey(without, t.Name)
	})
}
