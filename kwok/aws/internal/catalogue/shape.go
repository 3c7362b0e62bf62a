package catalogue

import (
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
)

// model is the type from which a shape takes all that it does not say itself.
const model ec2types.InstanceType = "m5.large"

// shape is a type that the provider's data does not describe.
type shape struct {
	name            string
	processor       processor
	cpus, memoryGiB int32
	network         network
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

// network has room for interfaces x (addressesEach - 1) + 2 pods.
type network struct{ interfaces, addressesEach int32 }

func (s shape) like(info ec2types.InstanceTypeInfo) ec2types.InstanceTypeInfo {
	cores := s.cpus
	if s.processor != graviton {
		cores = max(1, s.cpus/2)
	}
	info.InstanceType = ec2types.InstanceType(s.name)
	info.VCpuInfo = &ec2types.VCpuInfo{DefaultVCpus: &s.cpus, DefaultCores: &cores}
	info.MemoryInfo = &ec2types.MemoryInfo{SizeInMiB: lo.ToPtr(int64(s.memoryGiB) << 10)}
	info.ProcessorInfo = &ec2types.ProcessorInfo{
		Manufacturer:             &s.processor.manufacturer,
		SupportedArchitectures:   []ec2types.ArchitectureType{s.processor.architecture},
		SustainedClockSpeedInGhz: info.ProcessorInfo.SustainedClockSpeedInGhz,
	}
	card := lo.ToPtr[int32](0)
	info.NetworkInfo = &ec2types.NetworkInfo{
		MaximumNetworkInterfaces:     &s.network.interfaces,
		Ipv4AddressesPerInterface:    &s.network.addressesEach,
		EncryptionInTransitSupported: info.NetworkInfo.EncryptionInTransitSupported,
		DefaultNetworkCardIndex:      card,
		NetworkCards:                 []ec2types.NetworkCardInfo{{NetworkCardIndex: card, MaximumNetworkInterfaces: &s.network.interfaces}},
	}
	return info
}
