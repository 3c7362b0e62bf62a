package catalogue

import (
	"fmt"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// The kwok provider's figures.
const (
	pricePerCPU    = 0.025
	pricePerGiB    = 0.001 * (1 << 30) / 1e9
	podsPerCPU     = 16
	podsPerGPUNode = 110
)

// worldTypes returns the kwok provider's types, for the specs that name them.
func worldTypes(from ec2types.InstanceTypeInfo) []Type {
	var types []Type
	for family, gibPerCPU := range map[string]int32{"c": 2, "s": 4, "m": 8} {
		for architecture, processor := range map[string]processor{"amd64": intel, "arm64": graviton} {
			for _, cpus := range []int32{1, 2, 4, 8, 16, 32, 48, 64} {
				s := shape{
					name:      fmt.Sprintf("%s-%dx-%s-linux", family, cpus, architecture),
					processor: processor, cpus: cpus, memoryMiB: int64(cpus*gibPerCPU) << 10, network: roomFor(cpus * podsPerCPU),
				}
				price := pricePerCPU*float64(s.cpus) + pricePerGiB*float64(cpus*gibPerCPU)
				types = append(types, offered(withoutOverhead(s.like(from)), price, aws.WorldZones()))
			}
		}
	}
	for _, t := range gpu.Types() {
		types = append(types, offered(withoutOverhead(withGPUs(t, from)), t.Price, aws.WorldZones()))
	}
	return types
}

func withGPUs(t gpu.Type, from ec2types.InstanceTypeInfo) ec2types.InstanceTypeInfo {
	info := shape{name: t.Name, processor: intel, cpus: int32(t.CPUs), memoryMiB: t.MemoryGiB << 10, network: roomFor(podsPerGPUNode)}.like(from)
	info.GpuInfo = &ec2types.GpuInfo{Gpus: []ec2types.GpuDeviceInfo{{
		Name: lo.ToPtr("Simulated"), Manufacturer: lo.ToPtr("NVIDIA"), Count: lo.ToPtr(int32(t.GPUs)),
		MemoryInfo: &ec2types.GpuDeviceMemoryInfo{SizeInMiB: lo.ToPtr[int32](16 << 10)},
	}}}
	return info
}

// roomFor is exact for an even number of pods.
func roomFor(pods int32) instancetype.VPCLimits {
	return instancetype.VPCLimits{IPv4PerInterface: int(pods / 2), NetworkCards: []instancetype.NetworkCard{{MaximumNetworkInterfaces: 2}}, Hypervisor: string(ec2types.InstanceTypeHypervisorNitro)}
}
