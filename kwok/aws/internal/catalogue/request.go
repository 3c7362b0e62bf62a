package catalogue

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/karpenter-provider-aws/pkg/providers/pricing"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

// regularName captures the family, its category and its attributes, and the size. Only these categories scale by a rule.
var regularName = regexp.MustCompile(`^(([cmrtizg])[3-9]([a-z]*)(?:-flex)?)\.(nano|micro|small|medium|large|\d*xlarge)$`)

// gpuNames has the GPU families whose sizes all follow [gpusOf].
var gpuNames = map[string]string{"g4dn": "T4", "g5": "A10G", "g6": "L4", "g6e": "L40S"}

// onRequest returns every further type that has a price, and whose name tells its shape.
func onRequest(from ec2types.InstanceTypeInfo, usual []Type) (types []Type) {
	taken := lo.Keyify(lo.Map(usual, func(t Type, _ int) string { return t.Name }))
	for name, price := range pricing.InitialOnDemandPricesAWS[aws.Region] {
		parts := regularName.FindStringSubmatch(string(name))
		if parts == nil || price <= 0 || lo.HasKey(taken, string(name)) || parts[2] == "g" && gpuNames[parts[1]] == "" {
			continue
		}
		t := offered(named(parts[1], parts[2], parts[3], parts[4], from), price, aws.Zones())
		t.OnRequest = parts[1]
		types = append(types, t)
	}
	return types
}

func named(family, category, attributes, size string, from ec2types.InstanceTypeInfo) ec2types.InstanceTypeInfo {
	s := shape{name: family + "." + size, processor: intel, cpus: cpusOf(size)}
	switch {
	case strings.HasPrefix(attributes, "g"):
		s.processor = graviton
	case strings.HasPrefix(attributes, "a"), category == "g" && family != "g4dn":
		s.processor = amd
	}
	mib := int64(s.cpus) << 10 * map[string]int64{"c": 2, "m": 4, "t": 4, "g": 4, "r": 8, "i": 8, "z": 8}[category]
	if family == "g6e" {
		mib *= 2
	}
	// A burstable type has two CPUs however little memory it has.
	if category == "t" {
		s.cpus, mib = max(s.cpus, 2), mib>>(slices.Index([]string{"small", "micro", "nano"}, size)+1)
	}
	s.network = networkOf(s.cpus, mib)
	info := s.like(from)
	info.MemoryInfo = &ec2types.MemoryInfo{SizeInMiB: &mib}
	if category == "i" || category == "g" || strings.Contains(attributes, "d") {
		gb := int64(s.cpus) * lo.Ternary[int64](category == "i", 234, 59)
		info.InstanceStorageInfo = &ec2types.InstanceStorageInfo{NvmeSupport: ec2types.EphemeralNvmeSupportRequired, TotalSizeInGB: &gb}
	}
	if category == "g" {
		info.GpuInfo = &ec2types.GpuInfo{Gpus: []ec2types.GpuDeviceInfo{{
			Name: new(gpuNames[family]), Manufacturer: new("NVIDIA"), Count: new(gpusOf(size)),
			MemoryInfo: &ec2types.GpuDeviceMemoryInfo{SizeInMiB: new(map[string]int32{"g4dn": 16384, "g5": 24576, "g6": 22888, "g6e": 45776}[family])},
		}}}
	}
	return info
}

func cpusOf(size string) int32 {
	multiple, extra := strings.CutSuffix(size, "xlarge")
	if !extra {
		return lo.Ternary[int32](size == "large", 2, 1)
	}
	n, _ := strconv.ParseInt(multiple, 10, 32) // a plain xlarge has none
	return 4 * int32(max(n, 1))
}

func gpusOf(size string) int32 {
	return max(map[string]int32{"12xlarge": 4, "24xlarge": 4, "48xlarge": 8}[size], 1)
}

func networkOf(cpus int32, mib int64) network {
	switch {
	case cpus == 1:
		return network{2, 4}
	case mib < 4<<10:
		return network{3, 4}
	case cpus <= 2:
		return network{3, 10}
	case cpus <= 8:
		return network{4, 15}
	case cpus <= 48:
		return network{8, 30}
	}
	return network{15, 50}
}
