package catalogue

import (
	"math"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// memoryOverhead is the controller's default for the share of memory that the kernel never sees.
const memoryOverhead = 0.075

// NodeMemoryMiB is the controller's estimate of what a Node of the type has.
func NodeMemoryMiB(info ec2types.InstanceTypeInfo) int64 {
	size := float64(*info.MemoryInfo.SizeInMiB)
	if info.ProcessorInfo.SupportedArchitectures[0] == ec2types.ArchitectureTypeArm64 {
		size -= 64
	}
	return int64(size - math.Ceil(size*memoryOverhead))
}

// withoutOverhead adds memory until a Node has all that the type had.
func withoutOverhead(info ec2types.InstanceTypeInfo) ec2types.InstanceTypeInfo {
	wanted := *info.MemoryInfo.SizeInMiB
	info.MemoryInfo = &ec2types.MemoryInfo{SizeInMiB: new(wanted)}
	for NodeMemoryMiB(info) < wanted {
		*info.MemoryInfo.SizeInMiB++
	}
	return info
}
