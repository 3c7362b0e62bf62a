package catalogue

import (
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	"github.com/samber/lo"
)

// model is the type from which a shape takes what all types have in common, such as the ways to buy and to place it.
const model ec2types.InstanceType = "m5.large"

// shape is a type that the provider's data does not describe in full.
type shape struct {
	name      string
	processor processor
	cpus      int32
	memoryMiB int64
	network   instancetype.VPCLimits
}

type processor struct {
	manufacturer string
	architecture ec2types.ArchitectureType
}

var (
	intel    = processor{"Intel", ec2types.ArchitectureTypeX8664}
	amd      = processor{"AMD", ec2types.ArchitectureTypeX8664}
	graviton = processor{"AWS", ec2types.ArchitectureTypeArm64}
)

// like leaves out the bandwidth to EBS and the clock speed, which nothing tells.
func (s shape) like(info ec2types.InstanceTypeInfo) ec2types.InstanceTypeInfo {
	cores := s.cpus
	if s.processor != graviton {
		cores = max(1, s.cpus/2)
	}
	info.InstanceType, info.EbsInfo = ec2types.InstanceType(s.name), nil
	info.BareMetal, info.Hypervisor = &s.network.IsBareMetal, ec2types.InstanceTypeHypervisor(s.network.Hypervisor)
	info.VCpuInfo = &ec2types.VCpuInfo{DefaultVCpus: &s.cpus, DefaultCores: &cores}
	info.MemoryInfo = &ec2types.MemoryInfo{SizeInMiB: &s.memoryMiB}
	info.ProcessorInfo = &ec2types.ProcessorInfo{Manufacturer: &s.processor.manufacturer, SupportedArchitectures: []ec2types.ArchitectureType{s.processor.architecture}}
	cards := lo.Map(s.network.NetworkCards, func(card instancetype.NetworkCard, _ int) ec2types.NetworkCardInfo {
		return ec2types.NetworkCardInfo{NetworkCardIndex: new(int32(card.NetworkCardIndex)), MaximumNetworkInterfaces: new(int32(card.MaximumNetworkInterfaces))}
	})
	info.NetworkInfo = &ec2types.NetworkInfo{
		MaximumNetworkInterfaces:     new(lo.SumBy(cards, func(card ec2types.NetworkCardInfo) int32 { return *card.MaximumNetworkInterfaces })),
		Ipv4AddressesPerInterface:    new(int32(s.network.IPv4PerInterface)),
		EncryptionInTransitSupported: new(false),
		DefaultNetworkCardIndex:      new(int32(s.network.DefaultNetworkCardIndex)),
		NetworkCards:                 cards,
	}
	return info
}
