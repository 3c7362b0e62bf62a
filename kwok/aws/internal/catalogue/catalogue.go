// Package catalogue lists the instance types of the simulated AWS. Those of EC2, and their prices, are the AWS provider's own data.
package catalogue

import (
	"cmp"
	"context"
	"slices"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

// Type is an instance type as specs see it, and as EC2 describes it. Types share parts of their Info, so it is only to be read.
type Type struct {
	aws.InstanceType
	Info ec2types.InstanceTypeInfo
	// OnRequest is the family that an account must name to be offered the type. It is empty for the usual ones.
	OnRequest string
}

// Types returns the catalogue, by name.
func Types(ctx context.Context) ([]Type, error) {
	described, err := describedByProvider(ctx)
	if err != nil {
		return nil, err
	}
	types := slices.Concat(ec2Types(described), worldTypes(described[model]))
	slices.SortFunc(types, func(a, b Type) int { return cmp.Compare(a.Name, b.Name) })
	return types, nil
}

func offered(info ec2types.InstanceTypeInfo, price float64, zones []string) Type {
	t := Type{Info: info, InstanceType: aws.InstanceType{
		Name:          string(info.InstanceType),
		Architecture:  string(lo.LastOrEmpty(info.ProcessorInfo.SupportedArchitectures)),
		CPUs:          int(*info.VCpuInfo.DefaultVCpus),
		MemoryMiB:     int(*info.MemoryInfo.SizeInMiB),
		Zones:         zones,
		OnDemandPrice: price,
		SpotPrice:     price * aws.SpotShare,
	}}
	if info.GpuInfo != nil {
		for _, device := range info.GpuInfo.Gpus {
			t.Devices += int(*device.Count)
		}
	}
	if info.NeuronInfo != nil {
		for _, device := range info.NeuronInfo.NeuronDevices {
			t.Devices += int(*device.Count)
		}
		// EC2 lists Inferentia chips under an older name too, which is all that the provider's 1.0 reads.
		if strings.HasPrefix(t.Name, "inf") {
			t.Info.InferenceAcceleratorInfo = &ec2types.InferenceAcceleratorInfo{Accelerators: []ec2types.InferenceDeviceInfo{{
				Name: new("Inferentia"), Manufacturer: new("AWS"), Count: new(int32(t.Devices)),
			}}}
		}
	}
	return t
}
