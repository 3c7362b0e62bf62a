package catalogue

import (
	"cmp"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// How many GPUs and EFA interfaces each type has. _drametadata.go fills them from the provider's module.
var shippedGPUs, shippedEFAs = map[string]int32{}, map[string]int32{}

// gpuModel is a GPU as EC2 describes it. The module has only what the driver calls it.
type gpuModel struct {
	name      string
	memoryMiB int32
}

var gpuModels = map[string]gpuModel{
	"g4ad": {"Radeon Pro V520", 8192}, "g4dn": {"T4", 16384}, "g5": {"A10G", 22888}, "g5g": {"T4g", 16384}, "g6": {"L4", 22888}, "gr6": {"L4", 22888}, "g6e": {"L40S", 45776},
	"g7": {"RTX PRO 4500", 32768}, "g7e": {"RTX PRO Server 6000", 98304}, "p3": {"V100", 16384}, "p3dn": {"V100", 32768}, "p4d": {"A100", 40960}, "p4de": {"A100", 81920},
	"p5": {"H100", 81920}, "p5e": {"H200", 144384}, "p5en": {"H200", 144384}, "p6-b200": {"B200", 183359}, "p6-b300": {"B300", 275040},
	// These have a share of a GPU, which counts as none.
	"g6f.large": {"L4", 2861}, "g6f.xlarge": {"L4", 2861}, "g6f.2xlarge": {"L4", 5722}, "g6f.4xlarge": {"L4", 11444}, "gr6f": {"L4", 11444},
}

// otherDevices counts those of the types that the module leaves out, where there is more than one.
var otherDevices = map[string]int32{
	"g4ad.8xlarge": 2, "g4ad.16xlarge": 4, "p3.8xlarge": 4, "p3.16xlarge": 8,
	"inf1.6xlarge": 4, "inf1.24xlarge": 16, "inf2.24xlarge": 6, "inf2.48xlarge": 12, "trn1.32xlarge": 16, "trn1n.32xlarge": 16,
}

type neuronModel struct {
	name  string
	cores int32
}

var neuronModels = map[string]neuronModel{"inf1": {"Inferentia", 4}, "inf2": {"Inferentia2", 2}, "trn1": {"Trainium", 2}, "trn1n": {"Trainium", 2}}

func addDevices(info *ec2types.InstanceTypeInfo, n typeName) {
	name := string(info.InstanceType)
	count := cmp.Or(shippedGPUs[name], otherDevices[name], 1)
	if model := lookUp(gpuModels, n); model.name != "" {
		maker := "NVIDIA"
		switch {
		case n.family == "g4ad":
			maker = "AMD"
		case strings.HasSuffix(n.family, "f"):
			count = 0
		}
		info.GpuInfo = &ec2types.GpuInfo{Gpus: []ec2types.GpuDeviceInfo{{
			Name: &model.name, Manufacturer: &maker, Count: &count, MemoryInfo: &ec2types.GpuDeviceMemoryInfo{SizeInMiB: &model.memoryMiB},
		}}}
	}
	if model := lookUp(neuronModels, n); model.name != "" {
		info.NeuronInfo = &ec2types.NeuronInfo{NeuronDevices: []ec2types.NeuronDeviceInfo{{Name: &model.name, Count: &count, CoreInfo: &ec2types.NeuronDeviceCoreInfo{Count: &model.cores}}}}
	}
	if efas := shippedEFAs[name]; efas > 0 {
		info.NetworkInfo.EfaSupported, info.NetworkInfo.EfaInfo = new(true), &ec2types.EfaInfo{MaximumEfaInterfaces: &efas}
	}
}
