package machines

import (
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// devicesOf returns what device plugins advertise on a type.
func devicesOf(info ec2types.InstanceTypeInfo) corev1.ResourceList {
	devices := corev1.ResourceList{}
	add := func(name corev1.ResourceName, count int32) {
		if had := devices[name]; name != "" && count > 0 {
			devices[name] = counted(had.Value() + int64(count))
		}
	}
	byMaker := map[string]corev1.ResourceName{"NVIDIA": awsv1.ResourceNVIDIAGPU, "AMD": awsv1.ResourceAMDGPU, "Habana": awsv1.ResourceHabanaGaudi}
	for _, gpu := range lo.FromPtr(info.GpuInfo).Gpus {
		add(byMaker[*gpu.Manufacturer], *gpu.Count)
	}
	for _, neuron := range lo.FromPtr(info.NeuronInfo).NeuronDevices {
		add(awsv1.ResourceAWSNeuron, *neuron.Count)
		add(awsv1.ResourceAWSNeuronCore, *neuron.Count**neuron.CoreInfo.Count)
	}
	if limits := instancetype.Limits[string(info.InstanceType)]; limits != nil && limits.IsTrunkingCompatible {
		add(awsv1.ResourceAWSPodENI, int32(limits.BranchInterface))
	}
	add(awsv1.ResourceEFA, lo.FromPtr(lo.FromPtr(info.NetworkInfo.EfaInfo).MaximumEfaInterfaces))
	return devices
}

func withoutDevices(resources corev1.ResourceList) corev1.ResourceList {
	return lo.PickByKeys(resources, []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceEphemeralStorage})
}
