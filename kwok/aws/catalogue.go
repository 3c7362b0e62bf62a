package aws

import (
	"cmp"
	"fmt"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
)

// SpotShare is what spot costs of on-demand where no price is given, as on the kwok provider.
const SpotShare = 0.7

// InstanceType is one entry of the catalogue.
type InstanceType struct {
	Name string `json:"name"`
	// Architecture is x86_64 or arm64.
	Architecture string `json:"architecture"`
	CPUs         int    `json:"cpus"`
	MemoryMiB    int    `json:"memoryMiB"`
	// Devices counts its GPUs and other accelerators.
	Devices int      `json:"devices,omitempty"`
	Zones   []string `json:"zones"`
	// OnDemandPrice and SpotPrice are in dollars an hour. SpotPrices has the zones for which a [Catalogue] gives another.
	OnDemandPrice float64            `json:"onDemandPrice"`
	SpotPrice     float64            `json:"spotPrice"`
	SpotPrices    map[string]float64 `json:"spotPrices,omitempty"`
}

// SpotPriceIn is in dollars an hour.
func (t InstanceType) SpotPriceIn(zone string) float64 {
	return cmp.Or(t.SpotPrices[zone], t.SpotPrice)
}

// Catalogue has an account offered all of EC2's types that have a price, and none of the kwok provider's.
type Catalogue struct {
	// Described, if there are any, take the place of the simulator's own descriptions.
	Described []ec2types.InstanceTypeInfo `json:"described,omitempty"`
	// SpotPrices are by type and then by zone.
	SpotPrices map[string]map[string]float64 `json:"spotPrices,omitempty"`
	// Without are types that are not offered, as each one costs the controller time.
	Without []string `json:"without,omitempty"`
}

// CheckDescription says what a description lacks that the controller or a simulated node needs.
func CheckDescription(info ec2types.InstanceTypeInfo) error {
	network := lo.FromPtr(info.NetworkInfo)
	card := lo.NthOrEmpty(network.NetworkCards, lo.FromPtr(network.DefaultNetworkCardIndex))
	for _, part := range []struct {
		name  string
		given bool
	}{
		{"InstanceType", info.InstanceType != ""},
		{"VCpuInfo.DefaultVCpus", lo.FromPtr(info.VCpuInfo).DefaultVCpus != nil},
		{"MemoryInfo.SizeInMiB", lo.FromPtr(info.MemoryInfo).SizeInMiB != nil},
		{"ProcessorInfo.SupportedArchitectures", len(lo.FromPtr(info.ProcessorInfo).SupportedArchitectures) > 0},
		{"SupportedUsageClasses", len(info.SupportedUsageClasses) > 0},
		{"NetworkInfo.Ipv4AddressesPerInterface", network.Ipv4AddressesPerInterface != nil},
		{"NetworkInfo.DefaultNetworkCardIndex", lo.FromPtrOr(network.DefaultNetworkCardIndex, -1) >= 0},
		{"NetworkInfo.NetworkCards", card.MaximumNetworkInterfaces != nil},
		{"the Count, Manufacturer or MemoryInfo of its GPUs", lo.EveryBy(lo.FromPtr(info.GpuInfo).Gpus, func(gpu ec2types.GpuDeviceInfo) bool {
			return gpu.Count != nil && gpu.Manufacturer != nil && gpu.MemoryInfo != nil
		})},
		{"the Count or CoreInfo of its Neuron devices", info.NeuronInfo == nil || len(info.NeuronInfo.NeuronDevices) > 0 && lo.EveryBy(info.NeuronInfo.NeuronDevices, func(device ec2types.NeuronDeviceInfo) bool {
			return device.Count != nil && lo.FromPtr(device.CoreInfo).Count != nil
		})},
	} {
		if !part.given {
			return fmt.Errorf("%s lacks %s", cmp.Or(string(info.InstanceType), "a type"), part.name)
		}
	}
	return nil
}
