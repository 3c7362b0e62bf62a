package machines

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/kwok/aws/internal/catalogue"
	"github.com/plumbline/plumbline/kwok/aws/internal/userdata"
)

const (
	mib              = 1 << 20
	gib              = 1 << 30
	defaultVolumeGiB = 20
)

// resourcesOf agrees with Karpenter's own estimate. A Node with other memory would change how it sizes later ones.
func resourcesOf(t catalogue.Type, volumesGiB map[string]int, kubelet userdata.Kubelet) (capacity, allocatable corev1.ResourceList) {
	pods := podsOf(t, kubelet)
	capacity = lo.Assign(devicesOf(t.Info), corev1.ResourceList{
		corev1.ResourceCPU:              counted(int64(t.CPUs)),
		corev1.ResourceMemory:           sized(catalogue.NodeMemoryMiB(t.Info) * mib),
		corev1.ResourcePods:             counted(pods),
		corev1.ResourceEphemeralStorage: storageOf(t.Info, volumesGiB, kubelet),
	})
	// AL2023 reserves memory for as many pods as could have an address, whatever its limit.
	if kubelet.Family == awsv1.AMIFamilyAL2023 {
		pods = addressablePods(t.Info)
	}
	forKubernetes := lo.Assign(corev1.ResourceList{
		corev1.ResourceCPU:              reservedCPU(int64(t.CPUs)),
		corev1.ResourceMemory:           sized((255 + 11*pods) * mib),
		corev1.ResourceEphemeralStorage: sized(gib),
	}, quantities(kubelet.KubeReserved))
	forSystem := quantities(kubelet.SystemReserved)
	forEviction := corev1.ResourceList{
		corev1.ResourceMemory:           threshold(cmp.Or(kubelet.EvictionHard["memory.available"], "100Mi"), capacity.Memory()),
		corev1.ResourceEphemeralStorage: threshold(cmp.Or(kubelet.EvictionHard["nodefs.available"], "10%"), capacity.StorageEphemeral()),
	}
	allocatable = capacity.DeepCopy()
	for name, left := range allocatable {
		left.Sub(forKubernetes[name])
		left.Sub(forSystem[name])
		left.Sub(forEviction[name])
		allocatable[name] = lo.Ternary(left.Sign() < 0, counted(0), left)
	}
	return capacity, allocatable
}

func podsOf(t catalogue.Type, kubelet userdata.Kubelet) int64 {
	pods := addressablePods(t.Info)
	if kubelet.MaxPods != nil {
		pods = int64(*kubelet.MaxPods)
	}
	if perCore := int64(lo.FromPtr(kubelet.PodsPerCore)); perCore > 0 {
		pods = min(pods, perCore*int64(t.CPUs))
	}
	return pods
}

// addressablePods leaves each interface its own address, and adds two pods on the host's network.
func addressablePods(info ec2types.InstanceTypeInfo) int64 {
	network := info.NetworkInfo
	card := network.NetworkCards[*network.DefaultNetworkCardIndex]
	return int64(*card.MaximumNetworkInterfaces)*int64(*network.Ipv4AddressesPerInterface-1) + 2
}

func storageOf(info ec2types.InstanceTypeInfo, volumesGiB map[string]int, kubelet userdata.Kubelet) resource.Quantity {
	if gb := lo.FromPtr(lo.FromPtr(info.InstanceStorageInfo).TotalSizeInGB); kubelet.RAID0 && gb > 0 {
		return *resource.NewScaledQuantity(gb, resource.Giga)
	}
	device := lo.Ternary(kubelet.Family == awsv1.AMIFamilyBottlerocket, "/dev/xvdb", "/dev/xvda")
	return sized(int64(cmp.Or(volumesGiB[device], defaultVolumeGiB)) * gib)
}

// reservedCPU is 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
func reservedCPU(cpus int64) resource.Quantity {
	cores := func(from, to int64) int64 { return max(0, min(cpus, to)-from) }
	return *resource.NewMilliQuantity(60*cores(0, 1)+10*cores(1, 2)+5*cores(2, 4)+5*cores(4, cpus)/2, resource.DecimalSI)
}

// threshold and quantities read what [userdata.Parse] has checked.
func threshold(text string, total *resource.Quantity) resource.Quantity {
	number, relative := strings.CutSuffix(text, "%")
	if !relative {
		return resource.MustParse(text)
	}
	percent := lo.Must(strconv.ParseFloat(number, 64))
	if percent == 100 { // a kubelet takes this to mean never
		return sized(0)
	}
	return sized(int64(math.Ceil(float64(total.Value()) / 100 * percent)))
}

func quantities(amounts map[string]string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range amounts {
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

func counted(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }

func sized(bytes int64) resource.Quantity { return *resource.NewQuantity(bytes, resource.BinarySI) }
