package catalogue

import (
	"context"
	"fmt"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/karpenter-provider-aws/pkg/fake"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	"github.com/aws/karpenter-provider-aws/pkg/providers/pricing"

	"github.com/plumbline/plumbline/kwok/aws"
)

type descriptions map[ec2types.InstanceType]ec2types.InstanceTypeInfo

// describedByProvider returns the few types that the provider's own tests use.
func describedByProvider(ctx context.Context) (descriptions, error) {
	answer, err := fake.NewEC2API().DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{})
	if err != nil {
		return nil, fmt.Errorf("reading the AWS provider's instance types: %w", err)
	}
	described := descriptions{}
	for _, info := range answer.InstanceTypes {
		described[info.InstanceType] = info
	}
	if _, found := described[model]; !found {
		return nil, fmt.Errorf("the AWS provider's instance types lack %s, from which others are derived", model)
	}
	return described, nil
}

// usualNames are enough c, m and r types that a launch must leave some out, as it names 60 at most.
var usualNames = regexp.MustCompile(`^[cmr](5|5a|6a|6g|6i|7i)\.(large|(2|4|8|12)?xlarge)$`)

// ec2Types returns every type for which the provider's module has a price and the limits of its network.
func ec2Types(described descriptions) (types []Type) {
	prices, sizes := pricing.InitialOnDemandPricesAWS[aws.Region], map[string][]string{}
	for name := range prices {
		n := parseName(string(name))
		sizes[n.family] = append(sizes[n.family], n.size)
	}
	for name, price := range prices {
		n := parseName(string(name))
		info, usual := described[name]
		if !usual {
			limits, cpus := instancetype.Limits[string(name)], n.cpus(sizes[n.family])
			if limits == nil || n.memoryMiB(cpus) == 0 {
				continue
			}
			info = shape{string(name), n.processor(), cpus, n.memoryMiB(cpus), *limits}.like(described[model])
			info.NetworkInfo.EncryptionInTransitSupported = new(n.encryptsInTransit())
			if gb := n.nvmeGB(cpus); gb > 0 {
				info.InstanceStorageInfo = &ec2types.InstanceStorageInfo{NvmeSupport: ec2types.EphemeralNvmeSupportRequired, TotalSizeInGB: &gb}
			}
			addDevices(&info, n)
		}
		t := offered(info, price, aws.Zones())
		if !usual && !usualNames.MatchString(t.Name) {
			t.OnRequest = n.family
		}
		types = append(types, t)
	}
	return types
}
