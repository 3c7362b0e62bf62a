package catalogue

import (
	"context"
	"fmt"
	"maps"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/karpenter-provider-aws/pkg/fake"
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

// ec2Types returns the described types and the scaled ones. A name without a price, such as c5.8xlarge, is not on sale.
func ec2Types(described descriptions) []Type {
	all := scaled(described[model])
	maps.Copy(all, described)
	var types []Type
	for name, info := range all {
		if price := pricing.InitialOnDemandPricesAWS[aws.Region][name]; price > 0 {
			types = append(types, offered(info, price, aws.Zones()))
		}
	}
	return types
}

// scaled derives enough c, m and r types that a launch must leave some out, as it names 60 at most.
func scaled(from ec2types.InstanceTypeInfo) descriptions {
	gibPerCPU := map[string]int32{"c": 2, "m": 4, "r": 8}
	generations := map[string]processor{"5": intel, "5a": amd, "6a": amd, "6g": graviton, "6i": intel, "7i": intel}
	derived := descriptions{}
	for category, gib := range gibPerCPU {
		for generation, processor := range generations {
			for _, size := range []string{"large", "xlarge", "2xlarge", "4xlarge", "8xlarge", "12xlarge"} {
				cpus := cpusOf(size)
				info := shape{
					name:      category + generation + "." + size,
					processor: processor, cpus: cpus, memoryGiB: cpus * gib, network: networkOf(cpus, int64(cpus*gib)<<10),
				}.like(from)
				derived[info.InstanceType] = info
			}
		}
	}
	return derived
}
